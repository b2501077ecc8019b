"""Make a workspace safe for the grader to read after a submission has run in it."""

from __future__ import annotations

import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import suppress

from .policy import inside

_TICK_S = 0.011


class Contents:
    """What a look at a submission's folders found."""

    def __init__(self) -> None:
        self.leading_out: set[tuple[str, str]] = set()
        """Each link that leaves the workspace, with its target."""
        self.too_large: set[str] = set()
        self.special: set[str] = set()
        self.size = self.count = 0


def walk(root: str) -> Iterator[os.DirEntry[str]]:
    """Every entry under a folder, following no link. Folders are unlocked on the way."""
    folders = [root]
    while folders:
        folder = folders.pop()
        try:
            if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                os.chmod(folder, 0o700)
            with os.scandir(folder) as entries:
                listed = list(entries)
        except (FileNotFoundError, NotADirectoryError):  # another launch is at work here
            continue
        folders += [entry.path for entry in listed if entry.is_dir(follow_symlinks=False)]
        yield from listed


def look(workspace: str, temp: str, file_size: int) -> Contents:
    found = Contents()
    for root in (workspace, temp):
        for entry in walk(root):
            with suppress(FileNotFoundError):
                status = entry.stat(follow_symlinks=False)
                found.count += 1
                if stat.S_ISREG(status.st_mode):
                    found.size += min(status.st_size, status.st_blocks * 512)
                    if status.st_size > file_size:
                        found.too_large.add(entry.path)
                elif root is temp or stat.S_ISDIR(status.st_mode):
                    continue
                elif not stat.S_ISLNK(status.st_mode):
                    found.special.add(entry.path)
                elif not _stays_inside(entry.path, workspace):
                    found.leading_out.add((entry.path, os.readlink(entry.path)))
    return found


def remove(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def _stays_inside(link: str, workspace: str) -> bool:
    """Whether a link ends in the workspace. If so, pin it there, wherever it may be moved."""
    target = os.readlink(link)
    real = os.path.realpath(link)
    written = os.path.normpath(os.path.join(os.path.dirname(link), target))
    if not (inside(real, workspace) and inside(written, workspace)):
        return False
    if ".." in target.split("/"):
        os.unlink(link)
        os.symlink(real, link)
    return True


def remove_links(folder: str) -> None:
    for entry in walk(folder):
        if entry.is_symlink():
            remove(entry.path)


class FixedFiles:
    """Puts back what a submission changes among the `workspace.fixed` paths."""

    def __init__(self, workspace: str, seed: str | None, names: list[str]) -> None:
        self._workspace, self._seed = workspace, seed
        self._marks = {name: self._mark(name) for name in names}

    def restore(self) -> None:
        for name, mark in self._marks.items():
            if self._seed is None or self._mark(name) == mark:
                continue
            source, target = os.path.join(self._seed, name), self._workspace
            for part in name.split("/"):  # clear the way, never going through a link
                target = os.path.join(target, part)
                if os.path.islink(target) or (os.path.exists(target) and not os.path.isdir(target)):
                    os.unlink(target)
            shutil.rmtree(target, ignore_errors=True)
            os.makedirs(os.path.dirname(target), exist_ok=True)
            if os.path.isdir(source):
                shutil.copytree(source, target, ignore_dangling_symlinks=True)
            else:
                shutil.copy(source, target)
            self._marks[name] = self._mark(name)

    def _mark(self, name: str) -> list[tuple[str, int, int, int]]:
        path = os.path.join(self._workspace, name)
        if os.path.realpath(path) != path or not os.path.exists(path):
            return []
        inner = [entry.path for entry in walk(path)] if os.path.isdir(path) else [path]
        found = [(each, os.lstat(each)) for each in sorted(inner)]
        # File times move in ticks, so an edit within the tick of the last one would not show.
        age = time.time() - max((s.st_ctime for _, s in found), default=0)
        time.sleep(min(_TICK_S, max(0, _TICK_S - age)))
        return [(each, s.st_ino, s.st_size, s.st_ctime_ns) for each, s in found]
