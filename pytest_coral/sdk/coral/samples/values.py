"""Copy a sample's value to the worker, so that none of the sample's code helps to compare it.

Plain data travels as it is. The standard library's other value types are rebuilt, so that they
compare as they would have in one process. Of any other object, only its truth value is kept.
"""

from __future__ import annotations

import pickle
import sys
from collections import deque
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, ValuesView
from importlib import import_module
from itertools import islice
from typing import Any

from ..codec.stream import MAX_DEPTH, CodecError
from ..codec.values import decode, encode

_PLAIN, _DESCRIBED, _DIGEST = b"P", b"D", b"H"
_MAX_LAZY_ITEMS = 1_000_000
_MAX_EXPONENT = 10_000
_COLLECTIONS: dict[str, type] = {
    "list": list,
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "deque": deque,
    "keys": KeysView,
    "items": ItemsView,
    "values": ValuesView,
}
_BUILDERS: dict[str, Callable[[list[Any]], object]] = {
    **{name: _COLLECTIONS[name] for name in ("list", "tuple", "set", "frozenset", "deque")},
    "dict": dict,
    "keys": lambda members: dict.fromkeys(members).keys(),
    "items": lambda members: dict(members).items(),
    "values": lambda members: dict(enumerate(members)).values(),
    "iterator": iter,
}


class Opaque:
    """Stands for an object that cannot be copied. It equals nothing but itself."""

    def __init__(self, type_name: str, is_true: bool) -> None:
        self._type_name, self._is_true = type_name[:100], is_true

    def __bool__(self) -> bool:
        return self._is_true

    def __repr__(self) -> str:
        return f"<{self._type_name} object>"


def pack(value: object) -> bytes:
    try:
        return b"".join([_PLAIN, *encode(value)])
    except CodecError:
        return b"".join([_DESCRIBED, *encode(_describe(value, 0))])


def unpack(data: bytes) -> object:
    """Raises CodecError, whatever is wrong with the bytes."""
    value = decode(memoryview(data)[1:])
    if data.startswith(_PLAIN):
        return value
    try:
        return _rebuild(value)
    except Exception as error:  # the sample may have written the description itself
        raise CodecError(f"it is not a value ({type(error).__name__})") from None


def digest(value: object) -> tuple[bytes, int]:
    """A digest of a value, and about how many bytes it has. Equal values may differ in it."""
    sink = _Hasher()
    pickler = pickle.Pickler(sink, protocol=3)
    pickler.fast = True  # with no memo, the bytes do not depend on which parts are shared
    try:
        pickler.dump(value)
    except Exception:  # pickle raises many types, and runs the value's own code
        return _DIGEST, 0
    return _DIGEST + sink.hash.digest(), sink.size


def is_digest(data: bytes) -> bool:
    return data.startswith(_DIGEST)


class _Hasher:
    def __init__(self) -> None:
        self.hash, self.size = import_module("hashlib").sha256(), 0

    def write(self, data: bytes) -> None:
        self.hash.update(data)
        self.size += len(data)


def _describe(value: Any, depth: int) -> tuple[str, object]:
    if 2 * depth > MAX_DEPTH:
        raise CodecError("it is nested too deeply, or holds itself")
    if isinstance(value, Mapping):
        return "dict", [_describe(pair, depth + 1) for pair in value.items()]
    if isinstance(value, Iterator):
        members = list(islice(value, _MAX_LAZY_ITEMS + 1))
        if len(members) > _MAX_LAZY_ITEMS:
            return "opaque", (type(value).__name__, True)
        return "iterator", [_describe(member, depth + 1) for member in members]
    for name, kind in _COLLECTIONS.items():
        if isinstance(value, kind):
            return name, [_describe(member, depth + 1) for member in value]  # type: ignore[attr-defined]
    if isinstance(value, range):
        return "range", (value.start, value.stop, value.step)
    if _is_a(value, "fractions", "Fraction"):
        return "fraction", (value.numerator, value.denominator)
    if _is_a(value, "decimal", "Decimal"):
        return "decimal", str(value)
    try:
        encode(value)
    except CodecError:
        return "opaque", (type(value).__name__, bool(value))
    return "plain", value


def _is_a(value: object, module: str, name: str) -> bool:
    """Without importing the module: if nothing has, no value has its type."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _rebuild(description: Any) -> object:
    """A few bytes must not describe a value that takes the worker hours to compare."""
    kind, content = description
    if kind in _BUILDERS:
        return _BUILDERS[kind]([_rebuild(member) for member in content])
    if kind == "range":
        numbers = range(*content)
        return Opaque("range", True) if numbers[_MAX_LAZY_ITEMS:] else numbers
    if kind == "fraction":
        numerator, denominator = content
        return import_module("fractions").Fraction(numerator, int(denominator))
    if kind == "decimal":
        number = import_module("decimal").Decimal(content)
        return Opaque("Decimal", True) if abs(number.adjusted()) > _MAX_EXPONENT else number
    if kind == "opaque":
        return Opaque(str(content[0]), bool(content[1]))
    return content
