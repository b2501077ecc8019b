"""The program that a `ProcessExecutor` starts: it grades one request at a time."""

from __future__ import annotations

import os
import select
import signal
import socket
import tempfile
import threading
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from pytest_coral.engine.output import Printers
from pytest_coral.engine.request import Request
from pytest_coral.executor import MIN_WARM_TASKS, Executor
from pytest_coral.remote.messages import Call, Printed, Setup, receive, send, to_reply
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.submissions import Submission

_MAX_KNOWN_TASKS = 64


def main(fd: int) -> None:
    """Serve until the socket closes, which ends a grading just as Ctrl-C would."""
    channel = socket.socket(fileno=fd)
    channel.set_inheritable(False)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    with suppress(KeyboardInterrupt, ConnectionError):
        setup: Setup = receive(channel)
        tempfile.tempdir = setup.temp_folder
        printers = Printers(**{name: partial(_print, channel, name) for name in setup.printers})
        with Executor(setup.workers, printers, warm_tasks=MIN_WARM_TASKS) as executor:
            try:
                threading.Thread(target=_interrupt_on_close, args=[fd], daemon=True).start()
                _serve(channel, executor)
            finally:
                signal.signal(signal.SIGINT, lambda *_: None)  # let the clean-up finish


def _serve(channel: socket.socket, executor: Executor) -> None:
    tasks: dict[Path, Task] = {}
    while True:
        call: Call = receive(channel)
        method, context, submission, case, repeat, attempts = call
        if context:
            task, file, needs, options, cwd = context
            os.chdir(cwd)
            # What is cached about a task is found by its identity, so reuse an equal one.
            if tasks.get(task.file) != task:
                if len(tasks) >= _MAX_KNOWN_TASKS:
                    tasks.clear()
                tasks[task.file] = task
            base = Request(task=tasks[task.file], file=Path(file), needs=needs, options=options)
        request = replace(
            base,
            submission=Submission(**submission),
            case=case,
            repeat=repeat,
            attempts=attempts,
        )
        outcome = executor.run(request) if method == "run" else executor.preview(request)
        send(channel, outcome and to_reply(outcome))


def _print(channel: socket.socket, printer: str, text: str) -> None:
    with suppress(ConnectionError):  # the interrupt follows
        send(channel, Printed(printer, text))


def _interrupt_on_close(fd: int) -> None:
    events = select.poll()
    events.register(fd, select.POLLHUP)
    events.poll()
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
