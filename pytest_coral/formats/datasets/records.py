"""Read a problems file or a samples file: JSON lines or a JSON list, gzipped or not."""

from __future__ import annotations

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from pytest_coral.sdk.coral.text import size

T = TypeVar("T")

MAX_BYTES = 2**30
"""Of a file's text, after it is decompressed."""
_SPACE = re.compile(r"\s*")


class BadFileError(Exception):
    """Its message names the file and the line. Whose mistake it is depends on the kind of file."""


class Record(NamedTuple):
    path: Path
    line: int
    text: str
    data: dict[str, object]

    def error(self, problem: str) -> BadFileError:
        return BadFileError(f"{self.path}:{self.line}: {problem}")

    def convert(self, kind: type[T], what: str) -> T:
        try:
            return msgspec.convert(self.data, kind)
        except msgspec.ValidationError as error:
            problem = str(error).replace("Object missing required field", "it lacks the key")
            raise self.error(f"this is not {what}: {problem}. Correct the line.") from None

    def task_id(self) -> str:
        name = self.data.get("task_id", self.data.get("problem_id"))
        if type(name) not in (str, int) or name == "":
            raise self.error("the key `task_id` is missing, or is not text or a number. Add it.")
        return str(name)


def read_records(path: Path) -> Iterator[Record]:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
            _check_size(path, stream)
            lines = _numbered_lines(path, stream)
            for number, line in lines:
                if line.lstrip().startswith("["):
                    rest = "".join(text for _, text in lines)
                    yield from _list_items(path, number, line + rest)
                elif line.strip():
                    yield _parse_line(path, number, line.strip())
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise BadFileError(f"{path}: cannot read it ({cause}). Check the file.") from None


def _check_size(path: Path, stream: io.BufferedIOBase) -> None:
    """Before any of it is kept: a small gzip file can hold more than the machine's memory."""
    while stream.read(2**20):
        if stream.tell() > MAX_BYTES:
            raise BadFileError(f"{path}: it holds more than {size(MAX_BYTES)} of text. Split it.")
    stream.seek(0)


def _numbered_lines(path: Path, stream: io.BufferedIOBase) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(stream, 1):
        try:
            yield number, line.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise BadFileError(f"{path}:{number}: this is not UTF-8. Save it as that.") from None


def _parse_line(path: Path, number: int, line: str) -> Record:
    try:
        return _record(path, number, line, json.loads(line))
    except (ValueError, RecursionError) as error:
        raise _not_json(path, number, error) from None


def _list_items(path: Path, first_line: int, text: str) -> Iterator[Record]:
    """Decode the items one at a time, to know the line of each."""
    decoder, line, counted = json.JSONDecoder(), first_line, 0

    def skip_space(at: int) -> int:
        space = _SPACE.match(text, at)
        return space.end() if space else at

    at = skip_space(text.index("[") + 1)
    while not (text.startswith("]", at) and skip_space(at + 1) == len(text)):
        line, counted = line + text.count("\n", counted, at), at
        try:
            data, end = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise _not_json(path, first_line + error.lineno - 1, error) from None
        except (ValueError, RecursionError) as error:
            raise _not_json(path, line, error) from None
        yield _record(path, line, text[at:end], data)
        at = skip_space(end)
        if text.startswith(",", at):
            at = skip_space(at + 1)


def _record(path: Path, line: int, text: str, data: object) -> Record:
    if not isinstance(data, dict):
        raise BadFileError(f'{path}:{line}: this is not a JSON object. Write {{"task_id": ...}}.')
    return Record(path, line, text, data)


def _not_json(path: Path, line: int, error: Exception) -> BadFileError:
    cause = str(error)
    if isinstance(error, json.JSONDecodeError):
        cause = f"{error.msg.removesuffix(' at').lower()} at column {error.colno}"
    return BadFileError(
        f"{path}:{line}: this is not valid JSON: {cause}. Put one whole JSON object on each line."
    )
