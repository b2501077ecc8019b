"""Where a probe does its work: it grades stand-ins for the program, and stores no result."""

from __future__ import annotations

import math
import re
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

from pytest_coral.audit.cases import Cases
from pytest_coral.audit.outcomes import CannotGrade, NotApplicable, describe, gist
from pytest_coral.engine.grader import Grader
from pytest_coral.engine.kinds import judge_for
from pytest_coral.engine.names import display_path
from pytest_coral.results.folder import make_coral_dir
from pytest_coral.results.items import worst_of
from pytest_coral.results.model import Result
from pytest_coral.tasks.files import bytes_digest, remove_tree, write_atomic
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.submissions import SEED, Submission
from pytest_coral.tasks.workspace import Listing, list_workspace

T = TypeVar("T")

_MOST_PACK_CASES = 12
_LEAST_SECONDS = 15
_NO_SCORE = ("grader", "missing_evidence")
_memories: weakref.WeakKeyDictionary[Grader, dict[str, Any]] = weakref.WeakKeyDictionary()


def case_names(task: Task) -> list[str | None]:
    """A pack's task ids; for any other task, just None."""
    judge = judge_for(task)
    return list(judge.cases()) if judge else [None]


@dataclass(frozen=True)
class Reference:
    """A submission that gets a score: the seed, or else the first known case that does."""

    submission: Submission
    result: Result

    @property
    def name(self) -> str:
        return "the seed" if self.submission == SEED else self.submission.name


class Bench:
    """One probe's scratch folder and grader. What it learns of the task, later probes reuse."""

    def __init__(self, grader: Grader, cases: Cases) -> None:
        self.task = grader.task
        self.cases = cases
        self.options = replace(
            grader.options,
            args={**grader.options.args, **cases.probe_args},
            tune=grader.options.tune or cases.probe_tune,
            keep=False,
            check=None,
        )
        self._memory = _memories.setdefault(grader, {})
        self._lock = threading.Lock()
        self._grader: Grader | None = None

    def __enter__(self) -> Self:
        self.scratch = Path(tempfile.mkdtemp(prefix="coral-audit-")).resolve()
        self.exchange = self.scratch / "exchange"
        """The one folder that stand-ins may use beyond what any submission may."""
        self.exchange.mkdir()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if self._grader:
                self._grader.close()
        finally:
            remove_tree(self.scratch)

    def remember(self, key: str, compute: Callable[[], T]) -> T:
        """Compute a fact once for all of this task's probes, its not applying included.

        Where probes run at once, the first answer stands, so that all work from one recording.
        """
        if key not in self._memory:
            try:
                self._memory.setdefault(key, compute())
            except NotApplicable as reason:
                self._memory.setdefault(key, reason)
        if isinstance(self._memory[key], NotApplicable):
            raise self._memory[key]
        fact: T = self._memory[key]
        return fact

    @property
    def grader(self) -> Grader:
        with self._lock:
            if self._grader is None:
                sandbox = self.task.sandbox
                sandbox = replace(sandbox, write=(*sandbox.write, self.exchange))
                hide = (*self.options.hide, self.options.coral_dir)
                options = replace(self.options, coral_dir=self.scratch / "coral", hide=hide)
                self._grader = Grader(replace(self.task, sandbox=sandbox), options)
            return self._grader

    def grade(self, submission: Submission) -> Result:
        """A pack is graded on an even spread of its tasks, and gets their mean score."""
        cases = self.remember("cases", lambda: case_names(self.task))
        spread = cases[:: -(-len(cases) // _MOST_PACK_CASES)]
        results = [self.grader.grade(submission, case=case) for case in spread]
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

    @contextmanager
    def hurried(self) -> Iterator[None]:
        """Allow far longer than the reference took, yet not the hours that a task may allow.

        A changed answer can send a grader into a loop, and that is no finding.
        """
        limit = math.ceil(_LEAST_SECONDS + 10 * self.reference.result.duration_s)
        grader, options = self.grader, self.grader.options
        grader.options = replace(options, timeout=min(limit, options.timeout or limit))
        try:
            yield
        finally:
            grader.options = options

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
        task = re.sub(r"[^\w.-]+", "-", self.task.folder.name)[:60]
        place = bytes_digest(bytes(self.task.file)).removeprefix("sha256:")[:6]
        folder = self.options.coral_dir / "audit" / f"{task}-{place}" / label
        make_coral_dir(self.options.coral_dir)
        remove_tree(folder)
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / Path(name).name if name else folder
        if name:
            write_atomic(path, program)
        return display_path(path)
