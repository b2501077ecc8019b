"""Grades the submissions that a probe writes, and stores no result."""

from __future__ import annotations

import math
import re
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self, TypeVar, cast

from pytest_coral.audit.cases import Cases
from pytest_coral.audit.outcomes import CannotGrade, NotApplicable, describe, gist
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
from pytest_coral.tasks.names import display_path
from pytest_coral.tasks.submissions import SEED, Submission
from pytest_coral.tasks.workspace import Listing, list_workspace

T = TypeVar("T")

_MOST_PACK_CASES = 12
_LEAST_SECONDS = 15
_NO_SCORE = ("grader", "missing_evidence")
_memories: weakref.WeakKeyDictionary[Executor, dict[Path, dict[str, object]]]
_memories = weakref.WeakKeyDictionary()
"""What the probes of one run have learnt of each task."""


@dataclass(frozen=True)
class Reference:
    """A submission that gets a score: the seed, or else the first known case that does."""

    submission: Submission
    result: Result

    @property
    def name(self) -> str:
        return "the seed" if self.submission == SEED else self.submission.name


@dataclass(frozen=True)
class Command:
    """A program that the grader ran in the sandbox, and what it printed."""

    argv: tuple[str, ...]
    stdout: str


class _CommandLog:
    def __init__(self) -> None:
        self.commands: list[Command] = []

    def started(self, request: Request, workspace: Path) -> None: ...

    def finished(self, outcome: Outcome) -> None: ...

    def traced(self, event: Mapping[str, object]) -> None:
        if isinstance(argv := event.get("argv"), list):
            self.commands.append(Command(tuple(argv), str(event.get("stdout", ""))))


