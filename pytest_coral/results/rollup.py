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
    tasks = group_by(results, lambda result: (result.task, result.task_path))
    runs = [result for task in tasks.values() if is_pack(task) for result in task]
    groups = group_by(runs, lambda result: Key.of(result).without_case())
    uses = Counter(key.submission for key in groups)
    uses_in_folder = Counter((key.task_path, key.submission) for key in groups)
    absent, levels = missing_by_submission(missing), difficulties(results)
    entries = {}
    for key, group in groups.items():
        name = key.submission
        if uses_in_folder[key.task_path, key.submission] > 1:
            name = f"{key.task}::{name}"
        if uses[key.submission] > 1:
            name = f"{key.task_path}::{name}"
        entries[name] = rollup_entry(group, absent.get(key, []), levels)
    return entries


def is_pack(results: Sequence[Result]) -> bool:
    """A pack's runs may all have ended unjudged. Then only their cases' digests show what it is."""
    if any(result.pack_run for result in results):
        return True
    return any(r.conditions.get("case") for r in results) and all(r.score is None for r in results)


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
