"""What is known of one check, and the score that the checks add up to."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from ..text import cut
from ..worker.job import Answer

MAX_MESSAGE = 2000
MAX_SHOWN = 20
# Of several reasons for no score, the first here is the one reported.
_GRADERS_FAULTS = ("unavailable", "grader", "missing_evidence")


@dataclass(eq=False)
class Record:
    name: str
    weight: float
    mandatory: bool
    hidden: bool
    takes_score: bool
    outcome: str | None = None
    message: str | None = None
    fraction: float = 1.0
    reason: str | None = None
    """Set where this check leaves the submission with no score."""
    missing_program: bool = False
    scored: Answer = field(default_factory=Answer)
    id: str = ""
    """Its test id, relative to `grader.tests`."""
    shared: bool = False
    is_left_out: bool = False

    def leave_out(self, why: str) -> None:
        """It is skipped for every submission, so it has no part in the score."""
        self.outcome, self.reason, self.weight, self.is_left_out = "skipped", None, 0, True
        self.message = None if self.hidden else cut(why, MAX_MESSAGE)

    def end(self, outcome: str, message: str, reason: str | None = None) -> None:
        """Record what went wrong. The first problem is kept, unless a later one is an error."""
        is_first_error = outcome == "error" and self.outcome != "error"
        if self.outcome in (None, "passed") or is_first_error:
            self.outcome, self.reason = outcome, reason
            self.message = None if self.hidden else cut(message, MAX_MESSAGE)

    @property
    def credit(self) -> float:
        return self.fraction if self.outcome == "passed" else 0.0

    @property
    def is_partial(self) -> bool:
        return self.outcome == "passed" and self.credit < 1

    def to_dict(self) -> dict[str, object]:
        names = ("name", "weight", "credit", "mandatory", "hidden", "message")
        fields = {"outcome": self.outcome or "skipped", **{n: getattr(self, n) for n in names}}
        return fields | {"isolation": "shared" if self.shared and not self.is_left_out else None}


def add_up(records: list[Record]) -> Answer:
    answer: Answer = {"checks": [record.to_dict() for record in records]}
    left_out = sum(record.is_left_out for record in records)
    records = [record for record in records if not record.is_left_out]
    if not records:
        text = "Every check is skipped or expected to fail, so there is nothing to score."
        return {**answer, "reason": "missing_evidence", "feedback": text}
    reason = _reason(records)
    scorer = next((record for record in records if record.takes_score), None)
    passed = sum(record.outcome == "passed" for record in records)
    lines = [f"{passed} of {len(records)} checks passed.", *_problems(records)]
    if left_out:
        lines[0] += f" The score leaves out {left_out} that every submission skips."
    if reason:
        if reason in _GRADERS_FAULTS:
            names = [r.name for r in records if r.outcome in (None, "skipped", "error")]
            lines[0] = f"No score, because {names[0]} gave no verdict. {lines[0]}"
        return {**answer, "reason": reason, "feedback": "\n".join(lines)}
    if scorer:
        answer.update(scorer.scored)
        lines = [answer["feedback"], *(lines if len(lines) > 1 else [])]
    else:
        total = math.fsum(record.weight for record in records)
        earned = math.fsum(record.weight * record.credit for record in records)
        if partial := sum(record.is_partial for record in records):
            lines[0] += f" {partial} of those earned only partial credit."
        answer["score"] = earned / total if total else float(passed == len(records))
    return {**answer, "scores": {"eval": answer["score"]}, "feedback": "\n".join(lines).strip()}


def _reason(records: list[Record]) -> str | None:
    """Why there is no score. Faults after the submission has lost its score are ignored."""
    faults: list[str] = []
    for record in records:
        if record.outcome == "failed" and (record.reason or record.mandatory):
            lost = record.reason or "rejected"
            if record.missing_program:
                lost = "missing_program"
            return min(faults, key=_GRADERS_FAULTS.index, default=lost)
        if record.outcome in (None, "skipped", "error"):
            faults.append(record.reason or "missing_evidence")
    if not faults and all(record.missing_program for record in records):
        return "missing_program"
    return min(faults, key=_GRADERS_FAULTS.index, default=None)


def _problems(records: list[Record]) -> list[str]:
    """A paragraph for each check that did not pass; those that cost the score come first."""
    bad = [record for record in records if record.outcome not in ("passed", None)]
    bad.sort(key=lambda record: not (record.reason or record.mandatory))
    lines, seen = [], set()
    for record in bad[:MAX_SHOWN]:
        notes = [mark for mark in ("mandatory", "hidden") if getattr(record, mark)]
        label = f" ({', '.join(notes)})" if notes else ""
        lines.append(f"\n{str(record.outcome).upper()} {record.name}{label}")
        if record.hidden and record.outcome != "failed":
            lines.append("To see why, run it without its `hidden` mark.")
        if record.message:
            lines.append("(as above)" if record.message in seen else record.message)
            seen.add(record.message)
    if len(bad) > MAX_SHOWN:
        lines.append(f"\n{len(bad) - MAX_SHOWN} more checks did not pass.")
    if waiting := sum(record.outcome is None for record in records):
        lines.append(f"\n{waiting} more did not run." if bad else f"{waiting} did not run.")
    partial = [r for r in records if r.is_partial]
    return lines + [f"{r.name} earned {r.credit:.4g} of its weight." for r in partial[:MAX_SHOWN]]
