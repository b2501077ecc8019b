"""Mutable containers cross by value, and the two copies are then kept alike.

Before each message, a process compares its linked containers with what it last saw in them, and
sends those that changed. So a change in place is seen at the other end, whenever it is made. A
link ends when either process no longer holds its copy.
"""

from __future__ import annotations

import sys
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from itertools import chain, islice
from operator import attrgetter, is_
from typing import Any, NamedTuple

from . import names
from .channel import ProtocolError

MAX_ITEMS = 20_000
"""Comparing takes time at every message, so between calls no more items than this stay linked."""
MAX_LINKS = 2_000_000
_ITEMS_PER_LINK = 10
_RECENT_LINKS = 50


class ContainerType(NamedTuple):
    """These use the type's own methods, so that they run no code of a subclass."""

    read: Callable[[Any], list[object]]
    write: Callable[[Any, list[Any]], None]
    arguments: Callable[[Any], tuple[object, ...]] = lambda _: ()
    """What builds an empty one."""
    has_items: Callable[[Any], object] = lambda _: True
    """A quick test that spares reading an empty one."""


def _collection(base: Any, add: Callable[[Any, Any], None]) -> ContainerType:
    def write(container: object, items: list[object]) -> None:
        base.clear(container)
        add(container, items)

    return ContainerType(
        lambda container: list(base.__iter__(container)), write, has_items=base.__len__
    )


def _mapping(base: Any) -> ContainerType:
    def read(mapping: object) -> list[object]:
        return list(chain.from_iterable(base.items(mapping)))

    def write(mapping: object, items: list[object]) -> None:
        keys = items[::2]
        # Where the keys are the same, clearing would break a loop over the mapping.
        if not _identical(keys, list(base.keys(mapping))):
            base.clear(mapping)
        for key, value in zip(keys, items[1::2], strict=True):
            base.__setitem__(mapping, key, value)

    return ContainerType(read, write, has_items=base.__len__)


def _write_namespace(namespace: object, items: list[object]) -> None:
    if any(type(key) is not str or names.is_dunder(key) for key in items[::2]):
        raise ProtocolError("a namespace has an attribute that cannot cross")
    _DICT.write(vars(namespace), items)


def _write_bytearray(array: bytearray, items: list[bytes]) -> None:
    bytearray.__setitem__(array, slice(None), memoryview(items[0]))


def _write_array(array: Any, items: list[bytes]) -> None:
    if array.flags.writeable and items[0] != array.tobytes():
        from ..codec.arrays import rebuild

        description = ("array", array.shape, False, array.dtype.str)
        array[...] = rebuild(description, memoryview(items[0]))


_DICT = _mapping(dict)
_NAMESPACE = ContainerType(lambda namespace: _DICT.read(vars(namespace)), _write_namespace)
ARRAY = ContainerType(lambda array: [array.tobytes()], _write_array)
SUBCLASSABLE = {
    "list": _collection(list, list.extend),
    "set": _collection(set, set.update),
    "deque": _collection(deque, deque.extend)._replace(arguments=lambda d: ((), d.maxlen)),
    "dict": _DICT,
    "OrderedDict": _mapping(OrderedDict),
    "defaultdict": _DICT._replace(arguments=lambda mapping: (mapping.default_factory,)),
    "Counter": _DICT,
    "bytearray": ContainerType(lambda array: [bytes(memoryview(array))], _write_bytearray),
}
CONTAINER_TYPES = {**SUBCLASSABLE, "SimpleNamespace": _NAMESPACE, "Namespace": _NAMESPACE}


def _identical(these: list[object], those: list[object]) -> bool:
    """Never compares with `==`, which may be the submission's, except for plain text and bytes."""
    if len(these) != len(those):
        return False
    return all(map(is_, these, those)) or all(
        a is b or (type(a) is type(b) and type(a) in (bytes, str, int) and a == b)
        for a, b in zip(these, those, strict=True)
    )


