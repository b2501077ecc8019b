"""The warm interpreter that submissions are forked from.

It starts with a clean environment and never sees a grader, a request or a result: each supervisor
takes its launch straight from the launch socket.
"""

from __future__ import annotations

import gc
import os
import select
import socket

from .. import wire
from ..forks import preload, safe_to_fork
from . import linux, program, supervisor, tree
from .levels import Level
from .paths import short_link
from .policy import Policy
from .trial import try_gpu, try_level

_TRIAL_TIMEOUT = 20.0


def main(control_fd: str) -> None:
    """Serve until the host closes the control socket, by choice or by dying."""
    control = wire.inherited(control_fd)
    linux.adopt_orphans()
    setup, _ = wire.receive(control)
    if setup is None:
        return
    policy: Policy = setup["policy"]
    problems: dict[str | None, str] = {}
    timeout = setup.get("trial_timeout", _TRIAL_TIMEOUT)
    if error := _choose_level(policy, setup["levels"], timeout, problems):
        wire.send(control, {"problems": problems, "error": error})
        return
    if policy["level"] in problems:
        wire.send(control, {"problems": problems})
        return
    with short_link(policy):
        level = supervisor.open_level(policy)
        preload(["coral.pack_agent"])  # or each run of an agent would compile it
        warnings = preload(setup["preload"])
        hello: dict[str, object] = {"level": policy["level"], "policy": policy}
        hello |= {"problems": problems, "warnings": warnings}
        if setup["preload"] and not safe_to_fork():
            wire.send(control, {**hello, "cold": True})
        else:
            program.prepare_in_server()
            gc.freeze()
            inner, outer = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
            wire.send(control, hello, [outer.fileno()])
            try:
                _serve(level, policy, inner, control)
            finally:
                tree.kill_descendants()
    os._exit(0)  # a plain exit would wait for the threads of what was preloaded


def _choose_level(
    policy: Policy, names: list[str | None], timeout: float, problems: dict[str | None, str]
) -> str | None:
    """Set the policy's level to the first that works, and note why those before it do not.

    Return an error where falling back would be wrong: a busy machine or a broken driver must not
    switch the sandbox off.
    """
    try:
        for name in names:
            policy["level"] = name
            if not (problem := try_level(policy, timeout)):
                break
            problems[name] = problem
        else:
            return None
        if policy["gpu"] and (problem := try_gpu(policy, timeout)):
            place = f"inside the {name} sandbox" if name else "even with no sandbox"
            problems[name] = f"the GPU does not work {place}: {problem}"
            return f"The task requires a gpu, which does not work {place}: {problem}."
    except TimeoutError:
        problems[name] = f"a trial launch did not end within {timeout:g} s"
        return (
            f"A trial launch (sandbox: {name or 'off'}) did not end within {timeout:g} s. Run "
            "`coral doctor`. On a slow machine, set CORAL_START_TIMEOUT to more seconds."
        )
    return None


def _serve(
    level: Level, policy: Policy, launch_socket: socket.socket, control: socket.socket
) -> None:
    supervisors: set[int] = set()
    while True:
        pid, taken = supervisor.start(level, policy, launch_socket)
        supervisors.add(pid)
        ready: list[int] = []
        while not ready:
            timeout = 0.5 if len(supervisors) > 1 else None
            ready, _, _ = select.select([control.fileno(), taken], [], [], timeout)
            if control.fileno() in ready:
                return
            for ended, status in tree.reap():
                if ended in supervisors and status:  # it was killed, and its orphans are ours now
                    tree.kill_descendants(spare=supervisors)
                supervisors.discard(ended)
                level.release(ended)
        os.close(taken)
