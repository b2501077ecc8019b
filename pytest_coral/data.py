"""Taking values out of parsed JSON and YAML, whose shape we cannot rely on; copying records."""

from __future__ import annotations

from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

__all__ = ["dig", "from_vars", "known_fields", "quick_replace"]

T = TypeVar("T")


def dig(data: object, *keys: str) -> Any:
    """The value under these nested keys, or None."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def known_fields(record: type[Any], data: dict[str, Any]) -> dict[str, Any]:
    """The entries that a dataclass has fields for: a later release may have added others."""
    return {field.name: data[field.name] for field in fields(record) if field.name in data}


def from_vars(record: type[T], values: dict[str, Any], /, **changes: object) -> T:
    """Rebuild an object from its `vars`, as pickle does: without calling `__init__`."""
    copy = object.__new__(record)
    vars(copy).update(values, **changes)
    return copy


if TYPE_CHECKING:  # so that the names and the types of the fields are checked
    from dataclasses import replace as quick_replace
else:

    def quick_replace(record, /, **changes):
        """As `dataclasses.replace`, without calling `__init__`, for a class that caches nothing."""
        copy = from_vars(type(record), vars(record), **changes)
        if hasattr(copy, "__post_init__"):
            copy.__post_init__()
        return copy
