"""Values to JSON and back.

None, booleans, text and small numbers are themselves. All else is a list that starts with a tag:

| Tag | Then | Means |
|---|---|---|
| a value type's name | its parts | A copy of an immutable value. |
| `link` | a number | A container, whose content is in the message's `containers`. |
| `name` | a name | One of the objects in `names`. |
| `object` | a handle, its type, its plain value | An object of the sender. |
| `class` | a handle, its module and name | A class of the sender. The receiver asks about it. |
| `yours` | a handle | An object of the receiver. |
| `error` | a handle, its type and its state | An exception. |
| `coroutine`, `array`, `module`, `global` | | See the methods of those names. |
"""

from __future__ import annotations

import sys
import types
from collections.abc import Callable
from typing import Any

from . import classes, coroutines, exceptions, names
from .channel import Json, Message, ProtocolError
from .classes import INFO, TypeOf
from .containers import ARRAY, CONTAINER_TYPES, Link
from .endpoint import Endpoint
from .values import SUBCLASSABLE, VALUE_TYPES

MAX_DEPTH = 100
_AS_IS = frozenset({type(None), bool, str, float})
_LARGE = 2**63


class Encoder:
    """Encodes the values of one message."""

    def __init__(self, peer: Endpoint) -> None:
        self._peer = peer
        self._to_send: list[tuple[Link, Json]] = []
        self._errors: set[int] = set()

    def containers(self, changed: list[Link]) -> list[Json]:
        """Call this last. The table is flat, so containers may nest to any depth, or loop."""
        self._to_send += [(link, None) for link in changed]
        table = []
        for link, origin in self._to_send:  # which grows meanwhile
            table.append([link.number, origin, self.each(link.read())])
        return table

    def each(self, values: Any, depth: int = 0) -> list[Json]:
        if depth > MAX_DEPTH:
            raise ProtocolError(f"a value is nested more than {MAX_DEPTH} deep")
        return [
            value
            if type(value) in _AS_IS or (type(value) is int and -_LARGE < value < _LARGE)
            else self._encode(value, depth + 1)
            for value in values
        ]

    def _encode(self, value: Any, depth: int) -> Json:
        peer, cls = self._peer, type(value)
        if cls is tuple:
            return ["tuple", *self.each(value, depth)]
        if handle := peer.proxies.handle(value):
            if cls in INFO and (base := INFO[cls].plain_base) in CONTAINER_TYPES:
                self._link(value, base, lambda: ["yours", handle.number])
            return ["yours", handle.number]
        if cls in INFO or issubclass(cls, classes.ProxyClass):
            raise ProtocolError("an object is used whose process has ended")
        if cls is TypeOf:
            return self._class(value.cls)
        name = names.type_name(cls)
        if name in CONTAINER_TYPES:
            empty = CONTAINER_TYPES[name].arguments
            return ["link", self._link(value, name, lambda: [name, *self.each(empty(value))])]
        if name in VALUE_TYPES:
            return [name, *self.each(VALUE_TYPES[name].take_apart(value), depth)]
        if known_as := names.name_of(value):
            return ["name", known_as]
        if (replacement := peer.substitute(value)) is not value:
            return self.each([replacement], depth)[0]
        return peer.encode_by_name(value) or self._by_handle(value, depth)

    def _by_handle(self, value: Any, depth: int) -> Json:
        peer, cls = self._peer, type(value)
        if issubclass(cls, type):
            peer.share_class(value)
            return self._class(value)
        if issubclass(cls, BaseException):
            return self._error(value, depth)
        if cls is types.CoroutineType:
            return ["coroutine", *self.each([coroutines.Awaiting(value)])]
        if str(cls.__module__).startswith(("numpy", "pandas")) and (array := self._array(value)):
            return array
        encoded = ["object", peer.exports.add(value), self._class(cls)]
        base = peer.plain_base(cls)
        if base in SUBCLASSABLE:
            encoded += self.each(SUBCLASSABLE[base].take_apart(value), depth)
        elif base:
            self._link(value, base, lambda: ["object", peer.exports.add(value), self._class(cls)])
        return encoded

    def _link(self, container: object, kind: str, origin: Callable[[], Json]) -> int:
        link = self._peer.links.by_identity.get(id(container))
        if link is None:
            link = self._peer.links.add(container, CONTAINER_TYPES.get(kind, ARRAY))
            self._to_send.append((link, origin()))
        return link.number

    def _class(self, cls: type) -> Json:
        if cls in INFO:
            return self._encode(cls, 0)
        number = self._peer.exports.add(cls)
        if issubclass(cls, BaseException):
            return ["class", number, str(cls.__module__), cls.__qualname__]
        return ["class", number]

    def _error(self, error: BaseException, depth: int) -> Json:
        if id(error) in self._errors:  # causes can form a loop
            return None
        self._errors.add(id(error))
        state = (error.args, exceptions.fields_of(error), *self._peer.history_of(error, depth))
        encoded = self.each(state, depth)
        self._errors.remove(id(error))
        return ["error", self._peer.exports.add(error), self._class(type(error)), *encoded]

    def _array(self, value: Any) -> Json:
        """NumPy's and pandas' values, in the codec of `submission.call`."""
        from ..codec import stream, values

        numpy, pandas = sys.modules["numpy"], sys.modules.get("pandas")
        is_frame = pandas and type(value) in (pandas.DataFrame, pandas.Series)
        if not (type(value) is numpy.ndarray or isinstance(value, numpy.generic) or is_frame):
            return None

        def copy() -> Json:
            return ["array", *self.each([b"".join(values.encode(value))])]

        try:
            if type(value) is numpy.ndarray and value.dtype.kind in "biufc":
                return ["link", self._link(value, "array", copy)]
            return copy()
        except stream.CodecError:
            return None


