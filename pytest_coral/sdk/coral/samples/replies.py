"""Take the code out of a model's reply."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator

_TAGS = {"python": ("python", "python3", "py"), "c": ("c",), "cpp": ("cpp", "c++", "cc", "cxx")}
# Every run has a bound, so that a reply of a million backticks takes linear time.
_LINE_END = 300
_LABEL = r"[\w+]{1,20}\s{0,9}"
_OPENING = (
    r"(?:^([ \t>]{0,40})|[:.>] ?|(?=`{3,20}" + _LABEL + "$))"
    r"(`{3,20}|~{3,20})[ \t]{0,9}([\w+]{0,20})[^`]{0,200}$"
)
# A fence that follows code may be part of a string. It closes the block only if no more than
# tags, such as </answer>, come after it.
_AFTER_CODE = r"(?:\s{0,9}<[^<>]{1,40}>){0,9}\s{0,80}"


def extract_code(reply: str, *, language: str = "python", defines: str | None = None) -> str:
    """The code in a Markdown reply. Text that has no fence, or is itself Python, is unchanged.

    Of several blocks, it takes the last one in this language, else the last unlabelled one.
    A block that defines the function `defines` comes before those, which may be usage examples.
    One that only shows output or comments comes after all others.
    """
    if "```" not in reply and "~~~" not in reply:
        return reply
    if language == "python" and is_python(reply):
        return reply
    if language == "python" and (code := _before_closing_fence(reply)):
        return code
    blocks = list(_blocks(reply))
    labelled = [code for tag, code in blocks if tag in _TAGS[language]]
    candidates = [code for tag, code in blocks if not tag] + labelled
    candidates = [code for code in candidates if code.strip()]
    candidates = list(filter(has_statements, candidates)) or candidates
    defining = [code for code in candidates if defines and has_definition(code, defines)]
    return (defining or candidates or [reply])[-1]


def has_code(reply: str, language: str) -> bool:
    """Whether a reply is an attempt at a program, however broken, and not only prose."""
    if extract_code(reply, language=language) != reply:
        return True
    if language == "python":
        # Headings, and a single word or number, are valid Python too.
        text = "\n".join(_without_comments(reply))
        return is_python(reply) and not re.fullmatch(r"[\w.]*", text.strip())
    return "{" in reply


def has_statements(code: str) -> bool:
    """A heading, a word or a number is valid Python too, so this looks for what programs have."""
    lines = _without_comments(code)
    if "".join(lines).lstrip().startswith(">>>"):
        return False
    return any(mark in line for line in lines for mark in ("(", "=", "return"))


def has_definition(code: str, function: str) -> bool:
    return f"def {function}(" in code or f"def {function} (" in code


def _before_closing_fence(reply: str) -> str | None:
    """Where the prompt opened the block, the reply starts inside it, and has one fence too many."""
    code, _, rest = reply.partition("```")
    if reply.count("```") % 2 == 0 or re.match(rf"\w| {_LABEL}\n", rest):
        return None
    return code if has_statements(code) and is_python(code) else None


def _without_comments(text: str) -> list[str]:
    return [line for line in text.split("\n") if not line.lstrip().startswith("#")]


def _blocks(reply: str) -> Iterator[tuple[str, str]]:
    """Each block's label and code. A reply that ran out of tokens may end inside its last."""
    lines = deque(reply.split("\n"))
    while lines:
        if opening := re.search(_OPENING, lines.popleft()[-_LINE_END:]):
            indent, fence, tag = opening.groups("")
            yield tag.lower(), "\n".join(_block_lines(lines, indent, fence))


def _block_lines(lines: deque[str], indent: str, fence: str) -> Iterator[str]:
    """Take one block from `lines`. What follows its closing fence stays, as it may open another."""
    triple_quotes = 0
    while lines:
        whole = lines.popleft()
        # A list item or a quotation indents its block, but perhaps not the blank lines.
        line = whole.removeprefix(indent if whole.startswith(indent) else indent.rstrip())
        code, found, rest = line.partition(fence)
        rest = rest.lstrip(fence[0])
        in_docstring = triple_quotes % 2 == 1 and line[:1].isspace()
        if found and not in_docstring:
            if re.fullmatch(_LABEL, rest) and (not code.strip() or code.endswith(">")):
                lines.appendleft(whole)  # this block was never closed, and the next one opens here
                return
            if not code.strip() or re.fullmatch(_AFTER_CODE, rest):
                lines.appendleft(rest)
                yield code.rstrip()
                return
        triple_quotes += line.count('"""') + line.count("'''")
        yield line


def is_python(text: str) -> bool:
    """Whether it is a program, or the body of a function."""
    for source in (text, f"def function():\n{text}"):
        try:
            compile(source, "<reply>", "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
        return True
    return False
