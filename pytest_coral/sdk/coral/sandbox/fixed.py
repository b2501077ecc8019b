"""Notice what a submission changes among the `workspace.fixed` paths, and put it back."""

from __future__ import annotations

import ctypes
import os
import shutil
import stat
import time
from contextlib import suppress
from importlib import import_module
from typing import NamedTuple

from . import linux
from .policy import inside_any
from .workspace import UnsafeWorkspace, unlock, walk

_TICK_NS = 11_000_000
_CHUNK = 2**20
_FEW_FILES = 200
_TMPFS_MAGIC = 0x01021994


class _Stamp(NamedTuple):
    """What changes when a file does. No program can set the change time."""

    kind: int
    inode: int
    size: int
    changed_ns: int
    digest: bytes = b""


class FixedFiles:
    def __init__(self, workspace: str, seed: str | None, names: list[str]) -> None:
        self._workspace, self._seed = workspace, seed
        self._roots = [f"{workspace}/{name}" for name in names if seed]
        above = {root[:at] for root in self._roots for at, char in enumerate(root) if char == "/"}
        self._parents = sorted(
            path for path in above if len(path) > len(workspace) and not self.covers(path)
        )
        # On tmpfs, a write through a memory map can leave a file's times as they were.
        self._reads_content = bool(self._roots) and _is_on_tmpfs(workspace)
        self._stamps = self._scan()
        _wait_for_next_tick(self._stamps)
        # The seed may hold more than the workspace got, so only these are ever put back.
        self._kinds = {path: stamp.kind for path, stamp in self._stamps.items()}
        self._parent_stamps: dict[str, _Stamp] = {}
        to_read = sum(stamp.size for stamp in self._stamps.values() if stamp.digest)
        self.are_few = len(self._stamps) <= _FEW_FILES and to_read <= _CHUNK
        """Whether a scan of them is cheap enough for every call of a live module."""

    def covers(self, path: str) -> bool:
        return inside_any(path, self._roots)

    def is_parent(self, folder: str) -> bool:
        """Whether this is a folder on the way to a fixed path."""
        return folder in self._parents

    def changed(self) -> bool:
        return self._scan() != self._stamps

    def remember_parents(self) -> None:
        """A folder above a fixed path can be swapped and put back, which only its time shows."""
        self._parent_stamps = self._scan_parents()
        _wait_for_next_tick(self._parent_stamps)

    def parents_changed(self) -> bool:
        now = self._scan_parents()
        inodes = {path: self._stamps[path].inode for path in self._parents if path in self._stamps}
        return now != self._parent_stamps or inodes != {path: now[path].inode for path in now}

    def restore(self, *, verify: bool) -> None:
        """Put back what has changed. `verify` is for a submission that is still running."""
        if (now := self._scan()) == self._stamps:
            return
        kept = {}
        for path in sorted(now, reverse=True):  # so a folder comes after what it holds
            stamp = now[path]
            if stat.S_ISDIR(stamp.kind):
                if self._kinds.get(path) != stamp.kind:
                    shutil.rmtree(path)
            elif stamp == self._stamps.get(path):
                kept[path] = stamp
            else:
                os.unlink(path)
        missing = sorted(self._kinds.keys() - kept.keys())
        copied = [path for path in missing if self._restore_path(path)]
        self._stamps = self._scan()
        _wait_for_next_tick(self._stamps)
        if verify and not (
            self._stamps.keys() == {*kept, *copied}
            and all(self._stamps[path] == stamp for path, stamp in kept.items())
            and all(map(self._equals_seed, copied))
            and not self.changed()
        ):
            raise UnsafeWorkspace("it kept changing a file of workspace.fixed")

    def _in_seed(self, path: str) -> str:
        return f"{self._seed}{path.removeprefix(self._workspace)}"

    def _restore_path(self, path: str) -> bool:
        """Return False for a file that the grader made, which the seed lacks."""
        source = self._in_seed(path)
        if stat.S_ISDIR(self._kinds[path]):
            with suppress(FileExistsError):
                os.mkdir(path)
        elif os.path.isfile(source):
            with open(source, "rb") as original, open(path, "xb") as copy:
                shutil.copyfileobj(original, copy, _CHUNK)
                os.fchmod(copy.fileno(), 0o755 if os.stat(source).st_mode & stat.S_IXUSR else 0o644)
        else:
            return False
        return True

    def _equals_seed(self, path: str) -> bool:
        if self._stamps[path].kind != self._kinds[path]:
            return False
        if stat.S_ISDIR(self._kinds[path]):
            return True
        with open(self._in_seed(path), "rb") as original, open(path, "rb") as copy:
            while (chunk := original.read(_CHUNK)) == copy.read(_CHUNK):
                if not chunk:
                    return True
        return False

    def _scan_parents(self) -> dict[str, _Stamp]:
        """A link in place of a folder gets its own stamp, and is not followed."""
        stamps: dict[str, _Stamp] = {}
        for path in self._parents:
            if self._is_reachable(path, stamps) and (stamp := _stamp(path)):
                stamps[path] = stamp
        return stamps

    def _scan(self) -> dict[str, _Stamp]:
        # Other files come and go in the parents, so their sizes and times say nothing here.
        parents = self._scan_parents()
        stamps = {path: stamp._replace(size=0, changed_ns=0) for path, stamp in parents.items()}
        for root in self._roots:
            if self._is_reachable(root, parents) and (stamp := _stamp(root)):
                stamps[root] = stamp
                if stat.S_ISDIR(stamp.kind):
                    stamps |= {e.path: found for e in walk(root) if (found := _stamp(e.path))}
        if self._reads_content:
            for path, stamp in stamps.items():
                if stat.S_ISREG(stamp.kind):
                    stamps[path] = stamp._replace(digest=_digest(path))
        return stamps

    def _is_reachable(self, path: str, parents: dict[str, _Stamp]) -> bool:
        folder = os.path.dirname(path)
        is_folder = folder in parents and stat.S_ISDIR(parents[folder].kind)
        if folder != self._workspace and not is_folder:
            return False
        unlock(folder)
        return True


def _stamp(path: str) -> _Stamp | None:
    try:
        status = os.lstat(path)
    except FileNotFoundError:
        return None
    return _Stamp(stat.S_IFMT(status.st_mode), status.st_ino, status.st_size, status.st_ctime_ns)


def _digest(path: str) -> bytes:
    hasher = import_module("hashlib").sha256()  # file_digest needs Python 3.11
    with suppress(FileNotFoundError, PermissionError), open(path, "rb") as file:
        while chunk := file.read(_CHUNK):
            hasher.update(chunk)
    return bytes(hasher.digest())


def _is_on_tmpfs(folder: str) -> bool:
    status = (ctypes.c_long * 32)()  # larger than struct statfs, which starts with the type
    return (
        linux.LINUX
        and linux.libc.statfs(os.fsencode(folder), status) == 0
        and status[0] == _TMPFS_MAGIC
    )


def _wait_for_next_tick(stamps: dict[str, _Stamp]) -> None:
    """File times move in ticks, so an edit within the tick of the last one would not show."""
    age = time.time_ns() - max((stamp.changed_ns for stamp in stamps.values()), default=0)
    if age < _TICK_NS:
        time.sleep(min(_TICK_NS, _TICK_NS - age) / 1e9)
