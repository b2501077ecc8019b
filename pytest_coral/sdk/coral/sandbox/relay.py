"""A port on the worker's loopback that passes the check's connections on to a confined server."""

from __future__ import annotations

import os
import socket
import struct
import sys
import threading
import time
from contextlib import ExitStack, suppress
from functools import cache
from typing import Any, ClassVar

from .. import wire
from . import tree
from .ports import LOOPBACK, reserve_port, tcp_sockets

_CHUNK = 2**16
_CONNECT_S = 0.5  # a socket with a key never hears that a port is closed
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class _SandboxSocket(socket.socket):
    """A socket of the relay's own, which is told from the check's by its type."""


class Relay:
    _by_port: ClassVar[dict[int, Relay]] = {}
    last_used: ClassVar[Relay | None] = None
    """The relay that this process last connected to, unless it has since gone elsewhere."""

    def __init__(self, supervisor: socket.socket) -> None:
        """`supervisor` is the other end of a `ports.Port`."""
        self._supervisor, self._lock = supervisor, threading.Lock()
        supervisor.settimeout(None)  # the check may have set a default for new sockets
        self._reserved = reserve_port()
        self.address: tuple[str, int] = self._reserved.getsockname()
        self._listener = socket.create_server(self.address, backlog=socket.SOMAXCONN)
        self._listener.settimeout(None)
        self._is_refusing = False
        self._own_ports: set[int] = set()
        self._sockets: set[socket.socket] = set()
        self._threads: list[threading.Thread] = []
        self._by_port[self.address[1]] = self
        _watch_connections()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def is_listening(self) -> bool:
        return bool(self._ask("is_listening")[0])

    def _ask(self, request: str) -> tuple[Any, list[int]]:
        with self._lock:
            with suppress(ConnectionError):
                wire.send(self._supervisor, request)
            return wire.receive(self._supervisor)

    def _connect(self) -> socket.socket | None:
        """A new connection to the server, or None if it does not listen any more."""
        while not (connection := self._try_to_connect()):
            if self._is_refusing or not self.is_listening():
                break
            time.sleep(0.01)
        return connection

    def _try_to_connect(self) -> socket.socket | None:
        addresses, fds = self._ask("sockets")
        with ExitStack() as stack:
            made = [self._hold(stack, _SandboxSocket(fileno=fd)) for fd in fds]
            for each, (host, port) in zip(made, addresses or (), strict=False):
                each.settimeout(_CONNECT_S)
                if each.connect_ex((host, port)) == 0:
                    if each.getsockname()[1] != port:
                        return _SandboxSocket(fileno=each.detach())
                    _reset_on_close(each)  # nothing listens, and the kernel joined it to itself
        return None

    def refuse(self) -> None:
        """The server has ended: refuse new connections, and send it nothing more."""
        self._is_refusing = True
        _shut_down(self._listener)
        for each in list(self._sockets):
            if isinstance(each, _SandboxSocket):
                _shut_down(each, socket.SHUT_WR)

    def close(self) -> None:
        self.refuse()
        self._acceptor.join()
        _shut_down(self._supervisor)
        for thread in self._threads:
            while thread.is_alive():
                for each in list(self._sockets):
                    _shut_down(each)
                thread.join(0.01)
        del self._by_port[self.address[1]]
        for each in (self._listener, self._reserved, self._supervisor):
            each.close()

    def _hold(self, stack: ExitStack, each: socket.socket) -> socket.socket:
        """Until the stack closes this socket, `close` can wake a thread that waits for it."""
        stack.enter_context(each)
        self._sockets.add(each)
        stack.callback(self._sockets.discard, each)
        return each

    def _accept(self) -> None:
        with suppress(OSError):  # the listener has been shut down
            while True:
                client, (_, port) = self._listener.accept()
                thread = threading.Thread(target=self._serve, args=(client, port), daemon=True)
                self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
                thread.start()
        _shut_down(self._listener)

    def _serve(self, client: socket.socket, port: int) -> None:
        with ExitStack() as stack, suppress(OSError):
            self._hold(stack, client)
            is_ours = port in self._own_ports or _is_from_our_processes(port, self.address[1])
            self._own_ports.discard(port)
            if not (is_ours and (server := self._connect())):
                _reset_on_close(client)
                return
            for each in (client, self._hold(stack, server)):
                each.settimeout(None)
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            requests = threading.Thread(target=_copy_requests, args=(client, server), daemon=True)
            requests.start()
            if not _copy(server, client):
                _reset_on_close(client)
                _shut_down(client, socket.SHUT_RD)  # wakes the other thread, and sends nothing
            requests.join()


def _copy_requests(client: socket.socket, server: socket.socket) -> None:
    if not _copy(client, server):
        _shut_down(server, socket.SHUT_WR)


def _copy(source: socket.socket, target: socket.socket) -> bool:
    """Copy one direction of a connection. Return whether it ended without an error."""
    try:
        while data := source.recv(_CHUNK):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
    except OSError:
        return False
    return True


def _shut_down(each: socket.socket, how: int = socket.SHUT_RDWR) -> None:
    with suppress(OSError):
        each.shutdown(how)


def _reset_on_close(each: socket.socket) -> None:
    each.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)


@cache
def _watch_connections() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, args: tuple[Any, ...]) -> None:
    """Note this process's connections as they are made. /proc forgets whose a closed one was."""
    if event == "socket.getaddrinfo" and args[0] not in (LOOPBACK, "localhost"):
        Relay.last_used = None
    elif event == "socket.connect" and not isinstance(args[0], _SandboxSocket):
        client, address = args
        is_local = isinstance(address, tuple) and address[0] in (LOOPBACK, "localhost")
        Relay.last_used = relay = Relay._by_port.get(address[1]) if is_local else None
        if relay:
            if not client.getsockname()[1]:
                client.bind((LOOPBACK, 0))
            relay._own_ports.add(client.getsockname()[1])


def _is_from_our_processes(client_port: int, port: int) -> bool:
    """Whether a connection belongs to this process, or to one that it started."""
    ports = (client_port, port)
    names = {f"socket:[{row.inode}]" for row in tcp_sockets() if row[:2] == ports}
    for pid in (os.getpid(), *tree.descendants()):
        with suppress(OSError):
            for fd in os.listdir(f"/proc/{pid}/fd"):
                with suppress(OSError):
                    if os.readlink(f"/proc/{pid}/fd/{fd}") in names:
                        return True
    return False
