"""Facts about a task's files that stay cached until one of the files they came from changes."""

from __future__ import annotations

import functools
import os
import stat
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from pytest_coral.errors import InvalidTaskError
from pytest_coral.tasks.files import SKIPPED_NAMES, Status, file_digest, is_settled, status_of
from pytest_coral.tasks.model import Task

T = TypeVar("T")

_MAX_TASKS = 512


def _stat(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except PermissionError:
        raise
    except (OSError, ValueError):  # Absent, a dangling link, or a word too odd to be a path.
        return None


class Survey:
    """Reads the disk, following links, and records each path's status to detect changes."""

    def __init__(self) -> None:
        self._seen: dict[str, Status | None] = {}
        self._started = time.time_ns()
        self._settled = True

    def is_current(self) -> bool:
        """Whether looking again would show the same."""
        return self._settled and all(
            ((info := _stat(path)) and status_of(info)) == status
            for path, status in self._seen.items()
        )

    def _mode(self, path: str) -> int:
        info = _stat(path)
        self._seen.setdefault(path, status_of(info) if info else None)
        if info is None:
            return 0
        self._settled &= is_settled(info, self._started)
        return info.st_mode

    def is_file(self, path: str) -> bool:
        return stat.S_ISREG(self._mode(path))

    def is_folder(self, path: str) -> bool:
        return stat.S_ISDIR(self._mode(path))

    def exists(self, path: str) -> bool:
        return self.is_file(path) or self.is_folder(path)

    def children(self, folder: str) -> list[str]:
        """The paths in a folder, sorted, without caches."""
        names = os.listdir(folder) if self.is_folder(folder) else []
        return [os.path.join(folder, name) for name in sorted(names) if name not in SKIPPED_NAMES]

    def read(self, path: str) -> bytes:
        """A file's content, or nothing where there is no such file."""
        if not self.is_file(path):
            return b""
        with open(path, "rb") as stream:
            return stream.read()

    def digest(self, path: str) -> str:
        self._mode(path)
        return file_digest(path)

    def files(
        self, path: str, skip: Callable[[str], bool] | None = None, above: tuple[str, ...] = ()
    ) -> Iterator[str]:
        """The file itself, or the files below a folder, as `copy_tree` would find them."""
        if self.is_file(path):
            yield path
        elif (real := os.path.realpath(path)) not in above:
            for child in self.children(path):
                if not (skip and skip(child)):
                    yield from self.files(child, skip, (*above, real))


def surveyed(compute: Callable[[Task, Survey], T]) -> Callable[[Task], T]:
    """Cache a function of a task and its files. Checking the cache costs one `stat` a file."""
    cache: dict[int, tuple[Task, Survey, T]] = {}

    @functools.wraps(compute)
    def cached(task: Task) -> T:
        try:
            known = cache.get(id(task))
            if known is None or not known[1].is_current():
                if len(cache) >= _MAX_TASKS:
                    cache.clear()
                survey = Survey()
                # Holding the task stops Python from reusing its id.
                known = cache[id(task)] = (task, survey, compute(task, survey))
        except OSError as error:
            raise InvalidTaskError(
                f"{error.filename}: cannot read this file of the task: {error.strerror}. "
                "Check its permissions."
            ) from None
        return known[2]

    return cached
