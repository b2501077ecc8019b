"""Encoded values over a socket, each prefixed with its length."""

from __future__ import annotations

import mmap
import socket
from contextlib import suppress

from ..text import size
from .stream import LENGTH, MAX_BYTES, TooLarge
from .values import decode, encode


def frame(value: object, *, paths: bool = False) -> list[memoryview]:
    """Return the pieces to send for one value."""
    first, *rest = encode(value, paths=paths)
    length = len(first) + sum(map(len, rest))
    return [memoryview(piece) for piece in (LENGTH.pack(length) + first, *rest) if len(piece)]


class Inbox:
    """Gathers one message, a read at a time, so that the reader never blocks on it."""

    def __init__(self) -> None:
        self._buffer = memoryview(bytearray(LENGTH.size))
        self._filled = 0
        self._has_length = False
        self.complete = False

    def read(self, channel: socket.socket) -> bool:
        """Read once. Return False at the end of the stream."""
        try:
            count = channel.recv_into(self._buffer[self._filled :])
        except ConnectionError:
            return False
        self._filled += count
        if self._filled == len(self._buffer) and not self._has_length:
            self._buffer = _allocate(LENGTH.unpack(self._buffer)[0])
            self._filled, self._has_length = 0, True
        self.complete = self._has_length and self._filled == len(self._buffer)
        return count > 0

    def value(self) -> object:
        return decode(self._buffer)


def _allocate(length: int) -> memoryview:
    if length > MAX_BYTES:
        raise TooLarge(f"it is over {size(MAX_BYTES)}")
    if length < 2**20:
        return memoryview(bytearray(length))
    # Mapped memory costs nothing until it is filled, whatever length the sender claims.
    memory = mmap.mmap(-1, length, flags=mmap.MAP_PRIVATE)
    with suppress(AttributeError, OSError):  # huge pages are only a hint, and Linux's alone
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(memory)
