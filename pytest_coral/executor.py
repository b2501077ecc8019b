"""Runs requests, several at a time, and keeps the tasks that were used last warm."""

from __future__ import annotations

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, as_completed
from functools import partial
from typing import TYPE_CHECKING, Self, TypeVar
from weakref import WeakSet

from pytest_coral.engine.cancellation import Cancellation
from pytest_coral.engine.outcome import Outcome
from pytest_coral.engine.output import Printers
from pytest_coral.engine.request import Request
from pytest_coral.errors import UnavailableError
from pytest_coral.tasks.model import Task

if TYPE_CHECKING:
    from pytest_coral.engine.grading import Listener
    from pytest_coral.engine.warm import WarmTask

T = TypeVar("T")
R = TypeVar("R")

MIN_WARM_TASKS = 4


def check_platform() -> None:
    if sys.platform == "win32":
        raise UnavailableError("Grading needs Linux or macOS. On Windows, run it in WSL.")


class Executor:
    """Safe from many threads, and after a fork.

    The engine is imported on first use, as a process that only collects items never needs it.
    """

    def __init__(
        self, workers: int = 1, printers: Printers | None = None, *, warm_tasks: int | None = None
    ) -> None:
        """`workers` is how many gradings run at once on this machine, which share its cores."""
        self.workers = workers
        self.threads = workers
        """How many calls `submit` runs at once."""
        self._max_warm = warm_tasks or max(MIN_WARM_TASKS, 2 * workers)
        self.printers = printers or Printers()
        self._cancelled = False
        self._reset()

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._warm: dict[Hashable, WarmTask] = {}
        self._alive: WeakSet[WarmTask] = WeakSet()
        """The warm tasks, and those released ones that a grading still uses."""
        self._waiting = deque[Callable[[], None]]()
        self._threads = 0
        self._process = os.getpid()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(
        self,
        request: Request,
        listener: Listener | None = None,
        cancellation: Cancellation | None = None,
    ) -> Outcome:
        """Grade, and wait for it. Raises CancelledError if it or the executor is cancelled."""
        try:
            check_platform()
        except UnavailableError as error:
            return Outcome(request=request).stopped_by(error)
        from pytest_coral.engine import grading

        warm = self.warm_task(request)
        outcome = grading.grade(request, warm, listener, cancellation or Cancellation())
        if self._cancelled:
            raise CancelledError
        return outcome

    def preview(self, request: Request) -> Outcome | None:
        """The inputs that `run` would use, by which an earlier result can be looked up."""
        if sys.platform == "win32":
            return None
        from pytest_coral.engine import grading

        return grading.preview(request, self.warm_task(request))

    def install(self, request: Request) -> None:
        """Do a request's installs ahead of time. What fails, `run` will report."""
        if sys.platform != "win32":
            from pytest_coral.engine import grading

            grading.install(request, self.warm_task(request))

    def warm_task(self, request: Request) -> WarmTask:
        from pytest_coral.engine.warm import WarmTask

        self._reset_after_fork()
        task, options = request.task, request.options
        shared = (options.with_packages, options.sandbox, options.coral_dir, options.hide)
        key = (task.file, task.sandbox, request.needs, shared)
        unwanted = []
        with self._lock:
            if self._cancelled:  # under the lock, or `close` could miss the new task
                raise CancelledError
            warm = self._warm.pop(key, None)
            if warm and warm.task is not task and warm.task != task:  # its file was edited
                unwanted.append(warm)
                warm = None
            self._warm[key] = warm = warm or WarmTask(request, self.workers, self.printers)
            self._alive.add(warm)
            while len(self._warm) > self._max_warm:
                unwanted.append(self._warm.pop(next(iter(self._warm))))
        for other in unwanted:
            other.release()
        return warm

    def submit(self, function: Callable[[], R]) -> Future[R]:
        """Call a function that grades in one of the executor's threads.

        They are daemon threads, so that Ctrl-C never has to wait for a long install.
        """
        future = Future[R]()

        def call() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function())
                except BaseException as error:
                    future.set_exception(error)

        self._reset_after_fork()
        with self._lock:
            self._waiting.append(call)
            if self._threads < self.threads:
                self._threads += 1
                threading.Thread(target=self._work, name="coral-grading", daemon=True).start()
        return future

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[tuple[T, R]]:
        """Each item with its value, as it is ready. One worker works in the calling thread."""
        if self.workers == 1:
            yield from ((item, function(item)) for item in items)
            return
        futures = {self.submit(partial(function, item)): item for item in items}
        try:
            for future in as_completed(futures):
                yield futures.pop(future), future.result()
        finally:
            for future in futures:
                future.cancel()

    def release(self, task: Task | None = None, *, abort: bool = False) -> None:
        """Stop the servers of one task, or of all. `abort` also ends the gradings under way."""
        self._reset_after_fork()
        with self._lock:
            unwanted = {warm for warm in self._alive if task is None or warm.task is task}
            self._warm = {key: warm for key, warm in self._warm.items() if warm not in unwanted}
        for warm in unwanted:
            warm.release(abort=abort)

    def cancel(self) -> None:
        """Give no more outcomes, since whatever is stopping the run may have decided them."""
        self._cancelled = True

    def close(self) -> None:
        self.cancel()
        self.release(abort=True)

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._threads -= 1
                    return
                call = self._waiting.popleft()
            call()

    def _reset_after_fork(self) -> None:
        if self._process != os.getpid():
            _inherited.append(dict(vars(self)))
            self._reset()


_inherited: list[object] = []
"""What a forked process must neither use nor free, as its parent still does."""
