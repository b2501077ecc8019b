"""pass@k of a samples file, and the gate on its pass@1.

An entry keeps all that it was computed from but the results, so that shards can be merged.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from pytest_coral.results import stats
from pytest_coral.results.artifact import Dataset, DatasetChange, DatasetPlan
from pytest_coral.results.changes import describe_change
from pytest_coral.results.grouping import group_by
from pytest_coral.results.items import Key, count, some, why_runs_incomparable
from pytest_coral.results.model import Result
from pytest_coral.results.scoring import counted

DEFAULT_KS = (1, 10, 100)
_Z95 = 1.959964
_ROUNDING = 1e-12


class Trials(NamedTuple):
    """The samples of one problem that count, and how many of them passed."""

    samples: int
    passed: int


def key_of(entry: Dataset) -> Key:
    return Key(entry["task"], entry["task_path"], None, entry["submission"])


def by_file(results: Iterable[Result]) -> dict[Key, list[Result]]:
    """The results of each samples file."""
    samples = (result for result in results if result.sample is not None)
    return group_by(samples, lambda result: Key.of(result).without_case())


def trials_of(
    results: Sequence[Result], passed: Callable[[Result], bool] = stats.succeeded
) -> dict[str, Trials]:
    """By problem. A sample that was graded several times must pass each time."""
    trials = {}
    for case, own in group_by(counted(results), lambda result: result.case or "").items():
        samples = group_by(own, lambda result: result.sample).values()
        trials[case] = Trials(len(samples), sum(all(map(passed, runs)) for runs in samples))
    return trials


def rates_of(results: Sequence[Result], unsampled: Iterable[str]) -> dict[str, float]:
    """Each problem's pass@1."""
    rates = {case: each.passed / each.samples for case, each in trials_of(results).items()}
    return rates | dict.fromkeys(unsampled, 0.0)


def summarize(
    key: Key, problems: int, plan: DatasetPlan, results: Sequence[Result], *, is_shard: bool
) -> Dataset:
    graded, missing = len({result.case for result in results}), len(plan["unsampled"])
    covers_all = graded + missing == problems
    warnings = []
    if covers_all:
        unsampled = plan["unsampled"]
    else:  # the unsolved problems of the whole file would outweigh a part of it
        unsampled = []
        warnings.append(f"These figures cover only {graded:,} of the {problems:,} problems.")
    if unsampled:
        warnings.append(f"No sample, so unsolved: {count(missing, 'problem')} ({some(unsampled)}).")
    trials = trials_of(results)
    fewest = min((each.samples for each in trials.values()), default=0)
    ks = [k for k in plan["k"] or DEFAULT_KS if k <= fewest]
    if too_large := [f"pass@{k}" for k in plan["k"] if k > fewest]:
        few = count(fewest, "sample")
        warnings.append(f"Left out, as a problem has only {few}: {', '.join(too_large)}.")
    rates = rates_of(results, unsampled) if trials else {}
    sample_size = sum(each.samples for each in trials.values()) + len(unsampled)
    entry: Dataset = {
        "task": key.task,
        "task_path": key.task_path,
        "submission": key.submission,
        "problems": problems,
        "samples": len({(result.case, result.sample) for result in results}),
        "missing": missing,
        "errors": len({(r.case, r.sample) for r in results if r.verdict == "error"}),
        "pass_at": _pass_at(ks, trials, len(unsampled)),
        "ci95": _interval(list(rates.values()), sample_size),
        "verdict": "passed",
        "gate": None,
        "baseline": None,
        "warnings": warnings,
        "plan": plan,
    }
    if plan["has_base"]:
        entry["base_pass_at"] = _pass_at(ks, trials_of(results, _passed_base), len(unsampled))
    if all(plan[gate] is None for gate in ("min_score", "max_score", "baseline")):
        return entry
    if is_shard and not covers_all:
        warnings.append("The gate applies to the whole file: merge the shards with `coral report`.")
    elif not covers_all:
        entry["verdict"] = "error"
        entry["gate"] = "the gate was not applied, as it is for the whole file. Grade every problem"
    elif rates:
        _apply_gate(entry, rates)
    return entry


def why_not_comparable(
    entry: Dataset, earlier: Sequence[Result], later: Sequence[Result]
) -> str | None:
    """Why an earlier run's entry is no baseline, as the end of "it was graded ...", or None."""
    if not is_whole(entry, earlier):
        return "on only a part of the problems"
    return why_runs_incomparable(earlier, later)


