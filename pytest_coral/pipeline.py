"""The one way to grade: request, executor, gate, history.

The plugin, the command, the API, the audit, regrading and agent runs all come through here.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_coral.engine.cancellation import Cancellation
from pytest_coral.engine.outcome import Outcome
from pytest_coral.engine.request import Options, Request
from pytest_coral.errors import NoScoreError, nearest
from pytest_coral.executor import Executor
from pytest_coral.loading import format_of
from pytest_coral.results.gates import Gate
from pytest_coral.results.history import History, NewResult
from pytest_coral.results.model import Result, verdict_for
from pytest_coral.tasks.model import Case, Task
from pytest_coral.tasks.submissions import SEED, Submission

if TYPE_CHECKING:
    from pytest_coral.engine.grading import Listener

_SHARED_FIELDS = {f.name for f in fields(Outcome)} & {f.name for f in fields(Result)}


@dataclass(frozen=True)
class Pipeline:
    """Grades submissions to one task. It holds no state, so `replace` makes a variant."""

    task: Task
    executor: Executor
    options: Options = field(default_factory=Options)
    file: Path | None = None
    """The task's file as the user reached it, if that differs from `task.file`."""
    gate: Gate = field(default_factory=Gate)
    history: History | None = None
    resume: bool = False
    listener: Listener | None = None

    def grade(self, submission: Submission = SEED, *, case: str | None = None) -> Result:
        """Grade once. A broken task or submission gives a result too."""
        (result,) = self.conclude([self.run(submission, case=case)])
        return result

    def with_options(self, **changes: Any) -> Pipeline:
        return replace(self, options=replace(self.options, **changes))

    def request(
        self,
        submission: Submission = SEED,
        case: str | None = None,
        repeat: int = 1,
        attempts: Sequence[dict[str, object]] = (),
    ) -> Request:
        """Build a request. It only names its case; `run` asks the format for the rest of it."""
        return Request(
            task=self.task,
            file=self.file or self.task.file,
            needs=format_of(self.task).needs(self.task, self.task.args | self.options.args),
            options=self.options,
            submission=submission,
            case=None if case is None else Case(case),
            repeat=repeat,
            attempts=tuple(attempts),
        )

    def run(
        self,
        submission: Submission = SEED,
        *,
        case: str | None = None,
        repeat: int = 1,
        attempts: Sequence[dict[str, object]] = (),
        cancellation: Cancellation | None = None,
    ) -> Outcome:
        """The first step: get an outcome from the executor or, on resuming, from the history."""
        task_format, name = format_of(self.task), submission.name
        request = self.request(submission, case, repeat, attempts)
        try:
            if (found := task_format.case(self.task, case)) != request.case:
                request = replace(request, case=found)
            if submission.kind == "seed":
                seed = task_format.seed(self.task, case)
                request = replace(request, submission=replace(seed, name=name))
            elif submission.kind == "agent":
                agent = task_format.agent(self.task, submission.agent)
                request = replace(request, submission=replace(agent, name=name))
            outcome = self._stored_outcome(request)
        except NoScoreError as error:
            outcome = Outcome(request=request).stopped_by(error)
        if outcome is None:
            return self.executor.run(request, self.listener, cancellation)
        if self.listener:
            self.listener.finished(outcome)
        return outcome

    def conclude(self, outcomes: Sequence[Outcome]) -> list[Result]:
        """The second step: give the verdict on one submission's repeats, and store the results."""
        return self.conclude_many([outcomes])

    def conclude_many(self, items: Iterable[Sequence[Outcome]]) -> list[Result]:
        """As `conclude` for each, in less time, as the history commits them together."""
        results: list[Result] = []
        new: dict[int, NewResult] = {}
        for outcomes in items:
            for result, stored, outcome in zip(*self._judge(outcomes), outcomes, strict=True):
                inputs = outcome.inputs
                if inputs.grader_version:
                    new[len(results)] = NewResult(stored, inputs.listing, inputs.external_digest)
                results.append(result)
        try:
            if self.history:
                self.history.add_many(new.values())
        except NoScoreError as error:
            for place in new:
                results[place] = results[place].stopped_by(error)
        return results

    def _judge(self, outcomes: Sequence[Outcome]) -> tuple[list[Result], list[Result]]:
        """The results to report, and those to store."""
        request = outcomes[0].request
        pass_score = _pass_score(request)
        gate = self.gate if request.submission.sample is None else Gate()
        ungated = list(map(_to_result, outcomes))
        results = stored = gate.judge(ungated, pass_score)
        if any(a.score != b.score for a, b in zip(ungated, results, strict=True)):
            # The baseline was not comparable, so the gate withheld a score that is worth keeping.
            stored = replace(gate, baseline=None).judge(ungated, pass_score)
        return results, stored

    def _stored_outcome(self, request: Request) -> Outcome | None:
        if not (self.resume and self.history):
            return None
        preview = self.executor.preview(request)
        if preview is None:
            return None
        stored = self.history.find(_to_result(preview), preview.inputs.external_digest)
        if stored is None:
            return None
        shared = {name: getattr(stored, name) for name in _SHARED_FIELDS}
        if stored.score is not None:
            shared["reason"] = None  # an earlier gate set it, and this run's gate decides anew
        return replace(preview, **shared, more_fields={"pack_run": stored.pack_run})


