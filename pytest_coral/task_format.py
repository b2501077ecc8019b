"""What a kind of task has to provide, so that it gets items, gates, history and reports."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from pytest_coral.errors import InvalidTaskError, nearest
from pytest_coral.tasks.model import Case, Needs, Task
from pytest_coral.tasks.submissions import SEED, Submission


class TaskFormat(ABC):
    """Return an instance of a subclass from the hook `pytest_coral_task_formats`."""

    name: str
    file_pattern: str = ""
    """A glob for the names of the files that define such a task."""
    owns_folder: bool = False
    """Whether all else in the folder of a task's file belongs to that task."""

    def find(self, folder: Path, names: Sequence[str]) -> list[Path]:
        """The task files among a folder's files, in a search for tasks."""
        return [folder / name for name in names if fnmatchcase(name, self.file_pattern)]

    def claims(self, file: Path) -> bool:
        """Whether this format should load a file that was found, or that the user named."""
        return fnmatchcase(file.name, self.file_pattern)

    @abstractmethod
    def load(self, file: Path) -> Task:
        """Read and check a task, and name its grader. Raises InvalidTaskError."""

    def cases(self, task: Task) -> list[Case]:
        """The parts of the task that are graded one by one; none if it is graded as a whole."""
        return []

    def case(self, task: Task, name: str | None) -> Case | None:
        """One case as it is now. Override this if listing them all is slow."""
        cases = {case.name: case for case in self.cases(task)}
        if name is None and not cases:
            return None
        if name not in cases:
            raise no_such_case(task, name, list(cases))
        return cases[name]

    def seed(self, task: Task, case: str | None) -> Submission:
        """What is graded where the user names no submission."""
        return SEED

    def samples(
        self, task: Task, submission: Submission
    ) -> Mapping[str, Sequence[Submission]] | None:
        """Where a submission holds many attempts at each case: those, numbered, by case.

        Raises UsageError for a submission that cannot be read.
        """
        return None

    def needs(self, task: Task, args: Mapping[str, object]) -> Needs:
        """What the machine must provide, for a grading with these arguments."""
        return Needs(task.requires)

    def takes_argument(self, task: Task, name: str) -> bool:
        """Whether `--coral-arg` with this name has a meaning. Others get a warning."""
        return name in task.args or name == "program_file"


class NoSuchCaseError(InvalidTaskError):
    """A case was asked for that the task does not have."""


def no_such_case(task: Task, name: str | None, known: Sequence[str]) -> NoSuchCaseError:
    return NoSuchCaseError(f"{task.name} has no case {name!r}.{nearest(name or '', known)}")