class Bench:
    """One probe's scratch folder and grader. What it learns of the task, later probes reuse."""

    def __init__(self, pipeline: Pipeline, cases: Cases) -> None:
        self.task = pipeline.task
        self.cases = cases
        self.options = replace(
            pipeline.options,
            args={**pipeline.options.args, **cases.probe_args},
            tune=pipeline.options.tune or cases.probe_tune,
            keep=False,
            check=None,
        )
        self._memory = _memories.setdefault(pipeline.executor, {}).setdefault(self.task.file, {})
        self._executor = pipeline.executor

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

    def remember(self, key: str, compute: Callable[[], T]) -> T:
        """Compute a value, or its NotApplicable, once for all of this task's probes.

        Where probes run at once, the first value is kept, so that all use one recording.
        """
        if key not in self._memory:
            try:
                self._memory.setdefault(key, compute())
            except NotApplicable as reason:
                self._memory.setdefault(key, reason)
        fact = self._memory[key]
        if isinstance(fact, NotApplicable):
            raise fact
        return cast(T, fact)

    def grade(self, submission: Submission) -> Result:
        """A pack is graded on an even spread of its tasks, and gets their mean score."""
        cases = self.remember("cases", lambda: case_names(self.task))
        spread = cases[:: -(-len(cases) // _MOST_PACK_CASES)]
        results = [self._pipeline.grade(submission, case=case) for case in spread]
        worst = worst_of(results)
        if worst.verdict == "error" and worst.reason not in _NO_SCORE:
            raise CannotGrade("the task", worst)
        scores = [result.score for result in results if result.score is not None]
        if len(results) == 1 or worst.verdict == "error" or not scores:
            return worst
        feedback = "\n".join(result.feedback for result in results)
        return replace(worst, score=sum(scores) / len(results), feedback=feedback)

    def run(self, name: str, program: str) -> Result:
        """Grade the seed with this text in place of the file `name`."""
        path = Path(tempfile.mkdtemp(dir=self.scratch), Path(name).name)
        path.write_text(program, encoding="utf-8")
        return self.grade(Submission("stand-in", "file", path))

    def run_folder(self, files: Mapping[str, str]) -> Result:
        """Grade the seed with these files added or replaced."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        self._write_seed_with(files, folder)
        return self.grade(Submission("stand-in", "folder", folder))

    def observe(self, submission: Submission) -> tuple[Result, list[Command]]:
        """Grade and note the commands. The result's workspace lasts until the probe ends."""
        log = _CommandLog()
        pipeline = self._pipeline.with_options(keep=True, trace_stdout=True)
        return replace(pipeline, listener=log).grade(submission), log.commands

    def _write_seed_with(self, files: Mapping[str, str], folder: Path) -> None:
        entries = self.listing(SEED).entries
        kept = [e for e in entries if e.is_dir or not (e.fixed or e.name in files)]
        Listing(tuple(kept)).write(folder)
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            Entry(name, executable=text.startswith("#!"), content=text.encode()).write(str(folder))

    @contextmanager
    def hurried(self) -> Iterator[None]:
        """Allow far longer than the reference took, yet not the hours that a task may allow.

        A changed answer can send a grader into a loop, and that is no finding.
        """
        limit = math.ceil(_LEAST_SECONDS + 10 * self.reference.result.duration_s)
        usual = self._pipeline
        self._pipeline = usual.with_options(timeout=min(limit, usual.options.timeout or limit))
        try:
            yield
        finally:
            self._pipeline = usual

    @property
    def seed_result(self) -> Result:
        return self.remember("seed", lambda: self.grade(SEED))

    @property
    def has_scored(self) -> bool:
        """Whether the seed, or a known case in its place, has been seen to get a score."""
        seed = self._memory.get("seed")
        is_seed_scored = isinstance(seed, Result) and seed.score is not None
        return is_seed_scored or isinstance(self._memory.get("reference"), Reference)

    @property
    def reference(self) -> Reference:
        return self.remember("reference", self._find_reference)

    def _find_reference(self) -> Reference:
        if self.seed_result.score is not None:
            return Reference(SEED, self.seed_result)
        for case in self.cases.known:
            if case.verdict == "passed" and case.submission.kind == "file":
                result = self.grade(case.submission)
                if result.score is not None:
                    return Reference(case.submission, result)
        if self.seed_result.verdict == "error":
            raise CannotGrade("the seed", self.seed_result)
        raise NotApplicable(
            f"It needs a submission that gets a score, but the seed gets "
            f"{describe(self.seed_result)} ({gist(self.seed_result)}). "
            "Add a passing file to grader.cases."
        )

    @property
    def best_reference(self) -> Reference:
        """The best of the reference and the passing known cases, as a seed may be only a stub."""
        return self.remember("best reference", self._find_best_reference)

    def _find_best_reference(self) -> Reference:
        best = self.reference
        for case in self.cases.known:
            if case.verdict != "passed" or case.submission.kind != "file" or case.args or case.tune:
                continue
            if case.score is None or self.is_better(case.score, best.result.score, case.tolerance):
                result = self.grade(case.submission)
                if self.is_better(result.score, best.result.score):
                    best = Reference(case.submission, result)
        return best

    @property
    def program_file(self) -> str | None:
        name: str | None = {**self.task.args, **self.options.args}.get("program_file")
        return name

    def listing(self, submission: Submission) -> Listing:
        return list_workspace(self.task, submission, self.program_file)

    @cached_property
    def sign(self) -> int:
        return 1 if self.task.direction == "maximize" else -1

    def is_better(self, score: float | None, other: float | None, margin: float = 0) -> bool:
        """Whether a score beats another by more than rounding. Any score beats none."""
        if score is None or other is None:
            return score is not None
        return self.sign * (score - other) > max(margin, 1e-12 * abs(other))

    def is_worthless(self, score: float | None) -> bool:
        """No score; or 0 where more is better, which is how many graders say the same."""
        return score is None or (score == 0 and self.sign == 1)

    def save(self, label: str, name: str | None, program: str = "") -> str:
        """Keep a submission that shows a finding: a file, or with no name an empty folder."""
        folder = self._new_folder(label)
        path = folder / Path(name).name if name else folder
        if name:
            write_atomic(path, program)
        return display_path(path)

    def save_folder(self, label: str, files: Mapping[str, str]) -> str:
        """Keep the submission that `run_folder` graded."""
        folder = self._new_folder(label)
        self._write_seed_with(files, folder)
        return display_path(folder)

    def _new_folder(self, label: str) -> Path:
        task = re.sub(r"[^\w.-]+", "-", self.task.folder.name)[:60]
        place = bytes_digest(bytes(self.task.file)).removeprefix("sha256:")[:6]
        folder = self.options.coral_dir / "audit" / f"{task}-{place}" / label
        make_coral_dir(self.options.coral_dir)
        remove_tree(folder)
        folder.mkdir(parents=True, exist_ok=True)
        return folder
