"""What the observing hooks are given."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pytest_coral.results.model import Result


@dataclass(frozen=True)
class Run:
    """A grading that is about to run or has run."""

    id: str
    task: str
    task_path: str
    submission: str
    case: str | None
    repeat: int
    workspace: Path | None
    """None where the grading got no further than an error, or was reused from the history."""


class Observer(Protocol):
    """Sees a grading, and cannot change it."""

    def pre_run(self, run: Run) -> None: ...

    def trace(self, run: Run, event: dict[str, object]) -> None: ...

    def post_run(self, run: Run, result: Result) -> None: ...
