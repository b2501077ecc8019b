"""All that the submission can do in the worker: use what a check gave it, by its public names."""

from __future__ import annotations

import enum
import types
from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn

from . import classes, names, operations
from .channel import ProtocolError
from .classes import MISSING, lookup, mro_of, vars_of
from .coroutines import Awaiting
from .exceptions import HINT
from .handles import Exports

LABELS = frozenset({"__name__", "__qualname__", "__doc__", "__module__"})
"""Decorators copy these."""
RECORD_PARTS = frozenset(
    [
        "_fields",
        "_asdict",
        "_replace",
        "_field_defaults",
        "__dataclass_fields__",
        "_field_type",
        "__match_args__",
        "__isabstractmethod__",
    ]
)
"""Public in effect: named tuples and data classes are read through them."""
_INTERNALS = (
    types.FrameType,
    types.CodeType,
    types.TracebackType,
    types.CellType,
    types.ModuleType,
)
_RUNNING = (types.GeneratorType, types.CoroutineType, types.AsyncGeneratorType)
_TOOLS = frozenset({"_pytest", "pytest", "pluggy", __name__.partition(".")[0]})
_ENUM_METHODS = ("__iter__", "__reversed__", "__len__", "__getitem__", "__contains__")
_CODE_FACTS = ("co_name", "co_flags", "co_argcount", "co_posonlyargcount", "co_kwonlyargcount")


def is_public(name: str) -> bool:
    return not name.startswith("_")


def is_test_class(cls: type) -> bool:
    return any(
        base.__module__ == "unittest.case" or base.__name__.startswith("Test")
        for base in mro_of(cls)
    )


def _is_off_limits(value: object) -> bool:
    cls: Any = type(value)
    if cls is types.MethodType:
        owner = value.__self__  # type: ignore[attr-defined]
        return not (classes.is_proxy(owner) or isinstance(owner, type)) and _is_off_limits(owner)
    return _is_class_off_limits(cls)


@cache
def _is_class_off_limits(cls: type) -> bool:
    is_tool = any(base.__module__.partition(".")[0] in _TOOLS for base in mro_of(cls))
    is_tool |= cls.__module__.startswith("asyncio.") and cls.__name__.endswith("EventLoop")
    return issubclass(cls, _INTERNALS) or (is_tool and cls is not Awaiting)


def _is_reserved(target: object, name: str) -> bool:
    """The public names that lead to frames or decide assertions."""
    cls = target if isinstance(target, type) else type(target)
    if cls in _RUNNING:
        return name.startswith(("gi_", "cr_", "ag_"))
    if issubclass(cls, AttributeError):
        return name == "obj"
    if name.startswith("test") and is_test_class(cls):
        return True
    if cls is types.FunctionType:
        return "assert_called" in vars(target)  # `create_autospec` makes a function its mock
    if name == "method_calls":
        return True
    return any(name in vars_of(b) for b in mro_of(cls) if b.__module__.startswith("unittest."))


