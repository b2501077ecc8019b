"""Grading from Python."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from pytest_coral.engine.request import Options
from pytest_coral.errors import NoScoreError, UsageError
from pytest_coral.executor import Executor
from pytest_coral.loading import find_task, format_of, load_task
from pytest_coral.pipeline import Pipeline
from pytest_coral.results.history import History
from pytest_coral.results.model import Result
from pytest_coral.session.plan import Item
from pytest_coral.task_format import NoSuchCaseError
from pytest_coral.tasks.files import Status, status_of
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.submissions import resolve_submissions

PathText = str | os.PathLike[str]


class OpenTask:
    """A task that stays warm between gradings. It is safe from many threads, and after a fork.

    An edit to the task or its grader takes effect at the next grading.
    """

    def __init__(self, task: PathText, options: Options, *, history: bool) -> None:
        self._file = find_task(Path(task)).absolute()
        self._options, self._keeps_history = options, history
        self._executor = Executor()
        self._task: Task | None = None
        self._statuses: list[Status | None] = []
        self._process, self._lock = os.getpid(), threading.Lock()
        self._history: History | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def cases(self) -> list[str]:
        """The task ids of a task pack; none for a task that is graded as a whole."""
        task = self._pipeline().task
        return [case.name for case in format_of(task).cases(task)]

    def grade(self, submission: PathText | None = None, *, case: str | None = None) -> Result:
        """Grade a file, a folder or `git:REV`; by default, the seed.

        A broken task or submission gives a result. Only a wrong call raises UsageError.
        """
        specs = [] if submission is None else [os.fspath(submission)]
        chosen, *others = resolve_submissions(specs, Path.cwd())
        if others:
            raise UsageError(f"{submission} matches {len(others) + 1} paths. Grade each in turn.")
        try:
            pipeline = self._pipeline()
            format_of(pipeline.task).case(pipeline.task, case)
        except NoSuchCaseError as error:
            raise UsageError(f"{error} cases() lists them.") from None
        except NoScoreError as error:
            return Item(self._file, None, chosen).result_of(error)
        return pipeline.grade(chosen, case=case)

    def close(self) -> None:
        """End the warm servers, and any grading that is under way."""
        if self._process == os.getpid():
            self._executor.release(abort=True)
            with self._lock:
                if self._history:
                    self._history.close()
                self._history = None

    def rest(self) -> None:
        """End the warm servers until the next grading. Gradings that are under way go on."""
        self._executor.release()

    def _pipeline(self) -> Pipeline:
        if self._process != os.getpid():  # the database is the parent's
            _inherited.append(self._history)
            self._process, self._lock, self._history = os.getpid(), threading.Lock(), None
        with self._lock:
            if self._task is None or self._statuses != _statuses(self._task):
                self._task = load_task(self._file)
                self._statuses = _statuses(self._task)
            if self._keeps_history and self._history is None:
                self._history = History(self._options.coral_dir)
            return Pipeline(
                self._task, self._executor, self._options, file=self._file, history=self._history
            )


def _statuses(task: Task) -> list[Status | None]:
    """What changes with the files that a task was loaded from."""
    files = [task.file, *task.rule_files]
    if preset := task.document.get("preset"):
        files.append(task.folder / str(preset))
    return [status_of(file.stat()) if file.is_file() else None for file in files]


_inherited: list[object] = []
"""What a fork must neither use nor free: closing a database would drop its parent's locks."""


def open_task(
    task: PathText,
    *,
    args: Mapping[str, object] | None = None,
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