class Decoder:
    """Any exception from here means that the message is wrong."""

    def __init__(self, peer: Endpoint) -> None:
        self._peer = peer
        self._tags: dict[str, Callable[..., object]] = {
            "yours": lambda number: peer.exports.objects[number],
            "link": lambda number: peer.links.by_number[number].container,
            "name": names.find,
            "class": self._class,
            "module": peer.find_module,
            "global": peer.find_global,
        }
        self._tags_with_values: dict[str, Callable[..., object]] = {
            "object": self._object,
            "error": self._error,
            "coroutine": coroutines.wait_for,
            "array": self._array,
        }

    def containers(self, message: Message) -> None:
        links, table = self._peer.links, message.containers
        # Plain ones first: the others may need a request, whose reply may mention any of them.
        for number, origin, _ in table:
            if origin and origin[0] in CONTAINER_TYPES:
                links.add(self._empty(*origin), CONTAINER_TYPES[origin[0]], number)
        for number, origin, _ in table:
            if origin and origin[0] not in CONTAINER_TYPES:
                (container,) = self.each([origin])
                if origin[0] == "array":
                    links.add(container, ARRAY, number)
                else:
                    base = self._peer.base_to_fill(container)
                    links.add(container, CONTAINER_TYPES[base], number)
        for number, _, items in reversed(table):  # a key's content comes before its hash
            if link := links.by_number.get(number):
                link.fill(self.each(items))

    def each(self, encoded: list[Json], depth: int = 0) -> list[Any]:
        if depth > MAX_DEPTH or type(encoded) is not list:
            raise ProtocolError(f"a value is nested more than {MAX_DEPTH} deep")
        return [self._decode(v, depth + 1) if type(v) is list else v for v in encoded]

    def _decode(self, encoded: list[Json], depth: int) -> object:
        tag, *parts = encoded
        if tag == "tuple":
            return tuple(self.each(parts, depth))
        if tag in self._tags:
            return self._tags[tag](*parts)
        if tag in VALUE_TYPES:
            return VALUE_TYPES[tag].build(names.find(tag), *self.each(parts, depth))
        return self._tags_with_values[tag](*self.each(parts, depth))

    def _empty(self, kind: str, *arguments: Json) -> object:
        cls: Any = names.find(kind)
        if kind == "deque":
            return cls((), arguments[1])
        return cls(*self.each([arguments[0]])) if kind == "defaultdict" else cls()

    def _class(self, number: int, module: str | None = None, name: str = "") -> object:
        peer = self._peer
        if (known := peer.proxies.receive(number)) is not None:
            return known
        if module is not None and (own := peer.find_exception(module, name)):
            return own
        description: Any = peer.request("describe", number)
        if (known := peer.proxies.receive(number)) is not None:  # another thread was quicker
            return known
        cls = classes.build(peer, *description)
        peer.proxies.add(number, cls, keep=True)
        return cls

    def _object(self, number: int, cls: type, *parts: object) -> object:
        proxy = self._peer.proxies.receive(number)
        if proxy is None:
            proxy = classes.instantiate(cls, list(parts))
            self._peer.proxies.add(number, proxy)
        return proxy

    def _error(
        self,
        number: int,
        cls: type[BaseException],
        args: tuple[object, ...],
        fields: tuple[tuple[str, object], ...],
        cause: BaseException | None,
        context: BaseException | None,
        suppress_context: bool,
        frames: tuple[object, ...],
    ) -> BaseException:
        peer = self._peer
        if not (cls in INFO or peer.may_raise(cls)) or type(args) is not tuple:
            raise ProtocolError("an exception is of a class that cannot cross")
        error = peer.proxies.receive(number)
        if not isinstance(error, BaseException):
            error = exceptions.build(cls, args)
            peer.add_exception(number, error)
        exceptions.set_fields(error, fields)
        exceptions.set_frames(error, frames)
        error.__cause__, error.__context__ = cause, context
        error.__suppress_context__ = suppress_context
        return error

    def _array(self, data: bytes) -> object:
        from ..codec import values

        return values.decode(memoryview(bytearray(memoryview(data))))
