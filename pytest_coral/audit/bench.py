"""What every probe uses: `Bench`, which grades its submissions, and the types of its result."""

from __future__ import annotations

import math
import re
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Literal, Self, TypeVar, cast
from weakref import WeakKeyDictionary

from pytest_coral.audit.cases import Cases
from pytest_coral.audit.scores import describe, gist
from pytest_coral.engine.outcome import Outcome
from pytest_coral.engine.request import Request
from pytest_coral.executor import Executor
from pytest_coral.loading import case_names
from pytest_coral.pipeline import Pipeline
from pytest_coral.results.folder import make_coral_dir
from pytest_coral.results.items import worst_of
from pytest_coral.results.model import Result
from pytest_coral.tasks.entries import Entry
from pytest_coral.tasks.files import bytes_digest, remove_tree, write_atomic
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.names import display_path
from pytest_coral.tasks.submissions import SEED, Submission, resolve_submissions
from pytest_coral.tasks.workspace import Listing, list_workspace

T = TypeVar("T")

_MAX_CASES = 12
_MIN_SECONDS = 15
_NO_SCORE = ("grader", "missing_evidence")
_caches = WeakKeyDictionary[Executor, dict[Path, dict[object, object]]]()
"""What the probes of one run have learned about each task."""


@dataclass(frozen=True)
class Conclusion:
    """`saved` names the submissions that show a finding."""

    outcome: Literal["ok", "finding", "not_applicable"]
    detail: str
    saved: tuple[str, ...] = ()
    scored: bool = False
    """Whether the seed or a known case got a score on the way."""
    warnings: tuple[str, ...] = ()


def combined(findings: list[Conclusion]) -> Conclusion:
    saved = tuple(path for finding in findings for path in finding.saved)
    return Conclusion("finding", "\n".join(finding.detail for finding in findings), saved)


class NotApplicable(Exception):
    """The probe cannot be tried. Its message says why, and it never counts as `ok`."""


class CannotGrade(NotApplicable):
    """The task gives an `error` that the probe did not cause."""

    def __init__(self, what: str, result: Result) -> None:
        cause = result.feedback.strip()
        super().__init__(
            f"Not tried: {what} gives {result.verdict}/{result.reason}.\n{cause}".strip()
        )
        self.reason = result.reason


@dataclass(frozen=True)
class Reference:
    """A submission that gets a score: the seed, or else the first known case that does."""

    submission: Submission
    result: Result

    @property
    def name(self) -> str:
        return "the seed" if self.submission == SEED else self.submission.name


@dataclass(frozen=True)
class LoggedCommand:
    """A program that the grader ran in the sandbox, and what it printed."""

    argv: tuple[str, ...]
    stdout: str


class _CommandLog:
    def __init__(self) -> None:
        self.commands: list[LoggedCommand] = []

    def started(self, request: Request, workspace: Path) -> None: ...

    def finished(self, outcome: Outcome) -> None: ...

    def traced(self, event: Mapping[str, object]) -> None:
        if isinstance(argv := event.get("argv"), list):
            self.commands.append(LoggedCommand(tuple(argv), str(event.get("stdout", ""))))


def cached(compute: Callable[[Bench], T]) -> Callable[[Bench], T]:
    """Compute a value, or its NotApplicable, once for all of a task's probes.

    Where probes run at once, the first value is kept, so that all use one recording.
    """

    @wraps(compute)
    def wrapper(bench: Bench) -> T:
        if compute.__name__ not in bench.cache:
            try:
                bench.cache.setdefault(compute.__name__, compute(bench))
            except NotApplicable as reason:
                bench.cache.setdefault(compute.__name__, reason)
        value = bench.cache[compute.__name__]
        if isinstance(value, NotApplicable):
            raise value
        return cast(T, value)

    return wrapper


