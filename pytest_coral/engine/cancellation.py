"""End some gradings from another thread, and leave the others running."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager


class Cancellation:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stops: list[Callable[[], object]] = []
        self._cancelled = False

    def cancel(self) -> None:
        with self._lock:
            self._cancelled = True
            for stop in self._stops:
                stop()

    def check(self) -> None:
        if self._cancelled:
            raise CancelledError

    @contextmanager
    def stopping(self, stop: Callable[[], object]) -> Iterator[None]:
        """`cancel` calls `stop`, which must not block, and the block then raises CancelledError."""
        with self._lock:
            self.check()
            self._stops.append(stop)
        try:
            yield
        finally:
            with self._lock:
                self._stops.remove(stop)
            self.check()
