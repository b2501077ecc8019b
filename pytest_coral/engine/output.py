"""Gather what a grading prints, in bounded memory."""

from __future__ import annotations

import codecs
from collections.abc import Callable
from typing import NamedTuple

_HEAD, _TAIL = 4000, 8000
_MAX_LINE = 1 << 16


class Printers(NamedTuple):
    """Where the user sees what happens, as it happens. Each gets whole lines."""

    output: Callable[[str], None] | None = None
    """What the grader and the submission print."""
    progress: Callable[[str], None] | None = None
    """That a set-up starts."""
    setup: Callable[[str], None] | None = None
    """Each set-up command, and what it prints."""


class Output:
    def __init__(self, echo: Callable[[str], None] | None) -> None:
        self._echo = echo
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._line = ""
        self._head = self._tail = b""
        self._size = 0

    def add(self, data: bytes) -> None:
        self._size += len(data)
        room = _HEAD - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-_TAIL:]
        if self._echo:
            # Whole lines, so that whoever prints them can see how each one starts.
            *lines, self._line = (self._line + self._decoder.decode(data)).split("\n")
            if len(self._line) > _MAX_LINE:
                lines, self._line = [*lines, self._line], ""
            if lines:
                self._echo("\n".join(lines))

    def finish(self) -> str:
        if self._echo and self._line:
            self._echo(self._line)
        lost = self._size - len(self._head) - len(self._tail)
        gap = f"\n[... {lost} bytes cut ...]\n".encode() if lost else b""
        return (self._head + gap + self._tail).decode(errors="replace")
