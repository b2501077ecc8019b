"""An item's score, verdict and checks as properties of its JUnit test case."""

from __future__ import annotations

from collections.abc import Sequence

from pytest_coral.reports.text import visible
from pytest_coral.results import stats
from pytest_coral.results.items import scores_of, worst_of
from pytest_coral.results.model import Result
from pytest_coral.results.pass_rates import trials_of


def properties(results: Sequence[Result]) -> list[tuple[str, str]]:
    """For one item's repeats. `score` is their mean, and is absent unless each has a score."""
    if not results:
        return []
    result, scores = worst_of(results), scores_of(results)
    if result.sample is not None:
        return _sample_properties(results)
    run = result.pack_run or {}
    found = {
        "score": stats.mean(scores) if len(scores) == len(results) else None,
        "verdict": result.verdict,
        "reason": result.reason,
        "direction": result.direction,
        "grader_version": result.grader_version,
        "isolation": result.isolation,
        "baseline_score": (result.baseline or {}).get("score"),
        "repeats": len(results) if len(results) > 1 else None,
        "failure_labels": ",".join(run.get("failure_labels", ())) or None,
        "difficulty": run.get("difficulty"),
    }
    pairs = [(name, str(value)) for name, value in found.items() if value is not None]
    pairs += [(f"check:{check.name}", check.outcome) for check in result.checks]
    return [(visible(name), visible(value)) for name, value in pairs]


def _sample_properties(results: Sequence[Result]) -> list[tuple[str, str]]:
    """For one problem's samples. `score` is its pass@1."""
    pairs = [("grader_version", results[0].grader_version or "")]
    for samples, passed in trials_of(results).values():
        pairs += [("score", str(passed / samples)), ("samples", str(samples))]
    return pairs
