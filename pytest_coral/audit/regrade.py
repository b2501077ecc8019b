"""Grading the history's submissions under today's grader, to see what a change to it has moved."""

from __future__ import annotations

import os
import tempfile
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_coral.engine.outcome import Outcome
from pytest_coral.errors import MissingEvidenceError
from pytest_coral.loading import case_names
from pytest_coral.pipeline import Pipeline
from pytest_coral.results import stats
from pytest_coral.results.history import History
from pytest_coral.results.items import Item, scores_of, tier_of, why_incomparable, worst_of
from pytest_coral.results.model import Result
from pytest_coral.results.scoring import counted, is_left_out
from pytest_coral.tasks.files import remove_tree
from pytest_coral.tasks.names import file_of
from pytest_coral.tasks.submissions import AGENT_FILE, Submission, agent_submission


@dataclass(frozen=True)
class Move:
    """One stored result beside today's. Ranks are among the submissions that have a score."""

    old: Result
    new: Result
    old_rank: int | None = None
    new_rank: int | None = None

    @property
    def has_moved(self) -> bool:
        before = self.old.score, self.old.verdict, self.old_rank
        return before != (self.new.score, self.new.verdict, self.new_rank)

    def to_dict(self) -> dict[str, object]:
        def side(result: Result, rank: int | None) -> dict[str, object]:
            names = ("score", "verdict", "reason", "grader_version", "feedback")
            return {name: getattr(result, name) for name in names} | {"rank": rank}

        return {
            "submission": self.old.submission,
            "submission_digest": self.old.submission_digest,
            "case": self.old.case,
            "moved": self.has_moved,
            "old": side(self.old, self.old_rank),
            "new": side(self.new, self.new_rank),
        }


def _board(result: Result) -> str:
    """Only results on the same case, and at the same tier, are ranked together."""
    return repr((result.case, tier_of(result)))


def stored_results(history: History, pipeline: Pipeline, version: str | None = None) -> list[Item]:
    """The latest repeats of each submission that the history holds for this task, oldest first.

    A submission is a name and a content. A fault of the grader or the machine gives way to
    any other result.
    """
    here = pipeline.request().task_path
    found = {
        stored.number: stored.result
        for key in (pipeline.task.name, here)
        for stored in history.query(task=key, grader_version=version)
    }
    cases = set(case_names(pipeline.task))
    latest: dict[tuple[str, str, str], list[Result]] = {}
    for _, result in sorted(found.items()):
        if os.path.isdir(result.task_path) and not os.path.samefile(result.task_path, here):
            continue  # Another task with the same name.
        file = pipeline.task.folder / os.path.basename(file_of(result.id))
        is_variant = result.task == pipeline.task.name and pipeline.task.document
        if file != pipeline.task.file and file.is_file() and not is_variant:
            continue  # Another task in the same folder, and not this one under an earlier name.
        same_mode = bool(result.conditions.get("tune")) == pipeline.options.tune
        if result.submission_digest and same_mode and result.case in cases:
            key = result.submission, result.submission_digest, _board(result)
            if key in latest and _is_next_repeat(latest[key][-1], result):
                latest[key].append(result)
            elif not is_left_out(result) or key not in latest:
                latest[key] = [result]
    return list(latest.values())


def _is_next_repeat(last: Result, result: Result) -> bool:
    is_same_setting = why_incomparable(last, result) is None and result.sample == last.sample
    return result.repeat > last.repeat and is_same_setting


def regrade(history: History, pipeline: Pipeline, items: Sequence[Item]) -> list[Move]:
    """Grade each repeat again, from the history's copy of its files, and store nothing."""

    def again(item: Item) -> list[Result]:
        old = item[0]
        folder = Path(tempfile.mkdtemp(prefix="coral-regrade-"))
        try:
            history.restore(old.submission_digest or "", folder, pipeline.task.seed)
            submission = Submission(old.submission, "folder", folder)
            if (folder / AGENT_FILE).is_file():
                submission = agent_submission(old.submission, (folder / AGENT_FILE).read_bytes())
            # In an agent run the tier came from earlier attempts, which a regrading lacks.
            tier = {"tier": tier_of(old)} if tier_of(old) is not None else {}
            own = pipeline.with_options(args=tier | pipeline.options.args)
            return own.conclude([own.run(submission, case=old.case, repeat=r.repeat) for r in item])
        except MissingEvidenceError as error:
            request = pipeline.request(Submission(old.submission, "folder"), old.case)
            return pipeline.conclude([Outcome(request=request).stopped_by(error)])
        finally:
            remove_tree(folder)

    by_place = dict(pipeline.executor.map(lambda place: again(items[place]), range(len(items))))
    olds = list(map(_as_one, items))
    news = [_as_one(by_place[place]) for place in range(len(items))]
    ranks = zip(_ranks(olds), _ranks(news), strict=True)
    return [
        Move(old, replace(new, logs=None), *pair)
        for old, new, pair in zip(olds, news, ranks, strict=True)
    ]


def _as_one(item: Item) -> Result:
    """Repeats have their mean for a score, and none if one was lost."""
    worst = worst_of(counted(item) or item)
    if worst.score is None:
        return worst
    return replace(worst, score=stats.mean(scores_of(item)))


def _ranks(results: Sequence[Result]) -> list[int | None]:
    """Equal scores share a rank."""
    signs = {"maximize": -1, "minimize": 1}
    keys = {n: signs[r.direction] * r.score for n, r in enumerate(results) if r.score is not None}
    boards: dict[str, list[float]] = {}
    ranks: list[int | None] = [None] * len(results)
    for n in sorted(keys, key=keys.__getitem__):
        better = boards.setdefault(_board(results[n]), [])
        ranks[n] = bisect_left(better, keys[n]) + 1
        better.append(keys[n])
    return ranks
