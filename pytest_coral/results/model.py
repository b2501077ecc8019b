"""The result of one grading. Its fields are those of a result in the JSON report."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pytest_coral.data import known_fields
from pytest_coral.errors import NoScoreError

Verdict = Literal["passed", "failed", "error"]
Isolation = Literal["sealed", "shared", "none"]
Fault = Literal["submission", "unclear", "grader", "machine"]

REASONS = {
    "passed": (),
    "failed": (
        *("below_threshold", "regressed", "checks_failed"),  # These come with a score.
        *("rejected", "missing_program", "crashed", "timeout", "limit"),
    ),
    "error": ("invalid_task", "setup", "unavailable", "grader", "missing_evidence"),
}


def verdict_for(reason: str | None) -> Verdict:
    if reason is None:
        return "passed"
    return "error" if reason in REASONS["error"] else "failed"


@dataclass(frozen=True)
class Check:
    """One check of a test suite, or one rule of a task pack."""

    name: str
    outcome: Literal["passed", "failed", "skipped", "error"]
    weight: float = 1
    credit: float = 0.0
    """The part of its weight that it earned, from 0 to 1."""
    mandatory: bool = False
    hidden: bool = False
    message: str | None = None
    isolation: Isolation | None = None
    """What held for this check. None in a result that was stored without it."""

    @property
    def is_left_out(self) -> bool:
        """Whether every submission skips it, so that it has no part in a score or a verdict."""
        return self.outcome == "skipped" and not self.weight


@dataclass(frozen=True, kw_only=True)
class Result:
    """One run of one grader on one submission. Every value in it is strict JSON data."""

    id: str
    """The item's id. It can change with pytest's root folder, so nothing is matched by it."""
    task: str
    task_path: str
    """The task's folder, relative to the working folder where it lies under it."""
    case: str | None = None
    """The part of the task that was graded: a pack's or a data set's task_id, or a TIRA split."""
    sample: int | None = None
    """Which of a samples file's attempts at that problem this is, from 0."""
    submission: str
    submission_digest: str | None = None
    """The names, modes and content of the workspace; None if it was never read."""
    grader_version: str | None = None
    """A digest of all that decides a score; None if the task is invalid."""
    verdict: Verdict
    reason: str | None = None
    score: float | None = None
    fault: Fault | None = None
    """Who is responsible for a missing score. It follows from the verdict and the reason, except
    for `unclear`: the grader raised after it had received the submission's output."""
    direction: Literal["maximize", "minimize"] = "maximize"
    loss_is_zero: bool | None = None
    """Whether a loss on this task counts as 0 in a mean, as no score can be worse."""
    feedback: str = ""
    """All the text meant for the submission's author."""
    scores: dict[str, float | None] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    conditions: dict[str, Any] = field(default_factory=dict)
    """`args`, `tune`, `timeout`, `python` and `packages`; `case`, if that has a digest."""
    isolation: Isolation = "none"
    """What really kept the submission from the grader."""
    sandbox: str | None = None
    duration_s: float = 0.0
    cached: bool = False
    """Whether it was reused from the history."""

    repeat: int = 1
    """Which of the item's gradings this is, from 1."""
    started_at: str | None = None
    gate: str | None = None
    """The gate's finding in words, or None where no gate is set."""
    success: bool | None = None
    """Whether this grading, taken alone, meets the threshold or passes its checks. The verdict
    depends on the mean of the repeats, so pass@k counts this."""
    baseline: dict[str, Any] | None = None
    """How the result compares with the baseline, where one is given."""
    warnings: list[str] = field(default_factory=list)
    output: str = ""
    """What the grader and the submission printed, cut in the middle where it is long."""
    logs: str | None = None
    """The folder of what the grader left in `eval_logs_dir`."""
    workspace: str | None = None
    """The workspace, where it was kept."""
    pack_run: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "fault", self._whose_fault())
        if self.loss_is_zero is None:  # release 0.1 did not store it
            is_pack = self.pack_run is not None or "case" in self.conditions
            object.__setattr__(self, "loss_is_zero", is_pack)

    def _whose_fault(self) -> Fault | None:
        if self.score is not None:
            return None
        if self.verdict != "error":
            return "submission"
        if self.fault == "unclear":
            return "unclear"
        if self.reason in ("setup", "unavailable"):
            return "machine"
        return "grader"

    def stopped_by(self, error: NoScoreError) -> Result:
        """The same grading, with this error in place of its score."""
        return replace(
            self,
            verdict=verdict_for(error.reason),
            reason=error.reason,
            score=None,
            success=False,
            fault="unclear" if error.is_unclear else None,
            feedback=error.feedback,
        )

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "checks": [dict(vars(check)) for check in self.checks]}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Result:
        """Read a result back, skipping fields that a later release added."""
        checks = [Check(**known_fields(Check, check)) for check in data.get("checks", ())]
        return cls(**{**known_fields(cls, data), "checks": checks})
