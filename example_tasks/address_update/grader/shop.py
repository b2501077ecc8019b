"""A small shop of made-up records, and what changed in it."""

import sqlite3
from contextlib import closing
from pathlib import Path

SCHEMA = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")

SHARED_HOUSE = ("4 Mill Lane", "Northtown", "N1 4ML")
FLAT = ("17 Quay Street", "Southport", "S2 7QS")
COTTAGE = ("2 Orchard Row", "Westfield", "W3 2OR")
CUSTOMERS = [
    (1, "one@example.com", *SHARED_HOUSE),
    (2, "two@example.com", *SHARED_HOUSE),
    (3, "a_b@example.com", *FLAT),
    (4, "a.b@example.com", *COTTAGE),
]
ORDERS = [
    (10, 2, "pending", *SHARED_HOUSE),
    (11, 2, "shipped", *SHARED_HOUSE),
    (12, 2, "cancelled", *SHARED_HOUSE),
    (13, 2, "pending", *COTTAGE),
    (14, 4, "pending", *COTTAGE),
]


def create(path):
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(SCHEMA)
        db.executemany("INSERT INTO customers VALUES (?, ?, ?, ?, ?)", CUSTOMERS)
        db.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?)", ORDERS)


def snapshot(path):
    """All that the database holds, its schema included, as `{"orders 10": {column: value}}`."""
    assert path.is_file(), "The database is gone"
    try:
        with closing(sqlite3.connect(path)) as db:
            db.row_factory = sqlite3.Row
            schema = db.execute("SELECT name, sql FROM sqlite_master")
            state = {f"schema of {name}": {"sql": sql} for name, sql in schema}
            for table in ("customers", "orders"):
                rows = db.execute(f"SELECT rowid AS key, * FROM {table}")
                state |= {f"{table} {row['key']}": dict(row) for row in rows}
    except sqlite3.Error as error:
        raise AssertionError(f"The database can no longer be read: {error}") from None
    return state


def changes(before, after):
    """The new values of each row that differs. A deleted row has None."""
    found = dict.fromkeys(sorted(before.keys() - after.keys()))
    for key, row in after.items():
        old = before.get(key, {})
        if new := {name: value for name, value in row.items() if (name, value) not in old.items()}:
            found[key] = new
    return found
