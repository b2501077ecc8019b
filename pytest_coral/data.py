"""Taking values out of parsed JSON and YAML, whose shape is not ours to rely on."""

from __future__ import annotations

from dataclasses import fields
from typing import Any


def dig(data: object, *keys: str) -> Any:
    """The value under these nested keys, or None."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def known_fields(record: type[Any], data: dict[str, Any]) -> dict[str, Any]:
    """The entries that a dataclass has fields for: a later release may have added others."""
    return {field.name: data[field.name] for field in fields(record) if field.name in data}
