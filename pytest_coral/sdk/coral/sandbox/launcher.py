"""The program behind `get_python_command()`: the submission's Python, confined, with no server.

To its caller it is that Python: it takes any arguments and passes on the streams and the status.
"""

from __future__ import annotations

import json
import os
import resource
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from ..text import decode
from . import linux, supervisor
from .guard import Guard
from .journal import Journal, refusals, sandbox_failed
from .paths import SandboxPaths, complete_request, shared_request, usual_paths
from .policy import inside_any
from .process import Process


def main(paths_file: str, *argv: str) -> NoReturn:
    try:
        with open(paths_file, "rb") as file:
            paths: SandboxPaths = json.load(file)
    except OSError:
        # No sandbox can read that file, so the caller is inside one and already confined.
        if linux.privileges_dropped():
            os.execv(argv[0], argv)
        sys.exit("coral: this command belongs to a grading that has ended.")
    journal, policy, guard = Journal(paths["journal"]), paths["policy"], Guard(paths)
    try:
        guard.before_launch()
        process = _start(paths, list(argv))
        process.wait(None)
        ending = process.stop()
    except OSError as error:
        journal.note("fault", sandbox_failed(error))
        raise
    errors = decode(process.output[2][-4000:])
    if found := guard.after_launch(ending, secret=False):
        journal.note(*found)
        print(found[1], file=sys.stderr)
    status = ending.get("status", 1)
    if status and policy["level"]:
        for key in refusals(errors, usual_paths(paths)):
            journal.note("refusal", key)
    if paths["trace_stdout"]:
        output = decode(process.output[1])
        journal.note("trace", {"type": "script", "argv": argv, "status": status, "stdout": output})
    _exit_with(status)


def _start(paths: SandboxPaths, argv: list[str]) -> Process:
    request = complete_request(paths, shared_request(paths, argv))
    policy = paths["policy"]
    with suppress(FileNotFoundError):
        if not policy["level"] or inside_any(os.getcwd(), request["read"] + request["write"]):
            request["cwd"] = os.getcwd()
    inherit = {fd: fd for fd in map(int, os.listdir("/dev/fd")) if _is_inherited(fd)}
    launch_socket, limit = supervisor.start_one(policy), policy["limits"]["output"]
    return Process(launch_socket, request, output_limit=limit, echo=_forward, inherit=inherit)


def _is_inherited(fd: int) -> bool:
    try:
        return fd not in (1, 2) and os.get_inheritable(fd)
    except OSError:  # the descriptor that listed the others
        return False


def _forward(fd: int, data: bytes) -> None:
    try:
        while data:
            data = data[os.write(fd, data) :]
    except BrokenPipeError:
        _exit_with(-signal.SIGPIPE)


def _exit_with(status: int) -> NoReturn:
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status & 0xFF)
