"""One end of the connection: it makes requests, and serves the other's while it waits."""

from __future__ import annotations

import itertools
import sys
import threading
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NoReturn

from . import coroutines, operations
from .channel import Channel, Message, ProtocolError, Retired, Transport, pack
from .encoding import Decoder, Encoder
from .endpoint import Endpoint
from .exceptions import HINT

MAX_NESTING = 400
_FRAMES_PER_CALLBACK = 12

Event = tuple[Any, ...]
"""Something that happened beside a request, such as a warning: its name, then its details."""


class _Thread(threading.local):
    conversation: int | None = None
    depth = 0
    """How many requests, ours or theirs, are under way."""
    is_busy = False
    """Set from the start of a send until a message arrives."""


class Peer(Endpoint):
    channel: Channel

    def __init__(self, sign: int) -> None:
        """The two ends have opposite signs, with which each numbers what it starts."""
        super().__init__(sign)
        self.sent = self.received = 0
        self.thread = _Thread()
        self.thread.conversation = 0
        self._conversations = itertools.count(sign, sign)
        self._sending = threading.Lock()
        self._decoder = Decoder(self)
        self._decoding = 0
        """Decoding may make requests. Until it ends, all that its message mentions must stay."""
        self._to_forget: list[Message] = []

    def connect(self, transport: Transport) -> None:
        self.channel = Channel(transport, self.serve)

    def request(self, operation: str, *args: object) -> Any:
        """Return what the other process returns, or raise what it raises."""
        thread, channel = self.thread, self.channel
        if thread.is_busy:
            raise RuntimeError(f"A finalizer or a signal handler cannot use a proxy. {HINT}")
        if thread.depth > MAX_NESTING:
            raise RecursionError("maximum recursion depth exceeded")
        if thread.conversation is None:
            thread.conversation = next(self._conversations)
        conversation, events = thread.conversation, []
        channel.own_conversations.add(conversation)
        thread.depth += 1
        try:
            self._send(conversation, operation, args)
            while True:
                kind, values, new_events = self._receive(conversation)
                events += new_events
                if kind in ("return", "raise", "argument"):
                    break
                self._answer(conversation, kind, values)
            (result,) = values
            if kind == "argument":
                result = _arguments(operation, args)[result]
            if kind == "raise" and not issubclass(type(result), BaseException):
                raise ProtocolError("what it raised is not an exception")
        except BaseException as error:
            self.broken(error)
        finally:
            thread.depth -= 1
            thread.is_busy = False
        if events:
            self.apply(events)
        if kind != "raise":
            return result
        try:
            raise result
        finally:
            del result, values  # or the traceback and the exception would keep each other alive

    def serve(self, conversation: int) -> None:
        """Answer requests until the channel raises."""
        self.thread.conversation = conversation
        try:
            while True:
                kind, values, events = self._receive(conversation)
                self.apply(events)
                self._answer(conversation, kind, values)
                del values
        except Retired:
            raise
        except BaseException as error:
            self.broken(error)

    def _answer(self, conversation: int, operation: str, args: list[Any]) -> None:
        thread, limit = self.thread, sys.getrecursionlimit()
        is_nested = thread.depth > 2 and conversation == 0
        thread.depth += 1
        try:
            if is_nested:  # our own frames must not count against the program's recursion
                sys.setrecursionlimit(limit + _FRAMES_PER_CALLBACK)
            kind, result = "return", self.perform(operation, args)
        except BaseException as error:
            if self.channel.error or self.is_fatal(error):
                raise
            kind, result = "raise", error
        finally:
            if is_nested:
                sys.setrecursionlimit(limit)
        # A value that was copied on its way here must still be the same object when it returns.
        if kind == "return" and result is not None:
            for position, argument in enumerate(_arguments(operation, args)):
                if argument is result:
                    kind, result = "argument", position
                    break
        try:
            self._send(conversation, kind, (result,))
        finally:
            thread.depth -= 1
            del result

    def _send(self, conversation: int, kind: str, values: tuple[object, ...]) -> None:
        thread, channel, links = self.thread, self.channel, self.links
        if channel.error:
            raise channel.error
        events = self.collect_events()
        thread.is_busy = True
        in_callback = thread.depth > 1
        with self._sending:
            self.sent += 1
            changed: list[Any] = []
            unlinked: list[int] = []
            if links.by_identity:
                changed = list(links.changed(in_callback=in_callback))
                if not self._decoding:
                    trim = not in_callback and kind in operations.OPERATIONS
                    unlinked = links.end_unused(self.sent, in_callback=in_callback, trim=trim)
            encoder = Encoder(self)
            message = Message(
                conversation,
                channel.has_threads,
                self.received,
                kind,
                encoder.each(values),
                encoder.each(events) if events else [],
                encoder.containers(changed),
                unlinked,
                self.proxies.take_released(),
            )
            channel.transport.send(pack(message))

    def _receive(self, conversation: int) -> tuple[str, list[Any], list[Event]]:
        thread, channel, decoder = self.thread, self.channel, self._decoder
        thread.is_busy = True
        message = channel.receive(conversation)
        thread.is_busy = False
        self.received += 1
        self._decoding += 1
        try:
            if message.containers:
                decoder.containers(message)
            values = decoder.each(message.values)
            events = decoder.each(message.events) if message.events else []
        finally:
            self._decoding -= 1
        if message.unlinked or message.released:
            self._to_forget.append(message)
        unused = None
        if not self._decoding and (self._to_forget or self.links.leaving):
            unused = self._forget(message.acknowledged)
        channel.decoded(conversation)
        del unused  # only now, as a finalizer may make a request
        return message.kind, values, self.sort_events(events) if events else events

    def _forget(self, acknowledged: int) -> list[object]:
        """Drop the links and the exports that the other process has done with."""
        with self._sending:
            self.thread.is_busy = True
            messages, self._to_forget = self._to_forget, []
            self.links.forget([number for m in messages for number in m.unlinked], acknowledged)
            unused = [self.exports.release(*handle) for m in messages for handle in m.released]
            self.thread.is_busy = False
        return unused

    # What proxies ask of their peer

    def call(self, function: object, args: tuple[object, ...], kwargs: Mapping[str, object]) -> Any:
        return self.request("call", function, args, tuple(kwargs.items()))

    def call_special(
        self, owner: type, name: str, proxy: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> Any:
        handle = self.proxies.handle(proxy) if name == "__hash__" else None
        if handle and handle.hash is not None and self.thread.is_busy:
            return handle.hash  # to read an OrderedDict is to hash its keys
        if name in ("__exit__", "__aexit__") and len(args) == 3:
            args = (*args[:2], None)
        if name == "__call__" and type(proxy) is owner:
            return self.call(proxy, args, kwargs)
        result = self.request("special", owner, name, proxy, args, tuple(kwargs.items()))
        if handle:
            handle.hash = result
        return coroutines.wait_for(result).__await__() if name == "__await__" else result

    def get_attribute(self, proxy: object, name: str) -> Any:
        if name == "__signature__":
            return operations.build_signature(*self.request("signature", proxy))
        return self.request("getattr", proxy, name)

    def before_truth_test(self, proxy: object) -> None:
        """Called where the original's class has no `__bool__`."""

    def reduce(self, proxy: object, protocol: int) -> tuple[object, ...]:
        raise TypeError(f"The submission cannot pickle an object of a check. {HINT}")

    def create_subclass(
        self,
        subclass: type,
        bases: tuple[type, ...],
        attributes: dict[str, object],
        keywords: dict[str, object],
    ) -> None:
        raise TypeError(f"The submission cannot subclass a class of a check. {HINT}")

    # The rest differs between the two ends

    @abstractmethod
    def perform(self, operation: str, args: list[Any]) -> object: ...

    @abstractmethod
    def collect_events(self) -> list[Event]:
        """Called before each message."""

    @abstractmethod
    def sort_events(self, events: list[Event]) -> list[Event]:
        """Act on the events that cannot wait, and return those for `apply`."""

    @abstractmethod
    def apply(self, events: list[Event]) -> None:
        """Called when a request has ended, so that this may raise in its place."""

    @abstractmethod
    def is_fatal(self, error: BaseException) -> bool:
        """Whether an exception in `perform` must end the connection instead of crossing it."""

    @abstractmethod
    def broken(self, error: BaseException) -> NoReturn:
        """A conversation was cut short, so the connection cannot be used again."""


def _arguments(operation: str, args: Any) -> tuple[object, ...]:
    is_call = operation == "call" and len(args) == 3 and type(args[1]) is tuple
    return args[1] if is_call else ()
