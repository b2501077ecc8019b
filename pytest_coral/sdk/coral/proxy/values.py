"""The immutable types that cross by value, each as the arguments that build it again."""

from __future__ import annotations

import binascii
import re
from collections.abc import Callable, Sequence
from operator import attrgetter
from types import MappingProxyType
from typing import Any, NamedTuple

from . import names


class ValueType(NamedTuple):
    take_apart: Callable[[Any], Sequence[object]]
    build: Callable[..., object]
    """Takes the class to build, which may be a subclass, and then the parts."""


def _from_text(cls: Any, text: str) -> object:
    return cls(_expect(text, str))


def _expect(value: object, kind: type) -> Any:
    """`bytes(10**12)` and the like would do harm, so a part must be of the type that was meant."""
    if type(value) is not kind:
        raise TypeError(f"expected {kind.__name__}")
    return value


def _new(name: str, *keywords: str) -> Callable[..., object]:
    """Build with the named type's own `__new__`, which runs no code of a subclass."""

    def build(cls: type, *parts: object) -> object:
        base: Any = names.find(name)
        count = len(parts) - len(keywords)
        return base.__new__(cls, *parts[:count], **dict(zip(keywords, parts[count:], strict=True)))

    return build


def _call(cls: Any, *parts: object) -> object:
    return cls(*parts)


def _fields(fields: str) -> Callable[[Any], Sequence[object]]:
    return attrgetter(*fields.split())


def _decimal_text(value: object) -> list[str]:
    decimal: Any = names.find("Decimal")
    return [decimal.__str__(value)]


_CLOCK = "hour minute second microsecond tzinfo fold"
_AS_TEXT = ValueType(lambda value: [str(value)], _from_text)

SUBCLASSABLE: dict[str, ValueType] = {
    "int": ValueType(lambda v: [hex(v)], lambda c, text: int.__new__(c, text, 16)),
    "float": ValueType(lambda v: [float.__float__(v)], lambda c, v: float.__new__(c, v)),
    "complex": ValueType(_fields("real imag"), _new("complex")),
    "str": ValueType(lambda v: [str.__str__(v)], lambda c, v: str.__new__(c, _expect(v, str))),
    "bytes": ValueType(
        lambda v: [binascii.b2a_base64(v, newline=False).decode()],
        lambda c, text: bytes.__new__(c, binascii.a2b_base64(text)),
    ),
    "tuple": ValueType(lambda v: list(tuple.__iter__(v)), lambda c, *v: tuple.__new__(c, v)),
    "frozenset": ValueType(
        lambda v: list(frozenset.__iter__(v)), lambda c, *v: frozenset.__new__(c, v)
    ),
    "datetime": ValueType(_fields(f"year month day {_CLOCK}"), _new("datetime", "fold")),
    "date": ValueType(_fields("year month day"), _new("date")),
    "time": ValueType(_fields(_CLOCK), _new("time", "fold")),
    "timedelta": ValueType(_fields("days seconds microseconds"), _new("timedelta")),
    "Decimal": ValueType(_decimal_text, _new("Decimal")),
}
"""An instance of a subclass of these crosses by handle, and its proxy holds the value too."""

VALUE_TYPES: dict[str, ValueType] = {
    **SUBCLASSABLE,
    "range": ValueType(_fields("start stop step"), _call),
    "slice": ValueType(_fields("start stop step"), _call),
    "Fraction": ValueType(
        _fields("numerator denominator"), lambda c, n, d: c(_expect(n, int), _expect(d, int))
    ),
    "timezone": ValueType(lambda zone: zone.__getinitargs__(), _call),
    "ZoneInfo": ValueType(lambda zone: [zone.key], _from_text),
    "Pattern": ValueType(
        _fields("pattern flags"), lambda _, text, flags: re.compile(text, flags & ~re.DEBUG)
    ),
    "MappingProxyType": ValueType(
        lambda mapping: list(mapping.items()), lambda _, *pairs: MappingProxyType(dict(pairs))
    ),
    "GenericAlias": ValueType(_fields("__origin__ __args__"), _call),
    "property": ValueType(_fields("fget fset fdel __doc__"), _call),
    "staticmethod": ValueType(lambda method: [method.__func__], _call),
    "classmethod": ValueType(lambda method: [method.__func__], _call),
    **dict.fromkeys(["UUID", "PosixPath", "PurePosixPath", "PureWindowsPath"], _AS_TEXT),
    **{f"IPv{n}{kind}": _AS_TEXT for n in "46" for kind in ("Address", "Network", "Interface")},
}
