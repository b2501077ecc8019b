"""What a run can vary about a grading."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_coral.errors import UsageError, nearest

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
    args: dict[str, Any] = field(default_factory=dict)
    """Overrides for `grader.args`."""
    tune: bool = False
    with_packages: tuple[str, ...] = ()
    sandbox: str = "auto"
    timeout: float | None = None
    """A limit that applies where it is smaller than the task's own."""
    keep: bool = False
    check: str | None = None
    coral_dir: Path = Path(".coral")
    hide: tuple[Path, ...] = ()
    """More folders that no submission may read, such as those of the run's other submissions."""
    parallel: int = 1
    """How many gradings run at once, so that numeric libraries can share out the cores."""
    pdb: bool = False
    echo: Callable[[str], None] | None = None
    """Gets the grader's and the submission's output as it comes."""
    progress: Callable[[str], None] | None = None
    """Gets a line when a set-up starts."""
    setup_output: Callable[[str], None] | None = None
    """Gets each set-up command, and each line that it prints."""

    def limit(self, own: float) -> float:
        """The seconds allowed for one grading of a task with this timeout; 0 is no limit."""
        seconds = min(filter(None, (own, self.timeout)), default=0)
        return int(seconds) if seconds == int(seconds) else seconds

    def __post_init__(self) -> None:
        seconds = self.timeout or 0
        if not (isinstance(seconds, int | float) and 0 <= seconds < float("inf")):
            raise UsageError(f"A timeout is a number of seconds, or 0 for none, not {seconds!r}.")
        if self.sandbox not in SANDBOX_LEVELS:
            hint = nearest(self.sandbox, SANDBOX_LEVELS)
            choices = ", ".join(SANDBOX_LEVELS)
            raise UsageError(f"The sandbox is one of {choices}, not {self.sandbox!r}.{hint}")
