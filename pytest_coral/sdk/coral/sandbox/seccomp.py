"""The system-call filters that close what Landlock and namespaces leave open."""

from __future__ import annotations

import ctypes
import errno
import socket
import struct

from . import linux

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _ERRNO, _MEDIATE = 0x7FFF0000, 0x00050000, 0x7FC00000
_SET_FILTER, _NEW_LISTENER = 1, 8
# Without this, older kernels slow a filtered process down with a Spectre mitigation.
_SPEC_ALLOW = 4
_X32_CALLS = 0x40000000
_AF_NETLINK, _F_SETOWN, _F_SETOWN_EX, _FIOSETOWN, _SIOCSPGRP = 16, 8, 15, 0x8901, 0x8902

Instruction = tuple[int, int, int, int]
Rules = dict[str, list[Instruction]]


def _give(action: int) -> list[Instruction]:
    return [(_RETURN, 0, 0, action)]


def _always(action: int, names: str) -> Rules:
    return dict.fromkeys(names.split(), _give(action))


def _by_argument(
    index: int, values: list[int], then: int, otherwise: int, mask: int = 0xFFFFFFFF
) -> list[Instruction]:
    tests = [(_IF_EQUAL, len(values) - n, 0, value) for n, value in enumerate(values)]
    load = [(_LOAD, 0, 0, 16 + 8 * index), (_AND, 0, 0, mask)]
    return [*load, *tests, *_give(otherwise), *_give(then)]


def common_rules() -> Rules:
    """For both levels. The key ring is the user's own, and io_uring goes round any filter."""
    return _always(_ERRNO | errno.ENOSYS, "add_key keyctl request_key io_uring_setup")


def forbid_links() -> None:
    install(assemble(_always(_ERRNO | errno.EPERM, "symlink symlinkat")), mediated=False)


def landlock_rules(*, network: bool, scoped: bool) -> Rules:
    """Landlock covers the contents of files. These cover sockets, metadata and other processes."""
    refuse, unreachable = _ERRNO | errno.EPERM, _ERRNO | errno.ENETUNREACH
    # Unix sockets stay closed even with the network: Docker's would hand over the machine.
    families = [socket.AF_INET, socket.AF_INET6, _AF_NETLINK] if network else []
    rules = {
        "socket": _by_argument(0, families, _ALLOW, unreachable),
        "socketpair": _by_argument(
            1, [socket.SOCK_STREAM, socket.SOCK_SEQPACKET], _ALLOW, refuse, mask=0xF
        ),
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
    if not scoped:  # before ABI 6, Landlock lets signals through
        rules |= _always(_MEDIATE, "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo")
        rules |= _always(_ERRNO | errno.ENOSYS, "pidfd_send_signal")
        rules["fcntl"] = _by_argument(1, [_F_SETOWN, _F_SETOWN_EX], refuse, _ALLOW)
        rules["ioctl"] = _by_argument(1, [_FIOSETOWN, _SIOCSPGRP], refuse, _ALLOW)
    return rules


def assemble(rules: Rules) -> bytes:
    """Return the BPF program. Calls of another architecture have other numbers, so they fail."""
    unknown = _give(_ERRNO | errno.ENOSYS)
    program = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, linux.AUDIT_ARCH), *unknown]
    program += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _X32_CALLS), *unknown]
    for name, body in rules.items():
        if name in linux.NUMBERS:
            program += [(_IF_EQUAL, 0, len(body), linux.NUMBERS[name]), *body]
    return b"".join(struct.pack("HBBI", *line) for line in program + _give(_ALLOW))


def install(program: bytes, *, mediated: bool) -> int:
    """Filter this process and all that it starts. Return the descriptor for mediated calls."""
    code = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    flags = _SPEC_ALLOW | (_NEW_LISTENER if mediated else 0)
    return linux.call("seccomp", _SET_FILTER, flags, header)
