"""The `namespaces` level: a root of its own that holds only the allowed paths.

The server enters a user namespace, and each supervisor is process 1 of new mount, pid and IPC
namespaces, on a network of its own. It keeps its capabilities, so the program cannot inspect it.
"""

from __future__ import annotations

import os
import signal
import socket
import struct
from contextlib import suppress

from . import landlock, linux, seccomp
from .levels import Level
from .networks import Networks
from .policy import LaunchRequest, Policy, inside, inside_any

_NEW_MOUNT, _NEW_IPC, _NEW_USER, _NEW_PID = 1 << 17, 1 << 27, 1 << 28, 1 << 29
_RDONLY, _NOSUID, _NODEV, _NOEXEC = 1, 2, 4, 8
_BIND, _RECURSIVE, _UNBINDABLE, _PRIVATE = 1 << 12, 1 << 14, 1 << 17, 1 << 18
_AT_RECURSIVE = 0x8000
_ATTRIBUTES = {"read": _RDONLY | _NODEV, "write": _NODEV, "devices": _RDONLY}
_SYSTEM = ("/usr", "/etc", "/sys", "/dev")
_TMP = os.path.realpath("/tmp")
_DEVICE_LINKS = {
    "/dev/fd": "/proc/self/fd",
    "/dev/stdin": "/proc/self/fd/0",
    "/dev/stdout": "/proc/self/fd/1",
    "/dev/stderr": "/proc/self/fd/2",
    "/dev/ptmx": "pts/ptmx",
}


