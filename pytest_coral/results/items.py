"""Items: the repeats of one grader on one submission, and what may be compared with what."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pytest_coral.results.grouping import group_by
from pytest_coral.results.model import Result, Verdict

Item = Sequence[Result]
"""One item's results: one for each repeat, of each sample if it has those. It is never empty."""

OTHER_SANDBOX = "The sandbox level differs from the earlier result's"


class Key(NamedTuple):
    """An item's name, the same in any checkout. pytest's ids change with the root folder."""

    task: str
    task_path: str
    case: str | None
    submission: str

    @classmethod
    def of(cls, result: Result) -> Key:
        return cls(result.task, result.task_path, result.case, result.submission)

    def without_case(self) -> Key:
        """The key of the submission over all of a pack's cases."""
        return self._replace(case=None)

    def __str__(self) -> str:
        case = "" if self.case is None else f" [{self.case}]"
        return f"{self.submission} on {self.task}{case}"


class Missing(NamedTuple):
    """A task of a pack for which an agent has no recorded run. It counts as a loss."""

    task: str
    task_path: str
    case: str
    submission: str
    difficulty: str

    @property
    def key(self) -> Key:
        return Key(self.task, self.task_path, self.case, self.submission)


def missing_by_submission(missing: Iterable[Missing]) -> dict[Key, list[Missing]]:
    return group_by(missing, lambda run: run.key.without_case())


def missing_problems(missing: Iterable[Missing]) -> list[str]:
    return [
        f"{key.submission} has no run for {count(len(tasks), 'task')} of {key.task} "
        f"({some(each.case for each in tasks)}). Each counts as a loss until you add its run."
        for key, tasks in missing_by_submission(missing).items()
    ]


def group_items(results: Iterable[Result]) -> list[list[Result]]:
    """Gather each item's repeats. Where a name comes again from another run, it is a new item."""
    items: list[list[Result]] = []
    latest: dict[Key, list[Result]] = {}
    for result in results:
        key = Key.of(result)
        if key not in latest or not _continues(latest[key][-1], result):
            latest[key] = []
            items.append(latest[key])
        latest[key].append(result)
    return items


def _continues(last: Result, result: Result) -> bool:
    is_later = (result.sample or 0, result.repeat) > (last.sample or 0, last.repeat)
    versions = {last.grader_version, result.grader_version} - {None}
    return is_later and len(versions) < 2


def scores_of(results: Iterable[Result]) -> list[float]:
    return [result.score for result in results if result.score is not None]


def worst_of(results: Sequence[Result]) -> Result:
    """The result that represents several: an error, else one with no score, else a failure."""
    order: dict[Verdict, int] = {"error": 0, "failed": 1, "passed": 2}
    return min(results, key=lambda result: (order[result.verdict], result.score is not None))


def failures_of(items: Iterable[Item]) -> list[Result]:
    """The worst result of each item that did not pass, errors first."""
    failures = [result for result in map(worst_of, items) if result.verdict != "passed"]
    return sorted(failures, key=lambda result: result.verdict != "error")


def why_incomparable(old: Result, new: Result) -> str | None:
    """Why two results must not be compared, as the end of "it was graded ...", or None."""
    if old.grader_version != new.grader_version:
        versions = f"{short_digest(old.grader_version)}, now {short_digest(new.grader_version)}"
        return f"by another version of the grader ({versions})"
    before, now = old.conditions.get("args", {}), new.conditions.get("args", {})
    if before != now:
        names = sorted(name for name in before | now if before.get(name, ...) != now.get(name, ...))
        return f"with other arguments ({', '.join(names)})"
    if bool(old.conditions.get("tune")) != bool(new.conditions.get("tune")):
        return "in tune mode" if old.conditions.get("tune") else "outside tune mode"
    if old.conditions.get("check") or new.conditions.get("check"):
        return "with other checks: --coral-check runs only some"
    if old.conditions.get("case") != new.conditions.get("case"):
        return f"before the data of the case {new.case} changed"
    # Only a grader that got as far as a score has said which tier it used.
    tiers = tier_of(old), tier_of(new)
    if old.score is not None and new.score is not None and tiers[0] != tiers[1]:
        return f"at another tier ({tiers[0]}, now {tiers[1]})"
    return None


def why_runs_incomparable(old: Sequence[Result], new: Sequence[Result]) -> str | None:
    """The same for two runs over many cases, judged by a result of each that was graded."""
    sides = [next((r for r in run if r.verdict != "error"), None) for run in (old, new)]
    return why_incomparable(sides[0], sides[1]) if sides[0] and sides[1] else None


def sandbox_change(old: Result, new: Result) -> str | None:
    """A warning where two results were graded at different sandbox levels."""
    before, now = sandbox_level(old), sandbox_level(new)
    if before is None or now is None or before == now:
        return None
    text = (
        f"{OTHER_SANDBOX}: {before} then, {now} now. A level can block what a program needs, so "
        "that alone may change a score. Grade both sides at one level: grade the old submission "
        f"again with --sandbox={now}, or the new one with --sandbox={before}"
    )
    if before == "namespaces":
        text += " on a machine that allows user namespaces"
    return f"{text} (in pytest, --coral-sandbox)."


def sandbox_level(result: Result) -> str | None:
    """The level that a result was graded at, or None if it never got as far as a sandbox."""
    if result.sandbox is None and (result.score is not None or result.duration_s):
        return "off"
    return result.sandbox


def some(things: Iterable[object], limit: int = 3) -> str:
    """The first few of a list, by name."""
    names = [str(thing) for thing in things]
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more if names else "no results"


def tier_of(result: Result) -> object:
    """The tier that weighted a score, or None. Without a weight, `tier` is just a grader's note."""
    return result.metadata.get("tier") if "tier_weight" in result.metadata else None


def short_digest(digest: str | None) -> str:
    return "none" if digest is None else digest.removeprefix("sha256:")[:12]


def show_score(score: float | None, figures: int = 10) -> str:
    """A score as people read it: ten significant figures hide floating-point error."""
    if score is None:
        return "-"
    rounded = float(f"{score:.{figures}g}")
    return repr(rounded if abs(rounded) != float("inf") else score)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
