"""Read a CSV file as people's spreadsheets save it, and write it in one standard form."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pytest_coral.errors import UsageError
from pytest_coral.prepare.source import SourceFile

Row = dict[str, str]

_DELIMITERS = ",;\t"
_LINES_BEFORE_THE_HEADER = 20
_NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null"}
_TRUE = {"true", "1", "1.0"}
_FALSE = {"false", "0", "0.0"}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Column:
    """An `id` is never empty and never repeats. `pattern` is what its text must match."""

    kind: Literal["id", "text", "number", "flag"]
    required: bool = False
    pattern: str = ".+"


def read_table(file: SourceFile, columns: Mapping[str, Column]) -> list[Row]:
    """These columns of every row, spelled as pandas writes them: `16.0`, `True`, or empty."""
    delimiter, rows = _cells(file, list(columns))
    numeric = [name for name, column in columns.items() if column.kind == "number"]
    mark = "."
    if delimiter != ",":
        mark = _decimal_mark(file.path, [(n, row[name]) for n, row in rows for name in numeric])
    first_lines: dict[tuple[str, str], int] = {}
    for line, row in rows:
        for name, column in columns.items():
            try:
                row[name] = _standard(row[name], column, mark)
            except ValueError as error:
                raise UsageError(f"{file.path}:{line}: {name} {error}. Correct it.") from None
            if column.kind == "id" and first_lines.setdefault((name, row[name]), line) != line:
                raise UsageError(
                    f"{file.path}:{line}: {name} {row[name]} is on line "
                    f"{first_lines[name, row[name]]} too. Remove one of the rows."
                )
    return [row for _, row in rows]


def write_table(rows: Iterable[Mapping[str, object]], columns: Iterable[str]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(columns), extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def _cells(file: SourceFile, names: Sequence[str]) -> tuple[str, list[tuple[int, Row]]]:
    """The delimiter, and each row's line and cells, leaving out titles and empty rows."""
    lines = io.StringIO(file.text).readlines()
    start, delimiter, header = _find_header(file.path, lines, names)
    places = {name: header.index(name.lower()) for name in names}
    width = max(places.values()) + 1
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for cells in reader:
            line, cells = start + 1 + reader.line_num, [" ".join(cell.split()) for cell in cells]
            if not any(cells):
                continue
            if len(cells) < width or any(cells[len(header) :]):
                raise UsageError(
                    f"{file.path}:{line}: this row has {len(cells)} cells, but the header has "
                    f"{len(header)}. Correct or remove it."
                )
            rows.append((line, {name: cells[place] for name, place in places.items()}))
    except csv.Error as error:
        line = start + 1 + reader.line_num
        raise UsageError(f"{file.path}:{line}: {error}. Look for an unclosed quote.") from None
    if not rows:
        raise UsageError(f"{file.path}: there are no rows under the header. Download it again.")
    return delimiter, rows


def _find_header(path: str, lines: list[str], names: Sequence[str]) -> tuple[int, str, list[str]]:
    """The line and the delimiter that show the most of the names."""
    candidates = [
        (start, delimiter, [cell.strip('" \n').lower() for cell in line.split(delimiter)])
        for start, line in enumerate(lines[:_LINES_BEFORE_THE_HEADER] or [""])
        for delimiter in _DELIMITERS
    ]
    start, delimiter, header = max(candidates, key=lambda c: sum(n.lower() in c[2] for n in names))
    if missing := [name for name in names if name.lower() not in header]:
        raise UsageError(
            f"{path}:{start + 1}: the header lacks {', '.join(missing)}. "
            "Check that this is the right file, with its header row."
        )
    if repeated := [name for name in names if header.count(name.lower()) > 1]:
        raise UsageError(f"{path}:{start + 1}: two columns are called {repeated[0]}. Remove one.")
    while not header[-1]:
        header.pop()
    return start, delimiter, header


def _decimal_mark(path: str, cells: list[tuple[int, str]]) -> str:
    """One file uses one mark throughout. A number such as 1.769 does not show which."""
    marked = [(line, text) for line, text in cells if "." in text or "," in text]
    clear = [text for _, text in marked if not _MAYBE_THOUSANDS.fullmatch(text)]
    if marked and not clear:
        line, text = marked[0]
        raise UsageError(
            f"{path}:{line}: {text} could be {text.replace(',', '.')} or {text[:-4]}{text[-3:]}. "
            "Save the file with commas between cells, decimal points and no thousands separator."
        )
    return max(".,", key="".join(clear).count)


def _standard(text: str, column: Column, mark: str) -> str:
    if not text or (column.kind in ("number", "flag") and text.lower() in _NO_VALUE):
        if column.required or column.kind == "id":
            raise ValueError("has no value")
        return ""
    if column.kind == "number":
        is_number = _NUMBER.fullmatch(text) and set(text) & set(".,") <= {mark}
        if not is_number or math.isinf(float(text.replace(mark, "."))):
            raise ValueError(f"is {text!r}, which is not a number like 1234{mark}5")
        return repr(float(text.replace(mark, ".")))
    if column.kind == "flag":
        if text.lower() not in _TRUE | _FALSE:
            raise ValueError(f"is {text!r}, which is neither True nor False")
        return str(text.lower() in _TRUE)
    if not re.fullmatch(column.pattern, text):
        raise ValueError(f"is {text!r:.80}, which does not match {column.pattern}")
    return text