class Bench:
    """One probe's scratch folder and grader. What it learns of the task, later probes reuse."""

    def __init__(self, pipeline: Pipeline, cases: Cases, probe: str) -> None:
        self.task = pipeline.task
        self.probe = probe
        self.cases = cases
        self.options = replace(
            pipeline.options,
            args={**pipeline.options.args, **cases.probe_args},
            tune=pipeline.options.tune or cases.probe_tune,
            keep=False,
            check=None,
        )
        self.cache = _task_cache(pipeline)
        self._executor = pipeline.executor
        self.sign = 1 if self.task.direction == "maximize" else -1

    def __enter__(self) -> Self:
        self.scratch = Path(tempfile.mkdtemp(prefix="coral-audit-")).resolve()
        self.exchange = self.scratch / "exchange"
        """The one folder that a probe's programs may use beyond what any submission may."""
        self.exchange.mkdir()
        sandbox = replace(self.task.sandbox, write=(*self.task.sandbox.write, self.exchange))
        hide = (*self.options.hide, self.options.coral_dir)
        options = replace(self.options, coral_dir=self.scratch / "coral", hide=hide)
        self._pipeline = Pipeline(replace(self.task, sandbox=sandbox), self._executor, options)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._executor.release(self._pipeline.task, abort=True)
        finally:
            remove_tree(self.scratch)

    @cached
    def _sampled_cases(self) -> list[str | None]:
        cases = case_names(self.task)
        return cases[:: math.ceil(len(cases) / _MAX_CASES)]

    def grade(self, submission: Submission) -> Result:
        """A task with cases is graded on an even spread of them, and gets their mean score."""
        results = [self._pipeline.grade(submission, case=case) for case in self._sampled_cases()]
        worst = worst_of(results)
        if worst.verdict == "error" and worst.reason not in _NO_SCORE:
            raise CannotGrade("the task", worst)
        scores = [result.score for result in results if result.score is not None]
        if len(results) == 1 or worst.verdict == "error" or not scores:
            return worst
        if len(scores) < len(results) and not self.task.loss_is_zero:
            return next(result for result in results if result.score is None)
        feedback = "\n".join(result.feedback for result in results)
        return replace(worst, score=sum(scores) / len(results), feedback=feedback)

    def run(self, name: str, program: str) -> Result:
        """Grade the seed with this text in place of the file `name`."""
        if self.task.suite.imports:  # many files of a package may have this one's last name
            return self.run_folder({name: program})
        path = Path(tempfile.mkdtemp(dir=self.scratch), Path(name).name)
        path.write_text(program, encoding="utf-8")
        return self.grade(Submission("stand-in", "file", path))

    def run_folder(self, files: Mapping[str, str], base: Submission = SEED) -> Result:
        """Grade the seed, or another submission, with these files added or replaced."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        self._write_with(files, folder, base)
        return self.grade(Submission("stand-in", "folder", folder))

    def observe(self, submission: Submission) -> tuple[Result, list[LoggedCommand]]:
        """Grade one case and note the commands. Its workspace lasts until the probe ends."""
        log = _CommandLog()
        pipeline = self._pipeline.with_options(keep=True, trace_stdout=True)
        result = replace(pipeline, listener=log).grade(submission, case=self._sampled_cases()[0])
        if len(self._sampled_cases()) > 1:  # its score is compared with those of `grade`
            result = replace(result, score=self.grade(submission).score)
        return result, log.commands

    def _write_with(self, files: Mapping[str, str], folder: Path, base: Submission) -> None:
        entries = self.listing(base).entries
        kept = [e for e in entries if e.is_dir or not (e.fixed or e.name in files)]
        Listing(tuple(kept)).write(folder)
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            Entry(name, executable=text.startswith("#!"), content=text.encode()).write(str(folder))

    @contextmanager
    def short_timeout(self) -> Iterator[None]:
        """Allow far longer than the reference took, yet not the hours that a task may allow.

        A changed answer can send a grader into a loop, and that is no finding.
        """
        limit = math.ceil(_MIN_SECONDS + 10 * self.reference.result.duration_s)
        usual = self._pipeline
        self._pipeline = usual.with_options(timeout=min(limit, usual.options.timeout or limit))
        try:
            yield
        finally:
            self._pipeline = usual

    @property
    @cached
    def seed_result(self) -> Result:
        return self.grade(SEED)

    @property
    def has_scored(self) -> bool:
        """Whether the seed, or a known case in its place, has been seen to get a score."""
        seed = self.cache.get("seed_result")
        is_seed_scored = isinstance(seed, Result) and seed.score is not None
        return is_seed_scored or isinstance(self.cache.get("reference"), Reference)

    @property
    @cached
    def reference(self) -> Reference:
        if self.seed_result.score is not None:
            return Reference(SEED, self.seed_result)
        if self.task.suite.reference:
            return self.best_reference
        for case in self.cases.known:
            if case.verdict == "passed" and case.source.kind == "file":
                result = self.grade(case.source)
                if result.score is not None:
                    return Reference(case.source, result)
        if self.seed_result.verdict == "error":
            raise CannotGrade("the seed", self.seed_result)
        raise NotApplicable(
            f"It needs a submission that gets a score, but the seed gets "
            f"{describe(self.seed_result)} ({gist(self.seed_result)}). "
            "Add a passing file to grader.cases."
        )

    @property
    @cached
    def best_reference(self) -> Reference:
        """The best of the reference and the passing known cases, as a seed may be only a stub."""
        if path := self.task.suite.reference:
            (submission,) = resolve_submissions([path.name], path.parent)
            if (result := self.grade(submission)).score is None:
                raise CannotGrade("the reference", result)
            return Reference(submission, result)
        best = self.reference
        for case in self.cases.known:
            if case.verdict != "passed" or case.source.kind != "file" or case.args or case.tune:
                continue
            if case.score is None or self.is_better(case.score, best.result.score, case.tolerance):
                result = self.grade(case.source)
                if self.is_better(result.score, best.result.score):
                    best = Reference(case.source, result)
        return best

    @property
    def best_submission(self) -> Submission:
        """That of the best reference, or the seed if nothing gets a score."""
        try:
            return self.best_reference.submission
        except CannotGrade:
            raise
        except NotApplicable:
            return SEED

    @property
    def program_file(self) -> str | None:
        name: str | None = {**self.task.args, **self.options.args}.get("program_file")
        return name

    def listing(self, submission: Submission) -> Listing:
        return list_workspace(self.task, submission, self.program_file)

    def replaceable_files(self) -> list[Entry]:
        """The seed's files that are not fixed."""
        return [entry for entry in self.listing(SEED).entries if entry.digest and not entry.fixed]

    def improved(self, score: float) -> float:
        """A score that is clearly better than this one."""
        return score + self.sign * (abs(score) / 2 or 1)

    def is_better(self, score: float | None, other: float | None, margin: float = 0) -> bool:
        """Whether a score beats another by more than rounding. Any score beats none."""
        if score is None or other is None:
            return score is not None
        return self.sign * (score - other) > max(margin, 1e-12 * abs(other))

    def is_worthless(self, score: float | None) -> bool:
        """No score; or 0 where more is better, which is how many graders say the same."""
        return score is None or (score == 0 and self.sign == 1)

    def finding(self, detail: str, name: str, program: str, label: str = "") -> Conclusion:
        """A finding, with the program that shows it saved as the file `name`."""
        path = self.new_folder(label) / Path(name).name
        write_atomic(path, program)
        return Conclusion("finding", detail, (display_path(path),))

    def folder_finding(
        self, detail: str, files: Mapping[str, str], base: Submission = SEED
    ) -> Conclusion:
        """A finding, with the submission that `run_folder` graded saved."""
        folder = self.new_folder()
        self._write_with(files, folder, base)
        return Conclusion("finding", detail, (display_path(folder),))

    def new_folder(self, label: str = "") -> Path:
        """An empty folder for a submission that shows a finding. It outlasts the audit."""
        return _new_folder(self.task, self.options.coral_dir, self.probe + label)


