"""Read `grader.args` by type. A wrong value raises ValueError, which names the argument."""

from __future__ import annotations

from collections.abc import Mapping

from .plain import finite

Arguments = Mapping[str, object]


def text(args: Arguments, key: str) -> str | None:
    value = args.get(key)
    if value is not None and not isinstance(value, str):
        raise _wrong(key, "text", value)
    return value or None


def mapping(args: Arguments, key: str) -> dict[str, object]:
    value = args.get(key) or {}
    if not isinstance(value, dict):
        raise _wrong(key, "a mapping of names to values", value)
    return value


def number(args: Arguments, key: str, default: float, *, positive: bool = False) -> float:
    value = finite(args.get(key, default))
    if value is None or (positive and value <= 0):
        raise _wrong(key, "a number above 0" if positive else "a number", args[key])
    return value


def integer(args: Arguments, key: str, default: int, *, minimum: int = 1) -> int:
    value = finite(args.get(key, default))
    if value is None or value < minimum or not value.is_integer():
        raise _wrong(key, f"a whole number from {minimum} up", args[key])
    return int(value)


def _wrong(key: str, expected: str, value: object) -> ValueError:
    return ValueError(f"grader.args.{key} must be {expected}, not {value!r}")
