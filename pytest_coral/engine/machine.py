"""Check that the machine has the disk space and the open files that a grading needs.

A machine that is short of either refuses every submission alike, before it runs. After that, a
disk that fills up is the fault of whoever wrote most of what filled it.
"""

from __future__ import annotations

import errno
import os
import resource
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pytest_coral.engine.folders import GradingFolders
from pytest_coral.engine.temp_folder import TempFolder
from pytest_coral.errors import NoScoreError, RefusedError, SetupError
from pytest_coral.sdk.coral.sandbox.policy import DISK_FACTOR
from pytest_coral.sdk.coral.sandbox.workspace import walk
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.submissions import SEED
from pytest_coral.tasks.workspace import Listing, list_workspace

_MB = 2**20
_USUAL_OPEN_FILES = 1024
_MIN_OPEN_FILES = 256
_SPARE_OPEN_FILES = 24
_FREE_SPACE = "Free some space there, or set TMPDIR to a folder on a larger disk."


class DiskFilledError(RefusedError):
    """The submission used up the disk."""

    reason = "limit"


class Space(NamedTuple):
    """An amount of disk. A disk can run out of either part."""

    size: float
    files: float

    def covers(self, other: Space) -> bool:
        return self.size >= other.size and self.files >= other.files

    def is_most_of(self, other: Space) -> bool:
        return self.size > max(other.size / 2, 0) or self.files > max(other.files / 2, 0)

    def plus(self, other: Space, times: int = 1) -> Space:
        return Space(self.size + times * other.size, self.files + times * other.files)


_NEARLY_NONE = Space(_MB, 8)


def check_open_files() -> None:
    """Raise a low soft limit, which graders and submissions would inherit. Raises SetupError."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _USUAL_OPEN_FILES:
        soft = _USUAL_OPEN_FILES if hard < 0 else min(hard, _USUAL_OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    fix = "Raise the limit with `ulimit -n`"
    if 0 <= soft < _MIN_OPEN_FILES:
        raise SetupError(
            f"Too many open files: this machine allows a process {soft}, and grading needs "
            f"{_MIN_OPEN_FILES}. {fix}."
        )
    opened = []
    try:
        opened.append(os.open(os.devnull, os.O_RDONLY))
        while len(opened) < _SPARE_OPEN_FILES:
            opened.append(os.dup(opened[0]))
    except OSError as error:
        raise SetupError(
            f"{error.strerror}: this process may have {soft} open, and has too few left to grade. "
            f"{fix}, or run fewer gradings at once."
        ) from None
    finally:
        for fd in opened:
            os.close(fd)


def explain(error: NoScoreError | OSError) -> NoScoreError:
    """Turn an error of the operating system into one that names the fix."""
    if isinstance(error, NoScoreError):
        return error
    fix = "Check its disk and limits."
    if error.errno in (errno.EMFILE, errno.ENFILE):
        fix = "Raise the limit with `ulimit -n`, or run fewer gradings at once."
    elif error.errno in (errno.ENOSPC, errno.EDQUOT):
        fix = _FREE_SPACE
    return SetupError(f"This machine could not run the grading: {error}. {fix}")


@contextmanager
def unclear_once_run(folders: GradingFolders) -> Iterator[None]:
    """Once the submission has run or been read, it may be the cause of the host's errors."""
    try:
        yield
    except (OSError, SetupError) as error:
        failure = explain(error)
        if getattr(error, "errno", None) != errno.EMFILE:  # it cannot use up our descriptors
            failure.is_unclear |= "received" in folders.notes()
        raise failure from None


def check_room(temp: TempFolder, task: Task, listing: Listing) -> None:
    """Check that a workspace fits on the disk. Raises SetupError or DiskFilledError."""
    free, needed, workspace = _free(temp.path), _needed(temp.path, task), _space_for(listing)
    if free.covers(needed.plus(workspace)):
        return
    # The machine has to hold the seed. What a submission brings beyond that is its own fault.
    _require(temp, free, needed.plus(_space_for(list_workspace(task, SEED, None))))
    if not free.covers(workspace.plus(_NEARLY_NONE)):
        raise DiskFilledError(
            "The submission's files would have filled the disk of the temp folder: "
            f"{_compare(free, workspace.plus(_NEARLY_NONE))}."
        )


