"""Tiers: grade on a few instances first, and on more once a submission has earned them.

    tier = current_tier(self)
    chosen = tier.take(instances)
    return tier.bundle(sum(map(solves, chosen)) / len(chosen))

The score is the raw score times the tier's weight, so that progress on a larger tier outranks
full marks on a smaller one.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from .arguments import integer, number
from .hub.attempts import read_attempts
from .plain import finite
from .types import Attempt, Score, ScoreBundle

if TYPE_CHECKING:
    from .grader.task_grader import TaskGrader

__all__ = ["Tier", "choose_tier", "current_tier"]

T = TypeVar("T")


@dataclass(frozen=True)
class Tier:
    """How much of a benchmark one grading covers, and what its raw score is worth."""

    number: int
    size: int | None
    """How many instances to grade; None is all of them."""
    weight: int
    threshold: float | None
    """The raw score that opens the next tier; None on the last."""

    def take(self, instances: Sequence[T]) -> Sequence[T]:
        """The first instances, so that each tier holds the ones before it."""
        return instances[: self.size]

    def bundle(
        self,
        raw_score: float,
        explanation: str = "",
        feedback: str | None = None,
        metadata: Mapping[str, object] | None = None,
    ) -> ScoreBundle:
        """Weight a raw score, and record what later gradings need to choose their tier."""
        value = self.weight * raw_score
        heading = f"Tier {self.number}: raw score {raw_score:.4g}, weight {self.weight}."
        if self.threshold is not None:
            heading += (
                f" In an agent run, tier {self.number + 1} opens at a best raw score of"
                f" {self.threshold:g}."
            )
        tier_metadata = {"tier": self.number, "tier_weight": self.weight, "raw_score": raw_score}
        return ScoreBundle(
            scores={"eval": Score(value, "eval", f"{heading} {explanation}".rstrip())},
            aggregated=value,
            feedback=feedback,
            metadata={**(metadata or {}), **tier_metadata},
        )


def current_tier(grader: TaskGrader) -> Tier:
    """The tier of this grading. Tune mode, being the cheap one, ignores earlier attempts."""
    if grader.config.direction != "maximize":
        raise ValueError("tiers need `grader.direction: maximize`: their weights raise the score")
    attempts = [] if grader.tune else read_attempts(Path(grader.private_dir).parent)
    return choose_tier(grader.args, attempts)


def choose_tier(args: Mapping[str, object], attempts: Iterable[Attempt]) -> Tier:
    """The tier that `args["tier"]` names, else the one that the best raw score so far opens."""
    small, medium = integer(args, "tier1_size", 5), integer(args, "tier2_size", 30)
    low, high = number(args, "tier1_threshold", 0.3), number(args, "tier2_threshold", 0.7)
    if small > medium:
        raise ValueError(f"grader.args: tier1_size ({small}) exceeds tier2_size ({medium})")
    if low > high:
        raise ValueError(f"grader.args: tier1_threshold ({low}) exceeds tier2_threshold ({high})")
    tiers = {
        "1": Tier(1, small, 1, low),
        "2": Tier(2, medium, 10, high),
        "3": Tier(3, None, 100, None),
    }
    requested = args.get("tier")
    if requested is None or requested == "auto":
        best = _best_raw_score(attempts)
        requested = 1 + bisect_right([low, high], best)
    if str(requested) not in tiers:
        raise ValueError(f"grader.args.tier must be 1, 2, 3 or auto, not {requested!r}")
    return tiers[str(requested)]


def _best_raw_score(attempts: Iterable[Attempt]) -> float:
    """Only a real attempt that got a score counts: tune mode and failures earn nothing."""
    raw_scores = (
        finite(attempt.metadata.get("raw_score"))
        for attempt in attempts
        if attempt.score is not None and attempt.metadata.get("budget_class") != "tune"
    )
    return max((raw for raw in raw_scores if raw is not None), default=-math.inf)
