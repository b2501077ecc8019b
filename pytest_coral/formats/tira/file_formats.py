"""Check a folder against one of TIRA's formats, and read its rows.

The general formats are read here, because rows have to be matched by id and faults named by
line, in whatever encoding a file was saved. All others are checked by the `tira` package.
"""

from __future__ import annotations

import gzip
import json
import math
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pytest_coral.errors import InvalidTaskError
from pytest_coral.formats.tira import upstream
from pytest_coral.tasks.files import decode_text

_DEFAULT_SIZE_MB = 75

Options = dict[str, Any]
"""A format's `config`, as the card has checked it."""
Parsed = tuple[object, object, str]
"""A row's key, value and text."""


class FormatError(Exception):
    """Files are not in their format. Whose fault that is depends on who wrote them."""


@dataclass(frozen=True)
class Format:
    """A card's format: any one of `names` will do."""

    names: tuple[str, ...]
    config: Options
    keys: tuple[str, ...]
    """Where it is in the card."""

    @property
    def needs_tira(self) -> bool:
        return any(name in upstream.FORMATS for name in self.names)


class DataRow(NamedTuple):
    line: int
    key: Any
    """What no other row may share: an id, a (query, document) pair, or None."""
    value: Any
    """The value field, a document's score or its relevance."""
    text: str


@dataclass(frozen=True)
class RowFile:
    """The rows of the one file that a format looks for."""

    format: str
    file: str
    rows: list[DataRow]

    def write(self, folder: Path) -> Path:
        """Write the rows as clean UTF-8, which any reader copes with."""
        folder.mkdir(parents=True, exist_ok=True)
        data = "".join(f"{row.text}\n" for row in self.rows).encode()
        (folder / self.file).write_bytes(gzip.compress(data) if self.file.endswith(".gz") else data)
        return folder


def read(folder: Path, expected: Format) -> RowFile | None:
    """Check a folder, and return its rows where the format that it matches is a general one."""
    names = [name for name in expected.names if name != "ir_metadata"]
    if len(names) < len(expected.names):  # TIRA asks for this one on top of any other.
        _read_as("ir_metadata", folder, expected.config)
    problems = []
    for name in names:
        try:
            return _read_as(name, folder, expected.config)
        except FormatError as error:
            problems.append(str(error))
    if problems:
        raise FormatError(" Or: ".join(problems))
    return None


def as_text(value: object) -> str | None:
    """An id or a label in one spelling, so that 7, 7.0 and "7" are the same. Else None."""
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    if isinstance(value, float):
        return str(value) if math.isfinite(value) else None
    return value.strip() if isinstance(value, str) else None


def lines_of(file: Path, max_size_mb: int = _DEFAULT_SIZE_MB) -> Iterator[tuple[int, str]]:
    """The lines of a text file that are not blank, with their numbers."""
    limit = max_size_mb * 2**20
    packed = file.suffix == ".gz"
    max_bytes = 20 * limit if packed else limit  # TIRA limits only the compressed size.
    try:
        with gzip.open(file) if packed else file.open("rb") as stream:
            data = stream.read(max_bytes + 1)
        if len(data) > max_bytes or file.stat().st_size > limit:
            raise FormatError(f"{file.name} is too large for `max_size_mb`, {max_size_mb}.")
        text = decode_text(data, file.name)
    except (OSError, EOFError, zlib.error) as error:
        raise FormatError(f"{file.name} cannot be read: {error}") from None
    except InvalidTaskError as error:
        raise FormatError(str(error)) from None
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            yield number, line.lstrip("\ufeff")  # Files that were joined keep each one's mark.


