"""The system-call filters that close what Landlock and namespaces leave open."""

from __future__ import annotations

import ctypes
import errno
import os
import socket
import struct
from typing import Literal

from . import linux

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _ERRNO, _MEDIATE = 0x7FFF0000, 0x00050000, 0x7FC00000
_SET_FILTER, _NEW_LISTENER = 1, 8
# Without this, older kernels slow a filtered process down with a Spectre mitigation.
_SPEC_ALLOW = 4
_X32_CALLS = 0x40000000
_MSG_FASTOPEN, _TCP_MD5_OPTIONS = 0x20000000, [14, 32]
_AF_NETLINK, _F_SETOWN, _F_SETOWN_EX, _FIOSETOWN, _SIOCSPGRP = 16, 8, 15, 0x8901, 0x8902

Instruction = tuple[int, int, int, int]
Branch = int | list[Instruction]
"""An action, or the instructions that choose one."""
Rules = dict[str, list[Instruction]]


def _return(action: int) -> list[Instruction]:
    return [(_RETURN, 0, 0, action)]


def _always(action: int, names: str) -> Rules:
    return dict.fromkeys(names.split(), _return(action))


def _by_argument(
    index: int, values: list[int], then: Branch, otherwise: Branch, mask: int = 0xFFFFFFFF
) -> list[Instruction]:
    yes, no = (_return(each) if isinstance(each, int) else each for each in (then, otherwise))
    tests = [(_IF_EQUAL, len(values) - n + len(no), 0, v) for n, v in enumerate(values, 1)]
    return [(_LOAD, 0, 0, 16 + 8 * index), (_AND, 0, 0, mask), *tests, *no, *yes]


def common_rules() -> Rules:
    """For both levels. The key ring is the user's own, and io_uring bypasses any filter."""
    return _always(_ERRNO | errno.ENOSYS, "add_key keyctl request_key io_uring_setup")


def gpu_rules() -> Rules:
    """The driver writes the names of its threads to /proc."""
    writing = [os.O_WRONLY, os.O_RDWR]
    return {"openat": _by_argument(2, writing, _MEDIATE, _ALLOW, mask=os.O_ACCMODE)}


def forbid_links() -> None:
    install(assemble(_always(_ERRNO | errno.EPERM, "symlink symlinkat")), mediated=False)


def socket_rules(*, network: bool, unix: Literal["open", "mediated", "closed"]) -> Rules:
    """The host's Unix sockets stay closed even with the network: Docker's gives root access.

    `unix` is `open` where Landlock blocks them itself.
    """
    refuse = _ERRNO | errno.EPERM
    families = [socket.AF_INET, socket.AF_INET6, _AF_NETLINK] if network else []
    others = _by_argument(0, families, _ALLOW, _ERRNO | errno.ENETUNREACH)
    if unix == "open":
        return {"socket": _by_argument(0, [socket.AF_UNIX], _ALLOW, others)}
    # A datagram socket can send to any address, with no `connect`.
    streams = _by_argument(1, [socket.SOCK_STREAM, socket.SOCK_SEQPACKET], _ALLOW, refuse, mask=0xF)
    if unix == "closed":
        return {"socket": _by_argument(0, [socket.AF_UNIX], refuse, others), "socketpair": streams}
    return {
        "socket": _by_argument(0, [socket.AF_UNIX], streams, others),
        "socketpair": streams,
        "connect": _return(_MEDIATE),
    }


def server_rules(*, network: bool) -> Rules:
    """For a server on the host's network, whose port the supervisor provides: see ports.py."""
    rules = _always(_MEDIATE, "bind")
    changes_key = _by_argument(2, _TCP_MD5_OPTIONS, _ERRNO | errno.EPERM, _ALLOW)
    rules["setsockopt"] = _by_argument(1, [socket.IPPROTO_TCP], changes_key, _ALLOW)
    if network:
        return rules
    rules |= socket_rules(network=False, unix="mediated")  # which refuses every TCP connection
    inet: list[int] = [socket.AF_INET, socket.AF_INET6]
    rules["socket"] = _by_argument(0, inet, _MEDIATE, rules["socket"])
    for name, index in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):
        # With this flag, sending connects.
        rules[name] = _by_argument(index, [0], _ALLOW, _ERRNO | errno.ENETUNREACH, _MSG_FASTOPEN)
    return rules


