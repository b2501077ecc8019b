"""What the engine is asked to do. A request is plain data, so it can be sent to another process."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pytest_coral.errors import UsageError, nearest
from pytest_coral.tasks.model import Case, Needs, Task
from pytest_coral.tasks.names import display_path, item_id, item_name
from pytest_coral.tasks.submissions import SEED, Submission

SANDBOX_LEVELS: dict[str, list[str | None]] = {
    "auto": ["namespaces", "landlock", None],
    "require": ["namespaces", "landlock"],
    "namespaces": ["namespaces"],
    "landlock": ["landlock"],
    "off": [None],
}
"""For each value of the sandbox option, the levels to try, in order."""


@dataclass(frozen=True)
class Options:
    """What the user can vary about a grading."""

    args: dict[str, object] = field(default_factory=dict)
    """Overrides for `grader.args`."""
    tune: bool = False
    with_packages: tuple[str, ...] = ()
    sandbox: str = "auto"
    timeout: float | None = None
    """A limit that applies where it is smaller than the task's own."""
    keep: bool = False
    check: str | None = None
    coral_dir: Path = field(default_factory=lambda: Path(".coral").absolute())
    hide: tuple[Path, ...] = ()
    """More folders that no submission may read, such as those of the run's other submissions."""
    pdb: bool = False
    trace_stdout: bool = False
    """Whether the trace event of a program holds what it printed."""

    def __post_init__(self) -> None:
        seconds = self.timeout or 0
        if not (isinstance(seconds, int | float) and 0 <= seconds < math.inf):
            raise UsageError(f"A timeout is a number of seconds, or 0 for none, not {seconds!r}.")
        if self.sandbox not in SANDBOX_LEVELS:
            hint = nearest(self.sandbox, SANDBOX_LEVELS)
            choices = ", ".join(SANDBOX_LEVELS)
            raise UsageError(f"The sandbox is one of {choices}, not {self.sandbox!r}.{hint}")
        try:
            json.dumps(self.args, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise UsageError(f"A grader's arguments must be JSON data: {error}.") from None

    def timeout_for(self, task: Task) -> float:
        """The seconds that a submission gets; 0 is no limit."""
        seconds = min(filter(None, (task.timeout, self.timeout)), default=0)
        if seconds == int(seconds):
            return int(seconds)  # results are compared as JSON, in which 60 and 60.0 differ
        return seconds


@dataclass(frozen=True, kw_only=True)
class Request:
    """All that one grading needs."""

    task: Task
    file: Path
    """The task's file as the user reached it, which results are named after."""
    needs: Needs
    options: Options
    submission: Submission = SEED
    case: Case | None = None
    repeat: int = 1
    attempts: tuple[dict[str, object], ...] = ()
    """The earlier attempts that `read_attempts` gives the grader."""

    @cached_property
    def id(self) -> str:
        return item_id(self.file, item_name(self.submission.name, self.case_name))

    @cached_property
    def task_path(self) -> str:
        return display_path(self.file.parent)

    @property
    def case_name(self) -> str | None:
        return self.case.name if self.case else None

    @property
    def args(self) -> dict[str, object]:
        return self.task.args | self.options.args

    @property
    def program_file(self) -> str | None:
        name = self.args.get("program_file")
        return None if name is None else str(name)

    @property
    def timeout(self) -> float:
        return self.options.timeout_for(self.task)
