"""A task whose environments and servers stay ready between gradings."""

from __future__ import annotations

import copy
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from pytest_coral.engine import variables
from pytest_coral.engine.installation import Installation
from pytest_coral.engine.machine import check_open_files, explain
from pytest_coral.engine.output import Printers
from pytest_coral.engine.request import Request
from pytest_coral.errors import NoScoreError
from pytest_coral.tasks.files import Status, status_of
from pytest_coral.tasks.version import grader_version

_RETRY_SETUP_AFTER_S = 60.0


class WarmTask:
    """Holds the task's current `Installation`, and replaces it after an edit. Thread-safe."""

    def __init__(self, request: Request, workers: int, printers: Printers) -> None:
        """It serves each request with this one's task, needs, packages, sandbox and folders."""
        self.task, self.printers = request.task, printers
        self._request, self._workers = request, workers
        self._lock = threading.Lock()
        self._state: object = None
        self._installation: Installation | None = None
        self._failure: NoScoreError | None = None
        self._retry_at = 0.0
        self._released = False

    @contextmanager
    def installed(self) -> Iterator[Installation]:
        """Lend the installation, after building what is missing. Raises NoScoreError."""
        check_open_files()
        with ExitStack() as stack:
            with self._lock:
                installation = stack.enter_context(self._install())
            try:
                yield installation
            finally:
                if self._released:  # this grading began just as the task was being released
                    installation.stop(abort=False)

    def release(self, *, abort: bool = False) -> None:
        """Stop the servers as their gradings end. `abort` ends those gradings too."""
        self._released = True
        if installation := self._installation:
            installation.stop(abort=abort)

    def _install(self) -> Installation:
        task, host = self.task, variables.current()
        watched = [f"{task.seed}/pyproject.toml", *map(str, task.data_files)]
        state = (grader_version(task).digest, list(map(_status, watched)), host)
        if state == self._state:
            if self._installation and not self._installation.stopped:
                return self._installation
            # A set-up that fails is not run again for each of a thousand submissions.
            if self._failure and time.monotonic() < self._retry_at:
                raise copy.copy(self._failure)
        if self._installation:
            self._installation.stop(abort=False)
        self._state, self._installation, self._failure = state, None, None
        try:
            self._installation = Installation(self._request, host, self._workers, self.printers)
            return self._installation
        except NoScoreError as error:
            self._failure = error
        except OSError as error:
            self._failure = explain(error)
        self._retry_at = time.monotonic() + _RETRY_SETUP_AFTER_S
        raise self._failure


def _status(path: str) -> Status | None:
    try:
        return status_of(os.stat(path))
    except OSError:
        return None