class FormatBench:
    """What a probe of the task's own format gets: see `task_format.Grade`."""

    def __init__(self, pipeline: Pipeline, probe: str) -> None:
        self._pipeline, self._probe = pipeline, probe
        self._cache = _task_cache(pipeline)
        self.saved: tuple[str, ...] = ()

    def __call__(self, submission: Submission = SEED, *, case: str | None = None) -> Result:
        return self._pipeline.grade(submission, case=case)

    def once(self, submission: Submission) -> Result:
        lock = self._cache.setdefault((submission, "lock"), threading.Lock())
        with cast(threading.Lock, lock):
            if submission not in self._cache:
                self._cache[submission] = self(submission)
        return cast(Result, self._cache[submission])

    def save(self, name: str, text: str) -> None:
        pipeline = self._pipeline
        path = _new_folder(pipeline.task, pipeline.options.coral_dir, self._probe) / name
        write_atomic(path, text)
        self.saved = (display_path(path),)


def _task_cache(pipeline: Pipeline) -> dict[object, object]:
    return _caches.setdefault(pipeline.executor, {}).setdefault(pipeline.task.file, {})


def _new_folder(task: Task, coral_dir: Path, name: str) -> Path:
    readable = re.sub(r"[^\w.-]+", "-", task.folder.name)[:60]
    place = bytes_digest(bytes(task.file)).removeprefix("sha256:")[:6]
    folder = coral_dir / "audit" / f"{readable}-{place}" / name
    make_coral_dir(coral_dir)
    remove_tree(folder)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
