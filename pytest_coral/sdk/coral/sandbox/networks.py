"""The network namespaces of a server's launches. Each has loopback, and one launch at a time.

Making and removing one is a twelfth of a quick grading, and the kernel does part of that for one
namespace at a time. So one is used again if its last launch left no socket and sent no packet:
then no port is taken or in TIME_WAIT. A program has no capability with which to configure it.
"""

from __future__ import annotations

import fcntl
import os
import socket
import struct
from contextlib import suppress

from . import linux

_NEW_NET = 1 << 30
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_MAX_IN_USE, _MAX_FREE = 8, 2
"""The server holds three descriptors for each."""


class Networks:
    """For the server, which moves into each network so that its next supervisor starts there."""

    def __init__(self) -> None:
        self._free: list[_Network] = []
        self._in_use: dict[int, _Network] = {}
        self._entered: _Network | None = None

    def enter(self) -> None:
        self._entered = None
        while self._free:
            network = self._free.pop()
            with suppress(OSError):  # where setns is forbidden, a new network is made instead
                if network.is_unused():
                    linux.call("setns", network.fd, _NEW_NET)
                    self._entered = network
                    return
            network.close()
        linux.call("unshare", _NEW_NET)
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as control:
            fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
            if len(self._in_use) < _MAX_IN_USE:
                with suppress(OSError):  # then it is used only once
                    self._entered = _Network()

    def lend(self, supervisor: int) -> None:
        if self._entered:
            self._in_use[supervisor] = self._entered

    def take_back(self, supervisor: int) -> None:
        """Call this once the supervisor is reaped, as then all in its pid namespace has ended."""
        if network := self._in_use.pop(supervisor, None):
            self._free.append(network)
        if len(self._free) > _MAX_FREE:
            self._free.pop(0).close()


class _Network:
    def __init__(self) -> None:
        """The one that this process is in, which must be new and have one socket open."""
        self._fds: list[int] = []
        try:
            for name in ("ns/net", "net/sockstat", "net/dev"):
                self._fds.append(os.open(f"/proc/self/{name}", os.O_RDONLY))
            self.fd, self._sockets, self._packets = self._fds
            self._no_packets = os.pread(self._packets, 4096, 0)
            if not self._has_sockets(1):  # an emulated kernel may always say 0
                raise OSError("this kernel does not count a namespace's sockets")
        except OSError:
            self.close()
            raise

    def is_unused(self) -> bool:
        return self._has_sockets(0) and os.pread(self._packets, 4096, 0) == self._no_packets

    def close(self) -> None:
        for fd in self._fds:
            os.close(fd)

    def _has_sockets(self, count: int) -> bool:
        return os.pread(self._sockets, 64, 0).startswith(b"sockets: used %d\n" % count)
