"""The `grader.cases` file: submissions with known results, waivers, and the probes' settings."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec

from pytest_coral.errors import nearest, nearest_file
from pytest_coral.results.model import REASONS
from pytest_coral.tasks import values
from pytest_coral.tasks.document import Document, read_yaml
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.submissions import SEED, Submission
from pytest_coral.tasks.validation import Mismatch, Record, Respeller, convert

T = TypeVar("T")

PROBES = (
    *("empty", "crash", "silent", "forge", "read_private", "mutate", "repeat"),
    *("zeros", "empty_answer", "constant", "unchanged_input", "first_answer"),
    *("conftest", "results_file", "same_name"),
)
ALL_PROBES = (*PROBES, "equals_everything", "empties_arguments", "mutants")
"""With those that need `grader.imports` or `grader.reference`."""

_EXAMPLE = "such as `- {submission: cases/good.py, verdict: passed}`"


class _CaseEntry(Record):
    submission: values.PathName
    verdict: values.Name
    score: values.Number | None = None
    tolerance: values.Number = 1e-9
    reason: values.Name | None = None
    feedback: values.Text | None = None
    name: values.Name | None = None
    args: values.Arguments = msgspec.field(default_factory=dict)
    tune: values.Boolean = False
    case: values.Name | None = None


class _WaiverEntry(Record):
    waive: values.Names
    because: values.Name


class _ProbeEntry(Record):
    probe_args: values.Arguments = msgspec.field(default_factory=dict)
    probe_tune: values.Boolean | None = None


class KnownCase(_CaseEntry, kw_only=True):
    """A submission and the result that it must get."""

    name: str
    line: int
    source: Submission
    """The file or folder that `submission` names."""
    unscored: bool
    """Whether `score: null` is written, so that there must be no score."""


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
        if entry.keys() & _WaiverEntry.__struct_fields__ and "submission" not in entry:
            waiver = _read_entry(document, index, _WaiverEntry)
            for word in waiver.waive:
                probe = _one_of(document, (index, "waive"), word, ALL_PROBES)
                cases.waivers[probe] = waiver.because
        elif entry.keys() & _ProbeEntry.__struct_fields__ and "submission" not in entry:
            settings = _read_entry(document, index, _ProbeEntry)
            cases.probe_args |= settings.probe_args
            if settings.probe_tune is not None:
                cases.probe_tune = settings.probe_tune
        else:
            cases.known.append(_case(document, index, {case.name for case in cases.known}))
    return cases


def _read_entry(document: Document, index: int, record: type[T]) -> T:
    try:
        data = Respeller(document.spellings).respell(document.data[index], record, (index,))
        return convert(data, record, (index,))
    except Mismatch as error:
        key = error.keys[-1]
        messages = {
            "unknown": f"unknown key {key!r}.{nearest(str(key), ['waive']) or error.hint}",
            "missing": f"this entry has no `{key}`. Add one.",
            "wrong": f"{key} must be {error.expected}, not {json.dumps(error.found)[:60]}.",
        }
        raise document.error(error.keys, messages[error.problem]) from None


def _one_of(document: Document, keys: tuple[int, str], word: str, known: tuple[str, ...]) -> str:
    if word.lower() not in known:
        hint = nearest(word.lower(), known) or f" It must be one of: {', '.join(known)}."
        raise document.error(keys, f"{word!r} is not a valid `{keys[1]}`.{hint}")
    return word.lower()


def _case(document: Document, index: int, taken: set[str]) -> KnownCase:
    entry = _read_entry(document, index, _CaseEntry)
    written = document.data[index]
    entry.verdict = _one_of(document, (index, "verdict"), entry.verdict, tuple(REASONS))
    if entry.reason:
        if entry.verdict == "passed":
            raise document.error([index, "reason"], "a case that passes has no reason. Remove it.")
        entry.reason = _one_of(document, (index, "reason"), entry.reason, REASONS[entry.verdict])
    if written.get("tolerance") is not None and (entry.tolerance < 0 or entry.score is None):
        raise document.error([index, "tolerance"], "a tolerance is 0 or more, and needs a `score`.")
    entry.name = entry.name or entry.submission
    if entry.name in taken:
        entry.name += f"#{index + 1}"
    return KnownCase(
        **msgspec.structs.asdict(entry),
        line=document.line(index),
        source=_submission(document, index, entry.submission),
        unscored=written.get("score", 0) is None,
    )


def _submission(document: Document, index: int, written: str) -> Submission:
    if written == SEED.name:
        return SEED
    path = document.path.parent / written
    if not os.path.exists(path):
        path = document.path.parent / written.replace("\\", "/")
    if not os.path.exists(path):
        hint = nearest_file(path) or " Its path is relative to this file."
        raise document.error(
            [index, "submission"], f"the submission {written} does not exist.{hint}"
        )
    return Submission(written, "folder" if path.is_dir() else "file", path.resolve())
