"""What the observing hooks are given."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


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
