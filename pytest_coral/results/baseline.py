"""An earlier report, matched with today's items, and how each item compares with it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from pytest_coral.errors import UsageError
from pytest_coral.results import stats
from pytest_coral.results.artifact import Dataset
from pytest_coral.results.changes import TRENDS, Change, Trend, changed_checks, describe_change
from pytest_coral.results.grouping import group_by
from pytest_coral.results.items import (
    Item,
    Key,
    sandbox_change,
    sandbox_level,
    scores_of,
    show_score,
    some,
    why_incomparable,
    worst_of,
)
from pytest_coral.results.model import Result
from pytest_coral.results.pass_rates import key_of
from pytest_coral.results.report import Report
from pytest_coral.results.scoring import Counts, counted, is_left_out

Status = Literal["better", "same", "tolerated", "regressed", "new", "no_score", "incomparable"]
OTHER_CONDITIONS = "The baseline was graded under other conditions"


class Tolerance(NamedTuple):
    """How much worse than the baseline a score may be."""

    amount: float = 0.0
    relative: bool = False

    @classmethod
    def parse(cls, text: str) -> Tolerance:
        relative = text.strip().endswith("%")
        try:
            amount = float(text.strip().removesuffix("%"))
        except ValueError:
            amount = math.nan
        if not 0 <= amount < math.inf:
            raise UsageError(
                f"The tolerance must be a number that is not negative, but it is {text!r}. "
                "Write 0.01 for a difference in score, or 2% for a share of the baseline's score."
            )
        return cls(amount, relative)

    def around(self, score: float) -> float:
        return abs(score) * (self.amount / 100) if self.relative else self.amount


class Comparison(NamedTuple):
    """One item against its baseline."""

    status: Status
    text: str
    submission: str | None = None
    score: float | None = None
    change: float | None = None
    tolerance: float | None = None
    noise: float | None = None
    warning: str | None = None
    trend: Trend = "new"
    checks: Sequence[Change] = ()

    def to_dict(self) -> dict[str, object]:
        """A result's `baseline`. The text goes in its `gate`, and the warning in its `warnings`."""
        data = {k: v for k, v in self._asdict().items() if k not in ("text", "warning")}
        return data | {"checks": [change._asdict() for change in self.checks]}


@dataclass(frozen=True)
class Baseline:
    """The items of an earlier report. `bind` pairs them with the items of this run."""

    path: Path
    items: dict[Key, Item]
    pairs: dict[Key, Key] = field(default_factory=dict)
    """From each of today's items that has a baseline entry, to that entry."""
    datasets: Sequence[Dataset] = ()

    @classmethod
    def load(cls, path: Path | str) -> Baseline:
        report = Report.load(path, what="baseline")
        if not report.complete:
            # Whatever that run did not reach would count as new, and pass at any score.
            raise UsageError(
                f'{path}: the baseline is from a run that was cut short ("complete" is false). '
                "Finish that run, with --coral-resume if it is long, and use the report it writes."
            )
        items: dict[Key, Item] = {Key.of(item[0]): item for item in report.all_items}
        return cls(Path(path), items, datasets=report.datasets)

    def bind(self, planned: Sequence[Key]) -> Baseline:
        """Pair the entries with all of a run's items, before any is deselected or sharded away."""
        pairs = match(self.items, planned)
        if not pairs:
            raise UsageError(
                f"{self.path}: the baseline matches nothing in this run. It has "
                f"{some(self.items)}; this run has {some(planned)}. Results match by the names of "
                "the task and the submission: name one as NAME=PATH, or use another report."
            )
        return replace(self, pairs=pairs)

    def missing(self) -> list[Key]:
        """The entries that no item of this run is paired with."""
        paired = set(self.pairs.values())
        # A problem that a samples file no longer attempts counts as lost, in that file's pass@1.
        files = {key.without_case() for key in paired}.intersection(map(key_of, self.datasets))
        return [key for key in self.items if key not in paired and key.without_case() not in files]

    def samples_file(self, key: Key) -> tuple[Dataset, list[Result]] | None:
        """The entry and the results that one of today's samples files is compared with."""
        paired = {
            old.without_case() for new, old in self.pairs.items() if new.without_case() == key
        }
        for entry in self.datasets:
            if (old := key_of(entry)) in paired:
                items = (item for name, item in self.items.items() if name.without_case() == old)
                return entry, [result for item in items for result in item]
        return None

    def compare(self, item: Item, tolerance: Tolerance) -> Comparison:
        key = self.pairs.get(Key.of(item[0]))
        if key is None:
            return Comparison("new", "new: the baseline has no such entry")
        return compare(self.items[key], item, tolerance)


