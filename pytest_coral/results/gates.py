"""The rule that decides whether a score is good enough: thresholds, a baseline, and checks."""

from __future__ import annotations

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_coral.data import quick_replace
from pytest_coral.errors import UsageError
from pytest_coral.results import stats
from pytest_coral.results.baseline import OTHER_CONDITIONS, Baseline, Comparison, Tolerance
from pytest_coral.results.items import OTHER_SANDBOX, scores_of, show_score
from pytest_coral.results.model import Result, Verdict
from pytest_coral.results.scoring import Counts, warnings_of
from pytest_coral.tasks.names import file_of, task_argument

_BASELINE_WARNINGS = (OTHER_CONDITIONS, OTHER_SANDBOX)
"""The prefixes of the warnings that an earlier gate may have added."""


class _Bounds(NamedTuple):
    low: float | None
    high: float | None

    @property
    def are_set(self) -> bool:
        return self != (None, None)

    def contain(self, score: float) -> bool:
        too_low = self.low is not None and score < self.low
        return not (too_low or (self.high is not None and score > self.high))

    def describe(self, score: float) -> str:
        low, high = self
        if low is not None and score < low:
            return f"below the minimum of {low!r}"
        if high is not None and score > high:
            return f"above the maximum of {high!r}"
        if low is not None and high is not None:
            return f"between {low!r} and {high!r}"
        return f"at most {high!r}" if low is None else f"at least {low!r}"


@dataclass(frozen=True)
class Gate:
    """A run's gate. `min_score` and `max_score` replace each task's `pass_score`."""

    min_score: float | None = None
    max_score: float | None = None
    baseline: Baseline | None = None
    """It must be bound to the run's items."""
    tolerance: Tolerance = field(default_factory=Tolerance)

    def __post_init__(self) -> None:
        for name, bound in (("min-score", self.min_score), ("max-score", self.max_score)):
            if bound is not None and not math.isfinite(bound):
                raise UsageError(f"The {name} must be a finite number, but it is {bound}.")
        low, high = self.min_score, self.max_score
        if low is not None and high is not None and low > high:
            raise UsageError(
                f"No score can pass: the min-score {low} is above the max-score {high}."
            )

    def judge(self, results: Sequence[Result], pass_score: float | None) -> list[Result]:
        """Give verdicts to one item's repeats, replacing those of any earlier gate.

        A result with no score keeps its verdict. A loss among the repeats fails the gate for all
        of them; a fault of the grader or the machine is left out of their mean.
        """
        if not results:
            return []
        bounds = self._bounds(results[0], pass_score)
        comparison = self.baseline.compare(results, self.tolerance) if self.baseline else None
        reason, finding = _evaluate(results, bounds, comparison)
        notes = [comparison.warning] if comparison and comparison.warning else []
        judged = []
        for result in results:
            kept = [text for text in warnings_of(result) if not text.startswith(_BASELINE_WARNINGS)]
            baseline = comparison.to_dict() if comparison else None
            result = quick_replace(result, success=False, baseline=baseline, warnings=kept + notes)
            if result.score is None:
                judged.append(result)
            elif comparison and comparison.status == "incomparable":
                judged.append(_not_compared(result, comparison))
            else:
                judged.append(_with_verdict(result, result.score, bounds, reason, finding))
        return judged

    def _bounds(self, result: Result, pass_score: float | None) -> _Bounds:
        given = _Bounds(self.min_score, self.max_score)
        if given.are_set:
            return given
        if result.direction == "maximize":
            return _Bounds(pass_score, None)
        return _Bounds(None, pass_score)


def _with_verdict(
    result: Result, score: float, bounds: _Bounds, reason: str | None, finding: str | None
) -> Result:
    success = None  # With no threshold and no checks, there is nothing to meet.
    if bounds.are_set:
        success = bounds.contain(score)
    elif result.checks:
        success = all(check.outcome == "passed" or check.is_left_out for check in result.checks)
        if not success:
            reason = reason or "checks_failed"
    verdict: Verdict = "failed" if reason else "passed"
    return quick_replace(result, verdict=verdict, reason=reason, gate=finding, success=success)


def _evaluate(
    results: Sequence[Result], bounds: _Bounds, comparison: Comparison | None
) -> tuple[str | None, str | None]:
    """The reason why the item as a whole fails, if it does, and the finding in words."""
    scores, counts = scores_of(results), Counts.of(results)
    if not scores or (not bounds.are_set and comparison is None):
        return None, None
    if counts.lost:
        lost = f"{counts.lost} of {counts.counted} repeats gave no score"
        return "below_threshold" if bounds.are_set else "regressed", f"{lost}, which fails the gate"
    score = stats.mean(scores)
    shown = show_score(score)
    if bounds.contain(float(shown)) != bounds.contain(score):
        shown = repr(score)
    findings = [bounds.describe(score)] if bounds.are_set else []
    if comparison:
        findings.append(comparison.text)
    subject = shown if len(scores) == 1 else f"the mean of {len(scores)} repeats, {shown},"
    finding = f"{subject} is {', and '.join(findings)}"
    if counts.left_out:
        finding += f" ({counts.left_out} left out for a fault of the grader or the machine)"
    if not bounds.contain(score):
        return "below_threshold", finding
    if comparison and comparison.status == "regressed":
        return "regressed", finding
    return None, finding


def _not_compared(result: Result, comparison: Comparison) -> Result:
    """A gate that cannot be applied is neither passed nor failed."""
    task = task_argument(file_of(result.id))
    command = f"coral grade {shlex.quote(task)} OLD_SUBMISSION --json=baseline.json"
    advice = (
        f"Not compared: {comparison.text}. Grade the old submission again under today's grader and "
        f"options, and use that report as the baseline:\n  {command}\n"
        f"OLD_SUBMISSION may be a revision, such as git:main. "
        f"This submission scored {show_score(result.score)}."
    )
    return quick_replace(
        result,
        verdict="error",
        reason="missing_evidence",
        score=None,
        feedback=f"{advice}\n\n{result.feedback}".rstrip(),
        gate=f"not compared: {comparison.text}",
    )
