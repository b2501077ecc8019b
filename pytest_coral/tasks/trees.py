"""Listing a submission's own files, from the disk or from git. Nothing in them is trusted."""

from __future__ import annotations

import errno
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from pytest_coral.errors import RefusedError
from pytest_coral.sdk.coral.sandbox.policy import inside
from pytest_coral.tasks.document import MAX_BYTES
from pytest_coral.tasks.entries import Entry, is_covered
from pytest_coral.tasks.files import SKIPPED_NAMES, bytes_digest, file_digest, is_settled, status_of
from pytest_coral.tasks.load import TASK_FILE
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.screening import OwnFiles, SizeLimits, leads_out, special_file
from pytest_coral.tasks.sources import secret_paths

_MAX_HELD_BYTES = 64 * 2**20
"""How much of a submission is kept in memory, where later edits cannot reach it."""
_MAX_HELD_FILE = 4 * 2**20


def _real_path(task: Task, path: Path, name: str) -> str:
    """Resolve a submission that is itself a link, as one in a pull request can be."""
    if not os.path.islink(path):
        return str(path)
    if not os.path.exists(path):  # this also stops at a loop, or a chain too long to resolve
        raise RefusedError(f"The submission {name} is a link to nothing. Submit the file itself.")
    real = os.path.realpath(path)
    is_near = os.path.isdir(real) or inside(real, os.path.realpath(path.parent))
    if not is_near or any(inside(real, str(secret)) for secret in secret_paths(task)):
        raise leads_out(name, os.readlink(path))
    return real


def one_file(task: Task, path: Path) -> Entry:
    """A file submission, under its own name."""
    real = _real_path(task, path, path.name)
    info = os.lstat(real)
    if not stat.S_ISREG(info.st_mode):
        raise special_file(path.name)
    with _opened(real, None) as fd:
        return _file_entry(path.name, real, fd, SizeLimits(task), _MAX_HELD_FILE)


def folder_entries(task: Task, path: Path) -> dict[str, Entry]:
    """A folder by name, without the task's own files and what `workspace.fixed` replaces.

    Each name is opened relative to its open folder and never through a link. So a submission that
    swaps a folder for a link while it is being listed cannot lead the listing out of it.
    """
    top = os.path.realpath(_real_path(task, path, path.name))
    own, limits = OwnFiles(task, top), SizeLimits(task)
    entries: dict[str, Entry] = {}
    room = _MAX_HELD_BYTES

    def add(child: os.DirEntry[str], name: str, folder: int) -> None:
        nonlocal room
        if child.is_symlink():
            limits.count(name, None)
            target = os.readlink(child.name, dir_fd=folder)
            entries[name] = Entry(name, link=_relative_target(name, target, top, path))
        elif child.is_dir(follow_symlinks=False):
            limits.count(name, None)  # this also bounds the depth of the recursion
            with _opened(child.name, folder, os.O_DIRECTORY) as inner:
                if not _has_file(inner, "pyvenv.cfg"):  # A .venv by another name.
                    entries[name] = Entry(name, is_dir=True)
                    add_all(f"{name}/", inner)
        elif child.is_file(follow_symlinks=False):
            with _opened(child.name, folder) as fd:
                entry = _file_entry(name, f"{top}/{name}", fd, limits, min(room, _MAX_HELD_FILE))
            entries[name] = entry
            room -= entry.size if entry.origin is None else 0
        else:
            raise special_file(name)

    def add_all(prefix: str, folder: int) -> None:
        if _has_file(folder, TASK_FILE):
            with _opened(TASK_FILE, folder) as fd:
                own.add_task_file(prefix + TASK_FILE, os.read(fd, MAX_BYTES))
        with os.scandir(folder) as children:
            for child in children:
                name = prefix + child.name
                if not (child.name in SKIPPED_NAMES or name in own.names or name in task.fixed):
                    add(child, name, folder)

    with _opened(top, None, os.O_DIRECTORY) as fd:
        add_all("", fd)
    # A task.yaml that was met late may have named a path, such as ../grader, that was met early.
    return {name: entry for name, entry in entries.items() if not is_covered(name, own.names)}


@contextmanager
def _opened(name: str, folder: int | None, flags: int = 0) -> Iterator[int]:
    fd = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | flags, dir_fd=folder)
    try:
        yield fd
    finally:
        os.close(fd)