def is_whole(entry: Dataset, results: Sequence[Result]) -> bool:
    return len({result.case for result in results}) + entry["missing"] == entry["problems"]


def gate_problems(entries: Iterable[Dataset]) -> list[str]:
    return [f"{key_of(e)}: {e['gate']}." for e in entries if e["verdict"] != "passed"]


def merge_shards(entries: Iterable[Dataset], results: Sequence[Result]) -> list[Dataset]:
    own = by_file(results)
    return [
        summarize(key, entry["problems"], entry["plan"], own.get(key, []), is_shard=False)
        for key, (entry, *_) in group_by(entries, key_of).items()
    ]


def _passed_base(result: Result) -> bool:
    passed = [check.name for check in result.checks if check.outcome == "passed"]
    return result.verdict != "error" and "base" in passed


def _pass_at(ks: Sequence[int], trials: Mapping[str, Trials], unsampled: int) -> dict[str, float]:
    zeros = [0.0] * unsampled
    return {
        str(k): stats.mean([stats.pass_at_k(*each, k) for each in trials.values()] + zeros)
        for k in ks
    }


def _interval(rates: Sequence[float], samples: int) -> tuple[float, float] | None:
    """Student's t over the problems, as the samples of one tend to pass or fail together.

    That has no width where all the rates are equal, so it is widened to Wilson's over the samples.
    """
    margin = stats.margin(rates)
    if margin is None:
        return None
    mean, weight = stats.mean(rates), _Z95**2 / samples
    center = (mean + weight / 2) / (1 + weight)
    half = math.sqrt(weight * mean * (1 - mean) + weight**2 / 4) / (1 + weight)
    low, high = min(mean - margin, center - half), max(mean + margin, center + half)
    return max(0.0, low), min(1.0, high)


def _apply_gate(entry: Dataset, rates: Mapping[str, float]) -> None:
    plan, score = entry["plan"], stats.mean(list(rates.values()))
    low, high, earlier = plan["min_score"], plan["max_score"], plan["baseline"]
    findings, fails = [], False
    if low is not None:
        fails = score < low - _ROUNDING
        findings.append(f"{'below' if fails else 'at least'} the minimum of {low!r}")
    if high is not None:
        is_over = score > high + _ROUNDING
        findings.append(f"{'above' if is_over else 'at most'} the maximum of {high!r}")
        fails |= is_over
    if earlier:
        entry["baseline"] = change = compare(
            earlier["rates"], rates, *earlier["tolerance"], why_incomparable=earlier["incomparable"]
        )
        change["submission"] = earlier["submission"]
        findings.append(change["text"])
        fails |= change["status"] == "regressed"
        if change["status"] == "incomparable":
            entry["verdict"] = "error"
    if fails and entry["verdict"] == "passed":
        entry["verdict"] = "failed"
    entry["gate"] = f"pass@1 of {score:.6g} is {', and '.join(findings)}"


def compare(
    old: Mapping[str, float],
    new: Mapping[str, float],
    tolerance: float,
    is_relative: bool,
    *,
    why_incomparable: str | None,
) -> DatasetChange:
    """Pair the problems, so that their differences in difficulty do not count as noise."""
    changes = {case: new[case] - old[case] for case in new if case in old}
    if why_incomparable or not changes:
        cause = f"was graded {why_incomparable}" if why_incomparable else "has no such problems"
        text = f"not compared: the baseline {cause}. Grade its samples again, and use that report"
        return {"status": "incomparable", "text": text, "gained": [], "lost": []}
    before = stats.mean([old[case] for case in changes])
    change = round(stats.mean(list(changes.values())), 12) + 0.0
    noise = stats.margin(list(changes.values())) or 0.0
    allowed = before * tolerance / 100 if is_relative else tolerance
    status = "better" if change > 0 else "same"
    if change < 0:
        status = "regressed" if -change > max(allowed + _ROUNDING, noise) else "tolerated"
    return {
        "status": status,
        "text": describe_change(status, f"{before:.6g}", abs(change), allowed, noise),
        "score": before,
        "change": change,
        "tolerance": allowed,
        "noise": noise,
        "gained": [case for case, amount in changes.items() if amount > 0],
        "lost": [case for case, amount in changes.items() if amount < 0],
    }
