"""Take the code out of a model's reply."""

from __future__ import annotations

import re

_TAGS = {"python": ("python", "python3", "py"), "c": ("c",), "cpp": ("cpp", "c++", "cc", "cxx")}
# A reply that ran out of tokens may end inside its block.
_BLOCK = (
    r"(?ms)(?:^(?P<indent>[ \t]*)|(?<=[:.>]) ?)(?P<fence>`{3,}|~{3,})[ \t]*(?P<tag>[\w+]*)[^\n`]*\n"
    r"(?P<code>.*?)(?:(?P=fence)[`~]*[ \t\r]*$|\Z)"
)


def extract_code(reply: str, *, language: str = "python", defines: str | None = None) -> str:
    """The code in a Markdown reply. Text that has no fence, or is itself Python, is unchanged.

    Of several blocks, it takes the last one in this language, else the last unlabelled one.
    A block that defines the function `defines` comes before those, which may be usage examples.
    """
    if "```" not in reply and "~~~" not in reply:
        return reply
    if language == "python" and is_python(reply):
        return reply
    blocks = list(re.finditer(_BLOCK, reply))
    labelled = [_code(block) for block in blocks if block["tag"].lower() in _TAGS[language]]
    candidates = [_code(block) for block in blocks if not block["tag"]] + labelled
    candidates = [code for code in candidates if code.strip()]
    defining = [code for code in candidates if defines and has_definition(code, defines)]
    return (defining or candidates or [reply])[-1]


def has_definition(code: str, function: str) -> bool:
    return f"def {function}(" in code or f"def {function} (" in code


def _code(block: re.Match[str]) -> str:
    """A block inside a list item is indented as far as its fence."""
    lines = block["code"].rstrip(" \t").split("\n")
    return "\n".join(line.removeprefix(block["indent"] or "") for line in lines)


def is_python(text: str) -> bool:
    """Whether it is a program, or the body of a function."""
    for source in (text, f"def function():\n{text}"):
        try:
            compile(source, "<reply>", "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
        return True
    return False
