"""Check a grader's answer against the journal, where limits and faults were noted."""

from __future__ import annotations

import json
import math
import os

from pytest_coral.data import quick_replace
from pytest_coral.engine.outcome import Outcome
from pytest_coral.errors import InvalidTaskError
from pytest_coral.results.model import REASONS, Check, Isolation
from pytest_coral.sdk.coral.sandbox.journal import Notes
from pytest_coral.sdk.coral.sandbox.policy import inside_any
from pytest_coral.sdk.coral.suite.settings import SHARED_CHECKS
from pytest_coral.sdk.coral.worker.job import Answer
from pytest_coral.tasks.files import cache_folder
from pytest_coral.tasks.version import grader_version

# The kinds of note that override the grader, in order of priority, and the reason for each.
_OVERRIDES = {
    "fault": "unavailable",
    "grader": "grader",
    "limit": "limit",
    "rejected": "rejected",
    "timeout": "timeout",
}
_to_json = json.JSONEncoder(ensure_ascii=False).encode


def review(started: Outcome, answer: Answer, notes: Notes) -> Outcome:
    """Complete the outcome of a grading whose worker has ended."""
    sandbox, isolation = started.sandbox, _isolation(notes, started.sandbox)
    # Checks of `grader.shared` run last, so they weaken no other.
    others = {"isolation": [note for note in notes.get("isolation", ()) if note != SHARED_CHECKS]}
    usual = _isolation(others, sandbox)
    if "own_sandbox" in answer:
        sandbox = answer["own_sandbox"]
        isolation = usual = answer.get("isolation", "sealed")
    checks = [Check(**check) for check in answer.get("checks", ())]
    outcome = quick_replace(
        started,
        score=answer.get("score"),
        reason=answer.get("reason"),
        feedback=answer.get("feedback", ""),
        scores=answer.get("scores", {}),
        metadata=answer.get("metadata", {}),
        checks=[quick_replace(c, isolation=isolation if c.isolation else usual) for c in checks],
        warnings=started.warnings + answer.get("warnings", []),
        more_fields=answer.get("more_fields", {}),
        isolation=isolation,
        sandbox=sandbox,
    )
    outcome = _override(outcome, notes) or _check_score(outcome, notes)
    if outcome.reason in REASONS["error"]:
        outcome = quick_replace(outcome, is_unclear=_is_unclear(outcome.reason, notes))
    if gap := _version_gap(outcome, notes):
        # No later grading has this digest, so none will reuse the result.
        inputs = quick_replace(outcome.inputs, external_digest=os.urandom(32).hex())
        outcome = quick_replace(outcome, inputs=inputs, warnings=[*outcome.warnings, gap])
    return outcome


def _isolation(notes: Notes, level: str | None) -> Isolation:
    noted = notes.get("isolation", ())
    if level is None or "none" in noted:
        return "none"
    return "shared" if noted else "sealed"


def _override(outcome: Outcome, notes: Notes) -> Outcome | None:
    for kind, reason in _OVERRIDES.items():
        if kind in notes:
            if reason in REASONS["error"]:
                outcome = quick_replace(outcome, more_fields={})
            return quick_replace(
                outcome, score=None, scores={}, reason=reason, feedback=notes[kind][0]
            )
    return None


def _check_score(outcome: Outcome, notes: Notes) -> Outcome:
    """Keep a finite score. Otherwise, give the most exact reason for having none."""
    exits = notes.get("exit", [])
    if outcome.score is not None and not outcome.reason:
        if math.isfinite(outcome.score):
            kept = [f"{text} The score is kept." for text in exits[:3]]
            return quick_replace(outcome, warnings=outcome.warnings + kept) if kept else outcome
        text = f"The grader's score is {outcome.score}, not a finite number."
        return quick_replace(outcome, score=None, scores={}, reason="grader", feedback=text)
    reason, lines = outcome.reason or "rejected", [outcome.feedback]
    program = outcome.request.program_file
    if program and not outcome.checks and not _was_submitted(program, outcome):
        if reason == "grader" and _failed_to_load(program, outcome.feedback):
            reason, lines = "crashed", []
        if reason in ("rejected", "crashed"):
            reason = "missing_program"
            lines = [f"Program file not found: {program}", *lines]
    lines += [text for text in exits[-1:] if text[:-1] not in outcome.feedback]
    text = "\n".join(dict.fromkeys(filter(None, lines))) or "The grader gave no score."
    return quick_replace(outcome, score=None, reason=reason, feedback=text)


def _was_submitted(program: str, outcome: Outcome) -> bool:
    """Whether the workspace began with this path, or with a link that may lead to it."""
    assert outcome.inputs.listing
    name = os.path.normpath(program)
    return any(
        entry.name == name or (entry.link and name.startswith(f"{entry.name}/"))
        for entry in outcome.inputs.listing.entries
    )


def _failed_to_load(program: str, traceback: str) -> bool:
    """Whether the grader raised because it opened or imported the missing program itself."""
    last, module = traceback.rpartition("\n")[2], program.removesuffix(".py")
    opened = last.startswith("FileNotFoundError") and program in last
    return opened or last == f"ModuleNotFoundError: No module named {module!r}"


def _is_unclear(reason: str | None, notes: Notes) -> bool:
    """Whether the submission may have caused an error.

    The worker says so where it knows. Otherwise, any error counts that came after the submission
    had run or been read, unless the task's own files are wrong.
    """
    if "unclear" in notes:
        return bool(notes["unclear"][0])
    return "received" in notes and reason != "invalid_task"


def _version_gap(outcome: Outcome, notes: Notes) -> str | None:
    """A warning, if the grader version misses something that the grader used."""
    task = outcome.request.task
    try:
        version = grader_version(task)
    except InvalidTaskError:  # it could be read when the grading began
        version = None
    if version is None or version.digest != outcome.inputs.grader_version:
        return (
            "The grader's files changed during this grading, so its result will not be reused. "
            "Grade again, and have the grader write only to its temp and log folders."
        )
    outside = [
        (path, hidden) for path, hidden in notes.get("opened", ()) if not version.covers(path)
    ]
    if not outside:
        return None
    # These have digests of their own: the external digest, and each case's.
    tracked, case = [*task.sandbox.read, cache_folder()], outcome.request.case
    if task.grader.in_host_python:  # our own grader may load the task again
        tracked += [task.file, *task.data_files]
    elif case and case.digest:
        tracked += task.data_files
    covered = list(map(str, tracked))
    untracked = {
        "a file of a hidden check" if is_hidden else os.path.relpath(path, task.folder)
        for path, is_hidden in outside
        if not inside_any(path, covered)
    }
    if not untracked:
        return None
    return (
        f"The grader read {', '.join(sorted(untracked)[:5])}, which the grader version does not "
        "cover, so this result will not be reused. Move each into the task's grader/ "
        "or eval/ folder, or list it in grader.private."
    )


def replace_paths(outcome: Outcome, replacements: list[tuple[str, str]]) -> Outcome:
    """Take temp paths out of the outcome's text, and what strict JSON in UTF-8 cannot hold."""
    names = ("feedback", "scores", "metadata", "warnings", "output")
    data = {name: getattr(outcome, name) for name in names}
    text = _to_json(data | {"checks": list(map(vars, outcome.checks))})
    for old, new in replacements:
        text = text.replace(_to_json(old)[1:-1], _to_json(new)[1:-1])
    data = json.loads(text.encode(errors="replace"), parse_constant=lambda _: None)
    return quick_replace(outcome, **data | {"checks": [Check(**check) for check in data["checks"]]})
