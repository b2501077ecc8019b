"""`grader.lock`: the grader version that passed an audit, and the means to see what has changed."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from pytest_coral.errors import InvalidTaskError
from pytest_coral.results.items import short_digest
from pytest_coral.tasks.files import read_text, write_atomic
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.names import task_argument
from pytest_coral.tasks.validation import Mismatch, convert, dotted
from pytest_coral.tasks.version import GraderVersion, grader_version

SCHEMA = 1
_MAX_NAMED = 20


class _Lock(msgspec.Struct, kw_only=True):
    schema: int
    task: object = None
    """Its name, for people. Nothing reads it."""
    grader_version: str
    files: dict[str, str]
    settings: dict[str, object]


def objection(entries: Sequence[Mapping[str, object]]) -> str | None:
    """Why an audit with these entries does not allow approval; None if it does."""
    if any(entry.get("reason") == "unavailable" for entry in entries):
        return "this machine cannot run it. Audit it on one that can"
    if any(entry["verdict"] in ("failed", "error") for entry in entries):
        return "its audit is not clean. Fix the grader, or waive the probe in the cases file"
    # A grader that rejects everything passes the probes, and the cases that are meant to fail.
    if not any(entry.get("scored") for entry in entries):
        return "no submission was seen to get a score. Add a passing one to grader.cases"
    return None


def approve(task: Task, audited: GraderVersion) -> Path:
    """Lock the version that was audited. Raises InvalidTaskError if it is no longer the task's."""
    if changed := differences(audited, grader_version(task)):
        raise InvalidTaskError(f"The grader changed during its audit: {changed}. Audit it again.")
    lock = _Lock(
        schema=SCHEMA,
        task=task.name,
        grader_version=audited.digest,
        files=audited.files,
        settings=audited.settings,
    )
    try:
        write_atomic(task.lock_file, json.dumps(msgspec.structs.asdict(lock), indent=2) + "\n")
    except OSError as error:
        raise InvalidTaskError(
            f"{task.lock_file}: cannot write it: {error.strerror}. Make its folder writable."
        ) from None
    return task.lock_file


def verify(task: Task) -> None:
    """Raise InvalidTaskError, naming what differs, unless the grader is the approved one."""
    locked, current = read_lock(task), grader_version(task)
    if locked.digest != current.digest:
        changed = differences(locked, current) or "the lock's own grader_version was edited"
        raise InvalidTaskError(
            f"{task.lock_file}: the grader is version {short_digest(current.digest)}, but "
            f"{short_digest(locked.digest)} was approved: {changed}. Undo that, or review it and "
            f"run `{_command(task)}`."
        )


def read_lock(task: Task) -> GraderVersion:
    """The approved version."""
    path = task.lock_file
    if not os.path.lexists(path):
        raise InvalidTaskError(
            f"{path} does not exist, so no grader is approved. Run `{_command(task)}`."
        )
    again = f"Restore it from version control, or run `{_command(task)}`."
    try:
        data = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        line = getattr(error, "lineno", 1)
        raise InvalidTaskError(f"{path}:{line}: the lock is not valid JSON. {again}") from None
    data = data if isinstance(data, dict) else {}
    if isinstance(data.get("schema"), int) and data["schema"] > SCHEMA:
        raise InvalidTaskError(f"{path}: a later release wrote this lock. Upgrade pytest-coral.")
    try:
        lock = convert(data, _Lock)
    except Mismatch as wrong:
        raise InvalidTaskError(
            f"{path}: the lock has no valid `{dotted(wrong.keys)}`. {again}"
        ) from None
    return GraderVersion(lock.grader_version, lock.files, lock.settings)


def differences(old: GraderVersion, new: GraderVersion) -> str:
    """The files and settings that differ, in words. Values are not shown: they may be secret."""
    found = _compare(old.files, new.files, "")
    found += _compare(old.settings, new.settings, "the setting ")
    more = f", and {len(found) - _MAX_NAMED} more" if len(found) > _MAX_NAMED else ""
    return ", ".join(found[:_MAX_NAMED]) + more


def _compare(old: Mapping[str, object], new: Mapping[str, object], prefix: str) -> list[str]:
    found = []
    for name in sorted({*old, *new}):
        if name not in old:
            found.append(f"{prefix}{name} was added")
        elif name not in new:
            found.append(f"{prefix}{name} was removed")
        elif json.dumps(old[name], sort_keys=True) != json.dumps(new[name], sort_keys=True):
            found.append(f"{prefix}{name} was changed")
    return found


def _command(task: Task) -> str:
    return f"coral audit {shlex.quote(task_argument(os.path.relpath(task.file)))} --approve"
