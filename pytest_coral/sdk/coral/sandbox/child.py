"""The supervisor's child, from its fork until it is the confined program."""

from __future__ import annotations

import fcntl
import os
import resource
import socket
import sys
from collections.abc import Collection
from contextlib import suppress
from typing import NoReturn

from .. import wire
from . import linux, program
from .levels import Level
from .policy import Policy
from .stack import set_stack


def close_all_but(keep: Collection[int], first: int) -> None:
    # Not os.closerange: where Python was built without close_range(), it tries every number.
    for fd in map(int, os.listdir("/proc/self/fd" if linux.LINUX else "/dev/fd")):
        if fd >= first and fd not in keep:
            with suppress(OSError):  # the descriptor that listed the others is closed already
                os.close(fd)


def become_program(level: Level, policy: Policy, supervisor: socket.socket) -> NoReturn:
    """Send the supervisor True once confined, or else the error, which is never the program's."""
    try:
        os.setsid()
        _set_limits(policy)
        listener = level.enter()
        request, fds = wire.receive(supervisor)
        if request is None:
            os._exit(0)
        level.restrict(request)
        os.chdir(request["cwd"])
        if not os.access(sys.executable, os.X_OK):
            raise OSError(f"{sys.executable} cannot be run inside the sandbox")
    except OSError as error:
        wire.send(supervisor, str(error))
        os._exit(1)
    wire.send(supervisor, True, [] if listener is None else [listener])
    supervisor.detach()
    targets = request["fds"]
    moved = [fcntl.fcntl(fd, fcntl.F_DUPFD, max(targets) + 1) for fd in fds]
    for fd, target in zip(moved, targets, strict=True):
        os.dup2(fd, target)
    close_all_but(targets, first=3)
    program.run(request)


def _set_limits(policy: Policy) -> None:
    set_stack(policy["limits"]["stack"])
    # One byte over the limit, so that a file which reached it can be told from one that fits.
    wanted = {resource.RLIMIT_FSIZE: policy["limits"]["file_size"] + 1, resource.RLIMIT_CORE: 0}
    for kind, value in wanted.items():
        _, hard = resource.getrlimit(kind)
        limit = value if hard < 0 else min(value, hard)
        resource.setrlimit(kind, (limit, limit))