def _has_file(folder: int, name: str) -> bool:
    try:
        return stat.S_ISREG(os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode)
    except FileNotFoundError:
        return False


def _file_entry(name: str, path: str, fd: int, limits: SizeLimits, hold: int) -> Entry:
    """List an open file. Up to `hold` bytes are kept; a larger file is copied from `path` later."""
    now, info = time.time_ns(), os.fstat(fd)
    if not stat.S_ISREG(info.st_mode):
        raise special_file(name)
    limits.count(name, info.st_size)
    executable = bool(info.st_mode & stat.S_IXUSR)
    if info.st_size <= hold:
        with open(fd, "rb", closefd=False) as stream:
            data = stream.read(info.st_size)
        entry = Entry(name, bytes_digest(data), len(data), executable, content=data)
    else:
        status = status_of(info) if is_settled(info, now) else None
        digest = file_digest(f"/dev/fd/{fd}")
        entry = Entry(name, digest, info.st_size, executable, origin=path, status=status)
    if os.fstat(fd).st_size != info.st_size:
        raise OSError(errno.EINVAL, f"{name} changed its size")
    return entry


def _relative_target(name: str, target: str, top: str, given: Path) -> str:
    """Make a target in the submission relative. `check_links` checks all the others."""
    for root in (top, os.path.abspath(given)):
        if os.path.isabs(target) and inside(os.path.normpath(target), root):
            return os.path.relpath(target, os.path.dirname(f"{root}/{name}"))
    return target


def git_entries(task: Task, top: Path, revision: str, subpath: str) -> dict[str, Entry] | Entry:
    """As `folder_entries` for a revision's tree, or as `one_file` where the path is a file."""
    from pytest_coral.tasks import git

    listed = git.list_tree(top, revision, subpath)
    if subpath and listed and not stat.S_ISDIR(listed[0].mode):
        if not stat.S_ISREG(listed[0].mode):
            raise RefusedError(f"{subpath} is a link or a submodule. Name a file or a folder.")
        name = os.path.basename(subpath)
        SizeLimits(task).count(name, listed[0].size)
        data = git.read_blob(top, listed[0].object_id)
        executable = bool(listed[0].mode & stat.S_IXUSR)
        return Entry(name, bytes_digest(data), len(data), executable, content=data)

    start = len(subpath) + 1 if subpath else 0
    items = [item._replace(name=item.name[start:]) for item in listed if item.name != subpath]
    items = [item for item in items if SKIPPED_NAMES.isdisjoint(item.name.split("/"))]
    own = OwnFiles(task, str(top / subpath), subpath)
    markers = [item for item in items if os.path.basename(item.name) == TASK_FILE]
    markers = [item for item in markers if stat.S_ISREG(item.mode) and item.size <= MAX_BYTES]
    for item, data in zip(markers, git.read_blobs(top, markers), strict=True):
        own.add_task_file(item.name, data)
    left_out = own.names.union(task.fixed)
    items = [item for item in items if not is_covered(item.name, left_out)]

    limits = SizeLimits(task)
    entries: dict[str, Entry] = {}
    blobs = []
    for item in items:
        is_blob = stat.S_ISREG(item.mode) or stat.S_ISLNK(item.mode)
        _check_tree_name(item.name, entries)
        limits.count(item.name, item.size if is_blob else None)
        entries[item.name] = Entry(item.name, is_dir=not is_blob)  # A submodule is left empty.
        if is_blob:
            blobs.append(item)
    room = _MAX_HELD_BYTES
    for item, data in zip(blobs, git.read_blobs(top, blobs), strict=True):
        if stat.S_ISLNK(item.mode):
            entries[item.name] = Entry(item.name, link=os.fsdecode(data[:4000]))
            continue
        room -= len(data)
        entries[item.name] = Entry(
            item.name,
            bytes_digest(data),
            len(data),
            executable=bool(item.mode & stat.S_IXUSR),
            content=data if room >= 0 else partial(git.read_blob, top, item.object_id),
        )
    return entries


def _check_tree_name(name: str, earlier: dict[str, Entry]) -> None:
    """Git stores trees that no checkout could have: `..`, one name twice, a file under a link."""
    folder, _, last = name.rpartition("/")
    in_folder = name == last or (folder in earlier and earlier[folder].is_dir)
    if last in ("", ".", "..") or name in earlier or not in_folder:
        raise RefusedError(f"The revision holds the malformed path {name!r}. Commit plain files.")
