"""The supervisor's side of a server's port: it makes the sockets with which a check connects.

In a network namespace of its own, a program's port is private already. On the host's network, the
supervisor answers the program's `bind` with a socket on a free port that has a secret key (TCP MD5,
RFC 2385). The kernel drops every packet that is not signed with it, and only we can sign. A socket
filter would do too, but new kernels let only root put one on a TCP socket.
"""

from __future__ import annotations

import errno
import os
import socket
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import NamedTuple

from .. import wire
from .sockets import file_flags
from .syscall import Syscall, signed

LOOPBACK = "127.0.0.1"
_TCP_MD5SIG_EXT, _HAS_PREFIX = 32, 1


def reserve_port() -> socket.socket:
    """Hold a free port, so that nothing else is given it while no socket of ours listens there."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((LOOPBACK, 0))
    return holder


class TcpSocket(NamedTuple):
    port: int
    remote_port: int
    is_listening: bool
    inode: str


def tcp_sockets() -> Iterator[TcpSocket]:
    """Those of this process's network namespace."""
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(FileNotFoundError), open(table, "rb") as file:
            for row in map(bytes.split, file.readlines()[1:]):
                port, remote_port = (int(address[-4:], 16) for address in row[1:3])
                yield TcpSocket(port, remote_port, row[3] == b"0A", row[9].decode())


class Port:
    """A port in the program's own network namespace."""

    def __init__(self, number: int) -> None:
        self._addresses = [(LOOPBACK, number), ("::1", number)]
        self._listening: list[tuple[str, int]] = []
        self.requests, self.client_end = socket.socketpair()
        self.handlers: dict[str, Callable[[Syscall], None]] = {}
        """Answers to the program's system calls, by their names."""

    def answer(self) -> bool:
        """Answer the relay's next request. Return False once it has gone."""
        request, _ = wire.receive(self.requests)
        with suppress(ConnectionError):
            if request == "is_listening":
                wire.send(self.requests, self._is_listening())
            elif request == "sockets":
                self._send_sockets()
        return request is not None

    def _is_listening(self) -> bool:
        """Without connecting, as a server may take only one connection, or fail on an empty one."""
        ports = {row.port for row in tcp_sockets() if row.is_listening}
        self._listening = [address for address in self._addresses if address[1] in ports]
        return bool(self._listening)

    def _send_sockets(self) -> None:
        """Send a new socket for each address where the program may listen."""
        with ExitStack() as stack:
            made = {}
            for address in self._listening:
                with suppress(OSError):  # a kernel may have no IPv6
                    made[address] = stack.enter_context(self._new_socket(address[0])).fileno()
            wire.send(self.requests, list(made), list(made.values()))

    def _new_socket(self, host: str) -> socket.socket:
        return socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)


class SharedNetworkPort(Port):
    """A port that stands for a free one of the host's."""

    def __init__(self, number: int, level: str | None, *, network: bool) -> None:
        super().__init__(number)
        self._number, self._network = number, network
        self._key = os.urandom(16)
        # A program may listen with IPv4 and with IPv6, so each has a port.
        self._reserved = {family: reserve_port() for family in (socket.AF_INET, socket.AF_INET6)}
        self._addresses = [holder.getsockname() for holder in self._reserved.values()]
        self.handlers = {"socket": self._make_socket, "bind": self._bind}
        try:
            self._new_socket(LOOPBACK).close()
        except OSError as error:
            raise OSError(
                f"at the {level} level on the host's network, a server's port needs TCP MD5 keys, "
                f"which this kernel refuses ({error.strerror}). Use --coral-sandbox=namespaces, "
                "without grader.sandbox.network"
            ) from None

    def _new_socket(self, host: str) -> socket.socket:
        new = socket.socket()
        _set_key(new, self._key)
        return new

    def _make_socket(self, call: Syscall) -> None:
        """With no network, a TCP socket receives nothing, even if the program listens on it."""
        family, kind, protocol = map(signed, call.args[:3])
        if kind & 0xF != socket.SOCK_STREAM or protocol not in (0, socket.IPPROTO_TCP):
            raise OSError(errno.ENETUNREACH, call.name)
        with socket.socket(family) as new:
            _set_key(new, os.urandom(16))
            new.setblocking(not kind & os.O_NONBLOCK)
            call.succeed(call.add_fd(new.fileno(), kind))

    def _bind(self, call: Syscall) -> None:
        address, number = call.memory(call.args[1], 4), signed(call.args[0])
        family, port = (
            int.from_bytes(address[:2], sys.byteorder),
            int.from_bytes(address[2:], "big"),
        )
        if family not in self._reserved:
            call.resume()  # if the program swaps in a TCP socket now, that one receives nothing
        elif port == self._number and _is_tcp(call.pid, number):
            flags = file_flags(call.pid, number)
            with self._bound_socket(socket.AddressFamily(family)) as new:
                new.setblocking(not flags & os.O_NONBLOCK)
                call.add_fd(new.fileno(), flags, number)
            call.succeed()
        elif self._network:
            call.resume()
        else:
            raise PermissionError(errno.EACCES, call.name)

    def _bound_socket(self, family: socket.AddressFamily) -> socket.socket:
        host, port = self._reserved[family].getsockname()
        with ExitStack() as stack:
            new = stack.enter_context(socket.socket(family))
            _set_key(new, self._key)
            new.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            if family == socket.AF_INET6:
                new.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
                host = f"::ffff:{host}"
            new.bind((host, port))
            stack.pop_all()
        return new


def _is_tcp(pid: int, fd: int) -> bool:
    return os.getxattr(f"/proc/{pid}/fd/{fd}", "system.sockprotoname").startswith(b"TCP")


def _set_key(target: socket.socket, key: bytes) -> None:
    """Sign what the socket sends, and drop what arrives unsigned, whatever the peer's address."""
    # Each is a sockaddr after its family: any IPv4 address; or any IPv6 one, and any mapped one.
    peers = [b""] if target.family == socket.AF_INET else [b"", bytes(16) + b"\xff\xff"]
    for peer in peers:
        option = struct.pack("=H126sBBHi80s", target.family, peer, _HAS_PREFIX, 0, len(key), 0, key)
        target.setsockopt(socket.IPPROTO_TCP, _TCP_MD5SIG_EXT, option)
