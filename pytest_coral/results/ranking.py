"""Leaderboards. Only results that may be compared are ranked against each other."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_coral.results import stats
from pytest_coral.results.grouping import group_by
from pytest_coral.results.items import Item, Key, Missing, missing_by_submission, tier_of, worst_of
from pytest_coral.results.model import Result
from pytest_coral.results.scoring import Counts, can_be_passed, counted, counted_scores


@dataclass
class Row:
    """One submission on one task: a single item, or one for each of the task's cases."""

    items: list[Item]
    missing: Sequence[Missing] = ()
    """The pack's tasks that the agent's recorded runs leave out. Each is a loss."""
    ungraded: int = 0
    """How many cases were judged for another row and not for this one, as in a shard."""
    rank: int | None = None
    results: list[Result] = field(init=False)
    counts: Counts = field(init=False)
    scores: list[float] = field(init=False)
    """With a 0 for each loss, on a task where it counts as that."""
    score: float | None = field(init=False)
    """The mean of the scores; on a task with cases, the mean of their means."""
    worst: Result = field(init=False)

    def __post_init__(self) -> None:
        self.results = [result for item in self.items for result in item]
        self.counts = Counts.of(self.results)
        self.scores = counted_scores(self.results) + [0.0] * len(self.missing)
        self.score = stats.mean_or_none(stats.item_means(self.items, len(self.missing)))
        self.worst = worst_of(self.results)

    @property
    def has_cases(self) -> bool:
        return self.worst.case is not None

    @property
    def loss_is_zero(self) -> bool:
        """An error that release 0.1 stored may not show this, so every result is asked."""
        return any(result.loss_is_zero for result in self.results)

    @property
    def total(self) -> int:
        """How many results there are, or should have been."""
        return len(self.results) + len(self.missing)

    @property
    def tasks(self) -> int:
        """How many items count towards the share that passed."""
        return sum(bool(counted(item)) for item in self.items) + len(self.missing)

    @property
    def passed(self) -> int:
        """How many of the items passed in every repeat that counts."""
        return sum({r.verdict for r in counted(item)} == {"passed"} for item in self.items)

    def sort_key(self) -> tuple[int, float, float]:
        """Smaller is better. A mean that omits losses or cases must not beat a complete one."""
        if self.score is None:
            return (2, 0, 0) if self.counts.lost else (3, 0, 0)
        signed = -self.score if self.worst.direction == "maximize" else self.score
        if self.loss_is_zero:
            # Where any score passes, that share would only count the crashes.
            passed = self.passed if can_be_passed(self.results) else 0
            return int(self.ungraded > 0), -passed / (self.tasks + self.ungraded), signed
        is_partial = self.counts.lost > 0 or self.ungraded > 0
        return int(is_partial), self.counts.lost / self.counts.counted, signed


class Board(NamedTuple):
    """One task's rows, best first. `example` is a result that shows how they were graded."""

    example: Result
    rows: list[Row]
    split: bool = False
    """Whether the task has other boards, from another grader version, arguments, mode or tier."""
    is_outdated: bool = False
    """Whether its cases have been graded on other data since."""


def leaderboards(
    items: Sequence[Item], missing: Sequence[Missing] = (), *, by_case: bool = False
) -> list[Board]:
    """With `by_case`, each case has a row, and they are not grouped by submission."""
    tasks = group_by(items, lambda item: (item[0].task, item[0].task_path))
    boards, absent = [], missing_by_submission(missing)
    for task_items in tasks.values():
        groups = _comparable(task_items)
        for group in groups:
            for age, part in _by_age_of_data(group):
                rows = _ranked(part, absent, by_case)
                boards.append(Board(part[0][0], rows, len(groups) > 1, is_outdated=age > 0))
    return boards


def _by_age_of_data(items: Sequence[Item]) -> list[tuple[int, list[Item]]]:
    """Merged reports may hold a case from before and after an edit. Its latest data has age 0."""
    digests: dict[str | None, list[object]] = {}
    for first, *_ in sorted(items, key=lambda item: item[0].started_at or "")[::-1]:
        known = digests.setdefault(first.case, [])
        if (digest := first.conditions.get("case")) and digest not in known:
            known.append(digest)

    def age(item: Item) -> int:
        digest = item[0].conditions.get("case")
        return digests[item[0].case].index(digest) if digest else 0

    return sorted(group_by(items, age).items())


def _comparable(items: Sequence[Item]) -> list[list[Item]]:
    groups: dict[tuple[str, str], list[Item]] = {}
    unscored = []
    for item in items:
        scored = next((result for result in item if result.score is not None), None)
        if scored is None:
            unscored.append(item)
        else:
            groups.setdefault((_setting(scored), str(tier_of(scored))), []).append(item)
    # A result with no score names no tier, and perhaps no grader. It joins the nearest board.
    for item in unscored:
        setting = _setting(item[0])
        alike = (key for key in groups if key[0] == setting)
        groups.setdefault(next(alike, next(iter(groups), (setting, ""))), []).append(item)
    return list(groups.values())


def _setting(result: Result) -> str:
    args, tune, check = map(result.conditions.get, ("args", "tune", "check"))
    arguments = json.dumps(args, sort_keys=True) if args else ""
    return f"{result.grader_version} {bool(tune)} {check} {arguments}"


def _ranked(items: Sequence[Item], absent: dict[Key, list[Missing]], by_case: bool) -> list[Row]:
    by_submission: dict[str, list[Item]] = {}
    rows = []
    for item in items:
        if by_case or item[0].case is None:
            rows.append(Row([item]))
        else:
            by_submission.setdefault(item[0].submission, []).append(item)
    judged = {item[0].case for item in items if counted(item)}
    for runs in by_submission.values():
        missing = absent.get(Key.of(runs[0][0]).without_case(), [])
        known = {item[0].case for item in runs} | {each.case for each in missing}
        rows.append(Row(runs, missing, len(judged - known)))
    # Of two that tie, the more complete one is first.
    rows.sort(key=lambda row: (row.sort_key(), len(row.missing)))
    places: dict[tuple[int, float, float], int] = {}
    for place, row in enumerate(rows, 1):
        sort_key = row.sort_key()
        if sort_key[0] == 0:  # Only a complete mean has a rank.
            row.rank = places.setdefault(sort_key, place)
    return rows
