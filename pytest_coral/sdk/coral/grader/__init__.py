"""What a grader imports."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from ..errors import GraderUnavailable, MissingEvidence, SubmissionError
from .task_grader import TaskGrader

if TYPE_CHECKING:
    from ..harbor import HarborGrader

__all__ = ["GraderUnavailable", "HarborGrader", "MissingEvidence", "SubmissionError", "TaskGrader"]


def __getattr__(name: str) -> object:
    if name == "HarborGrader":  # few graders need it, and every worker imports this module
        return import_module("..harbor", __name__).HarborGrader
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
