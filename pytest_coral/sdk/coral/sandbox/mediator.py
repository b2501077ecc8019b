"""Carry out, on a program's behalf, the system calls that the kernel cannot confine finely enough.

Left open, `chmod` would let a submission break a cached environment. Refused outright, it would
break compilers and `shutil.copy`. So the filter hands it to the supervisor, which finds the file
itself and acts only inside the writable folders. The program cannot swap the path meanwhile.
"""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Callable
from contextlib import suppress

from . import linux, sockets, tree
from .linux import AT_FDCWD, closing_fd
from .policy import Policy, inside
from .syscall import Syscall, real_path, signed

_AT_SYMLINK_NOFOLLOW, _AT_SYMLINK_FOLLOW = 0x100, 0x400
_NO_REPLACE_OR_EXCHANGE = 3
_THREAD_NAME = rb"/proc/(?:thread-self|(?:self|\d+)/task/(\d+))/comm"


class Mediator:
    def __init__(self, policy: Policy, write: list[str], proc: str) -> None:
        """`write` holds the launch's own folders. `proc` is a writable mount of /proc."""
        self._policy, self._proc = policy, proc
        self._writable = [*policy["write"], *write]
        self.handlers: dict[str, Callable[[Syscall], None]] = {
            **dict.fromkeys(("chmod", "fchmod", "fchmodat", "utimensat"), self._change_metadata),
            **dict.fromkeys(("rename", "renameat", "renameat2", "link", "linkat"), self._move),
            "truncate": self._truncate,
            "openat": self._open_thread_name,
            "connect": lambda call: sockets.connect(call, self._may_write, policy["network"]),
        }

    def answer(self, listener: int) -> None:
        """Answer the next waiting call."""
        with suppress(OSError):  # the caller was killed while it waited
            call = Syscall(listener)
            call.handle(self.handlers.get(call.name, _check_target))

    def _may_write(self, path: str) -> bool:
        """Of the writable and the hidden folders that hold a path, the longest decides."""
        around = [p for p in (*self._writable, *self._policy["hide"]) if inside(path, p)]
        return max(around, key=len, default=None) in self._writable

    def _writable_path(self, fd: int) -> str:
        """A path to an open file, if the program may change that file."""
        path = real_path(fd)
        shared = os.path.dirname(path) == "/dev/shm" and path not in self._policy["hide"]
        if not (shared or self._may_write(path)):
            raise PermissionError(errno.EACCES, path)
        return f"/proc/self/fd/{fd}"

    def _change_metadata(self, call: Syscall) -> None:
        args = call.args
        if call.name == "chmod":
            args = [AT_FDCWD, *args]
        elif call.name == "fchmod":
            args = [args[0], 0, args[1]]
        path, value = call.text(args[1]), args[2]
        link_itself = call.name == "utimensat" and path and args[3] & _AT_SYMLINK_NOFOLLOW
        with call.open_path(args[0], path, os.O_NOFOLLOW if link_itself else 0) as fd:
            if call.name == "utimensat":
                times = call.memory(value, 32).ljust(32, b"\0") if value else None
                linux.call("utimensat", AT_FDCWD, self._writable_path(fd).encode(), times, 0)
            else:
                os.chmod(self._writable_path(fd), value & 0o1777)
        call.succeed()

    def _truncate(self, call: Syscall) -> None:
        """Landlock covers this from ABI 3."""
        # RLIMIT_FSIZE applies to the program, not to the supervisor.
        if call.args[1] > self._policy["limits"]["file_size"] + 1:
            raise OSError(errno.EFBIG, call.name)
        with call.open_path(AT_FDCWD, call.text(call.args[0])) as fd:
            # Without O_NONBLOCK, a lease on the file would block the supervisor.
            file = os.open(self._writable_path(fd), os.O_WRONLY | os.O_NONBLOCK)
        with closing_fd(file):
            os.ftruncate(file, call.args[1])
        call.succeed()

    def _move(self, call: Syscall) -> None:
        """Landlock ABI 1 refuses every rename and hard link from one folder to another."""
        args = call.args
        if call.name in ("rename", "link"):
            args = [AT_FDCWD, args[0], AT_FDCWD, args[1]]
        flags = signed(args[4]) if call.name in ("renameat2", "linkat") else 0
        old_folder, old = os.path.split(call.text(args[1]).rstrip(b"/"))
        new_folder, new = os.path.split(call.text(args[3]).rstrip(b"/"))
        with (
            call.open_path(args[0], old_folder) as source,
            call.open_path(args[2], new_folder) as target,
        ):
            folders = [real_path(source), real_path(target)]
            hides = any(inside(path, each) for path in self._policy["hide"] for each in folders)
            if call.name == "linkat" and not os.path.islink(b"/proc/self/fd/%d/%s" % (source, old)):
                flags &= ~_AT_SYMLINK_FOLLOW
            # Other flags follow links, or make devices.
            if hides or not all(map(self._may_write, folders)) or flags & ~_NO_REPLACE_OR_EXCHANGE:
                call.resume()
                return
            name = "linkat" if call.name.startswith("link") else "renameat2"
            linux.call(name, source, old, target, new, flags)
        call.succeed()

    def _open_thread_name(self, call: Syscall) -> None:
        """NVIDIA's driver does not start unless it can name its threads. It does that through
        /proc, all the rest of which stays read-only."""
        found = None
        with suppress(OSError):  # a program may forbid the reading of its memory
            found = re.fullmatch(_THREAD_NAME, call.text(call.args[1]))
        if not found:
            call.resume()
            return
        # A process's task folder holds its own threads and no others.
        path = f"{self._proc}/{call.pid}/task/{int(found[1] or call.pid)}/comm"
        with closing_fd(os.open(path, call.args[2] & os.O_ACCMODE)) as fd:
            call.succeed(call.add_fd(fd, call.args[2]))


def _check_target(call: Syscall) -> None:
    """Allow a call that is aimed at the program's own processes or groups."""
    target = signed(call.args[1] if call.name in ("setpriority", "ioprio_set") else call.args[0])
    if target and (target == -1 or not tree.is_descendant(abs(target))):
        raise PermissionError(errno.EPERM, call.name)
    call.resume()  # these calls take no pointer to their target
