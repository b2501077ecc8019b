"""What changed between two reports: item by item, and check by check."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pytest_coral.errors import UsageError
from pytest_coral.results import pass_rates, stats
from pytest_coral.results.baseline import Tolerance, compare, match
from pytest_coral.results.changes import Change
from pytest_coral.results.items import Item, Key, count, scores_of, some, worst_of
from pytest_coral.results.report import Report
from pytest_coral.results.scoring import UNCLEAR_WARNING, Counts, counted


@dataclass(frozen=True)
class Difference:
    """One item. `status` is that of a baseline's `Comparison`, or `missing`, or `error`."""

    key: Key
    status: str
    text: str
    old_submission: str | None = None
    before: float | None = None
    after: float | None = None
    change: float | None = None
    warning: str | None = None
    checks: Sequence[Change] = ()
    before_counts: Counts | None = None
    after_counts: Counts | None = None
    errors: int = 0
    """How many of the new results are errors, whoever is at fault."""


def differences(old: Report, new: Report, tolerance: Tolerance) -> list[Difference]:
    """The new report's items, then those that only the old one has."""
    before, now = ({Key.of(item[0]): item for item in report.items} for report in (old, new))
    pairs = match(before, now, is_shard=bool(old.shard or new.shard))
    found = _samples_files(old, new, tolerance)
    if not (pairs or any(each.old_submission for each in found)):
        raise UsageError(
            f"The reports have nothing in common: the first has {_names(old)}, and the second "
            f"{_names(new)}. Results match by the names of the task and the submission."
        )
    for key, item in now.items():
        if key in pairs:
            found.append(_difference(before[pairs[key]], item, tolerance))
        else:
            added = _only_in_b(key, _errors(item))
            found.append(replace(added, after=_mean(item), after_counts=Counts.of(item)))
    paired = set(pairs.values())
    return found + [
        Difference(key, "missing", "only in A", before=_mean(item), before_counts=Counts.of(item))
        for key, item in before.items()
        if key not in paired
    ]


def _names(report: Report) -> str:
    return some([*map(pass_rates.key_of, report.datasets), *(Key.of(i[0]) for i in report.items)])


def _samples_files(old: Report, new: Report, tolerance: Tolerance) -> list[Difference]:
    """Each is compared as a whole, by its pass@1."""
    before, now = ({pass_rates.key_of(e): e for e in report.datasets} for report in (old, new))
    old_results, new_results = (pass_rates.by_file(report.results) for report in (old, new))
    pairs = match(before, now)
    found = [_only_in_b(key, now[key]["errors"]) for key in now if key not in pairs]
    for key, old_key in pairs.items():
        earlier, later = old_results.get(old_key, []), new_results.get(key, [])
        if not pass_rates.is_whole(now[key], later):
            found.append(Difference(key, "incomparable", "B lacks problems", old_key.submission))
            continue
        change = pass_rates.compare(
            pass_rates.rates_of(earlier, before[old_key]["plan"]["unsampled"]),
            pass_rates.rates_of(later, now[key]["plan"]["unsampled"]),
            *tolerance,
            why_incomparable=pass_rates.why_not_comparable(before[old_key], earlier, later),
        )
        moved = [Change(name, "lower", "higher") for name in change["gained"]]
        moved += [Change(name, "higher", "lower") for name in change["lost"]]
        score, amount = change.get("score"), change.get("change")
        after = None if score is None or amount is None else score + amount
        text = f"pass@1 is {change['text']}"
        difference = Difference(
            key, change["status"], text, old_key.submission, score, after, amount
        )
        found.append(replace(difference, checks=moved, errors=now[key]["errors"]))
    unpaired = [key for key in before if key not in pairs.values()]
    return found + [Difference(key, "missing", "only in A") for key in unpaired]


def _difference(old: Item, new: Item, tolerance: Tolerance) -> Difference:
    comparison, worst = compare(old, new, tolerance), worst_of(counted(new) or new)
    status: str = comparison.status
    text = comparison.text.replace("the baseline", "A")
    if not counted(new):
        status, text = "error", f"B has no score, through an error ({worst.reason})"
    elif status == "no_score" and comparison.trend == "same":
        status, text = "same", f"no score in either ({worst_of(old).reason}, now {worst.reason})"
    elif status == "no_score":
        status, text = "regressed", f"B has no score ({worst.reason})"
    unclear = any(result.fault == "unclear" for result in new)
    warnings = [comparison.warning, UNCLEAR_WARNING if unclear else None]
    return Difference(
        key=Key.of(new[0]),
        status=status,
        text=text,
        old_submission=old[0].submission,
        before=_mean(old),
        after=_mean(new),
        change=comparison.change,
        warning=" ".join(filter(None, warnings)) or None,
        checks=comparison.checks,
        before_counts=Counts.of(old),
        after_counts=Counts.of(new),
        errors=_errors(new),
    )


def _only_in_b(key: Key, errors: int) -> Difference:
    text = f"only in B, with {count(errors, 'error')}" if errors else "only in B"
    return Difference(key, "new", text, errors=errors)


def _errors(item: Item) -> int:
    return sum(result.verdict == "error" for result in item)


def _mean(item: Item) -> float | None:
    """None where a repeat was lost: the mean of the others would be too good."""
    return None if Counts.of(item).lost else stats.mean_or_none(scores_of(item))
