"""The process that confines one program, watches it, and ends all that it started.

It is forked and prepared before its request arrives, so that a launch waits for little. It uses
`_socket`, as the wrappers in `socket` would cost each launch 35 page faults.
"""

from __future__ import annotations

import _socket
import os
import select
import signal
import socket
import time
from contextlib import suppress
from typing import NoReturn

from . import linux, messages, tree
from .handlers import reset_handler
from .landlock import Landlock
from .launch import LaunchSocket
from .levels import Level
from .mediator import Mediator
from .meter import INTERVAL, Meter
from .namespaces import Namespaces
from .policy import Ending, LaunchRequest, Policy
from .ports import Port, SharedNetworkPort
from .program import become_program, close_all_but


def open_level(policy: Policy) -> Level:
    """Set up the policy's level in this process, which cannot be undone."""
    level = {None: Level, "namespaces": Namespaces, "landlock": Landlock}[policy["level"]](policy)
    level.open()
    return level


def start_one(policy: Policy) -> LaunchSocket:
    """Prepare a single launch, with no server."""
    inner, outer = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
    with inner:
        start(open_level(policy), policy, inner)
    return LaunchSocket(outer)


def start(level: Level, policy: Policy, launch_socket: socket.socket) -> tuple[int, int]:
    """Fork a supervisor that takes the next launch to come through the launch socket.

    Return its id, and a pipe that closes once it is no longer waiting.
    """
    taken, waiting = os.pipe()
    with linux.closing_fd(waiting):
        try:
            pid = level.fork()
        except OSError:
            os.close(taken)
            raise
        if pid == 0:
            try:
                _supervise(level, policy, launch_socket, waiting)
            finally:
                os._exit(1)
    return pid, taken


def _supervise(
    level: Level, policy: Policy, launch_socket: socket.socket, waiting: int
) -> NoReturn:
    os.setsid()
    reset_handler(signal.SIGINT)  # process 1 gets only signals that it handles
    close_all_but([launch_socket.fileno(), waiting], first=0)
    while (fd := os.open(os.devnull, os.O_RDWR)) < 2:
        pass
    linux.adopt_orphans()
    with suppress(OSError):  # if memory runs out, the kernel should kill this, not the host
        os.write(os.open("/proc/self/oom_score_adj", os.O_WRONLY), b"1000")
    fault = None
    try:
        level.prepare()
        program = _Program(level, policy, [launch_socket.fileno(), waiting])
        level.mount()
        program.confine()
    except OSError as error:
        fault = str(error)

    ready = select.poll()
    ready.register(launch_socket, select.POLLIN)
    ready.register(waiting, 0)  # this reports an error once the server is gone
    if any(fd == waiting for fd, _ in ready.poll()):
        os._exit(0)
    # A second descriptor is the host's lease: it stays open until all here has ended.
    _, (fd, *lease), _, _ = socket.recv_fds(launch_socket, 1, 2)
    launch_socket.close()
    os.close(waiting)
    client = _socket.socket(fileno=fd)
    request, fds = messages.receive(client)
    ending: Ending = {"fault": fault} if fault else {}
    if request and not fault:
        try:
            port: Port | None = None
            if "port" in request and level.expect_server():
                program.discard()
                program = _Program(level, policy, [client.fileno(), *lease])
                program.confine()
                port = SharedNetworkPort(
                    request["port"], policy["level"], network=policy["network"]
                )
            elif "port" in request:
                port = Port(request["port"])
            ending = program.run(client, request, fds, port)
        except OSError as error:
            tree.kill_descendants()
            ending = {"fault": str(error), "may_have_run": program.started}
    for fd in lease:
        os.close(fd)
    messages.send(client, {"ending": ending})
    os._exit(0)


class _Program:
    def __init__(self, level: Level, policy: Policy, not_for_child: list[int]) -> None:
        """Fork the program's process now, while nobody is waiting for it."""
        self._level, self._policy = level, policy
        self._ending: Ending = {}
        self.started = False
        self._child, theirs = _socket.socketpair()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                for fd in (self._child.detach(), *not_for_child):
                    os.close(fd)
                become_program(level, policy, theirs)
            finally:
                os._exit(1)
        theirs.close()
        self._woken, _ = tree.wake_on_child_exit()

    def confine(self) -> None:
        """Tell the process that its sandbox is ready to enter."""
        with suppress(ConnectionError):  # `run` reports why it gave up
            self._child.send(b"\0")

    def discard(self) -> None:
        """End the process before it has been given a program."""
        self._child.close()
        os.waitpid(self._pid, 0)

    def run(
        self, client: _socket.socket, request: LaunchRequest, fds: list[int], port: Port | None
    ) -> Ending:
        listeners = self._level.allow_paths(request)
        if port:
            listeners = [port.client_end]
        if port or request.get("listen"):
            messages.send(client, {"listeners": True}, [each.fileno() for each in listeners])
        meter = Meter(self._policy["limits"], request.get("scratch", []), self._level.in_memory)
        meter.limit_cpu_time(request.get("cpu_time", 0))
        self._meter = meter
        with suppress(ConnectionError):  # the child has said why it gave up
            messages.send(self._child, request, fds)
        for fd in fds:
            os.close(fd)
        entered, mediated = messages.receive(self._child)
        if entered is not True:
            raise OSError(entered or "the program's process died before it was confined")
        self.started = True
        mediator = None
        if mediated:
            mediator = Mediator(self._policy, request.get("write", []), self._level.proc)
            mediator.handlers |= port.handlers if port else {}
        self._watch(client, meter, mediated, mediator, port)
        self._end_all()
        return self._ending

    def _watch(
        self,
        client: _socket.socket,
        meter: Meter,
        mediated: list[int],
        mediator: Mediator | None,
        port: Port | None,
    ) -> None:
        events = select.poll()
        for fd in (self._woken, client.fileno(), *mediated):
            events.register(fd, select.POLLIN)
        if port:
            events.register(port.requests, select.POLLIN)
        due = time.monotonic() + INTERVAL
        while not self._reap(os.WNOHANG):
            for fd, event in events.poll(max(0.0, due - time.monotonic()) * 1000):
                if fd == self._woken:
                    os.read(self._woken, 4096)
                elif port and fd == port.requests.fileno():
                    if not port.answer():
                        events.unregister(fd)
                elif fd not in mediated:
                    number, _ = messages.receive(client)
                    if number is None:  # the client asks us to stop, or has died
                        return
                    os.killpg(self._pid, number)
                elif mediator and event & select.POLLIN:
                    mediator.answer(fd)
                else:
                    events.unregister(fd)
            if (now := time.monotonic()) >= due:
                if limit := meter.exceeded_limit():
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
            peak = usage.ru_maxrss * (1024 if linux.LINUX else 1)
            if peak > self._policy["limits"]["memory"]:
                self._ending.setdefault("limit", "memory")
            if self._meter.charge(usage.ru_utime + usage.ru_stime):
                self._ending.setdefault("limit", "cpu_time")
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
        with suppress(ChildProcessError):  # usually there are no more
            os.waitpid(-1, os.WNOHANG)
            tree.kill_descendants()
