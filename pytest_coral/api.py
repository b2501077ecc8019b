"""Grading from Python."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from pytest_coral.engine.grader import Grader, unscored
from pytest_coral.engine.kinds import find_task, judge_for, open_task_file
from pytest_coral.engine.options import Options
from pytest_coral.errors import NoScoreError, UsageError, nearest
from pytest_coral.results.history import History
from pytest_coral.results.model import Result
from pytest_coral.session.plan import Item
from pytest_coral.tasks.files import Status, status_of
from pytest_coral.tasks.submissions import resolve_submissions

PathText = str | os.PathLike[str]


class OpenTask:
    """A task that stays warm between gradings. It is safe from many threads, and after a fork.

    An edit to the task or its grader takes effect at the next grading.
    """

    def __init__(self, task: PathText, options: Options, *, history: bool) -> None:
        self._file = find_task(Path(task)).absolute()
        self._options, self._keeps_history = options, history
        self._begin()

    def _begin(self) -> None:
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._graders: list[Grader] = []
        self._stamp: object = None
        self._history: History | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def cases(self) -> list[str]:
        """The task ids of a task pack; none for any other task."""
        judge = judge_for(self._grader().task)
        return [case for case in judge.cases() if case is not None] if judge else []

    def grade(self, submission: PathText | None = None, *, case: str | None = None) -> Result:
        """Grade a file, a folder or `git:REV`; by default, the seed.

        A broken task or submission gives a result. Only a wrong call raises UsageError.
        """
        specs = [] if submission is None else [os.fspath(submission)]
        chosen, *others = resolve_submissions(specs, Path.cwd())
        if others:
            raise UsageError(f"{submission} matches {len(others) + 1} paths. Grade each in turn.")
        try:
            grader = self._grader()
        except NoScoreError as error:
            return unscored(Item(self._file, None, chosen).blank(), error)
        if (case or grader.task.kind == "pack") and case not in (cases := self.cases()):
            hint = nearest(case or "", cases) or " cases() lists those of a task pack."
            raise UsageError(f"{grader.task.name} has no case {case!r}.{hint}")
        return grader.grade(chosen, case=case, history=self._history)

    def close(self) -> None:
        if self._process == os.getpid():
            with self._lock:
                for grader in self._graders:
                    grader.close()
                if self._history:
                    self._history.close()
            self._begin()

    def rest(self) -> None:
        """End the warm servers until the next grading. Gradings that are under way go on."""
        for grader in self._graders:
            grader.rest()

    def _statuses(self) -> list[Status | None]:
        """What changes when the task's file, or its preset, does."""
        task = self._graders[-1].task
        files = [task.file, task.folder / str(task.document.get("preset") or task.file)]
        return [status_of(file.stat()) if file.is_file() else None for file in dict.fromkeys(files)]

    def _grader(self) -> Grader:
        if self._process != os.getpid():  # the servers and the database are the parent's
            _inherited.append((self._graders, self._history))
            self._begin()
        with self._lock:
            if not self._graders or self._stamp != self._statuses():
                task = open_task_file(self._file)
                self.rest()
                self._graders.append(Grader(task, self._options, file=self._file))
                self._stamp = self._statuses()
            if self._keeps_history and self._history is None:
                self._history = History(self._options.coral_dir)
            return self._graders[-1]


_inherited: list[object] = []
"""What a fork must neither use nor free: closing a database would drop its parent's locks."""


def open_task(
    task: PathText,
    *,
    args: Mapping[str, Any] | None = None,
    tune: bool = False,
    with_packages: Iterable[str] = (),
    sandbox: str = "auto",
    timeout: float | None = None,
    keep: bool = False,
    history: bool = True,
    coral_dir: PathText = ".coral",
) -> OpenTask:
    """Open a task's folder, or its task.yaml, for many gradings."""
    options = Options(
        args=dict(args or {}),
        tune=tune,
        with_packages=(with_packages,) if isinstance(with_packages, str) else tuple(with_packages),
        sandbox=sandbox,
        timeout=timeout,
        keep=keep,
        coral_dir=Path(coral_dir).absolute(),
    )
    return OpenTask(task, options, history=history)


def grade(
    task: PathText, submission: PathText | None = None, *, case: str | None = None, **options: Any
) -> Result:
    """Grade one submission. The options are those of `open_task`."""
    with open_task(task, **options) as opened:
        return opened.grade(submission, case=case)
