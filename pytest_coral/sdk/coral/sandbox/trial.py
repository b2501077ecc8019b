"""Trial launches, which show what works on this machine before any submission is run."""

from __future__ import annotations

import os
import signal
import socket
import sys

from .. import wire
from ..text import decode, ending
from . import supervisor, tree
from .policy import BOOT, LaunchRequest, Policy
from .process import Process


def try_level(policy: Policy, timeout: float) -> str | None:
    """Return why a level does not work here, if it does not. Raises TimeoutError."""
    if policy["level"] is None:
        return None
    nothing: LaunchRequest = {"argv": [os.devnull], "cwd": "/", "env": {}}
    return _in_a_fork(policy, nothing, timeout, must_succeed=False)


def try_gpu(policy: Policy, timeout: float) -> str | None:
    """Return why a confined program cannot use the GPU, if it cannot. Raises TimeoutError."""
    argv = [sys.executable, "-I", "-S", BOOT, "coral.sandbox.gpu", *policy["gpu"]]
    request: LaunchRequest = {"argv": argv, "cwd": "/", "env": dict(os.environ)}
    return _in_a_fork(policy, request, timeout, must_succeed=True)


def _in_a_fork(
    policy: Policy, request: LaunchRequest, timeout: float, *, must_succeed: bool
) -> str | None:
    """Opening a level cannot be undone, so a fork does it."""
    ours, theirs = socket.socketpair()
    if (pid := os.fork()) == 0:
        try:
            wire.send(theirs, [_launch(policy, request, must_succeed)])
        finally:
            os._exit(0)
    theirs.close()
    with ours:
        answered = wire.is_readable(ours, timeout)
        answer: list[str | None] | None = wire.receive(ours)[0] if answered else None
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    tree.kill_descendants()
    if not answered:
        raise TimeoutError
    return answer[0] if answer else "the trial launch died"


def _launch(policy: Policy, request: LaunchRequest, must_succeed: bool) -> str | None:
    try:
        launch_socket = supervisor.start_one(policy)
    except OSError as error:
        return str(error)
    process = Process(launch_socket, request, output_limit=2**20)
    process.wait(None)
    result = process.stop()
    if "fault" in result or not must_succeed:
        return result.get("fault")
    if "limit" in result:  # the task's limits are too low for the trial, which shows nothing
        return None
    if result["status"]:
        return decode(process.output[2][-1000:]).strip() or f"it {ending(result['status'])}"
    return None
