"""For graders of predictions: open the task's data set, and match an answer's rows by id."""

from __future__ import annotations

import hashlib
import json
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import GraderUnavailable

_IDS_SHOWN = 3


@dataclass(frozen=True)
class Dataset:
    """Absolute paths for the submission, and what the data is."""

    train: str
    test: str
    note: str
    comparable: bool


def open_dataset(
    workspace: str | os.PathLike[str], args: Mapping[str, Any], answers: Path
) -> Dataset:
    """Check that the arguments `train_file` and `test_file` exist and go with these answers."""
    train, test = (Path(workspace, args[key]) for key in ("train_file", "test_file"))
    record = test.with_name("about.json")
    for path in (train, test, record, answers):
        if not path.is_file():
            raise GraderUnavailable(f"The task's data lacks {path.name}. Run its prepare.py.")
    about = json.loads(record.read_bytes())
    if about["schema"] != 1:
        raise GraderUnavailable("A later pytest-coral prepared this task's data. Upgrade.")
    if about["answers_sha256"] != hashlib.sha256(answers.read_bytes()).hexdigest():
        raise GraderUnavailable(
            f"{answers.name} is not the file that was installed with the task's data. "
            "Run its prepare.py again."
        )
    return Dataset(str(train), str(test), about["note"], about["comparable"])


def match_rows(
    frame: Any, id_column: str, ids: Sequence[str], columns: Sequence[str]
) -> dict[str, list[Any]]:
    """Each column's values in the order of `ids`.

    Raises AssertionError, which rejects the submission, unless `frame` is a pandas DataFrame
    with these columns and exactly one row for each id.
    """
    if (kind := type(frame).__name__) != "DataFrame":
        raise AssertionError(f"The answer must be a pandas DataFrame, not a {kind}")
    for name in (id_column, *columns):
        if (count := list(frame.columns).count(name)) != 1:
            raise AssertionError(f"The answer must have one column {name}, but has {count}")
    given = frame[id_column].tolist()
    for value in given:
        if not isinstance(value, str):
            raise AssertionError(f"{id_column} must be text like {ids[0]!r}, not {value!r:.80}")

    counts, known = Counter(given), set(ids)
    problems = {
        "missing": [each for each in ids if each not in counts],
        "repeated": [each for each, count in counts.items() if count > 1],
        "unknown": [each for each in counts if each not in known],
    }
    if any(problems.values()):
        found = "; ".join(_summary(problem, each) for problem, each in problems.items() if each)
        raise AssertionError(f"The answer must have one row for each {id_column}: {found}")
    rows = {each: row for row, each in enumerate(given)}
    values = {name: frame[name].tolist() for name in columns}
    return {name: [values[name][rows[each]] for each in ids] for name in columns}


def _summary(problem: str, ids: list[str]) -> str:
    shown = ", ".join(f"{each:.80}" for each in ids[:_IDS_SHOWN])
    return f"{len(ids)} {problem} ({shown}{', ...' if len(ids) > _IDS_SHOWN else ''})"
