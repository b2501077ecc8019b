"""pytest-timeout's mark, applied by us: the grader's environment may not have that plugin."""

from __future__ import annotations

import signal
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from . import marks


class CheckTimedOut(BaseException):
    """Not an Exception, so that a check's own `except` does not swallow it."""


class Clock:
    """A pytest plugin. The time for a check covers its fixtures' set-up, unless `func_only`."""

    _time_left = 0.0

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        self._time_left = marks.timeout_of(item, item.name)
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
        rang = []

        def ring(*_: object) -> None:
            rang.append(True)
            raise error

        signal.signal(signal.SIGALRM, ring)
        signal.setitimer(signal.ITIMER_REAL, self._time_left)
        try:
            yield
        finally:
            self._time_left = max(signal.setitimer(signal.ITIMER_REAL, 0)[0], 1e-6)
        if rang:
            raise error
