"""Plan a run, grade its items under its gate, and make its report."""

from __future__ import annotations

import shlex
import threading
import time
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self, cast

from pytest_coral.errors import CoralError, NoScoreError
from pytest_coral.executor import Executor
from pytest_coral.loading import distinct, summary_of
from pytest_coral.pipeline import Pipeline
from pytest_coral.reports.write import Targets
from pytest_coral.results.artifact import Audit
from pytest_coral.results.grouping import group_by
from pytest_coral.results.history import History
from pytest_coral.results.items import some
from pytest_coral.results.model import Result
from pytest_coral.results.report import Report
from pytest_coral.results.times import timestamp
from pytest_coral.session.plan import Item, plan_task, refuse_same_names
from pytest_coral.session.samples import grade_samples
from pytest_coral.session.settings import RunSettings
from pytest_coral.task_format import Graded, Summary
from pytest_coral.tasks.names import file_of, task_argument


@dataclass(frozen=True)
class ItemResults:
    """What an item gave: a result for each repeat, or the entry of an audit probe."""

    results: list[Result] = field(default_factory=list)
    audit: dict[str, object] | None = None


class Session:
    """One run of pytest or `coral`. Its caller decides when, and in which thread, items run."""

    def __init__(self, settings: RunSettings, executor: Executor | None = None) -> None:
        self.settings = settings
        self.items: list[Item] = []
        """Every item, even if it is deselected or left to another shard."""
        self._gate = settings.gate
        self._started_at, self._began = timestamp(), time.monotonic()
        self._lock = threading.Lock()
        self.executor = executor or Executor(settings.workers, settings.printers)
        self._history: History | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def plan(self, files: Iterable[Path]) -> None:
        items = [item for file in distinct(files) for item in plan_task(file, self.settings)]
        refuse_same_names(items)
        self.set_items(items)

    def set_items(self, items: Sequence[Item]) -> None:
        """Take these as the run's items, and pair them with the baseline's."""
        self.items = list(items)
        # An invalid task has no name to match by; its own error says more than a mismatch would.
        if self._gate.baseline and any(item.task for item in items):
            bound = self._gate.baseline.bind([item.key for item in items])
            self._gate = replace(self._gate, baseline=bound)

    def shard_items(self) -> list[Item]:
        if self.settings.shard is None:
            return list(self.items)
        index, count = self.settings.shard
        groups = group_by(self.items, _shard_group)
        return [item for group in list(groups.values())[index - 1 :: count] for item in group]

    def check_outputs(self) -> None:
        """Find out now, not after hours of grading, whether the results can be kept."""
        self.settings.targets.check()
        self.history()

    def mark_report_incomplete(self) -> None:
        """If this run is killed, the last run's report must not be mistaken for this one's."""
        path = self.settings.targets.json
        if path and path.is_file():
            with suppress(CoralError):  # the final write reports this
                Targets(path).write(Report([], self._started_at, 0.0, complete=False))

    def history(self) -> History | None:
        with self._lock:
            if self._history is None and not (self.settings.options.check or self.settings.audit):
                self._history = History(self.settings.options.coral_dir)
            return self._history

    def pipeline(self, item: Item) -> Pipeline:
        """The pipeline of an item whose task is valid."""
        assert item.task
        return Pipeline(
            item.task,
            self.executor,
            self.settings.options,
            file=item.file,
            gate=self._gate,
            history=self.history(),
            resume=self.settings.resume,
        )

    def refusal(self, item: Item) -> NoScoreError | None:
        """Why an item must not be graded, nor its grader even installed."""
        if item.task and self.settings.locked:
            from pytest_coral.audit import lock

            try:
                lock.verify(item.task)
            except NoScoreError as error:
                return error
        return item.problem

    def run(self, item: Item, pipeline: Pipeline | None = None) -> ItemResults:
        """Grade each repeat of an item, or try its probe."""
        if problem := self.refusal(item):
            return self.fail(item, problem)
        pipeline = pipeline or self.pipeline(item)
        if item.probe:
            from pytest_coral.audit import probes

            return ItemResults(audit=probes.run(pipeline, item.probe))
        if item.samples:
            return ItemResults(grade_samples(pipeline, item, self.settings.repeat))
        outcomes = []
        try:
            for repeat in range(1, self.settings.repeat + 1):
                outcomes.append(pipeline.run(item.submission, case=item.case, repeat=repeat))
        except KeyboardInterrupt:
            if outcomes:
                pipeline.conclude(outcomes)  # stored, so that a resumed run need not repeat them
            raise
        return ItemResults(pipeline.conclude(outcomes))

    def fail(self, item: Item, error: NoScoreError) -> ItemResults:
        """What an item gives that never reached the pipeline."""
        if item.samples:
            return ItemResults(
                [replace(item.result_of(error), sample=s.sample) for s in item.samples]
            )
        return ItemResults(self._gate.judge([item.result_of(error)], None))

    def report(self, done: Mapping[Item, ItemResults], expected: Sequence[Item]) -> Report:
        """The report, in the order of the plan, whatever order the items ended in."""
        ordered = [done[item] for item in self.items if item in done]
        summaries = self._summaries(done, expected)
        problems = [text for summary in summaries for text in summary.problems]
        whole = len(expected) == len(self.items) and not self.settings.shard
        missing = self._gate.baseline.missing() if self._gate.baseline else []
        if whole and missing:
            problems.append(f"The baseline has no counterpart in this run for: {some(missing)}.")
        return Report(
            results=[result for each in ordered for result in each.results],
            started_at=self._started_at,
            duration_s=round(time.monotonic() - self._began, 3),
            complete=all(item in done for item in expected),
            audit=[cast(Audit, each.audit) for each in ordered if each.audit],
            shard=self.settings.shard,
            problems=problems,
            datasets=[summary.dataset for summary in summaries if summary.dataset],
            notes=[text for summary in summaries for text in summary.notes],
        )

    def _summaries(
        self, done: Mapping[Item, ItemResults], expected: Sequence[Item]
    ) -> list[Summary]:
        """What each task's format has to say about each submission."""
        summaries, wanted, settings = [], set(expected), self.settings
        for items in group_by(self.items, lambda item: (item.file, item.submission.name)).values():
            first = items[0]
            if first.task and not first.probe and not wanted.isdisjoint(items):
                results = [
                    result for item in items if item in done for result in done[item].results
                ]
                key, cases = first.key.without_case(), [item.case for item in items]
                is_shard = bool(settings.shard) and not first.stays_with_other_cases
                graded = Graded(key, results, cases, self._gate, settings.k, is_shard)
                summaries.append(summary_of(first.task, graded))
        return summaries

    def close(self) -> None:
        self.executor.close()
        if self._history:
            self._history.close()
            self._history = None


def _shard_group(item: Item) -> Hashable:
    return (item.file, item.submission.name) if item.stays_with_other_cases else item


def kept_lines(report: Report) -> list[str]:
    """How to run each kept workspace again."""
    return [
        f"Kept the workspace of {result.submission}. To run it again: "
        + shlex.join(["coral", "grade", task_argument(file_of(result.id)), result.workspace, "-s"])
        for result in report.results
        if result.workspace
    ]
