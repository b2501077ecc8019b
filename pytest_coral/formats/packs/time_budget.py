"""A limit on the time that a pack's own code may take."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class TimeBudget:
    def __init__(self, seconds: float) -> None:
        """0 is no limit."""
        self._seconds = seconds
        self.used = 0.0

    @contextmanager
    def spending(self) -> Iterator[None]:
        """Raise TimeoutError inside this block once the budget is used up, so that the traceback
        shows where the code hangs. Only the main thread can be interrupted."""
        if not self._seconds or threading.current_thread() is not threading.main_thread():
            yield
            return
        began = time.monotonic()
        handler = signal.signal(signal.SIGALRM, self._interrupt)
        # It repeats, as the pack's code may catch the error and carry on.
        timer = signal.setitimer(signal.ITIMER_REAL, max(self._seconds - self.used, 0.001), 0.5)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, handler)
            signal.setitimer(signal.ITIMER_REAL, *timer)
            self.used += time.monotonic() - began
        if self.used > self._seconds:
            self._interrupt()

    def _interrupt(self, *_: object) -> None:
        raise TimeoutError(
            f"the pack's own code has run for more than {self._seconds:g} s. Make it return "
            "sooner, or raise grader.timeout"
        )
