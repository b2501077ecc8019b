"""Tell the user that a long set-up or grading is still going."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

_FIRST, _MAX_GAP = 10.0, 120.0


class Progress:
    """Reports an item after ten seconds, and then at growing intervals."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._running: dict[str, list[float]] = {}
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="coral-progress", daemon=True).start()

    def start(self, name: str) -> None:
        self._running[name] = [time.monotonic(), _FIRST]

    def finish(self, name: str) -> None:
        self._running.pop(name, None)

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        while not self._closed.wait(1):
            for name, times in list(self._running.items()):
                if (age := time.monotonic() - times[0]) >= times[1]:
                    times[1] += min(times[1], _MAX_GAP)
                    self._say(f"Still working on {name} ({age:.0f}s).")
