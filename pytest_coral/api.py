"""Grading from Python."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import EllipsisType
from typing import Any, Literal, Self

from pytest_coral.batch import Batch, Unconcluded
from pytest_coral.engine.cancellation import Cancellation
from pytest_coral.engine.request import Options
from pytest_coral.engine.variables import core_count
from pytest_coral.errors import (
    GradingAborted,
    MissingEvidenceError,
    NoScoreError,
    UsageError,
    nearest,
)
from pytest_coral.executor import Executor
from pytest_coral.loading import case_names, find_task, format_of, load_task
from pytest_coral.pipeline import Pipeline
from pytest_coral.remote.processes import ProcessExecutor
from pytest_coral.results.history import History
from pytest_coral.results.model import Result
from pytest_coral.session.plan import Item
from pytest_coral.task_format import NoSuchCaseError
from pytest_coral.tasks.files import Status, current_status
from pytest_coral.tasks.in_memory import Content, from_files, from_source
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.submissions import SEED, Submission, resolve_submissions

PathText = str | os.PathLike[str]
Workers = int | Literal["auto"] | None

_ENTRY_KEYS = ("submission", "source", "files", "case")
_NO_PROGRAM = (
    "None was given in place of a program. For a reply that has no code, use source=''. "
    "To grade the seed, leave out source and files."
)


class OpenTask:
    """A task that stays warm between gradings. It is safe from many threads, and after a fork.

    An edit to the task or its grader takes effect at the next grading.
    """

    def __init__(
        self,
        task: PathText,
        options: Options,
        *,
        history: bool,
        workers: Workers = None,
        ray: str | None = None,
    ) -> None:
        self._file = find_task(Path(task)).absolute()
        self._options, self._keeps_history = options, history
        self._executor = make_executor(workers)
        if ray is not None:
            from pytest_coral.remote.connect import ray_executor

            self._executor = ray_executor(ray, None if workers == "auto" else workers, options)
        self._closings = 0
        self._task: Task | None = None
        self._statuses: list[Status | None] = []
        self._process, self._lock = os.getpid(), threading.Lock()
        self._history: History | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def cases(self) -> list[str]:
        """The names of its cases, such as a pack's task ids; none if it is graded whole."""
        task = self._pipeline().task
        return [name for name in case_names(task) if name is not None]

    def grade(
        self,
        submission: PathText | None = None,
        *,
        case: str | None = None,
        source: Content | EllipsisType | None = ...,
        files: Mapping[str, Content] | EllipsisType | None = ...,
    ) -> Result:
        """Grade a file, a folder, `git:REV`, a program's text, or files by name; else the seed.

        A broken task or submission gives a result. Only a wrong call raises UsageError.
        """
        return self._grade(_submission(submission, source, files), case)

    def grade_many(self, entries: Iterable[PathText | Mapping[str, object]]) -> list[Result]:
        """Grade several at a time. Each entry is a submission, or the keywords of `grade`.

        The results keep their order. An entry for which `grade` would raise gives an `error`.
        Entries are taken as workers become free, so a generator is never held whole.
        """
        if isinstance(entries, str | bytes | os.PathLike | Mapping):
            raise UsageError("grade_many takes a list of entries. For one, use grade.")
        batch = Batch(self._executor)
        run = partial(self._run_entry, batch.cancellation, self._closings)
        return batch.run(partial(run, entry) for entry in entries)

    async def agrade(
        self,
        submission: PathText | None = None,
        *,
        case: str | None = None,
        source: Content | EllipsisType | None = ...,
        files: Mapping[str, Content] | EllipsisType | None = ...,
    ) -> Result:
        """As `grade`, for asyncio. Cancelling it ends its processes, and stores nothing."""
        import asyncio

        cancellation, closings = Cancellation(), self._closings
        future = self._executor.submit(
            lambda: self._grade(
                _submission(submission, source, files), case, cancellation, closings
            )
        )
        waiting = asyncio.wrap_future(future)
        try:
            return await asyncio.shield(waiting)
        except asyncio.CancelledError:
            cancellation.cancel()
            if not future.cancel():
                await asyncio.gather(waiting, return_exceptions=True)
            raise

    def check_case(self, case: str | None) -> None:
        """Raise UsageError, which names the nearest case, unless `grade` would accept this one."""
        with suppress(NoScoreError):  # a broken task is reported by its gradings
            self._pipeline_for(case)

    def close(self) -> None:
        """End the warm servers, and any grading that is under way."""
        if self._process == os.getpid():
            self._closings += 1
            self._executor.release(abort=True)
            with self._lock:
                if self._history:
                    self._history.close()
                self._history = None

    def rest(self) -> None:
        """End the warm servers until the next grading. Gradings that are under way go on."""
        self._executor.release()

    def _grade(
        self,
        submission: Submission,
        case: str | None,
        cancellation: Cancellation | None = None,
        closings: int | None = None,
    ) -> Result:
        ended = self._run(submission, case, cancellation, closings)
        return ended if isinstance(ended, Result) else ended.conclude()

    def _run(
        self,
        submission: Submission,
        case: str | None,
        cancellation: Cancellation | None,
        closings: int | None,
    ) -> Unconcluded | Result:
        """`closings` is from when the grading was queued: it must not reopen a closed task."""
        try:
            if closings not in (None, self._closings):
                raise GradingAborted
            pipeline = self._pipeline_for(case)
        except NoScoreError as error:
            return Item(self._file, None, submission, case).result_of(error)
        return Unconcluded(pipeline, pipeline.run(submission, case=case, cancellation=cancellation))

    def _run_entry(
        self, cancellation: Cancellation, closings: int, entry: object
    ) -> Unconcluded | Result:
        keywords: dict[str, Any] = {"submission": entry}  # `_submission` checks the values
        if isinstance(entry, Mapping):
            keywords = dict(entry)
        case = keywords.pop("case", None)
        try:
            if entry is None:
                raise UsageError(_NO_PROGRAM)
            for key in keywords.keys() - _ENTRY_KEYS:
                raise UsageError(f"An entry has no key {key!r}.{nearest(str(key), _ENTRY_KEYS)}")
            return self._run(_submission(**keywords), case, cancellation, closings)
        except UsageError as error:
            named = replace(SEED, name=str(keywords.get("submission") or "entry")[:200])
            item = Item(self._file, self._task, named, None if case is None else str(case))
            return item.result_of(MissingEvidenceError(str(error)))

    def _pipeline_for(self, case: str | None) -> Pipeline:
        if not isinstance(case, str | None):
            raise UsageError(f"A case is named by a str, not by {case!r}. cases() lists them.")
        pipeline = self._pipeline()
        try:
            format_of(pipeline.task).case(pipeline.task, case)
        except NoSuchCaseError as error:
            raise UsageError(f"{error} cases() lists them.") from None
        return pipeline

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


