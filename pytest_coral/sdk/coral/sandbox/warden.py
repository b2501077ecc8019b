"""The process that confines one program, watches it, and ends all that it started.

It is forked and prepared before its request arrives, so that a launch waits for little.
"""

from __future__ import annotations

import fcntl
import os
import resource
import select
import signal
import socket
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NoReturn

from .. import wire
from . import linux, mediator, program, tree
from .levels import Level
from .meter import INTERVAL, Meter
from .policy import Ending, Policy, Request

_MAX_FD = 2**31 - 1 if linux.LINUX else 4096


def start(level: Level, policy: Policy, door: socket.socket) -> tuple[int, int]:
    """Fork a warden that takes the next launch to come through the door.

    Return its id, and a pipe that closes once it is no longer waiting.
    """
    taken, waiting = os.pipe()
    try:
        pid = level.fork()
    except OSError:
        os.close(taken)
        os.close(waiting)
        raise
    if pid == 0:
        try:
            _live(level, policy, door, waiting)
        finally:
            os._exit(1)
    os.close(waiting)
    return pid, taken


def _live(level: Level, policy: Policy, door: socket.socket, waiting: int) -> NoReturn:
    os.setsid()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # process 1 gets only signals that it handles
    _close_all_but([door.fileno(), waiting], first=0)
    while (fd := os.open(os.devnull, os.O_RDWR)) < 2:
        pass
    linux.adopt_orphans()
    with suppress(OSError):  # should memory run out first, the kernel kills here, not the host
        os.write(os.open("/proc/self/oom_score_adj", os.O_WRONLY), b"1000")
    fault = None
    try:
        level.prepare()
    except OSError as error:
        fault = str(error)

    ready = select.poll()
    ready.register(door, select.POLLIN)
    ready.register(waiting, 0)  # this reports an error once the server is gone
    if any(fd == waiting for fd, _ in ready.poll()):
        os._exit(0)
    # A second descriptor is the host's lease: it stays open until all here has ended.
    _, (fd, *lease), _, _ = socket.recv_fds(door, 1, 2)
    door.close()
    os.close(waiting)
    client = socket.socket(fileno=fd)
    request, fds = wire.receive(client)
    ending: Ending = {"fault": fault} if fault else {}
    if request and not fault:
        try:
            ending = _Watch(level, policy, request, client).run(fds)
        except OSError as error:
            tree.sweep()
            ending = {"fault": str(error)}
    for fd in lease:
        os.close(fd)
    wire.send(client, {"ending": ending})
    os._exit(0)


def _close_all_but(keep: Iterable[int], first: int) -> None:
    for fd in sorted(keep):
        if first < fd:
            os.closerange(first, fd)
        first = max(first, fd + 1)
    os.closerange(first, _MAX_FD)


class _Watch:
    def __init__(
        self, level: Level, policy: Policy, request: Request, client: socket.socket
    ) -> None:
        self._level, self._policy, self._request, self._client = level, policy, request, client
        self._ending: Ending = {}
        self._pid = 0

    def run(self, fds: list[int]) -> Ending:
        listeners = self._level.admit(self._request)
        if self._request.get("listen"):
            wire.send(self._client, {"listeners": True}, [each.fileno() for each in listeners])
        own_shm = self._policy["level"] == "namespaces"
        meter = Meter(self._policy["limits"], self._request.get("scratch", []), own_shm=own_shm)
        ours, theirs = socket.socketpair()
        self._pid = os.fork()
        if self._pid == 0:
            self._become_program(theirs, fds)
        for fd in (theirs.detach(), *fds):
            os.close(fd)
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        entered, mediated = wire.receive(ours)
        if entered is not True:
            raise OSError(entered or "the program's process died before it was confined")
        self._watch(meter, woken, mediated)
        self._end_all()
        return self._ending

    def _watch(self, meter: Meter, woken: int, mediated: list[int]) -> None:
        writable = [*self._policy["write"], *self._request.get("write", ()), "/dev/shm"]
        events = select.poll()
        for fd in (woken, self._client.fileno(), *mediated):
            events.register(fd, select.POLLIN)
        due = time.monotonic() + INTERVAL
        while not self._reap(os.WNOHANG):
            for fd, event in events.poll(max(0.0, due - time.monotonic()) * 1000):
                if fd == woken:
                    os.read(woken, 4096)
                elif fd not in mediated:
                    number, _ = wire.receive(self._client)
                    if number is None:  # the client asks us to stop, or has died
                        return
                    os.killpg(self._pid, number)
                elif event & select.POLLIN:
                    mediator.answer(fd, writable)
                else:
                    events.unregister(fd)
            if (now := time.monotonic()) >= due:
                if limit := meter.broken_limit():
                    self._ending["limit"] = limit
                    return
                due = now + max(INTERVAL, min(10 * (time.monotonic() - now), 0.25))

    def _reap(self, flags: int) -> bool:
        """Collect the children that have ended. Return whether the program is among them."""
        for _ in range(100):  # a program can make orphans as fast as we reap them
            pid, status, usage = os.wait4(-1, flags)
            if pid == 0:
                break
            # The peak catches a burst that came and went between two measurements.
            if usage.ru_maxrss * (1024 if linux.LINUX else 1) > self._policy["limits"]["memory"]:
                self._ending.setdefault("limit", "memory")
            if pid == self._pid:
                self._ending["status"] = os.waitstatus_to_exitcode(status)
                if self._ending["status"] == -signal.SIGXFSZ:
                    self._ending.setdefault("limit", "file_size")
                return True
        return False

    def _end_all(self) -> None:
        tree.kill_group(self._pid)
        while "status" not in self._ending:
            self._reap(0)
        with suppress(ChildProcessError):  # as a rule there are no more
            os.waitpid(-1, os.WNOHANG)
            tree.sweep()

    def _become_program(self, report: socket.socket, fds: list[int]) -> NoReturn:
        try:
            try:
                os.setsid()
                _set_limits(self._policy)
                listener = self._level.enter(self._request)
                os.chdir(self._request["cwd"])
                if not os.access(sys.executable, os.X_OK):
                    raise OSError(f"{sys.executable} cannot be run inside the sandbox")
            except OSError as error:
                wire.send(report, str(error))
                raise
            wire.send(report, True, [] if listener is None else [listener])
            targets = self._request["fds"]
            moved = [fcntl.fcntl(fd, fcntl.F_DUPFD, max(targets) + 1) for fd in fds]
            for fd, target in zip(moved, targets, strict=True):
                os.dup2(fd, target)
            _close_all_but(targets, first=3)
            program.run(self._request)
        finally:
            os._exit(1)


def _set_limits(policy: Policy) -> None:
    # One byte over the limit, so that a file which reached it can be told from one that fits.
    wanted = {resource.RLIMIT_FSIZE: policy["limits"]["file_size"] + 1, resource.RLIMIT_CORE: 0}
    for kind, value in wanted.items():
        _, hard = resource.getrlimit(kind)
        resource.setrlimit(kind, (value, value) if hard < 0 or value < hard else (hard, hard))
