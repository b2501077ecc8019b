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


class _Mark(NamedTuple):
    """What changes when a file does. No program can set the change time."""

    kind: int
    inode: int
    size: int
    changed_ns: int
    digest: bytes = b""


class FixedFiles:
    def __init__(self, workspace: str, seed: str | None, names: list[str]) -> None:
        self._workspace, self._seed = workspace, seed
        self._tops = [f"{workspace}/{name}" for name in names if seed]
        above = {top[:at] for top in self._tops for at, char in enumerate(top) if char == "/"}
        self._parents = sorted(
            path for path in above if len(path) > len(workspace) and not self.covers(path)
        )
        # On tmpfs, a write through a memory map can leave a file's times as they were.
        self._reads_content = bool(self._tops) and _is_on_tmpfs(workspace)
        self._marks = self._look()
        _wait_for_next_tick(self._marks)
        # The seed may hold more than the workspace got, so only these are ever put back.
        self._kinds = {path: mark.kind for path, mark in self._marks.items()}
        self._parent_marks: dict[str, _Mark] = {}
        to_read = sum(mark.size for mark in self._marks.values() if mark.digest)
        self.are_few = len(self._marks) <= _FEW_FILES and to_read <= _CHUNK
        """Whether a look at them is cheap enough for every call of a live module."""

    def covers(self, path: str) -> bool:
        return inside_any(path, self._tops)

    def is_parent(self, folder: str) -> bool:
        """Whether this is a folder on the way to a fixed path."""
        return folder in self._parents

    def changed(self) -> bool:
        return self._look() != self._marks

    def remember_parents(self) -> None:
        """A folder above a fixed path can be swapped and put back, which only its time shows."""
        self._parent_marks = self._look_at_parents()
        _wait_for_next_tick(self._parent_marks)

    def parents_changed(self) -> bool:
        now = self._look_at_parents()
        inodes = {path: self._marks[path].inode for path in self._parents if path in self._marks}
        return now != self._parent_marks or inodes != {path: now[path].inode for path in now}

    def restore(self, *, verify: bool) -> None:
        """Put back what has changed. `verify` is for a submission that is still running."""
        if (now := self._look()) == self._marks:
            return
        kept = {}
        for path in sorted(now, reverse=True):  # so a folder comes after what it holds
            mark = now[path]
            if stat.S_ISDIR(mark.kind):
                if self._kinds.get(path) != mark.kind:
                    shutil.rmtree(path)
            elif mark == self._marks.get(path):
                kept[path] = mark
            else:
                os.unlink(path)
        copied = [path for path in sorted(self._kinds) if path not in kept and self._put_back(path)]
        self._marks = self._look()
        _wait_for_next_tick(self._marks)
        if verify and not (
            self._marks.keys() == {*kept, *copied}
            and all(self._marks[path] == mark for path, mark in kept.items())
            and all(map(self._equals_seed, copied))
            and not self.changed()
        ):
            raise UnsafeWorkspace("it kept changing a file of workspace.fixed")

    def _in_seed(self, path: str) -> str:
        return f"{self._seed}{path.removeprefix(self._workspace)}"

    def _put_back(self, path: str) -> bool:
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
        if self._marks[path].kind != self._kinds[path]:
            return False
        if stat.S_ISDIR(self._kinds[path]):
            return True
        with open(self._in_seed(path), "rb") as original, open(path, "rb") as copy:
            while (chunk := original.read(_CHUNK)) == copy.read(_CHUNK):
                if not chunk:
                    return True
        return False

    def _look_at_parents(self) -> dict[str, _Mark]:
        """A link in place of a folder is marked itself, and is not followed."""
        marks: dict[str, _Mark] = {}
        for path in self._parents:
            if self._is_reachable(path, marks) and (mark := _mark(path)):
                marks[path] = mark
        return marks

    def _look(self) -> dict[str, _Mark]:
        # Other files come and go in the parents, so their sizes and times say nothing here.
        parents = self._look_at_parents()
        marks = {path: mark._replace(size=0, changed_ns=0) for path, mark in parents.items()}
        for top in self._tops:
            if self._is_reachable(top, parents) and (mark := _mark(top)):
                marks[top] = mark
                if stat.S_ISDIR(mark.kind):
                    marks |= {entry.path: m for entry in walk(top) if (m := _mark(entry.path))}
        if self._reads_content:
            files = {path: mark for path, mark in marks.items() if stat.S_ISREG(mark.kind)}
            marks |= {path: mark._replace(digest=_digest(path)) for path, mark in files.items()}
        return marks

    def _is_reachable(self, path: str, parents: dict[str, _Mark]) -> bool:
        folder = os.path.dirname(path)
        if folder != self._workspace and not (
            folder in parents and stat.S_ISDIR(parents[folder].kind)
        ):
            return False
        unlock(folder)
        return True


def _mark(path: str) -> _Mark | None:
    try:
        status = os.lstat(path)
    except FileNotFoundError:
        return None
    return _Mark(stat.S_IFMT(status.st_mode), status.st_ino, status.st_size, status.st_ctime_ns)


def _digest(path: str) -> bytes:
    hasher = import_module("hashlib").sha256()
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


def _wait_for_next_tick(marks: dict[str, _Mark]) -> None:
    """File times move in ticks, so an edit within the tick of the last one would not show."""
    age = time.time_ns() - max((mark.changed_ns for mark in marks.values()), default=0)
    if age < _TICK_NS:
        time.sleep(min(_TICK_NS, _TICK_NS - age) / 1e9)
