"""JSON schemas from type hints, and the check of an agent's arguments against them."""

from __future__ import annotations

import types
import typing
from typing import Annotated, Any, Literal, Union

Schema = dict[str, Any]

_JSON_TYPES: dict[object, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
    type(None): "null",
}


def schema_of(hint: object) -> Schema:
    """The schema of a hint, or TypeError where JSON has no such type."""
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if hint is Any:
        return {}
    if hint in _JSON_TYPES:
        return {"type": _JSON_TYPES[hint]}
    if origin is Annotated:
        notes = [note for note in parts[1:] if isinstance(note, str)]
        return schema_of(parts[0]) | ({"description": notes[0]} if notes else {})
    if origin is Literal:
        kinds = {type(part) for part in parts}
        return (schema_of(kinds.pop()) if len(kinds) == 1 else {}) | {"enum": list(parts)}
    if origin in (Union, types.UnionType):
        return {"anyOf": [schema_of(part) for part in parts]}
    if origin is list:
        return {"type": "array", "items": schema_of(parts[0])}
    if origin is dict:
        return {"type": "object", "additionalProperties": schema_of(parts[1])}
    raise TypeError(f"JSON has no type for {hint!r}")


def fits(value: object, schema: Schema) -> bool:
    """Whether a value is valid under a schema that `schema_of` made."""
    return _fits_exactly(with_integers(value, schema), schema)


def with_integers(value: object, schema: Schema) -> object:
    """The value with 40.0 as 40 wherever the schema needs an integer: JSON Schema allows both."""
    if _fits_exactly(value, schema):
        return value
    for option in schema.get("anyOf", ()):
        if fits(value, option):
            return with_integers(value, option)
    if isinstance(value, list) and "items" in schema:
        return [with_integers(item, schema["items"]) for item in value]
    if isinstance(value, dict) and schema.get("additionalProperties"):
        return {k: with_integers(item, schema["additionalProperties"]) for k, item in value.items()}
    # A larger integer would overflow in SQLite, and turn the agent's mistake into the pack's.
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return int(value)
    return value


def _fits_exactly(value: object, schema: Schema) -> bool:
    kind, wanted = _JSON_TYPES[type(value)], schema.get("type")
    if "anyOf" in schema:
        return any(_fits_exactly(value, option) for option in schema["anyOf"])
    if "enum" in schema:
        return any(type(value) is type(option) and value == option for option in schema["enum"])
    if wanted not in (None, kind) and (wanted, kind) != ("number", "integer"):
        return False
    if isinstance(value, list) and "items" in schema:
        return all(_fits_exactly(item, schema["items"]) for item in value)
    if isinstance(value, dict) and "additionalProperties" in schema:
        return all(_fits_exactly(item, schema["additionalProperties"]) for item in value.values())
    return True
