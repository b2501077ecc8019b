"""In the sandbox: make a decoy of one of the submission's objects, by changing its attributes."""

from __future__ import annotations

import copy
from collections.abc import Sized
from contextlib import suppress

from .classes import is_proxy, mro_of, vars_of
from .decoys import altered
from .plain_data import is_plain

_MAX_ITEMS = 200
_MAX_DEPTH = 3


def lookalike(value: object, other: object) -> tuple[object, ...]:
    """`value` has said that it equals `other`. Return a changed copy of `other`, in a tuple.

    Return none where their attributes bear that out, or where a copy would prove nothing.
    """
    with suppress(Exception):  # this runs the submission's methods
        is_empty = isinstance(other, Sized) and not len(other)
        if is_empty or _snapshot(value, 0) == _snapshot(other, 0):
            return ()
        if (changed := _changed(other, 0)) is not other:
            return (changed,)
    return ()


def _attributes(value: object) -> dict[str, object]:
    found = dict(getattr(value, "__dict__", {}))
    for cls in mro_of(type(value)):
        for name, slot in vars_of(cls).items():
            if type(slot).__name__ == "member_descriptor" and "__slots__" in vars_of(cls):
                with suppress(AttributeError):
                    found[name] = slot.__get__(value)
    return found


def _check_size(value: object) -> None:
    if type(value) in (list, tuple, dict, set) and len(value) > _MAX_ITEMS:  # type: ignore[arg-type]
        raise OverflowError


def _snapshot(value: object, depth: int) -> object:
    """Its state as plain data, so that comparing runs none of the submission's `__eq__`."""
    _check_size(value)
    if is_plain(value):
        return value
    if depth > _MAX_DEPTH or is_proxy(value) or callable(value):
        return None
    if isinstance(value, (list, tuple)):
        return [_snapshot(item, depth + 1) for item in value]
    items = value.items() if type(value) is dict else _attributes(value).items()
    return [(_snapshot(key, depth + 1), _snapshot(item, depth + 1)) for key, item in items]


def _changed(value: object, depth: int) -> object:
    """Raises where a part cannot be changed, as that may be the only part that `==` looks at."""
    _check_size(value)
    if value is None or callable(value):
        return value
    if is_plain(value):
        return altered(value)
    if type(value) in (list, tuple):
        return type(value)(_changed(item, depth + 1) for item in value)  # type: ignore[attr-defined, call-arg]
    if type(value) is dict:
        return {key: _changed(item, depth + 1) for key, item in value.items()}
    attributes = {} if is_proxy(value) else _attributes(value)
    if depth > _MAX_DEPTH or not attributes or (twin := copy.copy(value)) is value:
        raise TypeError
    changes = {name: _changed(part, depth + 1) for name, part in attributes.items()}
    if all(changes[name] is attributes[name] for name in changes):
        return value
    for name, part in changes.items():
        object.__setattr__(twin, name, part)
    return twin
