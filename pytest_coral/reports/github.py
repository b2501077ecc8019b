"""Under GitHub Actions: the step summary and annotations, within the runner's limits."""

from __future__ import annotations

import os
from pathlib import Path

from pytest_coral.reports.notes import label, notes, outcome
from pytest_coral.reports.terminal import describe
from pytest_coral.reports.text import plain
from pytest_coral.results.items import failures_of
from pytest_coral.results.model import Result
from pytest_coral.results.report import Report, audit_outcome
from pytest_coral.sdk.coral.text import cut
from pytest_coral.tasks.names import file_of

MAX_SUMMARY_BYTES = 2**20
"""The runner discards a longer summary."""
MAX_ANNOTATIONS = 10
"""Of each level, in a step."""
_MAX_MESSAGE_LENGTH = 2000
"""The runner cuts at 4,096 UTF-16 units, and a character may take two."""


def publish(report: Report) -> list[str]:
    """Write the step summary, and return the annotations, each to be printed on its own line."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return []
    run_notes = notes(report)
    errors = [annotation("error", note.text) for note in run_notes if note.level == "problem"]
    failures = failures_of(report.deciding_items)
    findings = [entry for entry in report.audit if audit_outcome(entry) in ("finding", "error")]
    total = len(errors) + len(failures) + len(findings)
    errors += map(_failure, failures[:MAX_ANNOTATIONS])
    for entry in findings[:MAX_ANNOTATIONS]:
        title = f"Audit of {entry['task']}: {entry['probe']}"
        errors.append(annotation("error", entry.get("detail", ""), title=title))
    if total > MAX_ANNOTATIONS:
        more = f"{total - MAX_ANNOTATIONS + 1:,} more did not pass. The step summary has more."
        errors[MAX_ANNOTATIONS - 1 :] = [annotation("error", more)]
    warnings = _write_summary(report) + [note.text for note in run_notes if note.level == "warning"]
    return errors + [annotation("warning", text) for text in warnings[:MAX_ANNOTATIONS]]


def _write_summary(report: Report) -> list[str]:
    """Add to what the step has written so far. A failure is a warning: the verdict is kept."""
    from pytest_coral.reports.markdown import render

    path = os.environ.get("GITHUB_STEP_SUMMARY")
    if not path:
        return []
    try:
        with open(path, "ab") as summary:
            used = summary.tell()
            text = render(report, max_bytes=MAX_SUMMARY_BYTES - used - 1)
            summary.write((f"\n{text}" if used and text else text).encode())
    except OSError as error:
        return [f"The step summary cannot be written to {path}: {error.strerror}."]
    return []


def _failure(result: Result) -> str:
    title = f"{label(result)} on {result.task}: {outcome(result)}"
    task_file = file_of(result.id)
    candidates = [task_file] if result.verdict == "error" else [result.submission, task_file]
    file = next(filter(None, map(_in_repository, candidates)), None)
    return annotation("error", describe(result), file=file, title=title[:200])


def _in_repository(name: str) -> str | None:
    """A file's path as GitHub knows it: from the root of the checkout."""
    if not os.path.isfile(name):
        return None
    path, root = Path(name).resolve(), Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else None


def annotation(level: str, message: str, *, file: str | None = None, title: str = "coral") -> str:
    """A workflow command of one line, whatever the message holds."""
    settings = ",".join(
        f"{name}={_encode(value).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in (("file", file), ("title", title))
        if value
    )
    return f"::{level} {settings}::{_encode(cut(message, _MAX_MESSAGE_LENGTH))}"


def _encode(text: str) -> str:
    return plain(text).replace("%", "%25").replace("\n", "%0A")
