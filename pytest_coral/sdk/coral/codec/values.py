"""Encode and decode values. Each starts with a one-byte tag."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterable

from . import arrays
from .stream import MAX_DEPTH, CodecError, Reader, TooLarge, Writer

_FLOAT = struct.Struct("<d")
_CONSTANTS = {ord("N"): None, ord("T"): True, ord("F"): False}
_CONTAINERS: dict[int, type] = {ord("l"): list, ord("t"): tuple, ord("e"): set, ord("z"): frozenset}
_PLAIN = "None, bool, int, float, str, bytes, list, tuple, dict, set, NumPy arrays, pandas frames"


def encode(value: object, *, paths: bool = False) -> list[bytearray | memoryview]:
    """Return the pieces of a message. A subclass of a plain type travels as that type.

    With `paths`, a path object travels as its text.
    """
    out = Writer()
    _encode(value, out, 0, paths)
    return out.pieces()


def _encode(value: object, out: Writer, depth: int, paths: bool) -> None:
    if depth > MAX_DEPTH:
        raise CodecError(f"it is nested more than {MAX_DEPTH} deep, or holds itself")
    members: Iterable[object] = ()
    if value is None:
        out.head += b"N"
    elif value is True or value is False:
        out.head += b"T" if value else b"F"
    elif type(value).__module__ != "builtins" and (found := arrays.describe(value)):
        description, data = found
        out.head += b"A"
        _encode(description, out, depth + 1, paths)
        out.count(b"", len(data))
        out.aligned(data)
    elif isinstance(value, int):
        out.block(b"i", value.to_bytes(value.bit_length() // 8 + 1, "little", signed=True))
    elif isinstance(value, float):
        out.head += b"f" + _FLOAT.pack(value)
    elif isinstance(value, complex):
        out.head += b"c" + _FLOAT.pack(value.real) + _FLOAT.pack(value.imag)
    elif isinstance(value, str):
        out.block(b"s", str.encode(value, "utf-8", "surrogatepass"))
    elif isinstance(value, (bytes, bytearray)):
        out.block(b"b", value)
    elif isinstance(value, dict):
        out.count(b"d", len(value))
        members = (part for pair in value.items() for part in pair)
    elif type(value) is list and len(value) > 16 and (packed := _pack_numbers(value)):
        out.count(packed[0], len(value))
        out.head += packed[1]
    elif isinstance(value, (list, tuple, set, frozenset)):
        tag = next(tag for tag, kind in _CONTAINERS.items() if isinstance(value, kind))
        out.count(bytes([tag]), len(value))
        members = value
    elif paths and isinstance(value, os.PathLike):
        _encode(os.fspath(value), out, depth, paths)
    else:
        raise CodecError(f"a {type(value).__qualname__} is not plain data ({_PLAIN})")
    for member in members:
        _encode(member, out, depth + 1, paths)


def _pack_numbers(values: list[float]) -> tuple[bytes, bytes] | None:
    """Long lists of one kind of number are common, and packing them is twenty times faster."""
    kinds = set(map(type, values))
    if kinds == {float}:
        return b"D", struct.pack(f"<{len(values)}d", *values)
    if kinds == {int} and min(values) >= -(2**63) and max(values) < 2**63:
        return b"Q", struct.pack(f"<{len(values)}q", *values)
    return None


def decode(data: memoryview) -> object:
    """Return the value in a message. Whatever the bytes, nothing but CodecError is raised."""
    source = Reader(data)
    try:
        value = _decode(source, 0)
    except CodecError:
        raise
    except Exception as error:  # NumPy and pandas refuse a bad description in many ways
        raise CodecError(f"{type(error).__name__}: {error}") from None
    if not source.at_end():
        raise CodecError("there is data after the value")
    return value


def _decode(source: Reader, depth: int) -> object:
    if depth > MAX_DEPTH:
        raise TooLarge(f"it is nested more than {MAX_DEPTH} deep")
    tag = source.take(1)[0]
    if tag in _CONSTANTS:
        return _CONSTANTS[tag]
    if tag in _CONTAINERS:
        members = [_decode(source, depth + 1) for _ in range(source.items())]
        return _CONTAINERS[tag](_as_keys(members) if tag in b"ez" else members)
    letter = chr(tag)
    if letter == "i":
        return int.from_bytes(source.block(), "little", signed=True)
    if letter == "f":
        return _FLOAT.unpack(source.take(8))[0]
    if letter == "s":
        return str(source.block(), "utf-8", "surrogatepass")
    if letter == "b":
        return bytes(source.block())
    if letter == "c":
        return complex(*struct.unpack("<2d", source.take(16)))
    if letter == "d":
        parts = [_decode(source, depth + 1) for _ in range(2 * source.items())]
        return dict(zip(_as_keys(parts[::2]), parts[1::2], strict=True))
    if letter in "DQ":
        count = source.items()
        return list(struct.unpack(f"<{count}{letter.lower()}", source.take(8 * count)))
    if letter == "A":
        description = _decode(source, depth + 1)
        return arrays.rebuild(description, source.aligned(source.length()))
    raise CodecError(f"{tag} is not the tag of a value")


def _as_keys(keys: list[object]) -> list[object]:
    """Refuse keys that were chosen to share one hash: storing them takes quadratic time."""
    if len(keys) > 1000:
        hashes = sorted(map(hash, keys))
        if any(a == b for a, b in zip(hashes, hashes[1000:], strict=False)):
            raise CodecError("over 1,000 of its keys have the same hash")
    return keys
