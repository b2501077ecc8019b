"""Wait for the other process without going to sleep, while that pays.

The two ends take turns. Waking a sleeping core can take longer than a whole turn does.
"""

from __future__ import annotations

import select

_TRIES = 1000  # about half a millisecond
_MAX_PAUSE = 256


class Spinner:
    """Where both ends share one core, spinning only delays the answer. So each spin that finds
    nothing doubles the number of waits that go without."""

    def __init__(self, *, enabled: bool) -> None:
        self._enabled = enabled
        self._pause = self._waits_to_skip = 0

    def poll(self, events: select.poll) -> list[tuple[int, int]]:
        if self._waits_to_skip > 0:
            self._waits_to_skip -= 1
        elif self._enabled:
            for _ in range(_TRIES):
                if ready := events.poll(0):
                    self._pause //= 2
                    return ready
            self._waits_to_skip = self._pause
            self._pause = min(2 * self._pause + 1, _MAX_PAUSE)
        return events.poll()
