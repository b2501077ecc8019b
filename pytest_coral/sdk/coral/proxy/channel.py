"""Messages as JSON behind their length, and the threads that take turns to read them.

A conversation is one thread's stack of requests and callbacks. Each has a thread at both ends,
so that locks and thread-local data work as they do in one process.
"""

from __future__ import annotations

import _thread
import json
import struct
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

MAX_BYTES = 64 * 2**20
MAX_LISTS = 4_000_000
MAX_THREADS = 128
_LENGTH = struct.Struct("<I")
_ANY_CONVERSATION = "any"

Json = Any
"""Parsed JSON whose shape is still unknown."""
Conversation = int | str


class ProtocolError(Exception):
    """The other process sent what it must not, or a value is too large to send."""


class Closed(Exception):
    """The other process has ended."""


class Retired(Exception):
    """The thread at the other end of this conversation has ended."""


class Transport(Protocol):
    def send(self, data: bytes) -> None: ...

    def receive(self) -> bytes:
        """Wait for some bytes. None at all means that the other process has ended."""


class Message(NamedTuple):
    conversation: int
    has_threads: bool
    """Whether the sender has threads that may send a message at any time."""
    acknowledged: int
    """How many messages the sender has received."""
    kind: str
    """`return`, `raise`, or the name of an operation."""
    values: list[Json]
    events: list[Json]
    containers: list[Json]
    unlinked: list[Json]
    released: list[Json]


_FIELD_TYPES = [int, bool, int, str, list, list, list, list, list]


def _short_integer(digits: str) -> int:
    if len(digits) > 20:  # parsing takes quadratic time, so longer ones travel in hex
        raise ValueError("an integer is too long")
    return int(digits)


def _no_object(_: object) -> None:
    raise ValueError("it holds a JSON object")


_to_text = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
_from_text = json.JSONDecoder(parse_int=_short_integer, object_hook=_no_object).raw_decode
_from_short_text = json.JSONDecoder(object_hook=_no_object).raw_decode


def pack(message: Message) -> bytes:
    data = _to_text(message).encode("utf-8", "surrogatepass")
    _check_length(len(data))
    return _LENGTH.pack(len(data)) + data


def unpack(data: bytes | bytearray) -> Message:
    if len(data) > MAX_LISTS and data.count(b"[") > MAX_LISTS:
        raise ProtocolError(f"a message holds more than {MAX_LISTS:,} containers")
    try:
        parse = _from_text if len(data) > 1000 else _from_short_text
        fields, _ = parse(data.decode("utf-8", "surrogatepass"))
    except (ValueError, RecursionError) as error:
        raise ProtocolError(f"a message cannot be parsed ({error})") from None
    if type(fields) is not list or list(map(type, fields)) != _FIELD_TYPES:
        raise ProtocolError("a message has the wrong fields")
    return Message._make(fields)


def _check_length(length: int) -> None:
    if length > MAX_BYTES:
        raise ProtocolError(f"a message is over the limit of {MAX_BYTES // 2**20} MiB")


class Channel:
    """Whichever thread waits does the reading, so a single thread never hands a message over.

    A message can define what the next one refers to. So the next is not read until the thread
    that took this one calls `decoded`, or waits again.
    """

    def __init__(self, transport: Transport, serve: Callable[[int], None]) -> None:
        """`serve` runs in a new thread for each conversation that the other process starts."""
        self.transport = transport
        self.error: BaseException | None = None
        self._serve = serve
        self._buffer = bytearray()
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._sleepers = 0
        self._reader: Conversation | None = None
        self._undelivered: Message | None = None
        self._peer_has_threads = False
        self._helpers: set[Conversation] = set()
        self.own_conversations = {0}

    @property
    def has_threads(self) -> bool:
        return _thread._count() > len(self._helpers)

    def receive(self, conversation: Conversation) -> Message:
        while True:
            if message := self._take_turn(conversation):
                return message
            try:
                message = unpack(self.read_frame())
                self._peer_has_threads = message.has_threads
                if message.has_threads and _ANY_CONVERSATION not in self._helpers:
                    self._start_helper(_ANY_CONVERSATION)
                if message.conversation == conversation:
                    return message
                self._hand_over(message)
            except BaseException as error:
                self.close(error)
                raise self.error or error from None

    def decoded(self, conversation: Conversation) -> None:
        with self._lock:
            self._end_turn(conversation)

    def close(self, error: BaseException) -> None:
        """Make every thread that waits, now or later, raise an error."""
        with self._lock:
            self.error = self.error or error
            self._changed.notify_all()

    def read_frame(self) -> bytearray:
        buffer, end = self._buffer, None
        while True:
            if end is None and len(buffer) >= _LENGTH.size:
                (length,) = _LENGTH.unpack_from(buffer)
                _check_length(length)
                end = _LENGTH.size + length
            if end is not None and len(buffer) >= end:
                frame = buffer[_LENGTH.size : end]
                del buffer[:end]
                return frame
            if not (data := self.transport.receive()):
                raise Closed
            buffer += data

    def _end_turn(self, conversation: Conversation) -> None:
        if self._reader == conversation:
            self._reader = None
            if self._sleepers:
                self._changed.notify_all()

    def _take_turn(self, conversation: Conversation) -> Message | None:
        """Wait for a message that another thread has read, or for the turn to read."""
        with self._lock:
            self._end_turn(conversation)
            while not self.error:
                message = self._undelivered
                if message and message.conversation == conversation:
                    self._reader, self._undelivered = conversation, None
                    return message
                if conversation in self._helpers and not self._peer_has_threads:
                    self._helpers.remove(conversation)
                    raise Retired
                if message is None and self._reader is None:
                    self._reader = conversation
                    return None
                self._sleepers += 1
                try:
                    self._changed.wait()
                finally:
                    self._sleepers -= 1
            raise self.error

    def _hand_over(self, message: Message) -> None:
        with self._lock:
            conversation = message.conversation
            self._reader, self._undelivered = None, message
            if conversation not in self.own_conversations and conversation not in self._helpers:
                self._start_helper(conversation)
            self._changed.notify_all()

    def _start_helper(self, conversation: Conversation) -> None:
        if len(self._helpers) > MAX_THREADS:
            raise ProtocolError(f"more than {MAX_THREADS} threads use the proxy at once")
        self._helpers.add(conversation)
        _thread.start_new_thread(self._help, (conversation,))

    def _help(self, conversation: Conversation) -> None:
        try:
            if isinstance(conversation, int):
                self._serve(conversation)
            else:
                self.receive(conversation)  # this reads for threads that have not started yet
        except Retired:
            pass
        except BaseException as error:
            self.close(error)
