"""What encoding needs of a process: its tables, and the rules that differ between the two ends."""

from __future__ import annotations

from abc import abstractmethod
from collections import deque

from . import classes
from .channel import Json, ProtocolError
from .containers import CONTAINER_TYPES, Links
from .handles import Exports, Handle, Proxies

_EXCEPTIONS_KEPT = 16


class Endpoint(classes.Connection):
    def __init__(self, sign: int) -> None:
        self.exports, self.proxies, self.links = Exports(), Proxies(), Links(sign)
        self.replaced = {}
        self._plain_bases: dict[type, str | None] = {}
        self._exceptions: deque[Handle] = deque()

    def plain_base(self, cls: type) -> str | None:
        if cls not in self._plain_bases:
            self._plain_bases[cls] = classes.plain_base(cls)
        return self._plain_bases[cls]

    def base_to_fill(self, container: object) -> str:
        base = self.plain_base(type(container))
        if base is None or base not in CONTAINER_TYPES:
            raise ProtocolError("it sent content for what is not a container")
        return base

    def add_exception(self, number: int, error: BaseException) -> None:
        """A built-in exception has no weak references, so only the latest keep their handles."""
        handle = self.proxies.add(number, error)
        if not classes.is_proxy(error):
            self._exceptions.append(handle)
            if len(self._exceptions) > _EXCEPTIONS_KEPT:
                self.proxies.remove(self._exceptions.popleft())

    def may_raise(self, cls: type) -> bool:
        return self.find_exception(cls.__module__, cls.__qualname__) is cls

    def substitute(self, value: object) -> object:
        """What to send in place of a value."""
        return value

    def share_class(self, cls: type) -> None:
        """Called for a class that is sent as a value, and not just as something's type."""

    def find_module(self, name: str) -> object:
        raise ProtocolError("it named a module")

    def find_global(self, number: int, module: str, name: str) -> object:
        raise ProtocolError("it named a global")

    @abstractmethod
    def encode_by_name(self, value: object) -> Json:
        """None for a value that the other process does not have a copy of."""

    @abstractmethod
    def history_of(self, error: BaseException, depth: int) -> tuple[object, ...]:
        """An exception's cause, its context, whether to hide that, and its frames."""

    @abstractmethod
    def find_exception(self, module: str, name: str) -> type[BaseException] | None: ...

    @abstractmethod
    def find_same_class(self, known_as: str | None, module: str, name: str) -> type | None:
        """Our own copy of a class of the other process, if its proxies should appear as that."""
