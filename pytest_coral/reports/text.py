"""Text from graders and submissions, made safe and short enough to print."""

from __future__ import annotations

import re
import unicodedata

# Control characters, marks that reverse the text's direction, and lone surrogates.
_UNPRINTABLE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"


def visible(text: str) -> str:
    """The text with each character that would act, and not show, spelt as an escape."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.replace("\n", "").isprintable():  # Most runs are spared compiling the pattern.
        return text
    return re.sub(_UNPRINTABLE, lambda found: ascii(found[0])[1:-1], text)


def plain(text: str) -> str:
    """The text with nothing that a terminal or GitHub's runner would obey.

    The runner takes a line that starts with `::`, and `##[` anywhere, as a command.
    """
    text = visible(text).replace("##[", "## [")
    return re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1: ", text) if "::" in text else text


def one_line(text: str) -> str:
    return plain(" ".join(text.split()))


def columns(text: str) -> int:
    """How wide the text is in a terminal."""
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
    )


def clip(text: str, width: int, *, keep_end: bool = False) -> str:
    """The text within a width. The end of a path tells more than its start."""
    if columns(text) <= width:
        return text
    room = max(width - 3, 1)
    text = text[-room:] if keep_end else text[:room]
    while columns(text) > room:
        text = text[1:] if keep_end else text[:-1]
    return f"...{text}" if keep_end else f"{text}..."
