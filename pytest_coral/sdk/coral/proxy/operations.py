"""What one process does to its own objects when the other asks. The worker adds `access`."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from .classes import MISSING, lookup, vars_of
from .coroutines import Awaiting

Pairs = tuple[tuple[str, object], ...]


def call(function: Callable[..., object], args: tuple[object, ...], kwargs: Pairs) -> object:
    return function(*args, **dict(kwargs))


def member(owner: type, name: str, instance: object, cls: type | None = None) -> Any:
    """An attribute as `owner` defines it, whatever a subclass does."""
    attribute = lookup(owner, name)
    if attribute is MISSING:
        raise AttributeError(f"type object {owner.__name__!r} has no attribute {name!r}")
    bind = lookup(type(attribute), "__get__")
    if bind is MISSING:
        return attribute
    return bind(attribute, instance, cls or type(instance))


def special(
    owner: type, name: str, instance: Any, args: tuple[object, ...], kwargs: Pairs
) -> object:
    if name == "__await__":
        return Awaiting(instance)
    return member(owner, name, instance)(*args, **dict(kwargs))


def replace(cls: type, name: str, *value: object) -> object:
    """Set or delete a class's attribute, and return what it held."""
    previous = vars_of(cls).get(name)
    if value:
        setattr(cls, name, *value)
    else:
        delattr(cls, name)
    return previous


def signature(function: Callable[..., object]) -> tuple[tuple[Any, ...], tuple[object, ...]]:
    """Each parameter's name, kind, default and annotation; then the return annotation.

    The last three are each in a tuple, which is empty where there is none.
    """
    import inspect

    def optional(value: object) -> tuple[object, ...]:
        return () if value is inspect.Parameter.empty else (value,)

    try:
        found = inspect.signature(function)
    except (TypeError, ValueError):
        raise AttributeError("__signature__") from None
    parameters = tuple(
        (p.name, int(p.kind), optional(p.default), optional(p.annotation))
        for p in found.parameters.values()
    )
    return parameters, optional(found.return_annotation)


def build_signature(parameters: tuple[Any, ...], returns: tuple[object, ...]) -> object:
    from inspect import Parameter, Signature

    def given(optional: tuple[object, ...]) -> object:
        return optional[0] if optional else Parameter.empty

    return Signature(
        [
            Parameter(name, kind, default=given(default), annotation=given(annotation))
            for name, kind, default, annotation in parameters
        ],
        return_annotation=given(returns),
    )


OPERATIONS: dict[str, Callable[..., object]] = {
    "call": call,
    "getattr": getattr,
    "setattr": setattr,
    "delattr": delattr,
    "member": member,
    "special": special,
    "replace": replace,
    "signature": signature,
    "metaclass": lambda cls, name, *args: lookup(type(cls), name)(cls, *args),
    "isinstance": lambda cls, instance: isinstance(instance, cls),
    "dir": lambda value: tuple(dir(value)),
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
}
