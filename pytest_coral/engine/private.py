"""The copy of a task's private files that a grader works on."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pytest_coral.engine.temp_folder import TempFolder
from pytest_coral.sdk.coral.sandbox.workspace import walk
from pytest_coral.tasks.files import Status, copy_tree, remove_tree, status_of
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.survey import Survey, surveyed


class _Copy(NamedTuple):
    folder: Path
    originals: object
    """The value of `_originals` when it was made."""
    statuses: dict[str, Status]


class PrivateFiles:
    """Each grading has a copy to itself, so a grader that changes it harms no other.

    The files can be large, so a copy that is still unchanged is reused by the next grading.
    """

    def __init__(self, task: Task, temp: TempFolder) -> None:
        self._task, self._temp = task, temp
        self._has_files = bool(_sources(task))
        self._spares: list[_Copy] = []

    @contextmanager
    def lend(self, target: str) -> Iterator[None]:
        """Put a copy at `target`, which is empty or does not exist yet."""
        if not self._has_files:
            # A format's grader has the task itself.
            if not (self._task.grader.in_host_python or os.path.exists(target)):
                os.makedirs(target)
            yield
            return
        originals = _originals(self._task)
        copy = self._take_spare(originals) or self._make(originals)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        copy.folder.rename(target)
        yield
        with suppress(OSError):  # the grader has removed it
            os.rename(target, copy.folder)
            self._spares.append(copy)

    def _take_spare(self, originals: object) -> _Copy | None:
        try:
            spare = self._spares.pop()
        except IndexError:
            return None
        with suppress(OSError):
            is_intact = not spare.folder.is_symlink() and _statuses(spare.folder) == spare.statuses
            if is_intact and spare.originals is originals:
                return spare
        remove_tree(spare.folder)
        return None

    def _make(self, originals: object) -> _Copy:
        folder = self._temp.new_folder()
        try:
            for name, source in _sources(self._task).items():
                copy_tree(source, folder / name)
            for entry in walk(str(folder)):
                # Backdate it, or a write within the same clock tick would not change its time.
                info = entry.stat(follow_symlinks=False)
                os.utime(entry.path, (info.st_atime, info.st_mtime - 10), follow_symlinks=False)
            return _Copy(folder, originals, _statuses(folder))
        except BaseException:
            remove_tree(folder)
            raise


def _sources(task: Task) -> dict[str, Path]:
    sources = {path.name: path for path in task.private}
    if folder := task.eval_folder:
        sources["eval"] = folder
    return sources


@surveyed
def _originals(task: Task, survey: Survey) -> object:
    """An object that is replaced by another whenever one of the private files changes."""
    survey.is_folder(str(task.folder / "eval"))
    for source in _sources(task).values():
        list(survey.files(str(source)))
    return object()


def _statuses(folder: Path) -> dict[str, Status]:
    return {e.path: status_of(e.stat(follow_symlinks=False)) for e in walk(str(folder))}
