"""Which object each handle means, and when a handle can be forgotten."""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Callable

from .channel import ProtocolError

MAX_HANDLES = 1_000_000


class Exports:
    """Our objects that the other process holds a handle to."""

    def __init__(self) -> None:
        self.objects: dict[int, object] = {}
        self._numbers: dict[int, int] = {}
        self._times_sent: dict[int, int] = {}
        self._count = 0

    def __contains__(self, value: object) -> bool:
        return id(value) in self._numbers

    def copy(self) -> Exports:
        other = Exports()
        other.objects, other._numbers = dict(self.objects), dict(self._numbers)
        other._times_sent, other._count = dict(self._times_sent), self._count
        return other

    def add(self, value: object, number: int | None = None) -> int:
        if id(value) not in self._numbers:
            if len(self.objects) >= MAX_HANDLES:
                raise ProtocolError(f"more than {MAX_HANDLES:,} objects are in use at once")
            self._count += 1
            number = number or self._count
            self.objects[number], self._numbers[id(value)] = value, number
        number = self._numbers[id(value)]
        self._times_sent[number] = self._times_sent.get(number, 0) + 1
        return number

    def release(self, number: int, times_received: int) -> object:
        """A handle that is on its way again stays. Return the object, for the caller to drop."""
        if number not in self.objects:
            return None
        self._times_sent[number] -= times_received
        if self._times_sent[number] > 0:
            return None
        del self._times_sent[number], self._numbers[id(self.objects[number])]
        return self.objects.pop(number)


class Handle:
    __slots__ = ("hash", "identity", "is_false_claim", "number", "proxy", "times_received")
    proxy: Callable[[], object]

    def __init__(self, number: int, identity: int) -> None:
        self.number, self.identity = number, identity
        self.times_received = 1
        self.hash: int | None = None
        self.is_false_claim = False
        """Whether this is the result of a comparison that a decoy passed too."""


class Proxies:
    """What stands in for the other process's objects, one proxy for each."""

    def __init__(self) -> None:
        self._by_number: dict[int, Handle] = {}
        self._by_identity: dict[int, Handle] = {}
        self._unused: deque[Handle] = deque()

    def copy(self) -> Proxies:
        """The copy keeps its proxies alive."""
        other = Proxies()
        for number, handle in list(self._by_number.items()):
            if (proxy := handle.proxy()) is not None:
                other.add(number, proxy, keep=True).times_received = handle.times_received
        return other

    def handle(self, proxy: object) -> Handle | None:
        return self._by_identity.get(id(proxy))

    def receive(self, number: int) -> object:
        """The proxy that there already is for a handle, or None."""
        handle = self._by_number.get(number)
        proxy = handle.proxy() if handle else None
        if handle and proxy is not None:
            handle.times_received += 1
        return proxy

    def add(self, number: int, proxy: object, *, keep: bool = False) -> Handle:
        if type(number) is not int or len(self._by_number) >= MAX_HANDLES:
            raise ProtocolError(f"more than {MAX_HANDLES:,} objects are in use at once")
        handle = self._by_number[number] = self._by_identity[id(proxy)] = Handle(number, id(proxy))
        if keep or not type(proxy).__weakrefoffset__:
            handle.proxy = lambda: proxy
        else:
            handle.proxy = weakref.ref(proxy, lambda _: self.remove(handle))
        return handle

    def keep(self, proxy: object) -> None:
        if handle := self.handle(proxy):
            handle.proxy = lambda: proxy

    def remove(self, handle: Handle) -> None:
        if self._by_identity.get(handle.identity) is handle:
            del self._by_identity[handle.identity]
            if self._by_number.get(handle.number) is handle:
                del self._by_number[handle.number]
            self._unused.append(handle)

    def take_released(self) -> list[tuple[int, int]]:
        if not self._unused:
            return []
        unused = [self._unused.popleft() for _ in range(len(self._unused))]
        return [(handle.number, handle.times_received) for handle in unused]
