"""Take the code out of a model's reply."""

from __future__ import annotations

import re
from collections.abc import Iterator

_TAGS = {"python": ("python", "python3", "py"), "c": ("c",), "cpp": ("cpp", "c++", "cc", "cxx")}
# Every run has a bound, so that a reply of a million backticks takes linear time.
_OPENING = r"(?:^([ \t]{0,40})|[:.>] ?)(`{3,20}|~{3,20})[ \t]{0,9}([\w+]{0,20})[^`]{0,200}$"


def extract_code(reply: str, *, language: str = "python", defines: str | None = None) -> str:
    """The code in a Markdown reply. Text that has no fence, or is itself Python, is unchanged.

    Of several blocks, it takes the last one in this language, else the last unlabelled one.
    A block that defines the function `defines` comes before those, which may be usage examples.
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
    defining = [code for code in candidates if defines and has_definition(code, defines)]
    return (defining or candidates or [reply])[-1]


def has_definition(code: str, function: str) -> bool:
    return f"def {function}(" in code or f"def {function} (" in code


def _before_closing_fence(reply: str) -> str | None:
    """Where the prompt opened the block, the reply starts inside it, and has one fence too many."""
    code, _, rest = reply.partition("```")
    if reply.count("```") % 2 == 0 or rest.partition("\n")[0].strip():
        return None
    statements = [line for line in code.split("\n") if not line.lstrip().startswith("#")]
    # A heading, or a single word, is valid Python too.
    is_code = any(mark in line for line in statements for mark in ("(", "=", "return"))
    return code if is_code and is_python(code) else None


def _blocks(reply: str) -> Iterator[tuple[str, str]]:
    """Each block's label and code. A reply that ran out of tokens may end inside its last."""
    lines = iter(reply.split("\n"))
    for first in lines:
        if not (opening := re.search(_OPENING, first[-300:])):
            continue
        indent, fence, tag = opening.groups("")
        code = []
        for line in lines:
            line = line.removeprefix(indent)  # as in a list item
            if line.rstrip().endswith(fence):
                code.append(line.rstrip().rstrip(fence[0]).rstrip())
                break
            code.append(line)
        yield tag.lower(), "\n".join(code)


def is_python(text: str) -> bool:
    """Whether it is a program, or the body of a function."""
    for source in (text, f"def function():\n{text}"):
        try:
            compile(source, "<reply>", "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
        return True
    return False
