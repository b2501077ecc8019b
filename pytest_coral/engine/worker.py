"""The host's side of one worker: send the job, listen until the deadline, and end it all."""

from __future__ import annotations

import math
import os
import select
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from io import FileIO
from typing import Any

from pytest_coral.engine.output import Output
from pytest_coral.engine.servers import Servers
from pytest_coral.sdk.coral import wire
from pytest_coral.sdk.coral.text import ending, timed_out
from pytest_coral.sdk.coral.worker.job import Answer, Job

Handlers = dict[str, Callable[[Any], object]]
_ANSWERS = ("answer", "alone", "staying")


def run_worker(servers: Servers, job: Job, output: Output, handlers: Handlers) -> Answer:
    """When this returns, nothing that the grading started is running.

    A handler gets the messages of its kind; what it returns, unless None, is the reply.
    """
    cleanups: list[list[str]] = []
    case = job["case"] if job["stay"] == "for_same_case" else None
    with ExitStack() as stack:
        stack.callback(_run_cleanups, cleanups)
        worker = stack.enter_context(servers.workers.take_worker(case))
        (printed, printing), (all_ended, lease) = os.pipe(), os.pipe()
        for fd in (printed, all_ended):
            stack.callback(os.close, fd)
        with FileIO(printing, "w"), FileIO(lease, "w"), FileIO(os.devnull) as nothing:
            streams = [0, 1, 2] if job["pdb"] else [nothing.fileno(), printing, printing]
            with suppress(ConnectionError):  # a worker that has died is reported below
                wire.send(worker, job, [servers.launch.launch_socket().fileno(), lease, *streams])
        os.set_blocking(printed, False)
        handlers["started"](None)
        handlers = handlers | {
            "cleanup": cleanups.append,
            "stateful": lambda _: setattr(servers.workers, "is_stateful", True),
        }
        kind, answer = _listen(worker, printed, job["deadline"], output, handlers)
        if kind in _ANSWERS:
            cleanups.clear()
        if kind == "staying":
            servers.workers.keep_worker(worker, case)
        elif kind != "alone":
            status = servers.workers.end_worker()
            os.read(all_ended, 1)  # each supervisor holds `lease` open until its program has ended
        with suppress(BlockingIOError):
            while data := os.read(printed, 1 << 16):
                output.add(data)
    if kind == "timeout" and job["runner_timeout"]:
        text = f"The grader's own code was still running after {job['deadline']:g} s."
        return {"reason": "grader", "feedback": f"Evaluation failed:\n{text}"}
    if kind == "timeout":
        return {"reason": "timeout", "feedback": timed_out(job["deadline"])}
    if kind == "died":
        text = f"Evaluation failed:\nThe grader {ending(status)} before it gave a result."
        return {"reason": "grader", "feedback": text}
    return answer


def _run_cleanups(commands: list[list[str]]) -> None:
    """End what a killed worker had started outside its own process tree, such as a container."""
    for argv in commands:
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=120)


def _listen(
    worker: socket.socket, printed: int, timeout: float, output: Output, handlers: Handlers
) -> tuple[str, Answer]:
    deadline = time.monotonic() + (timeout or math.inf)
    events = select.poll()
    events.register(worker, select.POLLIN)
    events.register(printed, select.POLLIN)
    while (left := deadline - time.monotonic()) > 0:
        for fd, _ in events.poll(min(left, 3600) * 1000):
            if fd == printed:
                if data := os.read(printed, 1 << 16):
                    output.add(data)
                else:
                    events.unregister(printed)
                continue
            try:
                kind, value = wire.receive(worker)[0]
            except (TypeError, ValueError):  # the end of the stream, or not a message of ours
                return "died", {}
            if kind in _ANSWERS:
                return kind, value
            began = time.monotonic()
            if kind == "debugging":
                deadline = math.inf
            elif (reply := handlers[kind](value)) is not None:
                wire.send(worker, reply)
            # The host's own work, such as a listener's, is not the grader's time.
            deadline += time.monotonic() - began
    return "timeout", {}
