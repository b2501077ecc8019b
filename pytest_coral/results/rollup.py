"""A task pack's roll-up: which kinds of failure dominate, for each submission."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from pytest_coral.results import stats
from pytest_coral.results.artifact import Rollup, Tally
from pytest_coral.results.grouping import group_by
from pytest_coral.results.items import Key, Missing, missing_by_submission
from pytest_coral.results.model import Result
from pytest_coral.results.scoring import Counts, counted_scores, is_loss

Difficulties = dict[tuple[str, str | None], str]
"""By the pack's path and the task's id."""

_USUAL_ORDER = {"easy": 0, "medium": 1, "hard": 2}


def roll_up(results: Sequence[Result], missing: Sequence[Missing]) -> dict[str, Rollup]:
    """Each submission's entry, under its name: `TASK_PATH::NAME` if it ran on several packs."""
    packs = {r.task_path for r in results if r.pack_run or r.conditions.get("case")}
    runs = [result for result in results if result.task_path in packs]
    groups = group_by(runs, lambda result: (result.task_path, result.submission))
    uses = Counter(submission for _, submission in groups)
    absent, levels = missing_by_submission(missing), difficulties(results)
    entries = {}
    for (path, submission), group in groups.items():
        name = submission if uses[submission] == 1 else f"{path}::{submission}"
        own_missing = absent.get(Key.of(group[0]).without_case(), [])
        entries[name] = rollup_entry(group, own_missing, levels)
    return entries


def difficulties(results: Sequence[Result]) -> Difficulties:
    """A run that the pack never judged names no difficulty, but another run of its task may."""
    found = {}
    for result in results:
        if result.pack_run:
            level = result.pack_run.get("difficulty")
            found[result.task_path, result.case] = "unrated" if level is None else str(level)
    return found


def rollup_entry(
    results: Sequence[Result], missing: Sequence[Missing], known: Difficulties
) -> Rollup:
    """The roll-up of one submission on one pack."""
    runs = [result.pack_run for result in results if result.pack_run]
    labels = Counter(label for run in runs for label in set(run.get("failure_labels", ())))
    absent = Counter(each.difficulty for each in missing)
    levels: dict[str, list[Result]] = {level: [] for level in absent}
    for result in results:
        level = known.get((result.task_path, result.case), result.metadata.get("difficulty"))
        if level is not None or is_loss(result):
            levels.setdefault(level or "unknown", []).append(result)
    order = sorted(levels, key=lambda level: (_USUAL_ORDER.get(level, 3), level))
    return {
        "task": results[0].task,
        "submission": results[0].submission,
        **_tally(results, len(missing)),
        "unjudged": len(results) - len(runs),
        "by_label": dict(sorted(labels.items(), key=lambda pair: (-pair[1], pair[0]))),
        "by_difficulty": {level: _tally(levels[level], absent[level]) for level in order},
    }


def _tally(results: Sequence[Result], missing: int) -> Tally:
    cases = group_by(results, lambda result: result.case)
    means, counts = stats.item_means(list(cases.values()), missing), Counts.of(results)
    return {
        "runs": len(results),
        "passed": sum(map(_passed_the_rules, results)),
        "scored": len(counted_scores(results)),
        "lost": counts.lost,
        "left_out": counts.left_out,
        "missing": missing,
        "mean": stats.mean_or_none(means),
    }


def _passed_the_rules(result: Result) -> bool:
    """A limit or a guard can remove the score of a run that the pack itself had passed."""
    return result.score is not None and bool((result.pack_run or {}).get("passed"))
