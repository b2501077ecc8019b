"""The `timeout` mark. The grader's environment may not have pytest-timeout."""

from __future__ import annotations

import signal
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager

import pytest

from ..sandbox.launches import Cancelled, Launches
from . import marks


class CheckTimedOut(Cancelled):
    """A check ran for longer than its `timeout` mark allows."""


class Clock:
    """A pytest plugin. The time for a check covers its fixtures' set-up, unless `func_only`."""

    def __init__(self, launches: Launches) -> None:
        self._launches = launches
        self._time_left = self._started = 0.0

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        parser.addini("timeout", "The seconds that each check gets.", default="0")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._time_left = marks.timeout_of(item, item.name)
        self._started = time.monotonic()
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Iterator[None]:
        mark = item.get_closest_marker("timeout")
        with self._clock(item, running=not (mark and mark.kwargs.get("func_only"))):
            yield

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Iterator[None]:
        with self._clock(item, running=True):
            yield

    @contextmanager
    def _clock(self, item: pytest.Item, *, running: bool) -> Iterator[None]:
        if not (running and self._time_left):
            yield
            return
        error = CheckTimedOut(f"The check timed out after {marks.timeout_of(item, ''):g}s.")
        expired = False

        def on_alarm(*_: object) -> None:
            nonlocal expired
            expired = True
            # A call in progress raises the error itself, once its workspace has been checked.
            if not self._launches.cancel(error, since=self._started):
                raise error

        signal.signal(signal.SIGALRM, on_alarm)
        signal.setitimer(signal.ITIMER_REAL, self._time_left)
        try:
            yield
        finally:
            self._time_left = max(signal.setitimer(signal.ITIMER_REAL, 0)[0], 1e-6)
            self._launches.cancelled = None
        if expired:
            raise error
