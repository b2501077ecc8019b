"""An agent's output: copied to its log without its credentials, and read for what it means."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from pathlib import Path

from pytest_coral.agents.runtimes.protocol import Runtime

_LONGEST_LINE = 4 * 2**20
_LARGEST_LOG = 64 * 2**20
_LAST_LINES = 8
_TAIL_BYTES = 2**18


class Transcript:
    """Follows one start of an agent. The agent gets `writer` as its stdout and stderr."""

    def __init__(self, log: Path, runtime: Runtime, redact: Callable[[str], str]) -> None:
        self._log, self._runtime, self._redact = log, runtime, redact
        self.heard = time.monotonic()
        self.session: str | None = None
        self.fatal: str | None = None
        self.last_words: tuple[str, ...] = ()
        self._reader, self.writer = os.pipe()
        self._thread = threading.Thread(target=self._follow, name="coral-transcript", daemon=True)

    def start(self) -> None:
        """Call this once the agent has its end of the pipe, or has failed to start."""
        os.close(self.writer)
        self._thread.start()

    def finish(self) -> None:
        self._thread.join(5)

    def _follow(self) -> None:
        unfinished = b""
        with open(self._reader, "rb", buffering=0) as pipe:
            while chunk := pipe.read(2**16):
                self.heard = time.monotonic()
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                if len(unfinished) > _LONGEST_LINE:
                    lines, unfinished = [*lines, unfinished], b""
                if lines:
                    self._take(b"\n".join(lines))
        if unfinished:
            self._take(unfinished)

    def _take(self, data: bytes) -> None:
        text = self._redact(data.decode(errors="replace"))
        with open(self._log, "ab") as log:
            log.write(f"{text}\n".encode())
            if log.tell() > _LARGEST_LOG:
                self._log.replace(self._log.with_suffix(".old.log"))
        for event in map(self._runtime.read_line, text.split("\n")):
            self.session = event.session or self.session
            self.fatal = event.fatal or self.fatal
            if event.text.strip():
                self.last_words = (*self.last_words, event.text.strip()[:500])[-_LAST_LINES:]


def read_transcript(log: Path, runtime: Runtime) -> list[str]:
    """The end of a log, as what the agent said and did."""
    try:
        with open(log, "rb") as file:
            start = file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
            lines = file.read(_TAIL_BYTES).decode(errors="replace").split("\n")
    except FileNotFoundError:
        return []
    texts = (runtime.read_line(line).text for line in lines[1 if start else 0 :])
    return [text for text in texts if text.strip()]