def match(old: Iterable[Key], new: Iterable[Key], *, is_shard: bool = False) -> dict[Key, Key]:
    """Pair new keys with old ones, by the names of the task, the case and the submission.

    Where each side has one submission, its name does not matter, unless that is only a shard's.
    """
    before, now = _by_task(old), _by_task(new)
    pairs = {}
    for name, paths in now.items():
        old_paths = before.get(name, {})
        for path, keys in paths.items():
            # A task may have moved. Its path counts only where two tasks share a name.
            alone = len(paths) == len(old_paths) == 1
            old_keys = next(iter(old_paths.values())) if alone else old_paths.get(path, [])
            sizes = {len({key.submission for key in side}) for side in (keys, old_keys)}
            single = sizes == {1} and not is_shard
            index = {(key.case, single or key.submission): key for key in old_keys}
            for key in keys:
                if found := index.get((key.case, single or key.submission)):
                    pairs[key] = found
    return pairs


def _by_task(keys: Iterable[Key]) -> dict[str, dict[str, list[Key]]]:
    tasks = group_by(keys, lambda key: key.task)
    return {name: group_by(group, lambda key: key.task_path) for name, group in tasks.items()}


def compare(old: Item, new: Item, tolerance: Tolerance) -> Comparison:
    comparison = _compare_scores(old, new, tolerance)
    had, has = Counts.of(old), Counts.of(new)
    if comparison.status == "incomparable" or not has.counted:
        return comparison._replace(trend="not_compared")
    if comparison.status != "no_score":
        trend = TRENDS[comparison.status]
    elif has.lost * had.counted > had.lost * has.counted:  # A larger share is lost.
        trend = "worse"
    else:
        trend = "same"
    return comparison._replace(trend=trend, checks=changed_checks(old, new))


def _compare_scores(old: Item, new: Item, tolerance: Tolerance) -> Comparison:
    """Judge the change in the mean: a regression exceeds both the tolerance and the noise."""
    name, before, now = old[0].submission, scores_of(old), scores_of(new)
    if why := _incomparable(old, new):
        return Comparison("incomparable", f"the baseline's {name!r} {why}", name)
    had, has = Counts.of(old), Counts.of(new)
    # The few scores of a submission that mostly crashed are not a fair baseline.
    base = stats.mean(before) if had.scored > had.lost else None
    shown = show_score(base)
    if had.scored < len(old):
        shown += f" ({had.scored} of {len(old)} scored)"
    other_sandbox = sandbox_change(_sandboxed(old), _sandboxed(new))
    if has.lost or not now:
        return Comparison("no_score", f"the baseline is {shown}", name, base, warning=other_sandbox)
    conditions = (_sandboxed(item).conditions | {"repeats": len(item)} for item in (old, new))
    warning = " ".join(filter(None, [_other_conditions(*conditions), other_sandbox])) or None
    if base is None:
        state = f"lost {had.lost} of {had.counted} repeats" if before else "has no score"
        text = f"better than the baseline, which {state}"
        return Comparison("better", text, name, warning=warning)

    score = stats.mean(now)
    loss = base - score if new[0].direction == "maximize" else score - base
    allowed, noise = tolerance.around(base), stats.noise(before, now)
    # In binary, 0.8 - 0.7 is slightly over 0.1; it must still be within a tolerance of 0.1.
    rounding = 2 * math.ulp(max(abs(base), abs(score))) if allowed else 0.0
    status: Status = "better" if loss < 0 else "same"
    if loss > 0:
        status = "regressed" if loss > max(allowed + rounding, noise) else "tolerated"
    text = describe_change(status, shown, abs(loss), allowed, noise)
    change, tolerated, chance = map(stats.finite, (score - base, allowed, noise))
    return Comparison(status, text, name, base, change, tolerated, chance, warning)


def _sandboxed(item: Item) -> Result:
    """A repeat that shows the item's sandbox level, if any does."""
    return next(filter(sandbox_level, item), item[0])


def _incomparable(old: Item, new: Item) -> str | None:
    if not counted(old):
        return f"has no score, through an error ({worst_of(old).reason})"
    why = why_incomparable(_sample(old), _sample(new))
    return why and f"was graded {why}"


def _sample(item: Item) -> Result:
    """The repeat that got furthest: one with a score, else a loss, else any."""
    return min(item, key=lambda result: (result.score is None, is_left_out(result)))


def _other_conditions(old: dict[str, object], new: dict[str, object]) -> str | None:
    changes = [
        "other packages" if name == "packages" else f"{name} {old.get(name)}, now {new.get(name)}"
        for name in sorted({*old, *new} - {"args", "tune", "case"})
        if old.get(name) != new.get(name)
    ]
    return f"{OTHER_CONDITIONS}: {'; '.join(changes)}." if changes else None
