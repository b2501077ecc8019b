"""An executor whose engines run in processes of their own, so that no one interpreter limits it."""

from __future__ import annotations

import os
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import CancelledError
from contextlib import suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING

from pytest_coral.engine.cancellation import Cancellation
from pytest_coral.engine.outcome import Outcome
from pytest_coral.engine.output import Printers
from pytest_coral.engine.request import Request
from pytest_coral.errors import GradingAborted, SetupError
from pytest_coral.executor import Executor
from pytest_coral.remote.messages import (
    Call,
    Context,
    Method,
    Printed,
    Setup,
    from_reply,
    receive,
    send,
)
from pytest_coral.sdk.coral.text import ending
from pytest_coral.tasks.model import Task

if TYPE_CHECKING:
    from pytest_coral.engine.grading import Listener

_START = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from pytest_coral.remote.engine_process import main; main(int(sys.argv[1]))"
)


class _EngineProcess:
    """Started with `subprocess`, as `multiprocessing` starts no child from a daemon process."""

    def __init__(self, workers: int, printers: Printers) -> None:
        self._printers = printers._asdict()
        self._context: Context | None = None
        self.aborted = self.released = False
        self.last_case: str | None = None
        self._channel, theirs = socket.socketpair()
        self._channel.settimeout(None)  # whatever default the program has set
        with theirs:
            theirs.settimeout(None)
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-c",
                    _START,
                    str(theirs.fileno()),
                    *map(os.path.abspath, sys.path),
                ],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the caller, which then closes this
            )
        wanted = [name for name, printer in self._printers.items() if printer]
        with suppress(ConnectionError):  # the first call reports it
            send(self._channel, Setup(workers, wanted, tempfile.gettempdir()))

    def call(self, method: Method, request: Request) -> Outcome | None:
        """Raises ConnectionError if the process has ended."""
        context = Context(
            request.task, str(request.file), request.needs, request.options, os.getcwd()
        )
        news = None if context == self._context else context
        self._context, self.last_case = context, request.case_name
        submission = vars(request.submission)
        call: Call = (method, news, submission, request.case, request.repeat, request.attempts)
        send(self._channel, call)
        while isinstance(reply := receive(self._channel), Printed):
            self._printers[reply.printer](reply.text)
        return None if reply is None else from_reply(reply, request)

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask_to_close(self) -> None:
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_RDWR)  # this reaches it even if we have forked

    def wait(self) -> int:
        return self._process.wait()

    def close(self) -> None:
        """Return when it has ended, and with it all that it started."""
        self.ask_to_close()
        self.wait()
        self._channel.close()


class ProcessExecutor(Executor):
    """Up to `workers` engine processes, each started when it is first needed.

    They keep the environment variables that this process had at that time.
    """

    def _reset(self) -> None:
        super()._reset()
        self._free = SimpleQueue[None]()
        """An item for each free worker. `threading.Semaphore` is written in Python, and slower."""
        for _ in range(self.workers):
            self._free.put(None)
        self._idle: list[_EngineProcess] = []
        self._busy: list[_EngineProcess] = []
        self._aborts = 0

    def run(
        self,
        request: Request,
        listener: Listener | None = None,
        cancellation: Cancellation | None = None,
    ) -> Outcome:
        if listener or sys.platform == "win32":  # a listener must be where the workspace is made
            return super().run(request, listener, cancellation)
        try:
            outcome = self._call("run", request, cancellation or Cancellation())
        except SetupError as error:
            outcome = Outcome(request=request).stopped_by(error)
        if self._cancelled:
            raise CancelledError
        assert outcome
        return outcome

    def preview(self, request: Request) -> Outcome | None:
        if sys.platform != "win32":
            with suppress(SetupError):
                return self._call("preview", request, Cancellation())
        return None

    def release(self, task: Task | None = None, *, abort: bool = False) -> None:
        """Only the release of all tasks ends the engine processes."""
        super().release(task, abort=abort)
        if task is not None:
            return
        with self._lock:
            self._aborts += abort
            idle, self._idle = self._idle, []
            for engine in self._busy:
                engine.released = True
                engine.aborted |= abort
            aborted = list(self._busy) if abort else []
        for engine in (*idle, *aborted):
            engine.ask_to_close()
        for engine in idle:
            engine.close()
        for engine in aborted:
            engine.wait()

    def _call(self, method: Method, request: Request, cancellation: Cancellation) -> Outcome | None:
        self._reset_after_fork()
        aborts = self._aborts
        self._free.get()
        try:
            cancellation.check()
            engine, reusable = self._take(request.case_name, aborts), False
            try:
                with cancellation.stopping(engine.ask_to_close):
                    outcome = engine.call(method, request)
                reusable = True
                return outcome
            except ConnectionError:
                if engine.aborted:
                    raise GradingAborted from None
                raise SetupError(
                    f"The process that ran this grading {ending(engine.wait())}. "
                    "Check the machine's memory, and grade again."
                ) from None
            finally:
                self._give_back(engine, reusable)
        finally:
            self._free.put(None)

    def _take(self, case: str | None, aborts: int) -> _EngineProcess:
        with self._lock:
            if self._cancelled:
                raise CancelledError
            if self._aborts != aborts:  # while this call was waiting for a free process
                raise GradingAborted
            self._idle.sort(key=lambda engine: engine.last_case == case)  # its worker may be kept
            while self._idle and not self._idle[-1].is_alive():
                self._idle.pop().close()
            try:
                engine = self._idle.pop() if self._idle else self._start()
            except OSError as error:
                raise SetupError(
                    f"Cannot start a process to grade in: {error.strerror}. Use fewer workers."
                ) from None
            self._busy.append(engine)
            return engine

    def _start(self) -> _EngineProcess:
        return _EngineProcess(self.workers, self.printers)

    def _give_back(self, engine: _EngineProcess, reusable: bool) -> None:
        with self._lock:
            if reusable and not engine.released:
                self._busy.remove(engine)
                self._idle.append(engine)
                return
        engine.close()  # it stays listed meanwhile, so that `close` waits for it too
        with self._lock:
            self._busy.remove(engine)