def _read_as(name: str, folder: Path, config: Options) -> RowFile | None:
    if name in upstream.FORMATS:
        if problem := upstream.format_problems([(folder, [name], config)])[0]:
            raise FormatError(problem)
        return None
    if name == "arbitrary":
        return None
    parse, min_rows = _GENERAL[name]
    file = _the_file(folder, name)
    rows: list[DataRow] = []
    seen: dict[object, int] = {}
    for number, line in lines_of(file, config.get("max_size_mb", _DEFAULT_SIZE_MB)):
        try:
            key, value, text = parse(line, config)
        except FormatError as error:
            raise FormatError(f"{file.name}:{number}: {error}") from None
        if key is not None and seen.setdefault(key, number) != number:
            raise FormatError(
                f"{file.name}:{number}: {key!r} is repeated from line {seen[key]}. Keep one."
            )
        rows.append(DataRow(number, key, value, text))
    if name in ("run.txt", "qrels.txt"):
        queries, min_queries = len({row.key[0] for row in rows}), config.get("minimum_queries", 3)
        if queries < min_queries:
            raise FormatError(f"{file.name} has {queries} queries; TIRA asks for {min_queries}.")
    else:
        min_rows = max(config.get("minimum_lines", min_rows), 1)
    if len(rows) < min_rows:
        raise FormatError(f"{file.name} has {len(rows)} rows; TIRA asks for {min_rows}.")
    if name == "*.tsv":
        for row in rows:
            if row.value != rows[0].value:
                problem = f"{row.value} columns, where the first row has {rows[0].value}."
                raise FormatError(f"{file.name}:{row.line}: {problem}")
    return RowFile(name, file.name, rows)


def _the_file(folder: Path, pattern: str) -> Path:
    names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    found = [name for name in names if Path(name.removesuffix(".gz")).match(pattern)]
    if len(found) != 1:
        there = ", ".join(f"{name}/" if (folder / name).is_dir() else name for name in names[:10])
        raise FormatError(
            f"There must be exactly one {pattern} file, outside any folder. Found: "
            f"{there or 'nothing'}."
        )
    return folder / found[0]


def _json_line(line: str, config: Options) -> Parsed:
    line = line.strip()
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "too large or too deep")
        raise FormatError(f"this is not JSON ({cause}). Write one JSON object a line.") from None
    keyed = [config[option] for option in ("id_field", "value_field") if option in config]
    for field in [*config.get("required_fields", ()), *keyed]:
        if not isinstance(record, dict):
            raise FormatError("this is not a JSON object. Write one object a line.")
        if str(field) not in record:
            raise FormatError(f"the field {field!r} is missing.")
    if not keyed:
        return None, record, line
    key = as_text(record[keyed[0]])
    if key is None:
        raise FormatError(f"the field {keyed[0]!r} must be text or a number.")
    return key, record[keyed[1]], line


def _tsv_line(line: str, _config: Options) -> Parsed:
    if "\t" not in line:
        raise FormatError("there is only one column. Separate columns with tabs.")
    return None, line.count("\t") + 1, line


def _run_line(line: str, _config: Options) -> Parsed:
    query, _, document, rank, score, _ = columns = _columns(line, "query Q0 doc rank score system")
    _number(int, rank, "the rank must be a whole number")
    value = _number(float, score, "the score must be a finite number")
    return (query, document), value, " ".join(columns)


def _qrels_line(line: str, _config: Options) -> Parsed:
    query, _, document, relevance = columns = _columns(line, "query 0 doc relevance")
    value = _number(int, relevance, "the relevance must be a whole number")
    return (query, document), value, " ".join(columns)


def _columns(line: str, names: str) -> list[str]:
    columns = line.split()
    if len(columns) != len(names.split()):
        raise FormatError(f"{len(columns)} columns. Write `{names}`, separated by spaces.")
    return columns


def _number(kind: Callable[[str], float], text: str, rule: str) -> float:
    with suppress(ValueError, OverflowError):
        if math.isfinite(number := kind(text)):
            return number
    raise FormatError(f"{rule}, not {text[:40]!r}.")


_GENERAL = {  # Each format's parser, and the fewest lines that TIRA accepts.
    "*.jsonl": (_json_line, 2),
    "*.tsv": (_tsv_line, 5),
    "run.txt": (_run_line, 5),
    "qrels.txt": (_qrels_line, 10),
}
KNOWN_FORMATS = frozenset({*_GENERAL, "arbitrary", *upstream.FORMATS})