def file_rules(abi: int, so_far: Rules) -> Rules:
    """What the first two versions of Landlock lack."""
    rules: Rules = {}
    if abi < 3:  # it does not cover truncation, which needs no file that is open for writing
        rules |= _always(_MEDIATE, "truncate") | _always(_ERRNO | errno.ENOSYS, "openat2")
        not_writing = [os.O_TRUNC | os.O_RDONLY, os.O_TRUNC | os.O_ACCMODE]
        for name, index in (("open", 1), ("openat", 2)):
            otherwise, mask = so_far.get(name, _ALLOW), os.O_TRUNC | os.O_ACCMODE
            rules[name] = _by_argument(index, not_writing, _ERRNO | errno.EACCES, otherwise, mask)
    if abi < 2:
        rules |= _always(_MEDIATE, "rename renameat renameat2 link linkat")
    return rules


def landlock_rules(*, scoped: bool) -> Rules:
    """Landlock covers the contents of files. These cover metadata and other processes."""
    refuse = _ERRNO | errno.EPERM
    rules = {
        "prlimit64": _by_argument(0, [0], _ALLOW, refuse),
        "setpriority": _by_argument(0, [0], _MEDIATE, refuse),
        "ioprio_set": _by_argument(0, [1], _MEDIATE, refuse),
        **{
            f"sched_set{what}": _by_argument(0, [0], _ALLOW, _MEDIATE)
            for what in ("affinity", "attr", "param", "scheduler")
        },
        **_always(_MEDIATE, "chmod fchmod fchmodat utimensat"),
        **_always(_ERRNO | errno.ENOSYS, "fchmodat2 file_setattr"),
        # `cp -p` and `tar` stop where chown fails, so it succeeds and does nothing.
        **_always(_ERRNO, "chown fchown fchownat lchown"),
        **_always(_ERRNO | errno.ENOTSUP, "setxattr lsetxattr fsetxattr setxattrat"),
        **_always(_ERRNO | errno.ENOTSUP, "removexattr lremovexattr fremovexattr removexattrat"),
        **_always(refuse, "utime utimes futimesat mq_open shmget shmat shmctl"),
        **_always(refuse, "semget semop semtimedop semctl msgget msgsnd msgrcv msgctl"),
    }
    if not scoped:  # Landlock lets signals through
        rules |= _always(_MEDIATE, "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo")
        rules |= _always(_ERRNO | errno.ENOSYS, "pidfd_send_signal")
        rules["fcntl"] = _by_argument(1, [_F_SETOWN, _F_SETOWN_EX], refuse, _ALLOW)
        rules["ioctl"] = _by_argument(1, [_FIOSETOWN, _SIOCSPGRP], refuse, _ALLOW)
    return rules


def assemble(rules: Rules) -> bytes:
    """Return the BPF program. Calls of another architecture have other numbers, so they fail."""
    unknown = _return(_ERRNO | errno.ENOSYS)
    program = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, linux.AUDIT_ARCH), *unknown]
    program += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _X32_CALLS), *unknown]
    for name, body in rules.items():
        if name in linux.NUMBERS:
            program += [(_IF_EQUAL, 0, len(body), linux.NUMBERS[name]), *body]
    return b"".join(struct.pack("HBBI", *line) for line in program + _return(_ALLOW))


def install(program: bytes, *, mediated: bool) -> int:
    """Filter this process and all that it starts. Return the descriptor for mediated calls."""
    # Not create_string_buffer(), which would build a new class in each launch.
    address = ctypes.cast(ctypes.c_char_p(program), ctypes.c_void_p).value
    header = struct.pack("HP", len(program) // 8, address)
    flags = _SPEC_ALLOW | (_NEW_LISTENER if mediated else 0)
    return linux.call("seccomp", _SET_FILTER, flags, header)
