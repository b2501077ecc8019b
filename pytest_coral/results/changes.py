"""What changed since a baseline: an item's trend, and the checks whose outcomes differ."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

from pytest_coral.results import stats
from pytest_coral.results.artifact import Dataset
from pytest_coral.results.items import Item, show_score
from pytest_coral.results.scoring import counted

Trend = Literal["better", "worse", "same", "tolerated", "new", "not_compared"]
"""A comparison's status as summaries count it. Unlike the status, it judges a lost score."""

TRENDS: dict[str, Trend] = {
    "better": "better",
    "regressed": "worse",
    "same": "same",
    "tolerated": "tolerated",
    "new": "new",
    "incomparable": "not_compared",
}
"""By status. That of `no_score` depends on whose fault it is, and on what the baseline lost."""


class Change(NamedTuple):
    """A check, or a part of the score, with its state on each side."""

    name: str
    before: str
    after: str


def trend_of(item: Item) -> str | None:
    """The trend that the gate gave an item, or None if the run had no baseline."""
    baseline = item[0].baseline
    if not baseline:
        return None
    # Release 0.1 stored only the status.
    if known := baseline.get("trend") or TRENDS.get(baseline["status"]):
        return known
    if not counted(item):
        return "not_compared"
    return "same" if baseline.get("score") is None else "worse"


def count_trends(items: Iterable[Item], datasets: Iterable[Dataset] = ()) -> str:
    """As in `1 better, 2 worse, 1 same`; empty if no item has a baseline."""
    counts = Counter(filter(None, map(trend_of, items)))
    counts.update(TRENDS.get(e["baseline"]["status"], "same") for e in datasets if e["baseline"])
    if not counts:
        return ""
    shown = [t for t in TRENDS.values() if counts[t] or t in ("better", "worse", "same")]
    return ", ".join(f"{counts[trend]:,} {trend.replace('_', ' ')}" for trend in shown)


def changes_of(item: Item) -> list[Change]:
    """The changed checks that the gate stored with an item."""
    stored = item[0].baseline.get("checks", ()) if item[0].baseline else ()
    return [Change(each["name"], each["before"], each["after"]) for each in stored]


def changed_checks(old: Item, new: Item) -> list[Change]:
    before, now = _check_states(counted(old)), _check_states(counted(new))
    changes = [Change(name, before.get(name, "-"), now.get(name, "-")) for name in now | before]
    return [change for change in changes if change.before != change.after]


def _check_states(item: Item) -> dict[str, str]:
    """Each check's outcome, and each part's mean, over the item's repeats."""
    outcomes: dict[str, list[str]] = {}
    parts: dict[str, list[float]] = {}
    for result in item:
        seen: Counter[str] = Counter()
        for check in result.checks:
            # The cases of a hidden check share its name.
            seen[check.name] += 1
            name = check.name + (f" ({seen[check.name]})" if seen[check.name] > 1 else "")
            partial = f", credit {check.credit:.4g}" if 0 < check.credit < 1 else ""
            outcomes.setdefault(name, []).append(check.outcome + partial)
        if len(result.scores) > 1:
            for name, value in result.scores.items():
                if isinstance(value, int | float):
                    parts.setdefault(f"score {name}", []).append(value)
    states = {name: _summary(words) for name, words in outcomes.items()}
    return states | {name: show_score(stats.mean(values)) for name, values in parts.items()}


def _summary(outcomes: list[str]) -> str:
    if len(set(outcomes)) == 1:
        return outcomes[0]
    return "; ".join(f"{outcomes.count(word)} {word}" for word in sorted(set(outcomes)))


def describe_change(status: str, base: str, size: float, allowed: float, noise: float) -> str:
    if status == "same":
        return f"equal to the baseline {base}"
    word = "better" if status == "better" else "worse"
    text = f"{word} than the baseline {base} by {size:.4g}"
    limit = f"the noise of {noise:.4g}" if noise > allowed else f"the tolerance of {allowed:.4g}"
    if status == "better":
        return f"{text}, within the noise of {noise:.4g}" if size <= noise else text
    if status == "tolerated":
        return f"{text}, within {limit}"
    return f"{text}, more than {limit}" if allowed or noise else text
