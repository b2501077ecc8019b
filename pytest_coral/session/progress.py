"""Tell the user that a long set-up or grading is still going."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

_FIRST, _MAX_GAP = 10.0, 120.0


class Progress:
    """Reports an item after ten seconds, and then at growing intervals."""

    def __init__(self, say: Callable[[str], None], total: int = 0) -> None:
        """With the `total` number of items, it also says how many are done."""
        self._say = say
        self._running: dict[str, list[float]] = {}
        self._total, self._done = total, set[str]()
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="coral-progress", daemon=True).start()

    def start(self, name: str) -> None:
        self._running[name] = [time.monotonic(), _FIRST]

    def finish(self, name: str) -> None:
        self._running.pop(name, None)
        self._done.add(name)

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        began, due = time.monotonic(), _FIRST
        while not self._closed.wait(1):
            if self._total > 1 and (age := time.monotonic() - began) >= due:
                due += min(due, _MAX_GAP)
                self._say(f"{len(self._done):,} of {self._total:,} items are done ({age:.0f}s).")
            for name, times in list(self._running.items()):
                if (age := time.monotonic() - times[0]) >= times[1]:
                    times[1] += min(times[1], _MAX_GAP)
                    self._say(f"Still working on {name} ({age:.0f}s).")
