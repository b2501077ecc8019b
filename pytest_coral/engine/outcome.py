"""What the engine gives back: a score, or the reason why there is none. It holds no verdict."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from pytest_coral.engine.request import Request
from pytest_coral.errors import NoScoreError
from pytest_coral.results.model import Check, Isolation
from pytest_coral.results.times import timestamp
from pytest_coral.tasks.workspace import Listing


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """What went into a score, beyond its request. A grading that failed early lacks some."""

    grader_version: str | None = None
    listing: Listing | None = None
    """The files of the workspace."""
    python: str | None = None
    packages: str | None = None
    """A digest of the names and versions of the installed packages."""
    external_digest: str | None = None
    """A digest of the variables and files that the sandbox lets in from outside the task."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """The fields that it shares with `Result` have the same meanings there."""

    request: Request
    inputs: Inputs = Inputs()
    score: float | None = None
    reason: str | None = None
    is_unclear: bool = False
    """Whether the submission may have caused the grader's error."""
    feedback: str = ""
    scores: dict[str, float | None] = field(default_factory=dict)
    metadata: dict[str, object] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    more_fields: Mapping[str, Mapping[str, object] | None] = field(default_factory=dict)
    """Fields of the result that only some graders fill in."""
    output: str = ""
    isolation: Isolation = "none"
    sandbox: str | None = None
    logs: str | None = None
    workspace: str | None = None
    started_at: str | None = field(default_factory=timestamp)
    duration_s: float = 0.0
    cached: bool = False

    def stopped_by(self, error: NoScoreError) -> Self:
        return replace(
            self,
            score=None,
            reason=error.reason,
            is_unclear=error.is_unclear,
            feedback=error.feedback,
        )
