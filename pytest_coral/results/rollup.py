"""A task pack's roll-up: which kinds of failure dominate, for each submission."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from pytest_coral.results import stats
from pytest_coral.results.model import Result

_USUAL_ORDER = {"easy": 0, "medium": 1, "hard": 2}


def roll_up(results: Sequence[Result]) -> dict[str, dict[str, Any]]:
    """Each submission's entry, under its name: `TASK_PATH::NAME` if it ran on several packs."""
    packs = {result.task_path for result in results if result.pack_run}
    groups: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        if result.task_path in packs:
            groups.setdefault((result.task_path, result.submission), []).append(result)
    uses = Counter(submission for _, submission in groups)
    return {
        submission if uses[submission] == 1 else f"{path}::{submission}": _entry(group)
        for (path, submission), group in groups.items()
    }


def _entry(results: Sequence[Result]) -> dict[str, Any]:
    runs = [result.pack_run for result in results if result.pack_run]
    labels = Counter(label for run in runs for label in set(run.get("failure_labels", ())))
    levels: dict[str, list[dict[str, Any]]] = {}
    for run in runs:
        level = run.get("difficulty")
        levels.setdefault("unrated" if level is None else str(level), []).append(run)
    order = sorted(levels, key=lambda level: (_USUAL_ORDER.get(level, 3), level))
    return {
        "task": results[0].task,
        "submission": results[0].submission,
        **_tally(runs),
        "runs": len(results),
        "unjudged": len(results) - len(runs),
        "by_label": dict(sorted(labels.items(), key=lambda pair: (-pair[1], pair[0]))),
        "by_difficulty": {level: _tally(levels[level]) for level in order},
    }


def _tally(runs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    scores: dict[str, list[float]] = {}
    for run in runs:
        if run.get("score") is not None:
            scores.setdefault(str(run.get("task_id")), []).append(run["score"])
    return {
        "runs": len(runs),
        "passed": sum(bool(run.get("passed")) for run in runs),
        "scored": sum(map(len, scores.values())),
        "mean": stats.mean(list(map(stats.mean, scores.values()))) if scores else None,
    }
