"""The Linux system calls that Python's standard library lacks."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# PyDLL keeps the interpreter's lock, which a raw clone() needs.
libc = ctypes.PyDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long

LINUX = sys.platform == "linux"
AT_FDCWD = -100

# name: (x86_64, aarch64). None where that processor has no such call.
_CALLS: dict[str, tuple[int, int | None]] = {
    "add_key": (248, 217), "capset": (126, 91), "chmod": (90, None), "chown": (92, None),
    "clone": (56, 220), "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452),
    "fchown": (93, 55), "fchownat": (260, 54), "fcntl": (72, 25), "file_setattr": (469, 469),
    "fremovexattr": (199, 16), "fsetxattr": (190, 7), "futimesat": (261, None),
    "io_uring_setup": (425, 425), "ioctl": (16, 29), "keyctl": (250, 219), "kill": (62, 129),
    "landlock_add_rule": (445, 445), "landlock_create_ruleset": (444, 444),
    "landlock_restrict_self": (446, 446), "lchown": (94, None), "lremovexattr": (198, 15),
    "lsetxattr": (189, 6), "mount": (165, 40), "mount_setattr": (442, 442), "mq_open": (240, 180),
    "msgctl": (71, 187), "msgget": (68, 186), "msgrcv": (70, 188), "msgsnd": (69, 189),
    "pidfd_send_signal": (424, 424), "prctl": (157, 167), "prlimit64": (302, 261),
    "removexattr": (197, 14), "removexattrat": (466, 466), "request_key": (249, 218),
    "rt_sigqueueinfo": (129, 138), "rt_tgsigqueueinfo": (297, 240), "seccomp": (317, 277),
    "semctl": (66, 191), "semget": (64, 190), "semop": (65, 193), "semtimedop": (220, 192),
    "setpriority": (141, 140), "setxattr": (188, 5), "setxattrat": (463, 463), "shmat": (30, 196),
    "shmctl": (31, 195), "shmget": (29, 194), "socket": (41, 198), "socketpair": (53, 199),
    "symlink": (88, None), "symlinkat": (266, 36), "tgkill": (234, 131), "tkill": (200, 130),
    "ioprio_set": (251, 30), "sched_setaffinity": (203, 122), "sched_setattr": (314, 274),
    "sched_setparam": (142, 118), "sched_setscheduler": (144, 119),
    "unshare": (272, 97), "utime": (132, None), "utimensat": (280, 88), "utimes": (235, None),
    "connect": (42, 203), "link": (86, None), "linkat": (265, 37), "memfd_create": (319, 279),
    "open": (2, None), "openat": (257, 56), "openat2": (437, 437), "pidfd_getfd": (438, 438),
    "pidfd_open": (434, 434), "rename": (82, None), "renameat": (264, 38), "renameat2": (316, 276),
    "truncate": (76, 45), "bind": (49, 200), "sendto": (44, 206), "sendmsg": (46, 211),
    "sendmmsg": (307, 269), "setsockopt": (54, 208), "setns": (308, 268),
    "close_range": (436, 436),
}  # fmt: skip
_COLUMN, AUDIT_ARCH = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}.get(
    os.uname().machine if LINUX else "", (None, 0)
)
NUMBERS = {
    name: number
    for name, row in _CALLS.items()
    if _COLUMN is not None and (number := row[_COLUMN]) is not None
}

_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_NO_NEW_PRIVS = 38
_PR_GET_NO_NEW_PRIVS = 39
_CAPABILITY_HEADER = (0x20080522).to_bytes(4, sys.byteorder) + bytes(4)


def call(name: str, *args: object) -> int:
    """Make a system call, and raise OSError where it fails."""
    if name not in NUMBERS:
        raise OSError(f"the sandbox needs Linux on x86_64 or aarch64, for {name}()")
    words = [ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args]
    result: int = libc.syscall(ctypes.c_long(NUMBERS[name]), *words)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}: {os.strerror(code)}")
    return result


@contextmanager
def closing_fd(fd: int) -> Iterator[int]:
    try:
        yield fd
    finally:
        os.close(fd)


def adopt_orphans() -> None:
    """Become the parent of every descendant whose own parent dies, so that none escapes."""
    if LINUX:
        libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def drop_privileges() -> None:
    """Give up every capability permanently: root's, and those of a new user namespace."""
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("capset", _CAPABILITY_HEADER, bytes(24))


def privileges_dropped() -> bool:
    return LINUX and libc.prctl(_PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1
