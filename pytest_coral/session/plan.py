"""The items of a run: one for each task, submission and case, or one for each audit probe."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_coral.errors import NoScoreError, UsageError
from pytest_coral.loading import case_names, format_of, load_task
from pytest_coral.results.items import Key
from pytest_coral.results.model import Result
from pytest_coral.results.times import timestamp
from pytest_coral.session.settings import RunSettings
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.names import display_path, item_id, item_name
from pytest_coral.tasks.submissions import SEED, Submission


@dataclass(frozen=True, eq=False, slots=True)
class Item:
    file: Path
    """The task's file, as the user reached it."""
    task: Task | None
    submission: Submission
    case: str | None = None
    probe: str | None = None
    problem: NoScoreError | None = None
    """Why the task could not be read."""
    samples: Sequence[Submission] = ()
    """The submission's attempts at this case, if it is a file of many. They are what is graded."""

    @property
    def name(self) -> str:
        return self.probe or item_name(self.submission.name, self.case)

    @property
    def id(self) -> str:
        return item_id(self.file, self.name)

    @property
    def key(self) -> Key:
        name = self.task.name if self.task else _name_of_invalid_task(self.file)
        return Key(name, display_path(self.file.parent), self.case, self.submission.name)

    @property
    def stays_with_other_cases(self) -> bool:
        """Whether a shard takes all of this submission's cases or none."""
        return bool(self.task and not self.probe and format_of(self.task).needs_all_cases)

    def result_of(self, error: NoScoreError) -> Result:
        """The result of an item that an error kept from being graded."""
        result = Result(id=self.id, **self.key._asdict(), verdict="error", started_at=timestamp())
        if task := self.task:
            result = replace(result, direction=task.direction, loss_is_zero=task.loss_is_zero)
        return result.stopped_by(error)


def _name_of_invalid_task(file: Path) -> str:
    """A file such as task.yaml or README.md says nothing, so its folder gives the name."""
    if file.suffix in (".yaml", ".yml", ".toml", ".md"):
        return file.absolute().parent.name
    return file.name.partition(".")[0]


def refuse_same_names(items: list[Item]) -> None:
    """Results name a task by its folder and its name, so two files must not share both.

    Variants of a task.yaml may, as they are one task with other settings.
    """
    files: dict[tuple[str, Path], Path] = {}
    for file, task in {item.file: item.task for item in items}.items():
        if task and not task.document:
            other = files.setdefault((task.name, task.folder), file)
            if other != file:
                raise UsageError(
                    f"{other} and {file} are both the task {task.name!r}, so their results "
                    "could not be told apart. Rename one, or move it to another folder."
                )


def plan_task(file: Path, settings: RunSettings) -> list[Item]:
    """An invalid task is one item, which gives an error."""
    try:
        return _items_of(file, settings)
    except NoScoreError as error:
        alone = settings.submissions[0] if len(settings.submissions) == 1 else SEED
        return [Item(file, None, alone, problem=error)]


def _items_of(file: Path, settings: RunSettings) -> list[Item]:
    task = load_task(file)
    cases = case_names(task)
    if settings.options.check and not task.tests:
        raise UsageError(f"{file} has no grader.tests, so there are no checks to choose from.")
    if settings.audit:
        from pytest_coral.audit import probes

        return [Item(file, task, SEED, probe=name) for name in probes.plan(task)]
    items = []
    for submission in settings.submissions:
        if submission.kind == "agent":  # so that a wrong one stops the run before it starts
            format_of(task).agent(task, submission.agent)
        samples = format_of(task).samples(task, submission)
        if samples is None:
            items += [Item(file, task, submission, case) for case in cases]
        else:
            attempted = {case: own for case, own in samples.items() if own}
            if not attempted:
                raise UsageError(f"{submission.name} holds no sample for {file}. Add some.")
            items += [Item(file, task, submission, c, samples=attempted[c]) for c in attempted]
    return items
