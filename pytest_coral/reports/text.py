"""Text from graders and submissions, made safe and short enough to print."""

from __future__ import annotations

import re
import unicodedata

# Control characters, marks that reverse the text's direction, and lone surrogates.
_UNPRINTABLE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"


def visible(text: str) -> str:
    """The text with each control character written as an escape."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.replace("\n", "").isprintable():  # Most runs need not compile the pattern.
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


def display_width(text: str) -> int:
    """How wide the text is in a terminal."""
    if text.isascii():
        return len(text)
    spacing = [c for c in text if not unicodedata.combining(c)]
    return len(spacing) + sum(unicodedata.east_asian_width(c) in "WF" for c in spacing)


def clip(text: str, width: int, *, keep_end: bool = False) -> str:
    """Truncate the text to a width. Use `keep_end` for a path, whose end matters most."""
    if display_width(text) <= width:
        return text
    room = max(width - 3, 1)
    text = text[-room:] if keep_end else text[:room]
    while display_width(text) > room:
        text = text[1:] if keep_end else text[:-1]
    return f"...{text}" if keep_end else f"{text}..."
