"""Numbers and metadata as strict JSON."""

from __future__ import annotations

import dataclasses
import math
import numbers
from collections.abc import Mapping
from typing import Any

_MAX_DEPTH = 32


def finite(value: Any) -> float | None:
    """The value as a float, or None unless it is a finite number. A bool is not a number."""
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        value = value.item()
    is_number = isinstance(value, numbers.Real) or type(value).__name__ == "Decimal"
    if isinstance(value, bool) or not is_number:
        return None
    try:
        number = float(value)
    except OverflowError:
        return None
    return number if math.isfinite(number) else None


def plain(value: object, depth: int = 0) -> Any:
    """JSON has no NaN or infinity, so they become null. Other objects become their text."""
    if value is None or isinstance(value, (bool, str)):
        return value
    if depth > _MAX_DEPTH:
        return "..."
    if hasattr(value, "tolist") and not isinstance(value, type):
        return plain(value.tolist(), depth + 1)
    if isinstance(value, int) and value.bit_length() < 1024:
        return int(value)
    if isinstance(value, numbers.Real):
        return finite(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): plain(member, depth + 1) for key, member in value.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        members = sorted(value, key=repr) if isinstance(value, (set, frozenset)) else value
        return [plain(member, depth + 1) for member in members]
    return str(value)
