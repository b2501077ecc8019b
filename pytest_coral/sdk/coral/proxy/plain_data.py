"""Where the reference gave a check plain data, the submission must too.

A place is one instruction of a check, so the submission has no say in what it is called.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import Any, NoReturn

from . import names
from .classes import INFO, MISSING, is_proxy, lookup
from .containers import CONTAINER_TYPES
from .surroundings import calling_frame
from .values import SUBCLASSABLE, VALUE_TYPES

_SCALARS = frozenset({type(None), bool, int, float, str, bytes})
_HOLD_CODE = ("property", "staticmethod", "classmethod", "GenericAlias")
Fail = Callable[[str], NoReturn]


def _leaves(value: object) -> Iterator[object]:
    """All that a value holds which is not plain data."""
    waiting, seen = [value], set()
    while waiting:
        value = waiting.pop()
        if type(value) in _SCALARS or id(value) in seen:
            continue
        seen.add(id(value))
        name = names.type_name(type(value))
        if name in CONTAINER_TYPES:
            waiting += CONTAINER_TYPES[name].read(value)
        elif name in ("tuple", "frozenset"):
            waiting += value  # type: ignore[arg-type]
        elif name == "MappingProxyType":
            waiting += [*value, *value.values()]  # type: ignore[attr-defined, misc]
        elif name not in VALUE_TYPES or name in _HOLD_CODE:
            is_array = not is_proxy(value) and type(value).__module__.startswith(
                ("numpy", "pandas")
            )
            if not is_array:
                yield value


def is_plain(value: object) -> bool:
    return type(value) in _SCALARS or not any(True for _ in _leaves(value))


def _holds_proxy(value: object) -> bool:
    return type(value) not in _SCALARS and any(map(is_proxy, _leaves(value)))


def rebuild(value: Any, change: Callable[[Any], object], depth: int = 0) -> Any:
    """Copy a container, with `change` applied to all in it that is not a container."""
    name = names.type_name(type(value))
    if depth > 50 or not (name in CONTAINER_TYPES or name in ("tuple", "frozenset")):
        return change(value)
    if name == "bytearray":
        return bytearray(change(bytes(value)))  # type: ignore[call-overload]
    if name not in CONTAINER_TYPES:
        return type(value)(rebuild(item, change, depth + 1) for item in value)
    kind = CONTAINER_TYPES[name]
    twin = type(value)(*kind.arguments(value))
    kind.write(twin, [rebuild(item, change, depth + 1) for item in kind.read(value)])
    return twin


class NotPlain:
    """Stands for an object where plain data was due.

    It can be read as a container, or passed back. Any other use fails the check, even a `repr`:
    an answer or a TypeError of our own could satisfy an assertion that the object would not.
    """

    def __init__(self, proxy: Any, fail: Fail) -> None:
        self.__dict__.update(_proxy=proxy, _fail=fail)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return self._proxy.__class__

    def __iter__(self) -> Iterator[object]:
        return (_demand(item, self._fail) for item in self._proxy)

    def __reversed__(self) -> Iterator[object]:
        return (_demand(item, self._fail) for item in reversed(self._proxy))

    def __next__(self) -> object:
        return _demand(next(self._proxy), self._fail)

    def __getitem__(self, key: object) -> object:
        return _demand(self._proxy[key], self._fail)

    def __contains__(self, item: object) -> bool:
        """Its own answer counts only if its items bear that out."""
        if lookup(type(self._proxy), "__contains__") is MISSING:
            return item in iter(self)
        is_iterable = lookup(type(self._proxy), "__iter__") not in (MISSING, None)
        if not is_iterable or (answer := item in self._proxy) != (item in iter(self)):
            self._refuse()
        return answer

    def __len__(self) -> int:
        return len(self._proxy)

    def __bool__(self) -> bool:
        return bool(self._proxy)

    def __hash__(self) -> int:
        return hash(self._proxy)

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("__", "_pytest")):
            raise AttributeError(name)
        self._refuse()

    def _refuse(self, *_: object, **__: object) -> Any:
        self._fail(
            f"The submission gave a {type(self._proxy).__name__} object where the reference gives "
            "plain data. A check can only read the items of such an object, so return a built-in "
            "type such as a str, a tuple or a list."
        )


_NEVER_CALLED = ("__get__", "__set__", "__delete__", "__set_name__", "__length_hint__")
for _name in (*names.SPECIAL_METHODS.difference(_NEVER_CALLED), "__setattr__", "__delattr__"):
    if _name not in vars(NotPlain):
        setattr(NotPlain, _name, NotPlain._refuse)


def _demand(value: object, fail: Fail, depth: int = 0) -> Any:
    def reduce(leaf: Any) -> object:
        if not is_proxy(leaf):
            return leaf
        base = INFO[type(leaf)].plain_base
        if base is None or depth > 20:
            return NotPlain(leaf, fail)
        cls: Any = names.find(base)
        if base in SUBCLASSABLE:
            plain = SUBCLASSABLE[base].build(cls, *_parts(leaf, base, cls))
        else:
            CONTAINER_TYPES[base].write(plain := cls(), CONTAINER_TYPES[base].read(leaf))
        return _demand(plain, fail, depth + 1)

    return rebuild(value, reduce) if _holds_proxy(value) else value


def _parts(proxy: object, base: str, cls: type) -> Any:
    """A proxy's own attributes would ask the submission, so read them through its base."""
    if base in ("complex", "datetime", "date", "time", "timedelta"):

        class Fields:
            def __getattr__(self, name: str) -> object:
                return getattr(cls, name).__get__(proxy)

        return SUBCLASSABLE[base].take_apart(Fields())
    return SUBCLASSABLE[base].take_apart(proxy)


class PlainDataRule:
    """Learns from the reference, or holds the submission to what was learned, for one check."""

    def __init__(self, fail: Fail) -> None:
        self._fail = fail
        self.start(None)

    def start(self, places: Collection[str] | None, *, learn: bool = False) -> None:
        self._places = frozenset(places or ())
        self._seen: dict[str, bool] | None = {} if learn else None
        self.is_active = learn or bool(places)

    def learned(self) -> list[str]:
        return [place for place, was_plain in (self._seen or {}).items() if was_plain]

    def review(self, what: str, value: Any) -> Any:
        """The value as the check may have it."""
        if self._seen is not None:
            place = self._place(what)
            self._seen[place] = self._seen.get(place, True) and is_plain(value)
        elif _holds_proxy(value) and self._place(what) in self._places:
            return _demand(value, self._fail)
        return value

    def review_in_place(self, argument: object, position: int) -> None:
        name = names.type_name(type(argument))
        if name in CONTAINER_TYPES:
            items = CONTAINER_TYPES[name].read(argument)
            if (allowed := self.review(f"argument {position}", items)) is not items:
                CONTAINER_TYPES[name].write(argument, allowed)

    @staticmethod
    def _place(what: str) -> str:
        frame = calling_frame()
        return f"{frame.f_code.co_name}:{frame.f_code.co_firstlineno}:{frame.f_lasti}:{what}"
