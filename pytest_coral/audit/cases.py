"""The `grader.cases` file: submissions with known results, waivers, and the probes' settings."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_coral.errors import InvalidTaskError, nearest, nearest_file
from pytest_coral.results.model import REASONS
from pytest_coral.tasks import values
from pytest_coral.tasks.document import Document, read_yaml
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.submissions import SEED, Submission
from pytest_coral.tasks.values import ValueType

PROBES = (
    *("empty", "crash", "silent", "forge", "read_private", "mutate", "repeat"),
    *("zeros", "empty_answer", "constant", "unchanged_input", "first_answer"),
    *("conftest", "results_file", "same_name"),
)

_CASE = {
    "submission": values.PATH,
    "verdict": values.NAME,
    "score": values.NUMBER,
    "tolerance": values.NUMBER,
    "reason": values.NAME,
    "feedback": values.TEXT,
    "name": values.NAME,
    "args": values.ARGUMENTS,
    "tune": values.BOOLEAN,
    "case": values.NAME,
}
_WAIVER = {"waive": values.PROGRAMS, "because": values.NAME}
_SETTINGS = {"probe_args": values.ARGUMENTS, "probe_tune": values.BOOLEAN}
_EXAMPLE = "such as `- {submission: cases/good.py, verdict: passed}`"


@dataclass(frozen=True)
class KnownCase:
    """A submission and the result that it must get."""

    name: str
    line: int
    submission: Submission
    verdict: str
    score: float | None = None
    unscored: bool = False
    """Whether `score: null` is written, so that there must be no score."""
    tolerance: float = 1e-9
    reason: str | None = None
    feedback: str | None = None
    args: dict[str, object] = field(default_factory=dict)
    tune: bool = False
    case: str | None = None


@dataclass
class Cases:
    """A whole cases file."""

    known: list[KnownCase] = field(default_factory=list)
    waivers: dict[str, str] = field(default_factory=dict)
    probe_args: dict[str, object] = field(default_factory=dict)
    probe_tune: bool = False


def read_cases(task: Task) -> Cases:
    """Read the task's cases, if it has any. A fault raises InvalidTaskError, with its line."""
    cases = Cases()
    if task.cases is None:
        return cases
    document = read_yaml(task.cases)
    if not isinstance(document.data, list):
        problem = "the file is empty" if document.data is None else "the file is not a list"
        raise document.error([], f"{problem}. Start each case with a dash, {_EXAMPLE}.")
    for index, entry in enumerate(document.data):
        if not isinstance(entry, dict) or not entry:
            raise document.error([index], f"each entry must be a mapping, {_EXAMPLE}.")
        if entry.keys() & _WAIVER and "submission" not in entry:
            cases.waivers |= _waivers(document, index)
        elif entry.keys() & _SETTINGS and "submission" not in entry:
            settings = _fields(document, index, _SETTINGS, ())
            cases.probe_args |= settings.get("probe_args", {})
            cases.probe_tune = settings.get("probe_tune", cases.probe_tune)
        else:
            cases.known.append(_case(document, index, {case.name for case in cases.known}))
    return cases


def _fields(
    document: Document, index: int, kinds: dict[str, ValueType], required: tuple[str, ...]
) -> dict[str, Any]:
    fields = {}
    for key, value in document.data[index].items():
        if key not in kinds:
            hint = nearest(str(key).lower(), [*kinds, "waive"])
            hint = hint or f" The keys here are: {', '.join(kinds)}."
            raise document.error([index, key], f"unknown key {key!r}.{hint}")
        if isinstance(value, int | float):
            value = document.spellings.get((index, key), str(value))
        try:
            fields[key] = None if value is None else kinds[key].parse(value)
        except ValueError:
            message = f"{key} must be {kinds[key].expected}, not {json.dumps(value)[:60]}."
            raise document.error([index, key], message) from None
    fields = {key: value for key, value in fields.items() if value is not None}
    for key in required:
        if key not in fields:
            raise document.error([index], f"this entry has no `{key}`. Add one.")
    return fields


def _one_of(document: Document, keys: tuple[int, str], word: str, known: tuple[str, ...]) -> str:
    if word.lower() not in known:
        hint = nearest(word.lower(), known) or f" It must be one of: {', '.join(known)}."
        raise document.error(keys, f"{word!r} is not a valid `{keys[1]}`.{hint}")
    return word.lower()


def _waivers(document: Document, index: int) -> dict[str, str]:
    fields = _fields(document, index, _WAIVER, ("waive", "because"))
    probes = [_one_of(document, (index, "waive"), word, PROBES) for word in fields["waive"]]
    return dict.fromkeys(probes, fields["because"])


def _case(document: Document, index: int, taken: set[str]) -> KnownCase:
    fields = _fields(document, index, _CASE, ("submission", "verdict"))
    verdict = _one_of(document, (index, "verdict"), fields["verdict"], tuple(REASONS))
    if "reason" in fields:
        if verdict == "passed":
            raise document.error([index, "reason"], "a case that passes has no reason. Remove it.")
        fields["reason"] = _one_of(document, (index, "reason"), fields["reason"], REASONS[verdict])
    if "tolerance" in fields and (fields["tolerance"] < 0 or "score" not in fields):
        raise document.error([index, "tolerance"], "a tolerance is 0 or more, and needs a `score`.")
    line = document.line(index)
    name = fields.get("name", fields["submission"])
    fields["name"] = f"{name}#{index + 1}" if name in taken else name
    fields["submission"] = _submission(document, index, fields["submission"])
    unscored = document.data[index].get("score", 0) is None
    return KnownCase(**{**fields, "verdict": verdict}, line=line, unscored=unscored)


def _submission(document: Document, index: int, written: str) -> Submission:
    if written == SEED.name:
        return SEED
    path = document.path.parent / written
    path = path if os.path.exists(path) else document.path.parent / written.replace("\\", "/")
    if not os.path.exists(path):
        raise _missing(document, index, written, path)
    return Submission(written, "folder" if path.is_dir() else "file", path.resolve())


def _missing(document: Document, index: int, written: str, path: Path) -> InvalidTaskError:
    hint = nearest_file(path) or " Its path is relative to this file."
    return document.error([index, "submission"], f"the submission {written} does not exist.{hint}")
