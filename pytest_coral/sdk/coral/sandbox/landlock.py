"""The `landlock` level: Landlock for the contents of files, and a seccomp filter for its gaps."""

from __future__ import annotations

import os
import socket
import stat
import struct
from contextlib import suppress

from . import linux, seccomp
from .policy import Policy, Request, inside

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_REMOVE_FILE, _MAKE_CHAR, _MAKE_REG, _MAKE_BLOCK, _TRUNCATE = 32, 64, 256, 2048, 16384
_ALL = 2 * _TRUNCATE - 1
_READ = _EXECUTE | _READ_FILE | _READ_DIR
_WRITE = _ALL & ~(_MAKE_CHAR | _MAKE_BLOCK)
_OF_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
# multiprocessing needs /dev/shm. It cannot be listed, so others' files there cannot be found.
_SHARED_MEMORY = _READ_FILE | _WRITE_FILE | _TRUNCATE | _MAKE_REG | _REMOVE_FILE
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNALS = 1, 2
_OLDEST_ABI, _SCOPED_ABI = 3, 6


def abi() -> int:
    """The kernel's Landlock version, or 0. CORAL_LANDLOCK_ABI lowers it, to test old kernels."""
    try:
        version = linux.call("landlock_create_ruleset", None, 0, 1)
    except OSError:
        return 0
    return min(version, int(os.environ.get("CORAL_LANDLOCK_ABI", version)))


def close_abstract_sockets() -> None:
    """Where the kernel can, shut off the abstract Unix sockets that come with a shared network."""
    if abi() >= _SCOPED_ABI:
        attributes = struct.pack("QQQ", 0, 0, _SCOPE_ABSTRACT_SOCKETS)
        ruleset = linux.call("landlock_create_ruleset", attributes, len(attributes), 0)
        linux.call("landlock_restrict_self", ruleset, 0)


class Landlock:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._abi = abi()
        self._ruleset = -1
        self._scoped = self._abi >= _SCOPED_ABI
        gaps = seccomp.landlock_rules(network=policy["network"], scoped=self._scoped)
        self._filter = seccomp.assemble(seccomp.common_rules() | gaps)

    def open(self) -> None:
        if self._abi < _OLDEST_ABI:
            raise OSError(
                f"the kernel has Landlock ABI {self._abi}, and 3 (Linux 6.2) is the least"
                if self._abi
                else "the kernel has no Landlock"
            )

    def fork(self) -> int:
        return os.fork()

    def prepare(self) -> None:
        scopes = _SCOPE_ABSTRACT_SOCKETS | _SCOPE_SIGNALS if self._scoped else 0
        attributes = struct.pack("QQQ", _ALL, 0, scopes)
        self._ruleset = linux.call("landlock_create_ruleset", attributes, len(attributes), 0)
        policy = self._policy
        for paths, rights in (
            ([*policy["read"], "/proc"], _READ),
            (policy["write"], _WRITE),
            (policy["devices"], _OF_A_FILE | _READ_DIR),
            (["/dev/shm"], _SHARED_MEMORY),
        ):
            for path in paths:
                self._allow(path, rights)
        for path in policy["listed"]:
            self._add_rule(path, _READ_DIR)

    def enter(self) -> int | None:
        linux.drop_privileges()
        return seccomp.install(self._filter, mediated=True)

    def admit(self, request: Request) -> list[socket.socket]:
        for path in request.get("read", ()):
            self._allow(path, _READ)
        for path in request.get("write", ()):
            self._allow(path, _WRITE)
        return []

    def seal(self, request: Request) -> None:
        linux.call("landlock_restrict_self", self._ruleset, 0)
        if request.get("no_links"):
            seccomp.forbid_links()

    def _allow(self, path: str, rights: int) -> None:
        """Landlock has no way to deny, so go round what is hidden by allowing its neighbours."""
        hidden = [other for other in self._policy["hide"] if other != path and inside(other, path)]
        if not hidden:
            self._add_rule(path, rights)
            return
        with suppress(PermissionError, FileNotFoundError), os.scandir(path) as entries:
            for entry in entries:
                if entry.path not in hidden and not entry.is_symlink():
                    self._allow(entry.path, rights)

    def _add_rule(self, path: str, rights: int) -> None:
        try:
            fd = os.open(path, os.O_PATH)
        except (FileNotFoundError, PermissionError):
            return
        try:
            if not stat.S_ISDIR(os.fstat(fd).st_mode):
                rights &= _OF_A_FILE
            linux.call("landlock_add_rule", self._ruleset, 1, struct.pack("=Qi", rights, fd), 0)
        finally:
            os.close(fd)
