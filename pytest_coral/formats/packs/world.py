"""The world of one run: a private SQLite database, and the record of all that happened to it."""

from __future__ import annotations

import contextlib
import functools
import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_coral.errors import nearest
from pytest_coral.formats.packs.jsonl import canonical
from pytest_coral.formats.packs.tables import Row, TableSchema
from pytest_coral.tasks.files import bytes_digest


@dataclass(frozen=True)
class ToolEvent:
    """One tool call. `result` is the error's message where the call was not `ok`."""

    id: int
    action: str
    arguments: object
    result: object
    ok: bool
    refused: bool = False
    """The task does not allow the action."""

    def to_dict(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if value or name != "refused"}


@dataclass(frozen=True)
class RowChange:
    """A row that an event added (`before` is None), changed or removed (`after` is None)."""

    event_id: int
    table: str
    before: Row | None
    after: Row | None


@dataclass(frozen=True)
class Message:
    event_id: int
    role: str
    text: str


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The tables that a task starts from."""

    snapshot_id: str
    text: str
    """The tables as JSON, which takes far less memory than their rows do."""
    file: Path

    @property
    def tables(self) -> dict[str, list[Row]]:
        """Rows by table. Runs of the snapshot share them, so treat them as read-only."""
        return _parse_tables(self.text)

    @functools.cached_property
    def digest(self) -> str:
        return bytes_digest(canonical(self.tables).encode())


@functools.lru_cache(maxsize=16)
def _parse_tables(text: str) -> dict[str, list[Row]]:
    return dict(json.loads(text))


class World:
    """What actions and hooks work on. Rows are dicts, and each is a copy of the stored one."""

    def __init__(self, tables: dict[str, TableSchema]) -> None:
        self.tables = tables
        self.events: tuple[ToolEvent, ...] = ()
        self.changes: tuple[RowChange, ...] = ()
        self.messages: tuple[Message, ...] = ()
        self.mistyped: set[tuple[str, str]] = set()
        """Each table and column to which an action has written a value of another type."""
        self._acting = False
        self._replaced: Row | None = None
        self._db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self._db.create_function("coral_on_change", -1, self._on_change)
        self._db.deserialize(_empty_image("".join(t.definition() for t in tables.values())))
        # The first lets triggers call Python. Without the second, REPLACE removes rows unseen.
        self._db.executescript("PRAGMA trusted_schema = ON; PRAGMA recursive_triggers = ON")

    def load(self, snapshot: Snapshot) -> None:
        """Make the tables those of the snapshot."""
        if (image := _images.get(snapshot)) is not None:
            self._db.deserialize(image)
            return
        self._db.execute("BEGIN")
        for name, table in self.tables.items():
            self._db.execute(f'DELETE FROM "{name}"')
            rows = snapshot.tables.get(name, ())
            encoded = ([table.encode(c, row.get(c)) for c in table.columns] for row in rows)
            marks = ", ".join("?" * len(table.columns))
            self._db.executemany(f'INSERT INTO "{name}" VALUES ({marks})', encoded)
        self._db.execute("COMMIT")
        if len(_images) >= _MAX_IMAGES:
            _images.clear()
        _images[snapshot] = self._db.serialize()

    def get(self, table: str, key: object) -> Row | None:
        """The row with that key, if there is one."""
        return next(iter(self.find(table, **{self._table(table).key: key})), None)

    def find(self, table: str, /, **where: object) -> list[Row]:
        """The rows with these values, in the order of the snapshot and then of insertion."""
        columns, values = self._encode(table, where)
        tests = " AND ".join(f"{column} IS ?" for column in columns) or "1"
        found = self._db.execute(f'SELECT * FROM "{table}" WHERE {tests} ORDER BY _rowid_', values)
        return [self.tables[table].decode(row) for row in found]

    def insert(self, table: str, /, **row: object) -> Row:
        """Add a row and return it. An integer key that is left out gets the next number."""
        columns, values = self._encode(table, row)
        marks = ", ".join("?" * len(values))
        added = self._db.execute(
            f'INSERT INTO "{table}" ({", ".join(columns)}) VALUES ({marks})', values
        )
        return self._stored(table, "_rowid_", added.lastrowid)

    def update(self, table: str, key: object, /, **values: object) -> Row:
        """Set these columns of the row with that key, and return the row."""
        columns, encoded = self._encode(table, values)
        settings = ", ".join(f"{column} = ?" for column in columns)
        name = self.tables[table].key
        self._db.execute(f'UPDATE "{table}" SET {settings} WHERE "{name}" = ?', [*encoded, key])
        return self._stored(table, name, values.get(name, key))

    def delete(self, table: str, key: object) -> None:
        self._db.execute(f'DELETE FROM "{table}" WHERE "{self._table(table).key}" = ?', [key])

    def sql(
        self, statement: str, parameters: Sequence[object] | Mapping[str, object] = ()
    ) -> list[Row]:
        """Run one statement. Values come as SQLite keeps them: json as text, booleans as 0 or 1."""
        cursor = self._db.execute(statement, parameters)
        names = [column[0] for column in cursor.description or ()]
        return [dict(zip(names, row, strict=True)) for row in cursor]

    def send(self, role: str, text: str) -> None:
        """Deliver a message, as part of the action that is running."""
        if not self._acting:
            raise RuntimeError("Only an action can send a message.")
        self.messages += (Message(len(self.events) + 1, role, str(text)),)

    @contextlib.contextmanager
    def acting(self) -> Iterator[None]:
        """Run the next event's action: all of its effects are kept or, if it raises, none."""
        before = self.changes, self.messages
        self._db.execute("BEGIN")
        self._acting = True
        try:
            yield
            self._db.execute("COMMIT")
        except BaseException:
            self._db.rollback()
            self.changes, self.messages = before
            raise
        finally:
            self._acting = False

    def log(
        self, action: str, arguments: object, result: object, *, ok: bool, refused: bool = False
    ) -> ToolEvent:
        """Append an event. Nothing removes one."""
        self.events += (ToolEvent(len(self.events) + 1, action, arguments, result, ok, refused),)
        return self.events[-1]

    def close(self) -> None:
        self._db.close()

    def _table(self, name: str) -> TableSchema:
        if name not in self.tables:
            raise LookupError(f"There is no table {name!r}.{nearest(name, self.tables)}")
        return self.tables[name]

    def _encode(self, name: str, row: Row) -> tuple[list[str], list[object]]:
        table = self._table(name)
        return [f'"{c}"' for c in row], [table.encode(c, value) for c, value in row.items()]

    def _stored(self, table: str, column: str, value: object) -> Row:
        found = self._db.execute(f'SELECT * FROM "{table}" WHERE [{column}] = ?', [value])
        if not (rows := found.fetchall()):
            raise LookupError(f"The table {table!r} has no row {value!r}.")
        return self.tables[table].decode(rows[0])

    def _on_change(self, table: str, verb: str, side: str, *values: object) -> None:
        """Called by the triggers: once for a row that is added or removed, twice for an update."""
        if not self._acting:
            return
        row = self.tables[table].decode(values)
        if side == "new":
            self.mistyped.update((table, name) for name in self.tables[table].mistyped(values))
        if (verb, side) == ("UPDATE", "old"):
            self._replaced = row
            return
        before, after = (row, None) if side == "old" else (self._replaced, row)
        self._replaced = None
        self.changes += (RowChange(len(self.events) + 1, table, before, after),)


_MAX_IMAGES = 64
_images: dict[Snapshot, bytes] = {}
"""Loaded snapshots as database files: copying one is far cheaper than inserting its rows."""


@functools.lru_cache(maxsize=16)
def _empty_image(definitions: str) -> bytes:
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        db.executescript(f"PRAGMA page_size = 1024; {definitions}")
        return db.serialize()
