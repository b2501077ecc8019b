"""The temp folder in which gradings run. One that a killed run left is cleared by the next."""

from __future__ import annotations

import os
import tempfile
import weakref
from contextlib import suppress
from itertools import count
from pathlib import Path

from pytest_coral.engine import locks
from pytest_coral.tasks.files import remove_tree

_PREFIX = "coral-run-"
_STAGING = "root"


class TempFolder:
    def __init__(self) -> None:
        parent = os.path.realpath(tempfile.gettempdir())
        os.makedirs(parent, exist_ok=True)  # it may have been deleted since Python chose it
        _clear_abandoned(parent)
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        lock = locks.take(self.path)
        # Other runs clear only unlocked folders that have this, so it is made after the lock.
        self.staging = self.path / _STAGING
        self.staging.mkdir()
        self._numbers = count(1)
        self.close = weakref.finalize(self, _remove, self.path, lock, os.getpid())

    def exists(self) -> bool:
        """Look at `staging`: it is empty, so programs that clean /tmp delete it first."""
        return self.staging.is_dir()

    def announce_full(self) -> None:
        """Tell the gradings of every run that the disk was full, in a way that needs no space."""
        for staging in self.path.parent.glob(f"{_PREFIX}*/{_STAGING}"):
            with suppress(OSError):  # another user's
                os.utime(staging)

    def last_full(self) -> int:
        """A value that changes whenever any grading announces a full disk."""
        return self.staging.stat().st_mtime_ns

    def new_name(self) -> Path:
        return self.path / f"{next(self._numbers):06}"

    def new_folder(self) -> Path:
        folder = self.new_name()
        folder.mkdir()
        return folder


def _remove(path: Path, lock: int | None, owner: int) -> None:
    if os.getpid() == owner:  # a fork of the host must leave its parent's folder alone
        with suppress(OSError):  # the next run tries again
            remove_tree(path)
        locks.release(lock)


def _clear_abandoned(parent: str) -> None:
    for name in os.listdir(parent):
        if name.startswith(_PREFIX):
            path = Path(parent, name)
            with suppress(OSError):  # another user's, or being cleared by another run
                ours = path.lstat().st_uid == os.getuid() and (path / _STAGING).is_dir()
                if ours and (lock := locks.take(path, wait=False)) is not None:
                    _remove(path, lock, os.getpid())
