"""Start and stop a grading's processes, checking the workspace before the grader resumes."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from ..errors import GraderUnavailable, SubmissionError
from .guard import Guard, Violation, rejection
from .journal import sandbox_failed
from .launch import LaunchSocket
from .paths import complete_request
from .policy import LaunchRequest
from .process import Process
from .state import GradingState

T = TypeVar("T")


class Cancelled(BaseException):
    """A call was ended from outside. Not an Exception, so that no check's `except` swallows it."""


class Handle:
    """Holds one process at a time. A `live` one may outlast the call that started it."""

    def __init__(self, *, live: bool = False) -> None:
        self.live = live
        self.process: Process | None = None
        self.status = 0
        """The exit status of its last process."""
        self.keep = False
        """Set by a call that leaves the process ready for another."""
        self.lock = threading.Lock()
        self.unchecked = False
        """Set during a step that leaves the workspace unchecked if it is interrupted."""
        self.waiting = False
        self.began = 0.0
        self.cancelled: Cancelled | None = None

    def cancel(self, error: Cancelled) -> None:
        self.cancelled = error
        if self.waiting and (process := self.process):
            process.kill()


class Launches:
    def __init__(
        self,
        state: GradingState,
        launch_socket: LaunchSocket,
        echo: Callable[[int, bytes], None] | None,
    ) -> None:
        self.state, self._launch_socket, self._echo = state, launch_socket, echo
        self._thread = threading.get_ident()
        self._count = 0
        self._open: set[Handle] = set()
        self._in_use: dict[Handle, int] = {}
        """The handles that a call is using, each with its thread."""
        self.guard = Guard(state.paths, state.deadline)
        self.cancelled: Cancelled | None = None
        """While this is set, every new call raises it."""
        self.in_worker = False
        """Whether this process exists for one grading, so that all its threads are the grader's."""

    def guard_new_folders(self) -> None:
        watched = self.guard.watched
        self.guard = Guard(self.state.paths, self.state.deadline)
        self.guard.watched = watched

    def guarded(self, handle: Handle, call: Callable[[], T]) -> T:
        """Make a call that starts or uses the handle's process, and then have the guard check.

        On every way out, even an exception from a signal handler, the workspace has been either
        checked or quarantined.
        """
        if self.cancelled:
            raise self.cancelled
        with handle.lock:
            return self._guarded(handle, call, thorough=not (handle.live and handle.process))

    def start(
        self, handle: Handle, request: LaunchRequest, *, input: bytes = b"", echo: bool = True
    ) -> Process:
        """Start the handle's process. Call this only from inside `guarded`."""
        state, paths = self.state, self.state.paths
        if self.guard.quarantined:
            raise SubmissionError("The submission has been refused.", "rejected")
        # A process that runs while the grader reads could swap a file for a link.
        has_threads = self._is_threaded() or (self.in_worker and threading.active_count() > 1)
        request["no_links"] = bool(handle.live or self._open or has_threads)
        request = complete_request(paths, request)
        handle.unchecked = True
        found = self.guard.before_launch(no_links=request["no_links"])
        if found:
            error = state.overrule(*found)
            handle.unchecked = False
            raise error
        state.note_received()
        self._count += 1
        echo = (echo or paths["stream"]) and not state.secret
        try:
            handle.process = process = Process(
                self._launch_socket,
                request,
                output_limit=paths["policy"]["limits"]["output"],
                input=input,
                echo=self._echo if echo else None,
            )
        except OSError as failure:
            if failure.errno is None:  # a signal handler raised it, not a system call
                raise
            self.guard.launch_failed()
            self._note_fault(may_have_run=False)
            handle.unchecked = False
            raise state.overrule("fault", sandbox_failed(failure)) from None
        self._open.add(handle)
        handle.unchecked = False
        if handle.cancelled:
            process.kill()
        return process

    def cancel(self, error: Cancelled, *, since: float) -> bool:
        """End the calls that began after a time. Return whether this thread is in one of them."""
        self.cancelled = error
        in_use = dict(self._in_use)
        for handle in in_use:
            if handle.began >= since:
                handle.cancel(error)
        return threading.get_ident() in in_use.values()

    def close(self, handle: Handle) -> None:
        """End a handle's process, even where another thread is waiting for it."""
        if self._in_use.get(handle, threading.get_ident()) != threading.get_ident():
            handle.cancel(Cancelled("The submission's process was ended."))
        with handle.lock:
            if handle.process:
                self._guarded(handle, lambda: None, thorough=True)

    def close_all(self) -> None:
        for handle in list(self._open):
            with suppress(SubmissionError, GraderUnavailable):  # the journal has recorded these
                self.close(handle)

    def _guarded(self, handle: Handle, call: Callable[[], T], *, thorough: bool) -> T:
        checked = False
        try:
            handle.keep, handle.cancelled, handle.began = False, None, time.monotonic()
            handle.waiting = True
            self._in_use[handle] = threading.get_ident()
            try:
                handle.unchecked = True
                found = self.guard.before_call(thorough=thorough, threaded=self._is_threaded())
                error = self.state.overrule(*found) if found else None
                handle.unchecked = False
                if error:
                    raise error
                return call()
            finally:
                handle.waiting = False
                found = self._check_after(handle)
                error = self.state.overrule(*found) if found else None
                checked = not handle.unchecked
                if error:
                    raise error
        finally:
            try:
                if not checked:
                    self.guard.quarantine()
                    self.state.overrule(*rejection("the check of its workspace was interrupted"))
            except BaseException:
                if self.in_worker:  # nothing else can now keep the grader from the workspace
                    os._exit(1)
                raise
            self._in_use.pop(handle, None)
            if handle.cancelled:
                raise handle.cancelled

    def _check_after(self, handle: Handle) -> Violation | None:
        secret, threaded = self.state.secret, self._is_threaded()
        if handle.process is None:
            return None
        if handle.keep and not handle.cancelled:
            return self.guard.after_call(secret=secret, threaded=threaded)
        ending = handle.process.stop()
        handle.process, handle.status = None, ending.get("status", 0)
        if self.guard.quarantined:  # the verdict is already decided
            return None
        if "fault" in ending:
            self._note_fault(may_have_run=ending.get("may_have_run", False))
        found = self.guard.after_launch(ending, secret=secret, threaded=threaded)
        self._open.discard(handle)
        return found

    def _note_fault(self, *, may_have_run: bool) -> None:
        """The sandbox's failure is surely the machine's only if nothing has run in it yet."""
        ran_before = self._count > 1 or self.state.shared
        self.state.note_error(depends_on_submission=may_have_run or ran_before)

    def _is_threaded(self) -> bool:
        """Whether the grader may be running while one of these calls is."""
        return any(thread != self._thread for thread in list(self._in_use.values()))