def _submission(
    submission: PathText | None = None,
    source: Content | EllipsisType | None = ...,
    files: Mapping[str, Content] | EllipsisType | None = ...,
) -> Submission:
    """`...` stands for a keyword that was left out.

    None may mean that a model's reply had no code, so it must not earn the seed's score.
    """
    if sum(each is not None and each is not ... for each in (submission, source, files)) > 1:
        raise UsageError("Give only one of submission, source and files.")
    if source is not None and source is not ...:
        return from_source(source)
    if files is not None and files is not ...:
        return from_files(files)
    if submission is None:
        if source is None or files is None:
            raise UsageError(_NO_PROGRAM)
        return SEED
    if not isinstance(submission, str | os.PathLike) or "\0" in os.fspath(submission):
        raise UsageError(f"A submission is a path, not {submission!r:.80}. For text, use source.")
    chosen, *others = resolve_submissions([os.fspath(submission)], Path.cwd())
    if others:
        raise UsageError(f"{submission} matches {len(others) + 1} paths. Grade each in turn.")
    return chosen


def make_executor(workers: Workers) -> Executor:
    if workers is None:
        executor = Executor()
        executor.threads = core_count()
        return executor
    if workers == "auto":
        return ProcessExecutor(core_count())
    if not isinstance(workers, int) or workers < 1:
        raise UsageError(f"workers is a number from 1 up, or 'auto', not {workers!r}.")
    return ProcessExecutor(workers)


def _statuses(task: Task) -> list[Status | None]:
    """What changes with the files that a task was loaded from."""
    files = [task.file, *task.rule_files]
    if preset := task.document.get("preset"):
        files.append(task.folder / str(preset))
    return list(map(current_status, files))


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
    workers: Workers = None,
    ray: str | None = None,
) -> OpenTask:
    """Open a task's folder, or its file, for many gradings.

    With `workers`, that many processes do the work of the gradings. Without, this process does.
    With `ray`, which is "auto" or an address, the actors of that cluster do.
    """
    options = Options(
        args=dict(args or {}),
        tune=tune,
        with_packages=(with_packages,) if isinstance(with_packages, str) else tuple(with_packages),
        sandbox=sandbox,
        timeout=timeout,
        keep=keep,
        coral_dir=Path(coral_dir).absolute(),
    )
    return OpenTask(task, options, history=history, workers=workers, ray=ray)


def grade(
    task: PathText, submission: PathText | None = None, *, case: str | None = None, **options: Any
) -> Result:
    """Grade one submission. The options are `source`, `files` and those of `open_task`."""
    source, files = options.pop("source", ...), options.pop("files", ...)
    with open_task(task, **options) as opened:
        return opened.grade(submission, case=case, source=source, files=files)
