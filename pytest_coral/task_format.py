"""What a kind of task has to provide, so that it gets items, gates, history and reports."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from pytest_coral.errors import InvalidTaskError, UsageError, nearest
from pytest_coral.tasks.model import Case, Needs, Task
from pytest_coral.tasks.submissions import SEED, Submission

if TYPE_CHECKING:
    from pytest_coral.results.artifact import Dataset
    from pytest_coral.results.gates import Gate
    from pytest_coral.results.items import Key
    from pytest_coral.results.model import Result


class Grade(Protocol):
    def __call__(self, submission: Submission = SEED, *, case: str | None = None) -> Result: ...

    def once(self, submission: Submission) -> Result:
        """Grade a submission, or give the result that another probe of this task got for it."""

    def save(self, name: str, text: str) -> None:
        """Keep a file that shows a finding. The report names it."""


class ProbeResult(NamedTuple):
    outcome: Literal["ok", "finding", "not_applicable"]
    detail: str
    """What happened and, for a finding, how to fix the task."""


Probe = Callable[[Grade], ProbeResult]


@dataclass(frozen=True)
class Graded:
    """One submission's results over the cases of one task, at the end of a run."""

    key: Key
    """The names of the task and the submission."""
    results: Sequence[Result]
    cases: Sequence[str | None]
    """Those that have an item, even if it was deselected or left to another shard."""
    gate: Gate
    k: Sequence[int]
    is_shard: bool


@dataclass(frozen=True)
class Summary:
    notes: Sequence[str] = ()
    """Sentences that every report shows."""
    problems: Sequence[str] = ()
    """Sentences that also fail the run."""
    dataset: Dataset | None = None
    """An entry for the report's `datasets`."""


class TaskFormat(ABC):
    """Return an instance of a subclass from the hook `pytest_coral_task_formats`."""

    name: str
    file_pattern: str = ""
    """A glob for the names of the files that define such a task."""
    owns_folder: bool = False
    """Whether all else in the folder of a task's file belongs to that task."""
    uses_standard_probes: bool = True
    """Whether the audit runs its usual probes, besides the format's own."""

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

    def agent(self, task: Task, name: str) -> Submission:
        """What is graded for the submission `agent:NAME`, or `nop`. Raises UsageError."""
        spec = name if name == "nop" else f"agent:{name}"
        raise UsageError(
            f"The submission {spec} does not exist. It names an agent only for a Harbor task "
            f"folder, which {task.name} is not."
        )

    def samples(
        self, task: Task, submission: Submission
    ) -> Mapping[str, Sequence[Submission]] | None:
        """Where a submission holds many attempts at each case: those, numbered, by case.

        Raises UsageError for a submission that cannot be read.
        """
        return None

    def probes(self, task: Task) -> Mapping[str, Probe]:
        """More probes for the audit, by name. Each gets a function that grades on this task."""
        return {}

    def summary(self, task: Task, graded: Graded) -> Summary:
        """What the report should say about one submission as a whole."""
        gate = graded.gate
        limits = (task.pass_score, gate.min_score, gate.max_score, gate.baseline)
        has_samples = any(result.sample is not None for result in graded.results)
        if has_samples and any(limit is not None for limit in limits):
            text = f"{graded.key}: no gate was applied, as the task format has no `summary`."
            return Summary(problems=[text])
        return Summary()

    @property
    def needs_all_cases(self) -> bool:
        """Whether all of a submission's cases must be in one shard, so that `summary` sees them."""
        return type(self).summary is not TaskFormat.summary

    def needs(self, task: Task, args: Mapping[str, object]) -> Needs:
        """What the machine must provide, for a grading with these arguments."""
        return Needs(task.requires)

    def takes_argument(self, task: Task, name: str) -> bool:
        """Whether `--coral-arg` with this name has a meaning. Others get a warning."""
        return name in task.args or name == "program_file"


class NoSuchCaseError(InvalidTaskError):
    """A case was asked for that the task does not have."""


def no_such_case(task: Task, name: str | None, known: Sequence[str]) -> NoSuchCaseError:
    if name is None and known:
        return NoSuchCaseError(f"{task.name} is graded by case. Name one, such as {known[0]!r}.")
    return NoSuchCaseError(f"{task.name} has no case {name!r}.{nearest(name or '', known)}")
