"""From what the grader answered, and what happened around it, to the fields of a result."""

from __future__ import annotations

import json
import math
from dataclasses import replace
from typing import Any

from pytest_coral.hooks import Outcome
from pytest_coral.results.model import REASONS, Check, Isolation
from pytest_coral.sdk.coral.sandbox.journal import hint, refusals
from pytest_coral.sdk.coral.text import cut
from pytest_coral.sdk.coral.worker.job import Answer

MAX_FEEDBACK = 20_000

# The kinds of note that override the grader, the weightiest first, and the reason for each.
_OVERRIDES = {
    "fault": "unavailable",
    "grader": "grader",
    "limit": "limit",
    "rejected": "rejected",
    "timeout": "timeout",
}

Notes = dict[str, list[Any]]


def outcome_of(answer: Answer) -> Outcome:
    return Outcome(
        score=answer.get("score"),
        reason=answer.get("reason"),
        feedback=answer.get("feedback", ""),
        scores=answer.get("scores", {}),
        metadata=answer.get("metadata", {}),
        checks=[Check(**check) for check in answer.get("checks", ())],
        warnings=answer.get("warnings", []),
    )


def settle(outcome: Outcome, notes: Notes, missing_program: str | None) -> Outcome:
    """Apply what overrides a grader. `missing_program` names a program file that is absent."""
    for kind, reason in _OVERRIDES.items():
        if kind in notes:
            pack_run = None if reason in REASONS["error"] else outcome.pack_run
            text = notes[kind][0]
            return replace(
                outcome, score=None, scores={}, reason=reason, feedback=text, pack_run=pack_run
            )
    if outcome.score is not None and not outcome.reason:
        if math.isfinite(outcome.score):
            stands = [f"{text} The score stands." for text in notes.get("exit", ())[:3]]
            return replace(outcome, warnings=outcome.warnings + stands)
        text = f"The grader's score is {outcome.score}, not a finite number."
        return replace(outcome, score=None, scores={}, reason="grader", feedback=text)
    reason, lines = outcome.reason or "rejected", [outcome.feedback]
    if missing_program and not outcome.checks:
        if reason == "grader" and _failed_to_load(missing_program, outcome.feedback):
            reason, lines = "crashed", []
        if reason in ("rejected", "crashed"):
            reason = "missing_program"
            lines = [f"Program file not found: {missing_program}", *lines]
    lines += [text for text in notes.get("exit", ())[-1:] if text[:-1] not in outcome.feedback]
    text = "\n".join(dict.fromkeys(filter(None, lines))) or "The grader gave no score."
    return replace(outcome, score=None, reason=reason, feedback=text)


def _failed_to_load(program: str, traceback: str) -> bool:
    """Whether a grader that opens or imports the program itself has stumbled on its absence."""
    last, module = traceback.rpartition("\n")[2], program.removesuffix(".py")
    opened = last.startswith("FileNotFoundError") and program in last
    return opened or last == f"ModuleNotFoundError: No module named {module!r}"


def is_unclear(reason: str | None, notes: Notes) -> bool:
    """Whether the submission may have caused an error.

    The worker says so where it knows. If it did not, as when it was killed, any error of the
    grader counts that came after the submission's output had reached it.
    """
    if "unclear" in notes:
        return bool(notes["unclear"][0])
    return "received" in notes and reason in ("grader", "missing_evidence")


def advise(
    outcome: Outcome, notes: Notes, usual_paths: list[str] | None, level: str | None = None
) -> str:
    """The feedback, with what to try next. `usual_paths` is None where nothing was confined."""
    lines = [cut(outcome.feedback, MAX_FEEDBACK - 1000)]
    if "tune" in notes:
        lines.insert(0, f"[--tune mode] {notes['tune'][0]}")
    keys = set(notes.get("refusal", ()))
    if usual_paths and outcome.reason in ("rejected", "crashed"):
        keys.update(refusals(outcome.feedback, usual_paths))
    lines.append(hint(keys, level))
    return "\n".join(filter(None, lines))


def isolation(notes: Notes, level: str | None) -> Isolation:
    noted = notes.get("isolation", ())
    return "none" if level is None or "none" in noted else "shared" if noted else "sealed"


def tidy(data: Any, replacements: list[tuple[str, str]]) -> Any:
    """Take temp paths out of JSON data, and what strict JSON in UTF-8 cannot hold."""
    text = json.dumps(data, ensure_ascii=False)
    for old, new in replacements:
        old, new = (json.dumps(part, ensure_ascii=False)[1:-1] for part in (old, new))
        text = text.replace(old, new)
    return json.loads(text.encode(errors="replace"), parse_constant=lambda _: None)
