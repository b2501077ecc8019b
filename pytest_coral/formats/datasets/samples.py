"""Turn a samples file into one submission for each sample."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from msgspec import Struct

from pytest_coral.errors import UsageError, nearest
from pytest_coral.formats.datasets.problems import Problems
from pytest_coral.formats.datasets.records import BadFileError, Record, read_records
from pytest_coral.sdk.coral.samples.replies import extract_code
from pytest_coral.tasks.submissions import Submission

PROGRAM = "solution.py"
"""It follows the problem's prompt."""
WHOLE_PROGRAM = "whole_program.py"
"""It runs without the prompt."""
COMPILED = {"c": "solution.c", "cpp": "solution.cpp"}


class _Sample(Struct):
    solution: str | None = None
    completion: str | None = None
    language: Literal["python", "c", "cpp"] = "python"


def sample(name: str, file: str, code: str, number: int | None = None) -> Submission:
    return Submission(name, "files", files=((file, code),), sample=number)


def read_samples(name: str, path: Path, problems: Problems) -> dict[str, list[Submission]]:
    """Each problem's samples, in the order of the file. Raises UsageError."""
    found: dict[str, list[Submission]] = {task_id: [] for task_id in problems.texts}
    try:
        for record in read_records(path):
            if (task_id := record.task_id()) not in found:
                hint = _hint(task_id, found)
                raise record.error(f"{problems.path.name} has no problem {task_id!r}.{hint}")
            file, code = _program(record, problems, task_id)
            found[task_id].append(sample(name, file, code, len(found[task_id])))
    except BadFileError as error:
        raise UsageError(str(error)) from None
    if not any(found.values()):
        raise UsageError(f"{path}: there is no sample in it. Put one JSON object on each line.")
    return found


def _hint(task_id: str, known: Iterable[str]) -> str:
    """A name with another number is another problem, and not a misspelling."""
    alike = [name for name in known if re.findall(r"\d+", name) == re.findall(r"\d+", task_id)]
    return nearest(task_id, alike) or " Check that the two files belong together."


def _program(record: Record, problems: Problems, task_id: str) -> tuple[str, str]:
    given = record.convert(_Sample, "a sample")
    file, code = WHOLE_PROGRAM, given.solution
    if code is None:
        file, code = PROGRAM, given.completion
    if code is None:
        raise record.error("the sample has no `completion` and no `solution`. Add one, as text.")
    if given.language == "python":
        return file, code
    if problems.format != "stdio":
        raise record.error(f"{task_id} calls a Python function, so its samples must be Python.")
    return COMPILED[given.language], extract_code(code, language=given.language)