class Access:
    def __init__(self, exports: Callable[[], Exports]) -> None:
        self._exports = exports
        self.classes: set[type] = set()
        """Those that a check has passed as values. The type of an object is not among them."""
        self.by_name: dict[int, object] = {}
        """What was sent by name, for the sandbox to use its own copy."""
        self._operations: dict[str, Callable[..., object]] = {
            "call": self._call,
            "getattr": self._get,
            "special": self._special,
            "replace": self._replace,
            "signature": self._signature,
            "vars": self._vars,
            "describe": self._describe,
            "metaclass": self._metaclass,
            "isinstance": lambda cls, value: isinstance(value, self._known_class(cls)),
            "dir": lambda target: tuple(filter(is_public, dir(self._given(target)))),
            "setattr": self._set,
            "copy": lambda target: operations.OPERATIONS["copy"](self._given(target)),
            "deepcopy": lambda target: operations.OPERATIONS["deepcopy"](self._given(target)),
        }

    def perform(self, operation: str, args: list[object]) -> object:
        if operation not in self._operations:
            raise ProtocolError("it asked for an unknown operation")
        return self._operations[operation](*args)

    def _given(self, target: Any) -> Any:
        is_given = target in self._exports() and id(target) not in self.by_name
        if is_given and issubclass(type(target), type):
            is_given = target in self.classes and not is_test_class(target)
        if not is_given or _is_off_limits(target):
            raise AttributeError(f"No check gave the submission this object to use. {HINT}")
        return target

    def _known_class(self, cls: Any) -> type:
        if cls not in self._exports() or not issubclass(type(cls), type):
            raise ProtocolError("it asked about a class that it was not told of")
        return cls  # type: ignore[no-any-return]

    def _refuse(self, name: object) -> NoReturn:
        raise AttributeError(f"The submission cannot use {name!r} of a check's object. {HINT}")

    def _check_name(self, target: object, name: str) -> None:
        if type(name) is not str or not is_public(name) or _is_reserved(target, name):
            self._refuse(name)

    def _call(self, function: Any, args: tuple[object, ...], kwargs: operations.Pairs) -> object:
        return operations.call(self._given(function), args, kwargs)

    def _get(self, target: Any, name: str) -> object:
        is_class = issubclass(type(target), type)
        if is_class and name in RECORD_PARTS:
            return getattr(self._known_class(target), name)
        self._given(target)
        if name == "__code__":
            return _code_facts(target.__code__)
        if name not in LABELS and name not in RECORD_PARTS:
            self._check_name(target, name)
        if is_class and name not in LABELS and lookup(target, name) is MISSING:
            if not isinstance(target, enum.EnumType):  # `mro` and the like are the metaclass's
                raise AttributeError(f"type object {target.__name__!r} has no attribute {name!r}")
            if name not in target.__members__:
                raise AttributeError(name)
        value = getattr(target, name)
        if name in LABELS and not isinstance(value, str | None):
            self._refuse(name)
        if issubclass(type(value), type):
            if not (value in classes.INFO or value in self.classes or names.name_of(value)):
                self._refuse(name)
        elif not classes.is_proxy(value) and _is_off_limits(value):
            self._refuse(name)
        return value

    def _set(self, target: object, name: str, *value: object) -> None:
        """With no value, delete it. A method is never replaced: the check may call it."""
        self._check_name(self._given(target), name)
        cls = target if isinstance(target, type) else type(target)
        if type(lookup(cls, name)) is types.FunctionType or is_test_class(cls):
            self._refuse(name)
        if value:
            setattr(target, name, *value)
        else:
            delattr(target, name)

    def _replace(self, cls: type, name: str, *value: object) -> None:
        self._set(cls, name, *value)

    def _special(
        self, owner: type, name: str, target: object, args: Any, kwargs: operations.Pairs
    ) -> object:
        if name in ("__setattr__", "__delattr__"):
            self._set(target, *args)
            return None
        if name not in names.SPECIAL_METHODS:
            self._refuse(name)
        return operations.special(type(self._given(target)), name, target, args, kwargs)

    def _signature(self, function: Any) -> object:
        """A default may be the expected answer, so only its presence is told."""

        def known(annotation: tuple[object, ...]) -> tuple[object, ...]:
            return tuple(a for a in annotation if type(a) is str or names.name_of(a))

        parameters, returns = operations.signature(self._given(function))
        return (
            tuple(
                (n, kind, (None,) * len(default), known(a)) for n, kind, default, a in parameters
            ),
            known(returns),
        )

    def _vars(self, target: object) -> tuple[tuple[str, object], ...]:
        found = []
        for name in list(self._given(target).__dict__):
            try:
                found.append((name, self._get(target, name)))
            except AttributeError:
                continue
        return tuple(found)

    def _describe(self, number: int) -> object:
        cls = self._known_class(self._exports().objects.get(number))
        if is_test_class(cls) or cls.__module__.partition(".")[0] in _TOOLS:
            return classes.describe(cls, lambda _: False, with_doc=False)
        return classes.describe(cls, lambda name: is_public(name) or name in names.SPECIAL_METHODS)

    def _metaclass(self, cls: type, name: str, *args: object) -> object:
        if name not in _ENUM_METHODS or not isinstance(self._known_class(cls), enum.EnumType):
            self._refuse(name)
        return operations.OPERATIONS["metaclass"](cls, name, *args)


def _code_facts(code: types.CodeType) -> object:
    """Enough for `inspect.iscoroutinefunction` and for counting arguments."""
    facts = {name: getattr(code, name) for name in _CODE_FACTS}
    arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return types.SimpleNamespace(**facts, co_varnames=arguments)
