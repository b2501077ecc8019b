"""The three kinds of problem, and the file that holds them."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, ValidationError, convert

from pytest_coral.errors import InvalidTaskError
from pytest_coral.formats.datasets.records import BadFileError, Record, read_records
from pytest_coral.tasks.files import Status, is_settled, status_of

Name = Annotated[str, Meta(pattern=r"^[^\W\d]\w*$")]
NameOrEmpty = Annotated[str, Meta(pattern=r"^([^\W\d]\w*)?$")]
NoInputs = Annotated[dict[str, object], Meta(max_length=0)]
"""One problem of MBPP+ has `{}` for an empty list."""


class HumanEvalProblem(Struct):
    prompt: str
    entry_point: Name
    test: str
    canonical_solution: str | None = None

    def own_solution(self) -> str | None:
        return self.canonical_solution and self.prompt + self.canonical_solution


class EvalPlusProblem(Struct):
    prompt: str
    entry_point: Name
    canonical_solution: str
    base_input: Annotated[list[list[object]], Meta(min_length=1)]
    plus_input: list[list[object]] | NoInputs
    atol: float = 0

    def own_solution(self) -> str:
        return self.prompt + self.canonical_solution


class StdioProblem(Struct):
    inputs: Annotated[list[object], Meta(min_length=1)]
    outputs: list[object]
    fn_name: NameOrEmpty | None = None
    solutions: list[str] | str = ""
    """APPS has the list as JSON text."""
    canonical_solution: str | None = None

    def __post_init__(self) -> None:
        self.fn_name = self.fn_name or None  # a table with this column has "" for a program
        if len(self.inputs) != len(self.outputs):
            raise ValueError(f"it has {len(self.inputs)} inputs and {len(self.outputs)} outputs")
        if isinstance(self.solutions, str):
            self.solutions = convert(json.loads(self.solutions or "[]"), list[str])
        pairs = map(_call_test if self.fn_name else _text_test, self.inputs, self.outputs)
        self.inputs, self.outputs = map(list, zip(*pairs, strict=True))

    def own_solution(self) -> str | None:
        return self.canonical_solution or next(iter(self.solutions), None)


Problem = HumanEvalProblem | EvalPlusProblem | StdioProblem


def _text_test(given: object, expected: object) -> tuple[object, object]:
    """A text may be written as a list of its lines."""
    try:
        texts = [convert(text, str | list[str]) for text in (given, expected)]
    except ValidationError:
        raise ValueError("with no fn_name, each input and output must be text") from None
    given, expected = (text if isinstance(text, str) else "\n".join(text) for text in texts)
    return given, expected


def _call_test(given: object, expected: object) -> tuple[object, object]:
    """The arguments are a list, or else text with one JSON value a line, as the output then is."""
    if isinstance(given, list):
        return given, expected
    if not isinstance(given, str):
        raise ValueError("with a fn_name, each input must be a list of arguments, or text")
    try:
        args = [json.loads(line) for line in given.split("\n") if line.strip()]
        return args, json.loads(expected) if isinstance(expected, str) else expected
    except json.JSONDecodeError as error:
        raise ValueError(f"with a fn_name, {error.doc[:40]!r} must be JSON") from None


@dataclass(frozen=True)
class Problems:
    """Each problem is kept as its text, as a large heap would slow the fork of every worker."""

    path: Path
    format: str
    texts: dict[str, tuple[int, str]]
    """By task_id, the line and the JSON."""

    def get(self, task_id: str) -> Problem:
        line, text = self.texts[task_id]
        return _parse(Record(self.path, line, text, json.loads(text)), self.format)


_known: dict[tuple[Path, str | None], tuple[Status, Problems]] = {}


def read_problems(path: Path, format: str | None) -> Problems:
    """Read and check the file, unless it is unchanged. With no `format`, its keys decide."""
    try:
        now, info = time.time_ns(), path.stat()
        status, problems = _known.get((path, format), (None, None))
        if problems is None or status != status_of(info):
            problems = _read(path, format)
            if is_settled(info, now):
                _known[path, format] = status_of(info), problems
    except OSError as error:
        raise InvalidTaskError(f"{path}: cannot read it ({error.strerror}).") from None
    except BadFileError as error:
        raise InvalidTaskError(str(error)) from None
    return problems


def _read(path: Path, format: str | None) -> Problems:
    texts: dict[str, tuple[int, str]] = {}
    for record in read_records(path):
        format = format or _format_of(record)
        if (task_id := record.task_id()) in texts:
            raise record.error(f"{task_id!r} is also on line {texts[task_id][0]}. Keep one.")
        _parse(record, format)
        texts[task_id] = record.line, record.text
    if not (texts and format):
        raise BadFileError(f"{path}: there is no problem in it. Put one JSON object on each line.")
    return Problems(path, format, texts)


def _format_of(record: Record) -> str:
    keys = record.data.keys()
    if keys & {"base_input", "plus_input"}:
        return "evalplus"
    if keys & {"input_output", "inputs", "outputs"}:
        return "stdio"
    if keys & {"test", "entry_point"}:
        return "humaneval"
    hint = " Name the problems file first, then the samples." if "completion" in keys else ""
    raise record.error(
        "this is not a problem: it needs the key `test` (humaneval), `base_input` (evalplus) "
        f"or `inputs` (stdio).{hint}"
    )


def _parse(record: Record, format: str) -> Problem:
    what = f"a problem in the {format} format"
    if format == "humaneval":
        return record.convert(HumanEvalProblem, what)
    if format == "evalplus":
        return record.convert(EvalPlusProblem, what)
    tests = record.data.get("input_output", {})
    try:
        tests = json.loads(tests) if isinstance(tests, str) else tests
    except (ValueError, RecursionError):
        tests = None
    if not isinstance(tests, dict):
        raise record.error("`input_output` must be an object, or its JSON text. Correct it.")
    return record._replace(data=record.data | tests).convert(StdioProblem, what)
