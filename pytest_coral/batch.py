"""Grade a stream of entries several at a time, and give their results in order."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import NamedTuple

from pytest_coral.engine.cancellation import Cancellation
from pytest_coral.engine.outcome import Outcome
from pytest_coral.executor import Executor
from pytest_coral.pipeline import Pipeline
from pytest_coral.results.model import Result

_MAX_DELAY_S = 0.2
_MAX_GROUP = 16
"""No entry is started while a group is concluded, so that must be quick."""


class Unconcluded(NamedTuple):
    """An outcome that has neither a verdict nor a place in the history yet."""

    pipeline: Pipeline
    outcome: Outcome

    def conclude(self) -> Result:
        (result,) = self.pipeline.conclude([self.outcome])
        return result


class Batch:
    """Outcomes that end close together are concluded together, in under half the time.

    The pipelines of all its entries must have the same gate and history.
    """

    def __init__(self, executor: Executor) -> None:
        self.cancellation = Cancellation()
        self._executor = executor
        self._running: dict[Future[Unconcluded | Result], int] = {}
        self._ended = deque[Future[Unconcluded | Result]]()
        self._wake_ups = SimpleQueue[None]()
        self._wake_at = 0
        """With this few entries unfinished, the calling thread has something to do."""
        self._awaits_entry = False
        self._unconcluded: dict[int, Unconcluded] = {}
        self._conclude_at = 0.0
        self._results: dict[int, Result] = {}

    def run(self, calls: Iterable[Callable[[], Unconcluded | Result]]) -> list[Result]:
        """Each call grades one entry. After an exception, what had ended is still stored."""
        try:
            for place, call in enumerate(calls):
                self._awaits_entry = False
                future = self._executor.submit(partial(self._grade, call))
                self._running[future] = place
                future.add_done_callback(self._on_end)
                self._collect_ended()
                if len(self._running) > 2 * self._executor.threads:
                    self._wait_until_running(self._executor.threads + 1)
                self._awaits_entry = True
            self._awaits_entry = False
            self._wait_until_running(0)
        except BaseException:
            self.cancellation.cancel()
            for future in wait([each for each in self._running if not each.cancel()]).done:
                if future.exception() is None:
                    self._collect(future)
            raise
        finally:
            self._conclude()
        return [self._results[place] for place in range(len(self._results))]

    def _grade(self, call: Callable[[], Unconcluded | Result]) -> Unconcluded | Result:
        """The caller's generator may block for long, so no outcome that ends meanwhile waits."""
        ended = call()
        if self._awaits_entry and isinstance(ended, Unconcluded):
            return ended.conclude()
        return ended

    def _on_end(self, future: Future[Unconcluded | Result]) -> None:
        self._ended.append(future)
        if len(self._running) - len(self._ended) <= self._wake_at:
            self._wake_ups.put(None)

    def _wait_until_running(self, count: int) -> None:
        self._wake_at = count
        self._collect_ended()
        while len(self._running) > count:
            with suppress(Empty):
                self._wake_ups.get(timeout=_MAX_DELAY_S)
            self._collect_ended()

    def _collect_ended(self) -> None:
        while self._ended:
            self._collect(self._ended.popleft())
        if len(self._unconcluded) >= _MAX_GROUP or time.monotonic() >= self._conclude_at:
            self._conclude()

    def _collect(self, future: Future[Unconcluded | Result]) -> None:
        place, ended = self._running.pop(future), future.result()
        if isinstance(ended, Result):
            self._results[place] = ended
        else:
            self._unconcluded[place] = ended

    def _conclude(self) -> None:
        ended, self._unconcluded = self._unconcluded, {}
        self._conclude_at = time.monotonic() + _MAX_DELAY_S
        if ended:
            pipeline = next(iter(ended.values())).pipeline
            results = pipeline.conclude_many([each.outcome] for each in ended.values())
            self._results.update(zip(ended, results, strict=True))
