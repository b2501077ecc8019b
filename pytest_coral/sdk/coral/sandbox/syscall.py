"""A system call that the seccomp filter has paused, until the supervisor answers it."""

from __future__ import annotations

import errno
import fcntl
import os
import struct
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress

from .linux import AT_FDCWD, NUMBERS, closing_fd

_RECEIVE, _SEND, _IS_WAITING, _ADD_FD = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
_NOTICE, _REPLY = struct.Struct("=QIIiIQ6Q"), struct.Struct("=QqiI")
_NEW_FD = struct.Struct("=QIIII")
_CONTINUE, _AT_NUMBER = 1, 1
_NAMES = {number: name for name, number in NUMBERS.items()}


def signed(word: int) -> int:
    """An argument whose C type is int."""
    return (word + 2**31) % 2**32 - 2**31


def real_path(fd: int) -> str:
    return os.readlink(f"/proc/self/fd/{fd}")


class Syscall:
    def __init__(self, listener: int) -> None:
        """Take the next waiting call. Raises OSError if its caller was killed meanwhile."""
        notice = bytearray(_NOTICE.size)
        fcntl.ioctl(listener, _RECEIVE, notice)
        token, pid, _, number, _, _, *args = _NOTICE.unpack(notice)
        self._listener, self._token = listener, token
        self.name = _NAMES[number]
        self.pid: int = pid
        """The id of the calling thread."""
        self.args: list[int] = args

    def check_waiting(self) -> None:
        """Raise OSError if the caller has gone, as its id may now be another process's."""
        fcntl.ioctl(self._listener, _IS_WAITING, struct.pack("=Q", self._token))

    def memory(self, address: int, size: int) -> bytes:
        with closing_fd(os.open(f"/proc/{self.pid}/mem", os.O_RDONLY)) as fd:
            return os.pread(fd, size, address)

    def text(self, address: int) -> bytes:
        return self.memory(address, 4096).partition(b"\0")[0] if address else b""

    def open_path(self, folder: int, path: bytes, flags: int = 0) -> AbstractContextManager[int]:
        """Open a path as the caller sees it. The caller cannot swap the file after this."""
        own = b"/proc/%d/" % self.pid
        if path.startswith(b"/proc/self/"):
            path = own + path.removeprefix(b"/proc/self/")
        base = own + (b"cwd" if signed(folder) == AT_FDCWD else b"fd/%d" % signed(folder))
        return closing_fd(os.open(os.path.join(base, path) if path else base, os.O_PATH | flags))

    def add_fd(self, fd: int, flags: int, number: int | None = None) -> int:
        """Copy one of our descriptors to the caller, in place of `number` if that is given."""
        how = 0 if number is None else _AT_NUMBER
        request = _NEW_FD.pack(self._token, how, fd, number or 0, flags & os.O_CLOEXEC)
        return int(fcntl.ioctl(self._listener, _ADD_FD, bytearray(request)))

    def handle(self, handler: Callable[[Syscall], None]) -> None:
        """Run a function that answers this call. If it fails, so does the call."""
        try:
            handler(self)
        except OSError as error:
            self._reply(0, error.errno or errno.EPERM, 0)
        except (OverflowError, ValueError):
            self._reply(0, errno.EFAULT, 0)

    def succeed(self, value: int = 0) -> None:
        self._reply(value, 0, 0)

    def resume(self) -> None:
        """Let the kernel make the call. Another thread may change what its arguments point to,
        so this is safe only where the kernel's own checks are enough."""
        self._reply(0, 0, _CONTINUE)

    def _reply(self, value: int, code: int, flags: int) -> None:
        with suppress(OSError):  # the caller has been killed or interrupted
            fcntl.ioctl(self._listener, _SEND, _REPLY.pack(self._token, value, -code, flags))