@contextmanager
def watch_disk(
    temp: TempFolder, task: Task, folders: GradingFolders, stop: Callable[[], None]
) -> Iterator[None]:
    """Guard a grading against a full disk. Raises SetupError or DiskFilledError.

    `stop` ends the processes of a grading that was cut short.
    """
    folder, began, alarms = temp.path, time.time(), temp.last_full()
    before, needed, workspace = _free(folder), _needed(folder, task), _space_for(folders.listing)
    _require(temp, before.plus(workspace), needed)
    failure = None
    try:
        with unclear_once_run(folders):
            yield
    except (OSError, SetupError) as error:
        failure = error
    if not temp.exists():
        raise SetupError(f"The temp folder {folder} was deleted during the grading. Grade again.")
    full, neighbour = not _free(folder).covers(_NEARLY_NONE), temp.last_full() != alarms
    if not (full or neighbour):
        if failure:
            raise failure
        return
    if full:
        temp.announce_full()
    stop()
    with unclear_once_run(folders):
        used = _written(_files_under(folders.writable(), task.sandbox.write), folder, began)
        by_grader = _written(_files_under([folders.worker_temp, folders.logs], ()), folder, began)
    seed = _space_for(list_workspace(task, SEED, None))
    if os.path.exists(folders.hidden):  # the machine has to hold a second copy of the seed there
        used, before = used.plus(seed, times=-1), before.plus(seed, times=-1)
    # Space that came back when its processes ended was in files that it had unlinked.
    unlinked = failure is not None and not neighbour and _free(folder).covers(needed)
    if unlinked or used.is_most_of(before):
        raise DiskFilledError("The submission filled the disk of the temp folder.")
    no_space = SetupError(
        f"No space left in the temp folder {folder.parent}: something other than the submission "
        f"filled its disk during the grading. {_FREE_SPACE}"
    )
    # A large submission leaves less room, and a grader may keep copies of its output.
    brought = workspace.plus(seed, times=-1)
    if "received" in folders.notes():
        used = used.plus(by_grader)
    no_space.is_unclear = used.plus(brought).is_most_of(before.plus(brought))
    raise no_space


def _require(temp: TempFolder, free: Space, needed: Space) -> None:
    if not free.covers(needed):
        raise SetupError(
            f"No space left in the temp folder {temp.path.parent}: "
            f"{_compare(free, needed)}. {_FREE_SPACE}"
        )


def _space_for(listing: Listing) -> Space:
    """At most one block is wasted on each entry."""
    return Space(listing.size + 4096 * len(listing.entries), len(listing.entries))


def _free(folder: Path) -> Space:
    """A file system that does not count its blocks or its files reports a total of zero."""
    status = os.statvfs(folder)
    return Space(
        status.f_bavail * status.f_frsize if status.f_blocks else float("inf"),
        status.f_favail if status.f_files else float("inf"),
    )


def _needed(folder: Path, task: Task) -> Space:
    """A quarter of a small disk, so that a small, empty tmpfs will do."""
    status = os.statvfs(folder)
    quarter = status.f_blocks * status.f_frsize / 4
    allowed = DISK_FACTOR * task.limits.file_size
    return Space(max(4 * _MB, min(quarter, allowed, 256 * _MB)), 100)


def _compare(free: Space, needed: Space) -> str:
    if free.files < needed.files:
        return f"{needed.files:,.0f} inodes are needed, and {free.files:,.0f} are free"
    return f"{needed.size / _MB:,.1f} MB are needed, and {free.size / _MB:,.1f} MB are free"


def _files_under(own: Iterable[str], users: Iterable[Path]) -> Iterator[str]:
    """`walk` unlocks the folders that it meets, so it is kept out of the user's."""
    for folder in own:
        if os.path.isdir(folder):
            yield from (entry.path for entry in walk(folder))
    for path in users:
        yield str(path)
        for top, folders, files in os.walk(path):
            yield from (os.path.join(top, name) for name in (*folders, *files))


def _written(paths: Iterable[str], disk: Path, since: float) -> Space:
    """What these files have taken of a folder's disk."""
    device, sizes = disk.stat().st_dev, []
    for path in paths:
        with suppress(OSError):
            status = os.lstat(path)
            if status.st_dev == device and status.st_ctime >= since:
                sizes.append(status.st_blocks * 512)
    return Space(sum(sizes), len(sizes))
