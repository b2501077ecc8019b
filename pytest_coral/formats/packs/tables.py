"""A pack's tables: their declaration, their rows, and how both are kept in SQLite."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pytest_coral.errors import nearest
from pytest_coral.formats.packs.fields import Field

Row = dict[str, Any]

MAX_COLUMNS = 120
"""A trigger hands a whole row to one function, which SQLite limits to 127 arguments."""

# A `number` column has no affinity, so that SQLite leaves 60 and 60.0 as they are.
_SQL_TYPES = {"text": "TEXT", "integer": "INTEGER", "number": "", "boolean": "", "json": "TEXT"}
_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "text": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "json": (str, int, float, bool, list, dict),
}
_NAME = re.compile(r"(?!sqlite_)[A-Za-z_][A-Za-z0-9_]*", re.IGNORECASE)


@dataclass(frozen=True)
class TableSchema:
    """Columns map to their types. The first is the key, and any other may be null."""

    name: str
    columns: dict[str, str]

    @property
    def key(self) -> str:
        return next(iter(self.columns))

    def holds(self, column: str, value: object) -> bool:
        kind = self.columns[column]
        if kind == "integer" and isinstance(value, float):  # SQLite stores 40.0 there as 40.
            return value.is_integer() and abs(value) < 2**63
        return value is None or type(value) in _PYTHON_TYPES[kind]

    def mistyped(self, values: Sequence[object]) -> list[str]:
        """The columns of a row, as SQLite keeps it, whose values are of another type."""
        found = []
        for (column, kind), value in zip(self.columns.items(), values, strict=True):
            fits = value in (None, 0, 1) if kind == "boolean" else self.holds(column, value)
            if not fits:
                found.append(column)
        return found

    def encode(self, column: str, value: object) -> object:
        if column not in self.columns:
            hint = nearest(column, self.columns)
            raise LookupError(f"The table {self.name!r} has no column {column!r}.{hint}")
        if self.columns[column] == "json" and value is not None:
            return json.dumps(value, allow_nan=False)
        return value

    def decode(self, values: Sequence[object]) -> Row:
        row: Row = dict(zip(self.columns, values, strict=True))
        for column, kind in self.columns.items():
            if kind == "json" and row[column] is not None:
                row[column] = json.loads(row[column])
            elif kind == "boolean" and row[column] is not None:
                row[column] = bool(row[column])
        return row

    def definition(self) -> str:
        """The table, with triggers that report each change, however an action makes it."""
        columns = [f'"{name}" {_SQL_TYPES[kind]}' for name, kind in self.columns.items()]
        columns[0] += " PRIMARY KEY NOT NULL"
        statements = [f'CREATE TABLE "{self.name}" ({", ".join(columns)});']
        for verb, sides in [("INSERT", ["new"]), ("UPDATE", ["old", "new"]), ("DELETE", ["old"])]:
            calls = ""
            for side in sides:
                values = ", ".join(f'{side}."{column}"' for column in self.columns)
                calls += f"SELECT coral_on_change('{self.name}', '{verb}', '{side}', {values});"
            statements.append(
                f'CREATE TRIGGER "{self.name} {verb}" AFTER {verb} ON "{self.name}" '
                f"BEGIN {calls} END;"
            )
        return "".join(statements)


def parse_tables(field: Field) -> dict[str, TableSchema]:
    """Read `pack.tables`."""
    tables = {}
    for name, declared in _names(field, "the tables, each with its columns").items():
        columns = _names(declared, "columns, each with its type")
        types = {column: kind.one_of("type", _SQL_TYPES) for column, kind in columns.items()}
        tables[name] = table = TableSchema(name, types)
        if types[table.key] not in ("text", "integer"):
            raise declared[table.key].error("the first column is the key. Make it text or integer.")
        if len(types) > MAX_COLUMNS:
            raise declared.error(f"over {MAX_COLUMNS} columns. Gather some in a json column.")
    return tables


def _names(field: Field, what: str) -> dict[str, Field]:
    if not (entries := field.mapping()):
        raise field.expected(what)
    folded = [name.lower() for name in entries]
    for name, entry in entries.items():
        if not _NAME.fullmatch(name) or folded.count(name.lower()) > 1:
            raise entry.error(
                "use letters, digits and underscores, for a name that differs from the others "
                "by more than its case."
            )
    return entries


def parse_rows(field: Field, tables: dict[str, TableSchema]) -> str:
    """Check a snapshot's rows against the declared tables, and return them as JSON."""
    if not field.given:
        raise field.expected("tables, each with its rows (or {} for none)")
    for name, rows in field.mapping().items():
        if name not in tables:
            raise rows.unknown("table", name, tables)
        table, keys = tables[name], set()
        for row in rows.entries():
            _check_row(row, table)
            if (key := row[table.key].value) in keys:
                raise row.error(f"the {table.key} {key!r} is repeated. Give each row its own.")
            keys.add(key)
    field.check_storable()
    checked = {name: rows.value or [] for name, rows in field.mapping().items()}
    return json.dumps(checked, separators=(",", ":"))


def _check_row(row: Field, table: TableSchema) -> None:
    if not isinstance(row.value, dict):
        raise row.expected("a row, as an object")
    for column, value in row.value.items():
        if column not in table.columns:
            raise row[column].unknown("column", str(column), table.columns)
        if not table.holds(column, value):
            raise row[column].expected(f"a value of the type {table.columns[column]}")
    if row.value.get(table.key) is None:
        raise row.error(f"the key {table.key!r} is missing. Add it.")
