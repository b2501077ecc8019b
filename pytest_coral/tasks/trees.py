"""Listing a submission's own files, from the disk or from git. Nothing in them is trusted."""

from __future__ import annotations

import os
import stat
from functools import partial
from pathlib import Path

from pytest_coral.errors import RefusedError
from pytest_coral.sdk.coral.sandbox.policy import inside
from pytest_coral.tasks.document import MAX_BYTES
from pytest_coral.tasks.entries import Entry, file_entry, is_covered
from pytest_coral.tasks.files import SKIPPED_NAMES, bytes_digest
from pytest_coral.tasks.find import TASK_FILE
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.own_files import OwnFiles
from pytest_coral.tasks.screening import Allowance, leads_out, special_file
from pytest_coral.tasks.sources import secret_paths

_HELD_BYTES = 64 * 2**20
"""How much of a submission is kept in memory, where later edits cannot reach it."""
_HELD_FILE = 4 * 2**20


def _real_path(task: Task, path: Path, name: str) -> str:
    """Resolve a submission that is itself a link, as one in a pull request can be."""
    if not os.path.islink(path):
        return str(path)
    real = os.path.realpath(path)
    is_near = os.path.isdir(real) or inside(real, os.path.realpath(path.parent))
    if not is_near or any(inside(real, str(secret)) for secret in secret_paths(task)):
        raise leads_out(name, os.readlink(path))
    if not os.path.exists(real):
        raise RefusedError(f"The submission {name} is a link to nothing. Submit the file itself.")
    return real


def one_file(task: Task, path: Path) -> Entry:
    """A file submission, under its own name."""
    real = _real_path(task, path, path.name)
    info = os.lstat(real)
    if not stat.S_ISREG(info.st_mode):
        raise special_file(path.name)
    Allowance(task).count(path.name, info.st_size)
    return file_entry(path.name, real, _HELD_FILE)


def folder_entries(task: Task, path: Path) -> dict[str, Entry]:
    """A folder by name, less the task's own files and what `workspace.fixed` replaces."""
    top = os.path.realpath(_real_path(task, path, path.name))
    own, allowance = OwnFiles(task, top), Allowance(task)
    entries: dict[str, Entry] = {}
    room = _HELD_BYTES
    pending = [""]
    while pending:
        prefix = pending.pop()
        with os.scandir(f"{top}/{prefix}") as found:
            children = {child.name: child for child in found if child.name not in SKIPPED_NAMES}
        if (marker := children.get(TASK_FILE)) and marker.is_file(follow_symlinks=False):
            with open(marker.path, "rb") as stream:
                own.notice(prefix + TASK_FILE, stream.read(MAX_BYTES))
        for child in children.values():
            name = prefix + child.name
            if name in own.names or name in task.fixed:
                continue
            if child.is_symlink():
                allowance.count(name, None)
                entries[name] = Entry(name, link=_relative_target(child.path, top))
            elif child.is_dir():
                if not os.path.isfile(f"{child.path}/pyvenv.cfg"):  # A .venv by another name.
                    allowance.count(name, None)
                    entries[name] = Entry(name, is_dir=True)
                    pending.append(f"{name}/")
            elif child.is_file():
                allowance.count(name, child.stat().st_size)
                entries[name] = entry = file_entry(name, child.path, min(room, _HELD_FILE))
                room -= entry.size if entry.origin is None else 0
            else:
                raise special_file(name)
    # A task.yaml that was met late may have named a path, such as ../grader, that was met early.
    return {name: entry for name, entry in entries.items() if not is_covered(name, own.names)}


def _relative_target(link: str, top: str) -> str:
    target = os.readlink(link)
    if os.path.isabs(target) and inside(real := os.path.realpath(target), top):
        return os.path.relpath(real, os.path.dirname(link))
    return target


def git_entries(task: Task, top: Path, revision: str, subpath: str) -> dict[str, Entry] | Entry:
    """As `folder_entries` for a revision's tree, or as `one_file` where the path is a file."""
    from pytest_coral.tasks import git

    listed = git.list_tree(top, revision, subpath)
    if subpath and listed and not stat.S_ISDIR(listed[0].mode):
        if not stat.S_ISREG(listed[0].mode):
            raise RefusedError(f"{subpath} is a link or a submodule. Name a file or a folder.")
        name = os.path.basename(subpath)
        Allowance(task).count(name, listed[0].size)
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
        own.notice(item.name, data)
    left_out = own.names.union(task.fixed)
    items = [item for item in items if not is_covered(item.name, left_out)]

    allowance = Allowance(task)
    entries: dict[str, Entry] = {}
    blobs = []
    for item in items:
        is_blob = stat.S_ISREG(item.mode) or stat.S_ISLNK(item.mode)
        _check_tree_name(item.name, entries)
        allowance.count(item.name, item.size if is_blob else None)
        entries[item.name] = Entry(item.name, is_dir=not is_blob)  # A submodule is left empty.
        blobs += [item] * is_blob
    room = _HELD_BYTES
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
