"""Trial launches, which show what works on this machine before any submission is run."""

from __future__ import annotations

import os
import signal
import socket
import sys

from .. import wire
from ..text import decode, ending
from . import supervisor, tree
from .policy import BOOT, Ending, LaunchRequest, Policy
from .process import Process


def try_level(policy: Policy, timeout: float) -> str | None:
    """Return why a level does not work here, if it does not. Raises TimeoutError."""
    if policy["level"] is None:
        return None
    result, _ = _launch_in_fork(policy, {"argv": [os.devnull], "cwd": "/", "env": {}}, timeout)
    return result.get("fault")


def try_gpu(policy: Policy, timeout: float) -> str | None:
    """Return why a confined program cannot use the GPU, if it cannot. Raises TimeoutError."""
    argv = [sys.executable, "-I", "-S", BOOT, "coral.sandbox.gpu", *policy["gpu"]]
    request: LaunchRequest = {"argv": argv, "cwd": "/", "env": dict(os.environ)}
    result, errors = _launch_in_fork(policy, request, timeout)
    if "fault" in result:
        return result["fault"]
    # A limit that is too low for the trial says nothing about the GPU.
    if "limit" in result or not result["status"]:
        return None
    return errors or f"it {ending(result['status'])}"


def _launch_in_fork(policy: Policy, request: LaunchRequest, timeout: float) -> tuple[Ending, str]:
    """Return how the launch ended, and its stderr. A fork, as opening a level cannot be undone."""
    ours, theirs = socket.socketpair()
    if (pid := os.fork()) == 0:
        try:
            process = Process(supervisor.start_one(policy), request, output_limit=2**20)
            process.wait(None)
            wire.send(theirs, [process.stop(), decode(process.output[2][-1000:]).strip()])
        except OSError as error:
            wire.send(theirs, [{"fault": str(error)}, ""])
        finally:
            os._exit(0)
    theirs.close()
    with ours:
        answered = wire.is_readable(ours, timeout)
        answer = wire.receive(ours)[0] if answered else None
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    tree.kill_descendants()
    if not answered:
        raise TimeoutError
    return answer or (Ending(fault="the trial launch died"), "")
