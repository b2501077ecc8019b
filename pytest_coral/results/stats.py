"""Statistics of repeated gradings: the mean, its interval, the noise, pass@k and pass^k."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import cast

from pytest_coral.results.artifact import Stats
from pytest_coral.results.grouping import group_by
from pytest_coral.results.items import Item, Key, Missing, missing_by_submission
from pytest_coral.results.model import Result
from pytest_coral.results.scoring import Counts, can_be_passed, counted, counted_scores

_MAX_FREEDOM = 500
"""Beyond this, Student's t is within 0.3% of its limit, on the safe side."""


def mean(scores: Sequence[float]) -> float:
    """The correctly rounded mean, so that 0.1, 0.2 and 0.3 meet a threshold of 0.2."""
    if min(scores) == max(scores):
        return scores[0]
    import statistics  # Slow to import, and most runs have one score.

    return statistics.mean(scores)


def mean_or_none(scores: Sequence[float]) -> float | None:
    return mean(scores) if scores else None


def stdev(scores: Sequence[float]) -> float:
    """The sample standard deviation; 0 for a single score."""
    if min(scores) == max(scores):
        return 0.0
    center = mean(scores)
    return math.hypot(*(score - center for score in scores)) / math.sqrt(len(scores) - 1)


def margin(scores: Sequence[float]) -> float | None:
    """Half the width of the mean's 95% interval, by Student's t. One score has none."""
    if len(scores) < 2:
        return None
    return finite(critical_t(len(scores) - 1) * (stdev(scores) / math.sqrt(len(scores))))


def noise(old: Sequence[float], new: Sequence[float]) -> float:
    """How far two means may lie apart by chance: half the 95% interval of their difference.

    Only a change for the worse raises an alarm, so with normal scores 2.5% of alarms on an
    unchanged submission are expected. That leaves room, within 5%, for scores that are not normal.
    """
    few, many = sorted((old, new), key=len)
    if len(few) == 1:  # A single score has no variance, so assume the other side's.
        error = stdev(many) * math.sqrt(1 + 1 / len(many))
        return critical_t(len(many) - 1) * error if error else 0.0
    errors = [stdev(side) / math.sqrt(len(side)) for side in (few, many)]
    error = math.hypot(*errors)
    if error in (0, math.inf):
        return error
    # Welch's degrees of freedom, rounded down.
    freedom = 1 / sum(
        (part / error) ** 4 / (len(side) - 1)
        for part, side in zip(errors, (few, many), strict=True)
    )
    welch = critical_t(max(1, math.floor(freedom + 1e-9))) * error
    # Two or three scores often agree by luck, which misleads Welch's test but not a pooled one.
    pooled_freedom = len(few) + len(many) - 2
    pooled = math.hypot(*(stdev(side) * math.sqrt(len(side) - 1) for side in (few, many)))
    pooled *= math.sqrt((1 / len(few) + 1 / len(many)) / pooled_freedom)
    return max(welch, critical_t(pooled_freedom) * pooled)


@cache
def critical_t(freedom: int) -> float:
    """The t that Student's distribution stays within, either way, 95% of the time."""
    if freedom > _MAX_FREEDOM:
        return critical_t(_MAX_FREEDOM)
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        if _share_within(angle, freedom) < 0.95:
            low = angle
        else:
            high = angle
    return math.sqrt(freedom) * math.tan(high)


def _share_within(angle: float, freedom: int) -> float:
    """P(|T| < sqrt(freedom) * tan(angle)): a finite series for whole degrees of freedom."""
    odd = freedom % 2
    term, total = math.cos(angle) ** odd, 0.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    total *= math.sin(angle)
    return 2 / math.pi * (angle + total) if odd else total


def pass_at_k(trials: int, successes: int, k: int) -> float:
    """The unbiased estimate of the chance that at least one of k trials succeeds."""
    return 1 - pass_hat_k(trials, trials - successes, k)


def pass_hat_k(trials: int, successes: int, k: int) -> float:
    """The unbiased estimate of the chance that all of k trials succeed."""
    return math.comb(successes, k) / math.comb(trials, k)


def finite(number: float) -> float | None:
    """Sums of huge scores can overflow, and strict JSON has no infinity."""
    return number if math.isfinite(number) else None


def succeeded(result: Result) -> bool:
    """Whether one repeat counts towards pass@k. One with no score never does."""
    if result.score is None:
        return False
    return result.verdict == "passed" if result.success is None else result.success


def item_means(items: Sequence[Item], missing: int) -> list[float]:
    """One figure for each item, so a case weighs the same however often it ran.

    Each of the `missing` cases, which have no run, adds a 0.
    """
    return [mean(scores) for scores in map(counted_scores, items) if scores] + [0.0] * missing


def statistics_of(items: Sequence[Item], missing: Sequence[Missing] = ()) -> list[Stats]:
    """The report's `stats`: each repeated item, then each submission over all its cases."""
    entries = [_entry(Key.of(i[0]), [i], counted_scores(i)) for i in items if len(i) > 1]
    case_items = [item for item in items if item[0].case is not None]
    by_submission = group_by(case_items, lambda item: Key.of(item[0]).without_case())
    absent = missing_by_submission(missing)
    for key, cases in by_submission.items():
        if any(len(item) > 1 for item in cases):
            number = len(absent.get(key, ()))
            entries.append(_entry(key, cases, item_means(cases, number), number))
    return entries


def _entry(key: Key, items: Sequence[Item], sample: Sequence[float], missing: int = 0) -> Stats:
    results = [result for item in items for result in item]
    center, half = mean_or_none(sample), margin(sample)
    interval = None
    if center is not None and half is not None and math.isfinite(abs(center) + half):
        interval = [center - half, center + half]
    has_rates = can_be_passed(results)
    trials = [(len(runs), sum(map(succeeded, runs))) for runs in map(counted, items) if runs]
    fewest = min((runs for runs, _ in trials), default=0)
    ks = range(1, fewest + 1) if has_rates else ()

    def by_k(rate: Callable[[int, int, int], float]) -> dict[str, float]:
        return {str(k): mean([rate(*each, k) for each in trials] + [0.0] * missing) for k in ks}

    entry = {
        **key._asdict(),
        "cases": len(items),
        "n": len(results),
        **Counts.of(results)._asdict(),
        "missing": missing,
        "successes": sum(map(succeeded, results)) if has_rates else None,
        "mean": center,
        "stdev": finite(stdev(sample)) if len(sample) > 1 else None,
        "ci95": interval,
        "pass_at_k": by_k(pass_at_k),
        "pass_hat_k": by_k(pass_hat_k),
    }
    return cast(Stats, entry)
