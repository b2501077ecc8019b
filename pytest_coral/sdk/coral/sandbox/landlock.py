"""The `landlock` level: Landlock for the contents of files, and a seccomp filter for its gaps."""

from __future__ import annotations

import errno
import os
import socket
import stat
import struct
from contextlib import suppress

from . import linux, seccomp, sockets
from .levels import Level
from .policy import LaunchRequest, Policy, inside

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_REMOVE_FILE, _MAKE_CHAR, _MAKE_REG, _MAKE_BLOCK, _TRUNCATE = 32, 64, 256, 2048, 16384
_ALL = 2 * _TRUNCATE - 1
_READ = _EXECUTE | _READ_FILE | _READ_DIR
_WRITE = _ALL & ~(_MAKE_CHAR | _MAKE_BLOCK)
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
# multiprocessing needs /dev/shm. It cannot be listed, so others' files there cannot be found.
_SHARED_MEMORY = _READ_FILE | _WRITE_FILE | _TRUNCATE | _MAKE_REG | _REMOVE_FILE
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNALS = 1, 2
_TCP_ABI, _SCOPED_ABI, _UNIX_ABI = 4, 6, 9
_BIND_TCP = 1
_REFER, _RESOLVE_UNIX = 8192, 65536
_KNOWN_TO_ABI = {1: _REFER - 1, 2: _TRUNCATE - 1}


def abi() -> int:
    """The kernel's Landlock version, or 0. CORAL_LANDLOCK_ABI lowers it, to test old kernels."""
    try:
        version = linux.call("landlock_create_ruleset", None, 0, 1)
    except OSError:
        return 0
    return min(version, int(os.environ.get("CORAL_LANDLOCK_ABI", version)))


def _ruleset(rights: int, scopes: int, tcp_rights: int = 0) -> int:
    attributes = struct.pack("QQQ", rights, tcp_rights, scopes)
    return linux.call("landlock_create_ruleset", attributes, len(attributes), 0)


def _scope(wanted: int) -> int:
    """That scope, or 0 if the kernel lacks it. RHEL 9.7 reports ABI 6, yet refuses one."""
    if abi() < _SCOPED_ABI:
        return 0
    try:
        os.close(_ruleset(0, wanted))
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        return 0
    return wanted


def close_abstract_sockets() -> None:
    """Where the kernel can, block the abstract Unix sockets that come with a shared network."""
    if scope := _scope(_SCOPE_ABSTRACT_SOCKETS):
        linux.call("landlock_restrict_self", _ruleset(0, scope), 0)


class Landlock(Level):
    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        self._ruleset = -1
        self._rights = self._scopes = self._tcp_rights = 0
        self._rules: seccomp.Rules = {}
        self._filter = b""

    def open(self) -> None:
        version, network = abi(), self._policy["network"]
        if not version:
            raise OSError("the kernel has no Landlock")
        self._rights = _KNOWN_TO_ABI.get(version, _ALL)
        self._scopes = _scope(_SCOPE_ABSTRACT_SOCKETS) | _scope(_SCOPE_SIGNALS)
        rules = seccomp.common_rules()
        if self._policy["gpu"]:
            rules |= seccomp.gpu_rules()
        rules |= seccomp.landlock_rules(scoped=bool(self._scopes & _SCOPE_SIGNALS))
        rules |= seccomp.file_rules(version, rules)
        if version >= _UNIX_ABI and self._scopes & _SCOPE_ABSTRACT_SOCKETS:
            self._rights |= _RESOLVE_UNIX  # granted nowhere, which leaves the program's own sockets
            rules |= seccomp.socket_rules(network=network, unix="open")
        elif not network or sockets.can_copy_sockets():
            rules |= seccomp.socket_rules(network=network, unix="mediated")
        else:
            rules |= seccomp.socket_rules(network=network, unix="closed")
        self._rules, self._filter = rules, seccomp.assemble(rules)

    def prepare(self) -> None:
        self._ruleset = _ruleset(self._rights, self._scopes, self._tcp_rights)
        policy = self._policy
        for paths, rights in (
            ([*policy["read"], "/proc"], _READ),
            (policy["write"], _WRITE),
            (policy["devices"], _FILE_RIGHTS | _READ_DIR),
            (["/dev/shm"], _SHARED_MEMORY),
        ):
            for path in paths:
                self._allow(path, rights)
        for path in policy["listed"]:
            self._add_rule(path, _READ_DIR)

    def expect_server(self) -> bool:
        network = self._policy["network"]
        self._filter = seccomp.assemble(self._rules | seccomp.server_rules(network=network))
        if not network and abi() >= _TCP_ABI:  # so that it cannot even occupy a port of the host's
            self._tcp_rights = _BIND_TCP
            os.close(self._ruleset)
            self.prepare()
        return True

    def enter(self) -> int | None:
        linux.drop_privileges()
        return seccomp.install(self._filter, mediated=True)

    def allow_paths(self, request: LaunchRequest) -> list[socket.socket]:
        for path in request.get("read", ()):
            self._allow(path, _READ)
        for path in request.get("write", ()):
            self._allow(path, _WRITE)
        return []

    def restrict(self, request: LaunchRequest) -> None:
        linux.call("landlock_restrict_self", self._ruleset, 0)
        if request.get("no_links"):
            seccomp.forbid_links()

    def _allow(self, path: str, rights: int) -> None:
        """Landlock has no way to deny, so allow the siblings of each hidden path instead."""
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
        with linux.closing_fd(fd):
            if not stat.S_ISDIR(os.fstat(fd).st_mode):
                rights &= _FILE_RIGHTS
            rule = struct.pack("=Qi", rights & self._rights, fd)
            linux.call("landlock_add_rule", self._ruleset, 1, rule, 0)
