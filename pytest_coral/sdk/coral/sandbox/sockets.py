"""Connect sockets for a program, on kernels whose Landlock cannot keep it from the host's.

To check an address and then resume the call would be a race: another thread could change the
address, or the socket, in between. So the supervisor makes every connection, from its copy of the
address.
"""

from __future__ import annotations

import _thread
import ctypes
import errno
import os
import signal
import socket
import struct
import sys
from collections.abc import Callable
from contextlib import ExitStack

from . import linux, tree
from .linux import AT_FDCWD, closing_fd
from .syscall import Syscall, real_path, signed

_MAX_ADDRESS_BYTES = 128
_MAX_THREADS = 1024
_libc = ctypes.CDLL(None, use_errno=True)  # unlike linux.libc, this lets other threads run


def can_copy_sockets() -> bool:
    """Whether the supervisor may copy a program's socket. Docker forbids it by default."""
    try:
        with closing_fd(linux.call("pidfd_open", os.getpid(), 0)) as process:
            os.close(linux.call("pidfd_getfd", process, process, 0))
    except OSError:
        return False
    return True


def connect(call: Syscall, may_write: Callable[[str], bool], network: bool) -> None:
    """Answer a `connect`. That can block, so a thread does it."""

    def run() -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        call.handle(lambda _: _connect(call, may_write, network))

    if _thread._count() >= _MAX_THREADS:
        raise OSError(errno.EAGAIN, call.name)
    try:
        _thread.start_new_thread(run, ())
    except RuntimeError:
        raise OSError(errno.EAGAIN, call.name) from None


def _connect(call: Syscall, may_write: Callable[[str], bool], network: bool) -> None:
    length = signed(call.args[2])
    if not 2 <= length <= _MAX_ADDRESS_BYTES:
        raise OSError(errno.EINVAL, call.name)
    address = call.memory(call.args[1], length)
    family = int.from_bytes(address[:2], sys.byteorder)
    if family == socket.AF_UNIX:
        _connect_unix(call, address[2:].partition(b"\0")[0], may_write)
    elif network and family in (socket.AF_INET, socket.AF_INET6, socket.AF_UNSPEC):
        _connect_copy(call, address)
    else:
        raise OSError(errno.ENETUNREACH, call.name)
    call.succeed()


def _connect_unix(call: Syscall, path: bytes, may_write: Callable[[str], bool]) -> None:
    """Connect a socket of ours, and put it in the place of the program's."""
    if not path:  # an abstract name, which does not show whose socket it is
        raise OSError(errno.ECONNREFUSED, call.name)
    number = signed(call.args[0])
    flags = file_flags(call.pid, number)
    with call.open_path(AT_FDCWD, path) as file:
        if not may_write(real_path(file)):
            raise PermissionError(errno.EACCES, call.name)
        try:
            ours = _connected(socket.SOCK_STREAM, file, flags)
        except OSError as error:
            if error.errno != errno.EPROTOTYPE:
                raise
            ours = _connected(socket.SOCK_SEQPACKET, file, flags)
    with ours:
        credentials = ours.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        if not tree.is_descendant(struct.unpack("3i", credentials)[0]):
            raise PermissionError(errno.EACCES, call.name)
        call.add_fd(ours.fileno(), flags, number)


def _connected(kind: int, file: int, flags: int) -> socket.socket:
    with ExitStack() as stack:
        ours = stack.enter_context(socket.socket(socket.AF_UNIX, kind))
        ours.setblocking(not flags & os.O_NONBLOCK)
        ours.connect(f"/proc/self/fd/{file}")
        stack.pop_all()
    return ours


def _connect_copy(call: Syscall, address: bytes) -> None:
    """Connect a copy of the program's socket. The kernel refuses this address for a Unix one."""
    pid = int(_field(f"/proc/{call.pid}/status", "Tgid"))
    with closing_fd(linux.call("pidfd_open", pid, 0)) as process:
        call.check_waiting()
        with closing_fd(linux.call("pidfd_getfd", process, signed(call.args[0]), 0)) as theirs:
            if _libc.connect(theirs, address, len(address)):
                raise OSError(ctypes.get_errno(), call.name)


def file_flags(pid: int, fd: int) -> int:
    return int(_field(f"/proc/{pid}/fdinfo/{fd}", "flags"), 8)


def _field(path: str, name: str) -> bytes:
    with open(path, "rb") as file:
        return file.read().partition(f"\n{name}:".encode())[2].partition(b"\n")[0]
