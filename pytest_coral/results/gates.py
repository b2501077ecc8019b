"""The rule that decides whether a score is good enough: thresholds, a baseline, and checks."""

from __future__ import annotations

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pytest_coral.errors import UsageError
from pytest_coral.results import stats
from pytest_coral.results.baseline import OTHER_CONDITIONS, Baseline, Standing, Tolerance
from pytest_coral.results.items import OTHER_SANDBOX, scores_of, show_score
from pytest_coral.results.model import Result
from pytest_coral.results.scoring import Counts, warnings_of

_OF_A_BASELINE = (OTHER_CONDITIONS, OTHER_SANDBOX)
"""How the warnings start that an earlier gate may have added."""


class _Bounds(NamedTuple):
    least: float | None
    most: float | None

    @property
    def are_set(self) -> bool:
        return self != (None, None)

    def hold(self, score: float) -> bool:
        too_low = self.least is not None and score < self.least
        return not (too_low or (self.most is not None and score > self.most))

    def wording(self, score: float) -> str:
        least, most = self
        if least is not None and score < least:
            return f"below the minimum of {least!r}"
        if most is not None and score > most:
            return f"above the maximum of {most!r}"
        if least is not None and most is not None:
            return f"between {least!r} and {most!r}"
        return f"at most {most!r}" if least is None else f"at least {least!r}"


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
        least, most = self.min_score, self.max_score
        if least is not None and most is not None and least > most:
            raise UsageError(
                f"No score can pass: the min-score {least} is above the max-score {most}."
            )

    def judge(self, results: Sequence[Result], pass_score: float | None) -> list[Result]:
        """Give verdicts to one item's repeats, whatever an earlier gate made of them.

        A result with no score keeps its verdict. A loss among the repeats fails the gate for all
        of them; a fault of the grader or the machine is left out of their mean.
        """
        if not results:
            return []
        bounds = self._bounds(results[0], pass_score)
        standing = self.baseline.standing(results, self.tolerance) if self.baseline else None
        reason, finding = _find(results, bounds, standing)
        against = standing.to_dict() if standing else None
        notes = [standing.warning] if standing and standing.warning else []
        judged = []
        for result in results:
            kept = [text for text in warnings_of(result) if not text.startswith(_OF_A_BASELINE)]
            if result.score is None:
                judged.append(
                    replace(result, success=False, baseline=against, warnings=kept + notes)
                )
            elif standing and standing.status == "incomparable":
                judged.append(_withhold(result, standing))
            else:
                checks_hold = bounds.are_set or all(c.outcome == "passed" for c in result.checks)
                own_reason = reason or (None if checks_hold else "checks_failed")
                success = None  # With no threshold and no checks, there is nothing to meet.
                if bounds.are_set or result.checks:
                    success = checks_hold and bounds.hold(result.score)
                judged.append(
                    replace(
                        result,
                        verdict="failed" if own_reason else "passed",
                        reason=own_reason,
                        gate=finding,
                        success=success,
                        baseline=against,
                        warnings=kept + notes,
                    )
                )
        return judged

    def _bounds(self, result: Result, pass_score: float | None) -> _Bounds:
        given = _Bounds(self.min_score, self.max_score)
        if given.are_set:
            return given
        if result.direction == "maximize":
            return _Bounds(pass_score, None)
        return _Bounds(None, pass_score)


def _find(
    results: Sequence[Result], bounds: _Bounds, standing: Standing | None
) -> tuple[str | None, str | None]:
    """The reason why the item as a whole fails, if it does, and the finding in words."""
    scores, counts = scores_of(results), Counts.of(results)
    if not scores or (not bounds.are_set and standing is None):
        return None, None
    if counts.lost:
        lost = f"{counts.lost} of {counts.counted} repeats gave no score"
        return "below_threshold" if bounds.are_set else "regressed", f"{lost}, which fails the gate"
    score = stats.mean(scores)
    shown = show_score(score)
    if bounds.hold(float(shown)) != bounds.hold(score):
        shown = repr(score)
    findings = [bounds.wording(score)] if bounds.are_set else []
    if standing:
        findings.append(standing.text)
    subject = shown if len(scores) == 1 else f"the mean of {len(scores)} repeats, {shown},"
    finding = f"{subject} is {', and '.join(findings)}"
    if counts.left_out:
        finding += f" ({counts.left_out} left out for a fault of the grader or the machine)"
    if not bounds.hold(score):
        return "below_threshold", finding
    return "regressed" if standing and standing.status == "regressed" else None, finding


def _withhold(result: Result, standing: Standing) -> Result:
    """A gate that cannot be applied is neither passed nor failed."""
    command = f"coral grade {shlex.quote(result.task_path)} OLD_SUBMISSION --json=baseline.json"
    advice = (
        f"Not compared: {standing.text}. Grade the old submission again under today's grader and "
        f"options, and use that report as the baseline:\n  {command}\n"
        f"OLD_SUBMISSION may be a revision, such as git:main. "
        f"This submission scored {show_score(result.score)}."
    )
    return replace(
        result,
        verdict="error",
        reason="missing_evidence",
        score=None,
        feedback=f"{advice}\n\n{result.feedback}".rstrip(),
        gate=f"not compared: {standing.text}",
        success=False,
        baseline=standing.to_dict(),
    )