class Link:
    __slots__ = ("container", "items", "kind", "number", "size")

    def __init__(self, number: int, container: object, kind: ContainerType) -> None:
        self.number, self.container, self.kind = number, container, kind
        self.items: list[object] | None = None
        """What both processes last saw in it. None while it is being filled."""
        self.size = _ITEMS_PER_LINK
        """What it costs to compare, in items."""

    def fill(self, items: list[object]) -> None:
        self.items = None
        self.kind.write(self.container, items)
        self.read()

    def read(self) -> list[object]:
        self.items = items = self.kind.read(self.container)
        if len(items) == 1 and type(items[0]) is bytes:
            self.size = _ITEMS_PER_LINK + len(items[0]) // 100
        else:
            self.size = _ITEMS_PER_LINK + len(items)
        return items


_size = attrgetter("size")


class Links:
    def __init__(self, sign: int) -> None:
        """Each process numbers its links with its own sign."""
        self._sign, self._count = sign, 0
        self.by_number: dict[int, Link] = {}
        self.by_identity: dict[int, Link] = {}
        self.leaving: deque[tuple[int, list[int]]] = deque()
        """Links that we ended, each with the number of the message that said so."""

    def copy(self) -> Links:
        other = Links(self._sign)
        other._count, other.leaving = self._count, self.leaving.copy()
        for number, link in self.by_number.items():
            twin = other.by_number[number] = Link(number, link.container, link.kind)
            twin.items, twin.size = link.items, link.size
            if self.by_identity.get(id(link.container)) is link:
                other.by_identity[id(link.container)] = twin
        return other

    def add(self, container: object, kind: ContainerType, number: int | None = None) -> Link:
        if number is None:
            self._count += 1
            number = self._sign * self._count
        elif type(number) is not int or number * self._sign >= 0 or number in self.by_number:
            raise ProtocolError("a new container has a wrong number")
        if len(self.by_number) > MAX_LINKS:
            raise ProtocolError(f"more than {MAX_LINKS:,} containers are in use at once")
        link = Link(number, container, kind)
        self.by_number[number] = self.by_identity[id(container)] = link
        return link

    def changed(self, *, in_callback: bool) -> Iterator[Link]:
        for link in self._to_compare(in_callback):
            items, kind = link.items, link.kind
            if items is None or not (items or kind.has_items(link.container)):
                continue
            if not _identical(kind.read(link.container), items):
                yield link

    def end_unused(self, message: int, *, in_callback: bool, trim: bool) -> list[int]:
        """Return the numbers of the links that end with this message."""
        # The two references are the link's and the argument's.
        ended = [x for x in self._to_compare(in_callback) if sys.getrefcount(x.container) <= 2]
        for link in ended:
            del self.by_identity[id(link.container)]
        if trim and (excess := sum(map(_size, self.by_identity.values())) - MAX_ITEMS) > 0:
            largest_first = sorted(self.by_identity.values(), key=_size, reverse=True)
            for link in largest_first:
                ended.append(self.by_identity.pop(id(link.container)))
                if (excess := excess - link.size) <= 0:
                    break
        numbers = [link.number for link in ended]
        if numbers:
            self.leaving.append((message, numbers))
        return numbers

    def forget(self, unlinked: list[int], acknowledged: int) -> None:
        """Another thread's message may mention a link until its sender has heard that it ended."""
        while self.leaving and self.leaving[0][0] <= acknowledged:
            unlinked = unlinked + self.leaving.popleft()[1]
        for number in unlinked:
            link = self.by_number.pop(number, None)
            if link and self.by_identity.get(id(link.container)) is link:
                del self.by_identity[id(link.container)]

    def _to_compare(self, in_callback: bool) -> list[Link]:
        """A sort calls its key for each item, and must not compare the whole list each time."""
        links = self.by_identity.values()
        if in_callback and (len(links) > MAX_ITEMS // 100 or sum(map(_size, links)) > MAX_ITEMS):
            recent = islice(reversed(links), _RECENT_LINKS)
            return [link for link in recent if link.size < MAX_ITEMS // _RECENT_LINKS]
        return list(links)