def early_result(outcome: Outcome) -> Result:
    """For a listener, which cannot wait for the other repeats: only `pass_score` is applied."""
    (result,) = Gate().judge([_to_result(outcome)], _pass_score(outcome.request))
    return result


def _pass_score(request: Request) -> float | None:
    """A score from only some of the checks is not compared with the threshold.

    Nor is a sample's: the gate applies to its whole file, in the format's summary.
    """
    if request.options.check or request.submission.sample is not None:
        return None
    return request.task.pass_score


def _to_result(outcome: Outcome) -> Result:
    """A result that no gate has seen yet: one with a score is `passed` so far."""
    request, inputs = outcome.request, outcome.inputs
    if request.task.loss_is_zero and outcome.score is not None and outcome.score < 0:
        error = NoScoreError(
            f"The score {outcome.score} is below 0, so a crash would do better. The task format "
            f"{request.task.format!r} must not set `loss_is_zero`. Report this to its authors."
        )
        error.is_unclear = True
        outcome = outcome.stopped_by(error)
    conditions = {
        "args": json.loads(json.dumps(request.args)),  # so that they equal stored ones
        "tune": request.options.tune,
        "timeout": request.timeout,
        "python": inputs.python,
        "packages": inputs.packages,
    }
    if request.options.check:
        conditions["check"] = request.options.check
    if request.case and request.case.digest:
        conditions["case"] = request.case.digest
    shared = {name: getattr(outcome, name) for name in _SHARED_FIELDS}
    shared.update(outcome.more_fields)
    warnings = [*request.task.warnings, *_unknown_arguments(request), *outcome.warnings]
    shared["warnings"] = list(dict.fromkeys(warnings))
    return Result(
        id=request.id,
        task=request.task.name,
        task_path=request.task_path,
        case=request.case_name,
        sample=request.submission.sample,
        submission=request.submission.name,
        submission_digest=inputs.listing.digest if inputs.listing else None,
        grader_version=inputs.grader_version,
        verdict=verdict_for(outcome.reason),
        fault="unclear" if outcome.is_unclear else None,
        direction=request.task.direction,
        loss_is_zero=request.task.loss_is_zero,
        conditions=conditions,
        repeat=request.repeat,
        **shared,
    )


def _unknown_arguments(request: Request) -> list[str]:
    task = request.task
    return [
        f"The task has no argument {name!r}, so it may have no effect.{nearest(name, task.args)}"
        for name in request.options.args
        if not format_of(task).takes_argument(task, name)
    ]
