"""An agent's output: copied to its log without its credentials, and parsed into events."""

from __future__ import annotations

import os
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

from pytest_coral.agents.runtimes.protocol import Runtime
from pytest_coral.agents.state import AgentState

_MAX_LINE_BYTES = 4 * 2**20
_MAX_LOG_BYTES = 64 * 2**20
_TAIL_BYTES = 2**18


class Transcript:
    """Reads the pipe `writer`, an agent's stdout and stderr, and keeps its `state` up to date."""

    def __init__(
        self, log: Path, runtime: Runtime, redact: Callable[[str], str], state: AgentState
    ) -> None:
        self._log, self._runtime, self._redact, self._state = log, runtime, redact, state
        self.last_output_at = time.monotonic()
        self.fatal: str | None = None
        self.status: str | None = None
        self.retry_at: float | None = None
        self.last_lines: deque[str] = deque(maxlen=8)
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
                self.last_output_at = time.monotonic()
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                if len(unfinished) > _MAX_LINE_BYTES:
                    lines, unfinished = [*lines, unfinished], b""
                if lines:
                    self._record(b"\n".join(lines))
        if unfinished:
            self._record(unfinished)

    def _record(self, data: bytes) -> None:
        text = self._redact(data.decode(errors="replace"))
        with open(self._log, "ab") as log:
            log.write(f"{text}\n".encode())
            if log.tell() > _MAX_LOG_BYTES:
                self._log.replace(self._log.with_suffix(".old.log"))
        for event in map(self._runtime.read_line, text.split("\n")):
            self._state.session = event.session or self._state.session
            self.fatal = event.fatal or self.fatal
            if event.status not in (None, self.status):
                self.status, self.retry_at = event.status, None
            self.retry_at = event.retry_at or self.retry_at
            if event.text.strip():
                self._state.activity = event.text.strip()[:500]
                self.last_lines.append(self._state.activity)


def read_transcript(log: Path, runtime: Runtime) -> list[str]:
    """The end of a log, as what the agent said and did."""
    try:
        with open(log, "rb") as file:
            start = file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
            lines = file.read(_TAIL_BYTES).decode(errors="replace").split("\n")
    except FileNotFoundError:
        return []
    if start:
        del lines[0]  # It is only the end of a line.
    texts = (runtime.read_line(line).text for line in lines)
    return [text for text in texts if text.strip()]
