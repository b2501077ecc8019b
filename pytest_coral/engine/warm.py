"""A task whose environments and servers stay ready between gradings."""

from __future__ import annotations

import copy
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pytest_coral.engine import variables
from pytest_coral.engine.installation import Installation
from pytest_coral.engine.machine import explain
from pytest_coral.engine.output import Printers
from pytest_coral.engine.request import Request
from pytest_coral.errors import GradingAborted, NoScoreError
from pytest_coral.tasks.files import current_status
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
        self._installations: list[Installation] = []
        """The latest is first. The others are stopped, and may still have gradings under way."""
        self._failure: NoScoreError | None = None
        self._retry_at = 0.0
        self._released = self.aborted = False

    @contextmanager
    def installed(self, version: str | None = None) -> Iterator[Installation]:
        """Lend the installation, after building what is missing. Raises NoScoreError.

        `version` is the digest of the grader version, if the caller has just read it.
        """
        with self._lock:
            installation = self._join_or_install(version)
        try:
            if self._released:  # `release` may have run before this installation existed
                installation.stop(abort=self.aborted)
            yield installation
        finally:
            installation.remove_user()

    def release(self, *, abort: bool = False) -> None:
        """Stop the servers as their gradings end. `abort` ends those gradings too.

        This takes no lock, so that it never waits for an install.
        """
        if abort:
            self.aborted = True
        self._released = True
        for installation in self._installations:
            installation.stop(abort=abort)

    def _join_or_install(self, version: str | None) -> Installation:
        if self.aborted:
            raise GradingAborted
        task, host = self.task, variables.current()
        watched = [f"{task.seed}/pyproject.toml", *map(str, task.data_files)]
        state = (version or grader_version(task).digest, list(map(current_status, watched)), host)
        # A set-up that fails is not run again for each of a thousand submissions.
        if state == self._state and self._failure and time.monotonic() < self._retry_at:
            raise copy.copy(self._failure)
        if self._installations:
            latest = self._installations[0]
            if state == self._state and latest.is_intact() and latest.add_user():
                return latest
            latest.stop(abort=False)
        self._state, self._failure = state, None
        try:
            new = Installation(self._request, host, self._workers, self.printers)
        except (NoScoreError, OSError) as error:
            self._failure = explain(error)
            self._retry_at = time.monotonic() + _RETRY_SETUP_AFTER_S
            raise self._failure from None
        new.add_user()
        self._installations = [new, *(old for old in self._installations if old.users)]
        return new
