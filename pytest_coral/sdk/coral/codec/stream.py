"""The byte-level parts of the codec, and its limits."""

from __future__ import annotations

import struct

MAX_BYTES = 512 * 2**20
MAX_ITEMS = 10_000_000
MAX_DEPTH = 100

LENGTH = struct.Struct("<Q")
_ALIGNMENT = 16
_COPY_BELOW = 1 << 16


class CodecError(ValueError):
    """A value is not plain data, or bytes are not an encoded value."""


class TooLarge(CodecError):
    """A value is over one of the limits."""


class Writer:
    """Collects a message in pieces, so that large arrays are sent without a copy."""

    def __init__(self) -> None:
        self.head = bytearray()
        self._pieces: list[bytearray | memoryview] = []
        self._size = 0

    def count(self, tag: bytes, number: int) -> None:
        self.head += tag + LENGTH.pack(number)

    def block(self, tag: bytes, data: bytes | bytearray) -> None:
        self.count(tag, len(data))
        self.head += data

    def aligned(self, data: memoryview) -> None:
        self.head += bytes(-(self._size + len(self.head)) % _ALIGNMENT)
        if len(data) < _COPY_BELOW:
            self.head += data
        else:
            self._pieces += [self.head, data]
            self._size += len(self.head) + len(data)
            self.head = bytearray()

    def pieces(self) -> list[bytearray | memoryview]:
        return [*self._pieces, self.head]


class Reader:
    """Reads a message, never past its end and never more than `MAX_ITEMS` values."""

    def __init__(self, data: memoryview) -> None:
        self._data = data
        self._at = 0
        self._items = 0

    def take(self, size: int) -> memoryview:
        end = self._at + size
        if end > len(self._data):
            raise CodecError("the data ends too early")
        part, self._at = self._data[self._at : end], end
        return part

    def length(self) -> int:
        number: int = LENGTH.unpack(self.take(LENGTH.size))[0]
        return number

    def items(self) -> int:
        number = self.length()
        self._items += number
        if self._items > MAX_ITEMS:
            raise TooLarge(f"it holds more than {MAX_ITEMS:,} values")
        return number

    def block(self) -> memoryview:
        return self.take(self.length())

    def aligned(self, size: int) -> memoryview:
        self.take(-self._at % _ALIGNMENT)
        return self.take(size)

    def at_end(self) -> bool:
        return self._at == len(self._data)