class Namespaces(Level):
    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        self._root = policy["staging"]
        self._plan = _plan(policy)
        self._mediated_rules = seccomp.gpu_rules() if policy["gpu"] else {}
        self._networks = Networks()
        self._covers: list[str] = []
        self._links: dict[str, str] = {}
        """Those that a launch's own mounts would cover, if they were made once."""

    def open(self) -> None:
        """Mount the system's folders once. Copying the mounts for a launch is five times faster."""
        user, group = os.geteuid(), os.getegid()
        linux.call("unshare", _NEW_USER | _NEW_MOUNT)
        for name, text in (
            ("setgroups", "deny"),
            ("uid_map", f"{user} {user} 1"),
            ("gid_map", f"{group} {group} 1"),
        ):
            with open(f"/proc/self/{name}", "wb", buffering=0) as file:
                file.write(text.encode())
        seccomp.install(seccomp.assemble(seccomp.common_rules()), mediated=False)
        _mount(None, "/", None, _RECURSIVE | _PRIVATE)
        self._cover("", "mode=755")
        # The rest is mounted for each launch, as replacing a file undoes a mount that hides it.
        plan, self._plan = self._plan, []
        for action, path in plan:
            permanent = action in ("read", "devices") and inside_any(path, _SYSTEM)
            if permanent and not inside_any(path, (outer for _, outer in self._plan)):
                self._bind(path, _ATTRIBUTES[action])
            else:
                self._plan.append((action, path))
        covered = [_TMP, "/dev/shm", os.path.dirname(self._root), "/proc", "/dev/pts"]
        covered += [path for _, path in self._plan]
        for path, target in {"/tmp": _TMP, **self._policy["links"], **_DEVICE_LINKS}.items():
            if inside_any(path, covered):
                self._links[path] = target
            else:
                self._make_link(path, target)

    def fork(self) -> int:
        if not self._policy["network"]:
            self._networks.enter()
        # One clone() in place of fork(), unshare() and a second fork() for the pid namespace.
        pid = linux.call("clone", _NEW_MOUNT | _NEW_PID | _NEW_IPC | signal.SIGCHLD, 0, 0, 0, 0)
        if pid:
            self._networks.lend(pid)
        return pid

    def release(self, supervisor: int) -> None:
        self._networks.take_back(supervisor)

    def mount(self) -> None:
        _mount(None, self._root, None, _UNBINDABLE)
        for path in (_TMP, "/dev/shm"):  # first, as what is allowed may be inside these
            self._mount_new(path, "tmpfs", _NODEV, f"size={2 * self._policy['limits']['memory']}")
            self.in_memory.append(os.open(self._root + path, os.O_RDONLY))
        for action, path in self._plan:
            if action == "hide":
                self._hide(path)
            else:
                self._bind(path, _ATTRIBUTES[action])
        self._cover(os.path.dirname(self._root), "mode=111")  # the gradings' folders are in here
        if self._policy["gpu"]:  # the mount below covers this one, which only the supervisor keeps
            self._mount_new("/proc", "proc", _NODEV | _NOEXEC)
            self.proc = f"/proc/self/fd/{os.open(self._root + '/proc', os.O_PATH)}"
        # Read-only, because root needs no capability to write to /proc/sys.
        self._mount_new("/proc", "proc", _RDONLY | _NODEV | _NOEXEC)
        self._mount_new("/dev/pts", "devpts", _NOEXEC, "newinstance,ptmxmode=666")
        for path, target in self._links.items():
            self._make_link(path, target)

    def expect_server(self) -> bool:
        if self._policy["network"]:
            self._mediated_rules |= seccomp.server_rules(network=True)
        return self._policy["network"]

    def enter(self) -> int | None:
        self._change_root()
        linux.drop_privileges()
        if self._policy["network"]:
            landlock.close_abstract_sockets()
        if not self._mediated_rules:
            return None
        return seccomp.install(seccomp.assemble(self._mediated_rules), mediated=True)

    def allow_paths(self, request: LaunchRequest) -> list[socket.socket]:
        wanted = [(path, "read") for path in request.get("read", ())]
        wanted += [(path, "write") for path in request.get("write", ())]
        for path, action in sorted(wanted):
            self._bind(path, _ATTRIBUTES[action])
            for hidden in self._policy["hide"]:
                if hidden != path and inside(hidden, path):
                    self._hide(hidden)
        for cover in self._covers:
            _set_attributes(cover, _RDONLY, 0)
        self._change_root()
        return [socket.create_server(("127.0.0.1", port)) for port in request.get("listen", ())]

    def restrict(self, request: LaunchRequest) -> None:
        if request.get("no_links"):
            seccomp.forbid_links()

    def _change_root(self) -> None:
        """With no capability and no descriptor from outside, chroot holds as pivot_root would.
        It is faster, and it also forbids further user namespaces."""
        os.chroot(self._root)
        os.chdir("/")

    def _make_folder(self, path: str) -> None:
        """Read-only, so that under /tmp a write beside an allowed path fails as elsewhere."""
        try:
            os.mkdir(self._root + path, 0o555)
        except FileExistsError:
            pass
        except FileNotFoundError:
            self._make_folder(os.path.dirname(path))
            os.mkdir(self._root + path, 0o555)

    def _make_link(self, path: str, target: str) -> None:
        if not os.path.lexists(self._root + path):
            self._make_folder(os.path.dirname(path))
            os.symlink(target, self._root + path)

    def _mount_new(self, path: str, kind: str, flags: int, options: str = "") -> None:
        self._make_folder(path)
        _mount(kind, self._root + path, kind, flags | _NOSUID, options)

    def _cover(self, path: str, options: str) -> None:
        """Put an empty folder here. It stays writable, for mount points, until `allow_paths`."""
        self._mount_new(path, "tmpfs", _NODEV, options)
        self._covers.append(self._root + path)

    def _hide(self, path: str) -> None:
        if os.path.isdir(path):
            self._cover(path, "mode=111")
        else:  # a device on a mount that allows no devices cannot be opened
            self._bind(path, _RDONLY | _NODEV, source="/dev/null")

    def _bind(self, path: str, attributes: int, source: str | None = None) -> None:
        target = self._root + path
        if os.path.isdir(path):
            self._make_folder(path)
        elif os.path.exists(path):
            self._make_folder(os.path.dirname(path))
            with suppress(FileExistsError):
                os.mknod(target)
        else:
            return
        _mount(source or path, target, None, _BIND | _RECURSIVE)
        self._covers = [cover for cover in self._covers if not inside(cover, target)]
        _set_attributes(target, attributes | _NOSUID, _AT_RECURSIVE)


def _plan(policy: Policy) -> list[tuple[str, str]]:
    """The mounts to make, outermost first, without those that would change nothing."""
    wanted = dict.fromkeys(policy["hide"], "hide")
    for action in ("read", "write", "devices"):
        wanted |= dict.fromkeys(policy[action], action)
    plan: list[tuple[str, str]] = []
    for path in sorted(wanted):
        around = next((action for action, outer in plan[::-1] if inside(path, outer)), "hide")
        if wanted[path] != around and not inside(path, "/proc"):
            plan.append((wanted[path], path))
    return plan


def _mount(source: str | None, target: str, kind: str | None, flags: int, data: str = "") -> None:
    words = [None if word is None else os.fsencode(word) for word in (source, target, kind)]
    try:
        linux.call("mount", *words, flags, data.encode())
    except OSError as error:
        raise OSError(error.errno, error.strerror, source or target) from None


def _set_attributes(path: str, attributes: int, flags: int) -> None:
    settings = struct.pack("QQQQ", attributes, 0, 0, 0)
    linux.call("mount_setattr", linux.AT_FDCWD, os.fsencode(path), flags, settings, len(settings))
