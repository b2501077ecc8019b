"""The warm interpreter that submissions are forked from.

It starts with a clean environment and never sees a grader, a request or a result: each warden
takes its launch straight from the door.
"""

from __future__ import annotations

import atexit
import gc
import os
import select
import socket
from contextlib import suppress

from .. import wire
from ..forks import preload, safe_to_fork
from . import linux, tree, warden
from .launch import Door, Launch
from .levels import Level, level_for
from .policy import Ending, Policy, Request


def main(control_fd: str) -> None:
    """Serve until the host closes the control socket, by choice or by dying."""
    control = wire.inherited(control_fd)
    linux.adopt_orphans()
    setup, _ = wire.receive(control)
    if setup is None:
        return
    policy: Policy = setup["policy"]
    problems = {}
    for policy["level"] in setup["levels"]:
        level = level_for(policy)
        if not (problem := _trial(level, policy)):
            break
        problems[policy["level"]] = problem
    else:
        wire.send(control, {"problems": problems})
        return
    level.open()
    warnings = preload(setup["preload"])
    hello = {"level": policy["level"], "problems": problems, "warnings": warnings}
    if setup["preload"] and not safe_to_fork():
        wire.send(control, {**hello, "cold": True})
        os._exit(0)  # a plain exit would wait for those threads
    atexit._clear()
    gc.freeze()
    inner, outer = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
    wire.send(control, hello, [outer.fileno()])
    try:
        _serve(level, policy, inner, control)
    finally:
        tree.sweep()
        os._exit(0)


def _trial(level: Level, policy: Policy) -> str | None:
    """Return why a level does not work, if it does not. Opening one cannot be undone, so fork."""
    if policy["level"] is None:
        return None
    ours, theirs = socket.socketpair()
    if (pid := os.fork()) == 0:
        try:
            wire.send(theirs, _launch_nothing(level, policy))
        finally:
            os._exit(0)
    theirs.close()
    with ours:
        ending: Ending | None = wire.receive(ours)[0]
    os.waitpid(pid, 0)
    return "the trial launch died" if ending is None else ending.get("fault")


def _launch_nothing(level: Level, policy: Policy) -> Ending:
    inner, outer = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
    try:
        level.open()
        warden.start(level, policy, inner)
    except OSError as error:
        return {"fault": str(error)}
    inner.close()
    request: Request = {"argv": [os.devnull], "cwd": "/", "env": {}}
    return Launch(Door(outer), request, {0: 0}).finish()


def _serve(level: Level, policy: Policy, door: socket.socket, control: socket.socket) -> None:
    wardens: set[int] = set()
    while True:
        pid, taken = warden.start(level, policy, door)
        wardens.add(pid)
        while True:
            ready, _, _ = select.select(
                [control.fileno(), taken], [], [], 0.5 if len(wardens) > 1 else None
            )
            if control.fileno() in ready:
                return
            _reap(wardens)
            if ready:
                break
        os.close(taken)


def _reap(wardens: set[int]) -> None:
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] in wardens and ended[1]:  # it was killed, and its orphans are ours now
                tree.sweep(spare=wardens)
            wardens.discard(ended[0])
