"""τ-bench's database, as it sees it, from the pack's tables."""

import functools
import hashlib
import json

KEYS = {"orders": "order_id", "products": "product_id", "users": "user_id"}


def record(table, row):
    """A row without the keys that τ-bench's record lacks. A user does not hold its own id."""
    absent = "user_id" if table == "users" else None
    return {key: value for key, value in row.items() if value is not None and key != absent}


def database_hash(world):
    """The hash that τ-bench records as `gt_data_hash`."""
    database = {}
    for table, key in KEYS.items():
        kinds = tuple(world.tables[table].columns.items())
        rows = world.sql(f"SELECT * FROM {table}")
        database[table] = {row[key]: _spell(table, kinds, *row.values()) for row in rows}
    return hashlib.sha256(str(_as_tuples(database)).encode()).hexdigest()


class _Spelt(str):
    """A value's text, which stands for that value inside the text of a tuple."""

    __repr__ = str.__str__


@functools.lru_cache(maxsize=10_000, typed=True)
def _spell(table, kinds, *stored):
    """A run changes a few rows of 1,550, so nearly all of this work is done once."""
    row = {
        column: json.loads(value) if kind == "json" and value is not None else value
        for (column, kind), value in zip(kinds, stored, strict=True)
    }
    return _Spelt(_as_tuples(record(table, row)))


def _as_tuples(value):
    if isinstance(value, dict):
        return tuple((key, _as_tuples(value[key])) for key in sorted(value))
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
