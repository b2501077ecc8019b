"""Items: the repeats of one grader on one submission, and what may be compared with what."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pytest_coral.results.model import Result, Verdict

Item = Sequence[Result]
"""One item's results, a repeat each. It is never empty."""


class Key(NamedTuple):
    """What an item is called in any checkout. pytest's ids change with the root folder."""

    task: str
    task_path: str
    case: str | None
    submission: str

    @classmethod
    def of(cls, result: Result) -> Key:
        return cls(result.task, result.task_path, result.case, result.submission)

    def __str__(self) -> str:
        case = "" if self.case is None else f" [{self.case}]"
        return f"{self.submission} on {self.task}{case}"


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
    versions = {last.grader_version, result.grader_version} - {None}
    return result.repeat > last.repeat and len(versions) < 2


def scores_of(results: Iterable[Result]) -> list[float]:
    return [result.score for result in results if result.score is not None]


def counted_scores(results: Iterable[Result]) -> list[float]:
    """The scores that a leaderboard averages.

    A pack gives 0 to a run that crashed or broke a mandatory rule. Left out, such runs would
    raise the agent's mean. An error is no fault of the agent's, and is never counted.
    """
    scores = (
        result.pack_run.get("score")
        if result.pack_run and result.verdict == "failed" and result.score is None
        else result.score
        for result in results
    )
    return [score for score in scores if score is not None]


def worst_of(results: Sequence[Result]) -> Result:
    """The result that stands for several: an error, else one with no score, else a failure."""
    order: dict[Verdict, int] = {"error": 0, "failed": 1, "passed": 2}
    return min(results, key=lambda result: (order[result.verdict], result.score is not None))


def failures_of(items: Iterable[Item]) -> list[Result]:
    """The result that stands for each item which did not pass, errors first."""
    failures = [result for result in map(worst_of, items) if result.verdict != "passed"]
    return sorted(failures, key=lambda result: result.verdict != "error")


def obstacle(old: Result, new: Result) -> str | None:
    """Why two results must not be compared, as the end of "it was graded ...", or None."""
    if old.grader_version != new.grader_version:
        versions = f"{short_digest(old.grader_version)}, now {short_digest(new.grader_version)}"
        return f"by another version of the grader ({versions})"
    before, now = old.conditions.get("args", {}), new.conditions.get("args", {})
    if before != now:
        names = sorted(
            name for name in {*before, *now} if before.get(name, ...) != now.get(name, ...)
        )
        return f"with other arguments ({', '.join(names)})"
    if bool(old.conditions.get("tune")) != bool(new.conditions.get("tune")):
        return "in tune mode" if old.conditions.get("tune") else "outside tune mode"
    if old.conditions.get("check") or new.conditions.get("check"):
        return "with other checks: --coral-check runs only some"
    if old.conditions.get("case") != new.conditions.get("case"):
        return f"before the data of the pack's task {new.case} changed"
    # Only a grader that got as far as a score has said which tier it used.
    tiers = old.metadata.get("tier"), new.metadata.get("tier")
    if old.score is not None and new.score is not None and tiers[0] != tiers[1]:
        return f"at another tier ({tiers[0]}, now {tiers[1]})"
    return None


def short_digest(digest: str | None) -> str:
    return "none" if digest is None else digest.removeprefix("sha256:")[:12]


def show_score(score: float | None, figures: int = 10) -> str:
    """A score as people read it: ten figures hide the dust of binary fractions."""
    if score is None:
        return "-"
    rounded = float(f"{score:.{figures}g}")
    return repr(rounded if abs(rounded) != float("inf") else score)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
