"""What a result with no score counts as, in every mean, rank and pass rate.

A submission must not gain by causing an error, nor lose by the grader's or the machine's.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pytest_coral.results.model import Result

UNCLEAR_WARNING = (
    "The submission may have caused this error, so the fault is unclear and it counts as a loss. "
    "If the grader raised on its output and the task is yours, make the grader reject what it "
    "cannot score."
)


class Counts(NamedTuple):
    """How many results have a score, are losses, and are left out."""

    scored: int
    lost: int
    left_out: int

    @classmethod
    def of(cls, results: Sequence[Result]) -> Counts:
        lost, left_out = sum(map(is_loss, results)), sum(map(is_left_out, results))
        return cls(len(results) - lost - left_out, lost, left_out)

    @property
    def counted(self) -> int:
        return self.scored + self.lost


def is_loss(result: Result) -> bool:
    return result.fault in ("submission", "unclear")


def is_left_out(result: Result) -> bool:
    return result.fault in ("grader", "machine")


def counted(results: Iterable[Result]) -> list[Result]:
    """The results that are a score or a loss."""
    return [result for result in results if not is_left_out(result)]


def counted_scores(results: Iterable[Result]) -> list[float]:
    """The scores that a mean is taken over: with a 0 for each loss, where 0 is the worst score."""
    scores = []
    for result in results:
        if result.score is not None:
            scores.append(result.score)
        elif is_loss(result) and result.loss_is_zero:
            scores.append(0.0)
    return scores


def can_be_passed(results: Iterable[Result]) -> bool:
    """False where the scores had no threshold and no checks to meet, so that any would pass."""
    scored = [result for result in results if result.score is not None]
    return not scored or any(map(_was_tested, scored))


def _was_tested(result: Result) -> bool:
    if result.checks or result.pack_run:
        return True
    # Release 0.1 stored `success: true` even with no gate.
    return result.success is not None and result.gate is not None


def warnings_of(result: Result) -> list[str]:
    """The result's warnings, with the one for an unclear fault."""
    if result.fault == "unclear" and UNCLEAR_WARNING not in result.warnings:
        return [*result.warnings, UNCLEAR_WARNING]
    return result.warnings
