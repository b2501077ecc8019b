"""Carry out, on a program's behalf, the system calls that Landlock does not cover.

Left open, `chmod` would let a submission break a cached environment. Refused outright, it would
break compilers and `shutil.copy`. So the filter hands it to the warden, which finds the file
itself and acts only inside the writable folders. The program cannot swap the path meanwhile.
"""

from __future__ import annotations

import errno
import fcntl
import os
import struct
from contextlib import suppress

from . import linux, tree
from .policy import inside_any

_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_NOTICE, _REPLY = struct.Struct("=QIIiIQ6Q"), struct.Struct("=QqiI")
_LET_THROUGH = 1
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_NAMES = {number: name for name, number in linux.NUMBERS.items()}
_ON_FILES = ("chmod", "fchmod", "fchmodat", "utimensat")


def answer(listener: int, writable: list[str]) -> None:
    """Answer the next waiting call."""
    notice = bytearray(_NOTICE.size)
    try:
        fcntl.ioctl(listener, _RECEIVE, notice)
    except OSError:  # the caller was killed while it waited
        return
    token, pid, _, number, _, _, *args = _NOTICE.unpack(notice)
    name, code, flags = _NAMES[number], 0, 0
    try:
        if name in _ON_FILES:
            _change_file(name, pid, args, writable)
        else:
            _check_target(name, args)
            flags = _LET_THROUGH  # safe, since these calls take no pointer to their target
    except OSError as error:
        code = error.errno or errno.EPERM
    except (OverflowError, ValueError):
        code = errno.EFAULT
    with suppress(OSError):
        fcntl.ioctl(listener, _SEND, _REPLY.pack(token, 0, -code, flags))


def _int(word: int) -> int:
    return (word + 2**31) % 2**32 - 2**31


def _check_target(name: str, args: list[int]) -> None:
    """Allow a call that is aimed at the program's own processes or groups."""
    target = _int(args[1] if name in ("setpriority", "ioprio_set") else args[0])
    if target and (target == -1 or not tree.is_descendant(abs(target))):
        raise PermissionError(errno.EPERM, name)


def _change_file(name: str, pid: int, args: list[int], writable: list[str]) -> None:
    if name == "chmod":
        args = [_AT_FDCWD, *args]
    elif name == "fchmod":
        args = [args[0], 0, args[1]]
    folder, address, value = _int(args[0]), args[1], args[2]
    path = _memory(pid, address, 4096).partition(b"\0")[0] if address else b""
    if path.startswith(b"/proc/self/"):
        path = b"/proc/%d/%s" % (pid, path[11:])
    base = b"/proc/%d/cwd" % pid if folder == _AT_FDCWD else b"/proc/%d/fd/%d" % (pid, folder)
    follow = not (name == "utimensat" and path and args[3] & _AT_SYMLINK_NOFOLLOW)
    full = os.path.join(base, path) if path else base
    fd = os.open(full, os.O_PATH | (0 if follow else os.O_NOFOLLOW))
    try:
        handle = f"/proc/self/fd/{fd}"
        if not inside_any(os.readlink(handle), writable):
            raise PermissionError(errno.EACCES, name)
        if name != "utimensat":
            os.chmod(handle, value & 0o1777)
        else:
            times = _memory(pid, value, 32).ljust(32, b"\0") if value else None
            linux.call("utimensat", _AT_FDCWD, handle.encode(), times, 0)
    finally:
        os.close(fd)


def _memory(pid: int, address: int, size: int) -> bytes:
    fd = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.pread(fd, size, address)
    finally:
        os.close(fd)
