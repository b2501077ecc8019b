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
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pytest_coral.engine.scratch import Scratch
from pytest_coral.errors import RefusedError, SetupError
from pytest_coral.sdk.coral.sandbox.policy import DISK_FACTOR, Policy
from pytest_coral.sdk.coral.sandbox.workspace import walk

_MB = 2**20
_USUAL_OPEN_FILES = 1024
_FEWEST_OPEN_FILES = 256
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


_NEARLY_NONE = Space(_MB, 8)


def check_open_files() -> None:
    """Raise a low soft limit, which graders and submissions would inherit. Raises SetupError."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _USUAL_OPEN_FILES:
        soft = _USUAL_OPEN_FILES if hard < 0 else min(hard, _USUAL_OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    fix = "Raise the limit with `ulimit -n`"
    if 0 <= soft < _FEWEST_OPEN_FILES:
        raise SetupError(
            f"Too many open files: this machine allows a process {soft}, and grading needs "
            f"{_FEWEST_OPEN_FILES}. {fix}."
        )
    try:
        with ExitStack() as opened:
            for _ in range(_SPARE_OPEN_FILES):
                opened.callback(os.close, os.open(os.devnull, os.O_RDONLY))
    except OSError as error:
        raise SetupError(
            f"{error.strerror}: this process may have {soft} open, and has too few left to grade. "
            f"{fix}, or run fewer gradings at once."
        ) from None


def explain(error: OSError) -> SetupError:
    """The error of a grading that the system stopped, with the fix."""
    fix = "Check its disk and limits."
    if error.errno in (errno.EMFILE, errno.ENFILE):
        fix = "Raise the limit with `ulimit -n`, or run fewer gradings at once."
    elif error.errno in (errno.ENOSPC, errno.EDQUOT):
        fix = _FREE_SPACE
    return SetupError(f"This machine could not run the grading: {error}. {fix}")


@contextmanager
def watch_disk(
    scratch: Scratch, policy: Policy, writable: Iterable[Path], stop: Callable[[], None]
) -> Iterator[None]:
    """Guard a grading against a full disk. Raises SetupError or DiskFilledError.

    `writable` are the grading's folders that the submission can write. It is read at the end.
    `stop` ends the processes of a grading that broke off.
    """
    folder, began, alarms = scratch.path, time.time(), scratch.last_full()
    before, needed = _free(folder), _needed(folder, policy)
    if not before.covers(needed):
        raise SetupError(
            f"No space left in the temp folder {folder.parent}: it has {_show(before, needed)} "
            f"free, and a grading needs {_show(needed, before)}. {_FREE_SPACE}"
        )
    failure = None
    try:
        yield
    except (OSError, SetupError) as error:
        failure = error
    if not scratch.exists():
        raise SetupError(f"The temp folder {folder} was deleted during the grading. Grade again.")
    full, neighbour = not _free(folder).covers(_NEARLY_NONE), scratch.last_full() != alarms
    if not (full or neighbour):
        if failure:
            raise failure
        return
    if full:
        scratch.announce_full()
    stop()
    used = _written(_files_under(writable, policy["write"]), folder, began)
    # Space that came back when its processes ended was in files that it had unlinked.
    unlinked = failure is not None and not neighbour and _free(folder).covers(needed)
    if unlinked or used.size > before.size / 2 or used.files > before.files / 2:
        raise DiskFilledError(
            "The submission filled the disk of the temp folder, which had "
            f"{before.size / _MB:,.0f} MB free when it started."
        )
    raise SetupError(
        f"No space left in the temp folder {folder.parent}: something other than the submission "
        f"filled its disk during the grading. {_FREE_SPACE}"
    )


def _free(folder: Path) -> Space:
    """A file system that does not count its blocks or its files reports a total of zero."""
    status = os.statvfs(folder)
    return Space(
        status.f_bavail * status.f_frsize if status.f_blocks else float("inf"),
        status.f_favail if status.f_files else float("inf"),
    )


def _needed(folder: Path, policy: Policy) -> Space:
    """A quarter of a small disk, so that a small, empty tmpfs will do."""
    status = os.statvfs(folder)
    quarter = status.f_blocks * status.f_frsize / 4
    allowed = DISK_FACTOR * policy["limits"]["file_size"]
    return Space(max(4 * _MB, min(quarter, allowed, 256 * _MB)), 100)


def _show(space: Space, other: Space) -> str:
    if min(space.files, other.files) < 100:
        return f"{space.files:,.0f} inodes"
    return f"{space.size / _MB:,.1f} MB"


def _files_under(own: Iterable[Path], users: Iterable[str]) -> Iterator[str]:
    """`walk` unlocks the folders that it meets, so it is kept out of the user's."""
    for folder in own:
        if folder.is_dir():
            yield from (entry.path for entry in walk(str(folder)))
    for path in users:
        yield path
        for top, folders, files in os.walk(path):
            yield from (os.path.join(top, name) for name in (*folders, *files))


def _written(paths: Iterable[str], disk: Path, since: float) -> Space:
    """What these files have taken of a folder's disk. File times lag the clock by a tick."""
    device, sizes = disk.stat().st_dev, []
    for path in paths:
        with suppress(OSError):
            status = os.lstat(path)
            if status.st_dev == device and status.st_ctime >= since - 0.01:
                sizes.append(status.st_blocks * 512)
    return Space(sum(sizes), len(sizes))
