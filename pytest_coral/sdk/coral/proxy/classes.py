"""Proxy classes: for each class of the other process, a real class here whose methods ask it.

They inherit from one another as the originals do, so `isinstance`, `except` and `super()` need
no help. A check can subclass one: the sandbox then gets a subclass whose methods call back.
"""

from __future__ import annotations

import abc
import enum
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple, Protocol

from . import containers, names, values
from .exceptions import HINT

Args = tuple[object, ...]

MISSING = object()
_LOCAL_ON_CLASSES = frozenset(
    [
        "__name__",
        "__qualname__",
        "__module__",
        "__doc__",
        "__mro__",
        "__bases__",
        "__base__",
        "__dict__",
        "__class__",
        "mro",
        "__subclasses__",
        "__flags__",
        "__weakrefoffset__",
        "__subclasshook__",
        "__subclasscheck__",
        "__call__",
        "__instancecheck__",
        "__copy__",
        "__deepcopy__",
        "__reduce_ex__",
        "__class_getitem__",
        "__mro_entries__",
        "__getattribute__",
        "__setattr__",
        "__delattr__",
        "__typing_subst__",
        "__origin__",
        "__parameters__",
    ]
)
_NOT_INHERITED = frozenset({"__dict__", "__weakref__", "__abstractmethods__", "_abc_impl"})
_REGISTERED = (
    "Mapping MutableMapping Sequence MutableSequence Set MutableSet "
    "IOBase RawIOBase BufferedIOBase TextIOBase"
)
_NUMBERS = "Number Complex Real Rational Integral"

mro_of: Callable[[type], tuple[type, ...]] = type.__dict__["__mro__"].__get__
vars_of: Callable[[type], types.MappingProxyType[str, Any]] = type.__dict__["__dict__"].__get__


class Connection(Protocol):
    """What proxies need of `peer.Peer`."""

    replaced: dict[object, object]
    """The attributes of classes that were patched, by the stand-in that each had."""

    def request(self, operation: str, *args: object) -> Any: ...

    def call(self, function: object, args: Args, kwargs: Mapping[str, object]) -> Any: ...

    def call_special(
        self, owner: type, name: str, proxy: object, args: Args, kwargs: Mapping[str, object]
    ) -> Any: ...

    def get_attribute(self, proxy: object, name: str) -> Any: ...

    def before_truth_test(self, proxy: object) -> None: ...

    def reduce(self, proxy: object, protocol: int) -> Args: ...

    def create_subclass(
        self,
        subclass: type,
        bases: tuple[type, ...],
        attributes: dict[str, object],
        keywords: dict[str, object],
    ) -> None: ...

    def may_raise(self, cls: type) -> bool: ...

    def find_same_class(self, known_as: str | None, module: str, name: str) -> type | None: ...


class ClassInfo(NamedTuple):
    peer: Connection
    plain_base: str | None
    """The name of the plain type that it inherits from."""
    appears_as: type | None = None
    """For a class of the standard library, our own copy of it, which `__class__` gives."""
    checks_instances: bool = False
    is_subclass_of_ours: bool = False


INFO: dict[type, ClassInfo] = {}


class TypeOf(NamedTuple):
    """Send a class as something's type. That does not let the other process use the class."""

    cls: type


def is_proxy(value: object) -> bool:
    return type(value) in INFO


def lookup(cls: type, name: str) -> Any:
    """A class's attribute as it is stored, or MISSING."""
    for base in mro_of(cls):
        if name in (namespace := vars_of(base)):
            return namespace[name]
    return MISSING


def plain_base(cls: type) -> str | None:
    for base in mro_of(cls):
        name = names.name_of(base)
        if name in values.SUBCLASSABLE or name in containers.SUBCLASSABLE:
            return name
    return None


class Member:
    """An attribute of the original class. `super()` finds it here."""

    def __init__(self, owner: type, name: str) -> None:
        self.owner, self.name = owner, name

    def __get__(self, instance: object, cls: type | None = None) -> object:
        return INFO[self.owner].peer.request("member", self.owner, self.name, instance, cls)


def _special_method(owner: type, name: str) -> Callable[..., object]:
    def method(self: object, /, *args: object, **kwargs: object) -> object:
        return INFO[owner].peer.call_special(owner, name, self, args, kwargs)

    method.__name__ = name
    return method


def _forward(cls: type, name: str) -> None:
    if name in names.SPECIAL_METHODS or name in ("__setattr__", "__delattr__"):
        type.__setattr__(cls, name, _special_method(cls, name))
    elif not names.is_dunder(name) or name in ("__init__", "__new__"):
        type.__setattr__(cls, name, Member(cls, name))


def _is_local(attribute: object) -> bool:
    """Whether it is a method of ours. Data is always read from the original, which may change."""
    return type(attribute) is not Member and lookup(type(attribute), "__get__") is not MISSING


def _get_attribute(proxy: object, name: str) -> object:
    cls = type(proxy)
    info = INFO[cls]
    if name == "__class__":
        return info.appears_as or cls
    if name != "__dict__":
        attribute = lookup(cls, name)
        if attribute is not MISSING and _is_local(attribute):
            return object.__getattribute__(proxy, name)
        if name == "__notes__":
            return object.__getattribute__(proxy, name)
    return info.peer.get_attribute(proxy, name)


def _set_exception_attribute(error: BaseException, name: str, value: object) -> None:
    if names.is_dunder(name) or name == "args":  # such as the traceback
        object.__setattr__(error, name, value)
    else:
        INFO[type(error)].peer.request("setattr", error, name, value)


def _bind(function: Any, instance: object, _: type | None = None) -> object:
    return function if instance is None else types.MethodType(function, instance)


_EVERY_CLASS: dict[str, object] = {
    "__getattribute__": _get_attribute,
    "__dir__": lambda proxy: INFO[type(proxy)].peer.request("dir", proxy),
    "__copy__": lambda proxy: INFO[type(proxy)].peer.request("copy", proxy),
    "__deepcopy__": lambda proxy, _: INFO[type(proxy)].peer.request("deepcopy", proxy),
    "__reduce_ex__": lambda proxy, protocol: INFO[type(proxy)].peer.reduce(proxy, protocol),
    "__class_getitem__": classmethod(types.GenericAlias),
}


class Proxy:
    """The last base of every proxy class, for what the original leaves to `object`."""

    __slots__ = ()

    def __repr__(self) -> Any:
        return INFO[type(self)].peer.request("special", type(self), "__repr__", self, (), ())

    def __bool__(self) -> bool:
        INFO[type(self)].peer.before_truth_test(self)
        length = lookup(type(self), "__len__")
        return length is MISSING or bool(length(self))


class ProxyClass(abc.ABCMeta):
    def __new__(
        cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], **keywords: object
    ) -> Any:
        """Only a `class` statement comes here."""
        peer = next(INFO[base].peer for base in bases if base in INFO)
        if any(c.__module__ == "unittest.case" for base in bases for c in mro_of(base)):
            raise TypeError(f"A TestCase cannot inherit from the submission's class. {HINT}")
        theirs = {key: value for key, value in namespace.items() if is_proxy(value)}
        ours = {k: v for k, v in namespace.items() if k not in theirs and k != "__slots__"}
        subclass = type.__new__(cls, name, bases, {"__getattribute__": _get_attribute, **ours})
        INFO[subclass] = ClassInfo(peer, plain_base(subclass), is_subclass_of_ours=True)
        attributes = dict(_own_attributes(subclass)) | theirs
        attributes |= {k: namespace[k] for k in ("__slots__", "__qualname__") if k in namespace}
        for key in theirs:
            _forward(subclass, key)
        known = tuple(b for b in bases if b in INFO or names.in_standard_library(b.__module__))
        peer.create_subclass(subclass, known, attributes, keywords)
        return subclass

    def __init__(cls, *_: object, **__: object) -> None:
        pass

    def __call__(cls, /, *args: object, **kwargs: object) -> Any:
        return INFO[cls].peer.call(cls, args, kwargs)

    def __getattribute__(cls, name: str) -> Any:
        if name in _LOCAL_ON_CLASSES or name in names.SPECIAL_METHODS or cls not in INFO:
            return type.__getattribute__(cls, name)
        info = INFO[cls]
        if info.is_subclass_of_ours and not names.is_dunder(name) and _is_local(lookup(cls, name)):
            return type.__getattribute__(cls, name)
        return info.peer.get_attribute(cls, name)

    def __setattr__(cls, name: str, value: object) -> None:
        peer = INFO[cls].peer
        # `monkeypatch` and `mock` put back what they found in `__dict__`, which is only our
        # stand-in for the original's attribute.
        stand_in = vars_of(cls).get(name)
        value = peer.replaced.pop(value, value) if _is_stand_in(value) else value
        previous = peer.request("replace", cls, name, value)
        if _is_stand_in(stand_in):
            peer.replaced[stand_in] = previous
        _forward(cls, name)

    def __delattr__(cls, name: str) -> None:
        peer, stand_in = INFO[cls].peer, vars_of(cls).get(name, MISSING)
        previous = peer.request("replace", cls, name)
        if _is_stand_in(stand_in):
            peer.replaced[stand_in] = previous
        if stand_in is not MISSING:
            type.__delattr__(cls, name)

    def __dir__(cls) -> Any:
        return INFO[cls].peer.request("dir", cls)

    def __instancecheck__(cls, instance: object) -> bool:
        if type.__subclasscheck__(cls, type(instance)):
            return True
        info = INFO[cls]
        # The class of an exception must not be able to catch every other.
        may_ask = info.checks_instances and not issubclass(cls, BaseException)
        return may_ask and info.peer.request("isinstance", cls, instance) is True

    def __subclasscheck__(cls, subclass: type) -> bool:
        return type.__subclasscheck__(cls, subclass)


def _is_stand_in(value: object) -> bool:
    if type(value) is types.FunctionType:
        return value.__globals__ is globals()
    return type(value) is Member


def _ask_metaclass(name: str) -> Callable[..., Any]:
    return lambda cls, *args: INFO[cls].peer.request("metaclass", cls, name, *args)


class EnumProxyClass(ProxyClass, enum.EnumType):
    __iter__ = _ask_metaclass("__iter__")
    __reversed__ = _ask_metaclass("__reversed__")
    __len__ = _ask_metaclass("__len__")
    __getitem__ = _ask_metaclass("__getitem__")
    __contains__ = _ask_metaclass("__contains__")

    def __getattr__(cls, name: str) -> object:
        raise AttributeError(name)

    @classmethod
    def __prepare__(cls, *_: object, **__: object) -> Any:
        return {}


def _own_attributes(subclass: type) -> Iterator[tuple[str, object]]:
    """What a check's subclass defines, with what it gets from the check's own mixins."""
    for base in reversed(mro_of(subclass)):
        is_mixin = not (base in INFO or base is Proxy or names.in_standard_library(base.__module__))
        if base is subclass or is_mixin:
            for name, value in vars_of(base).items():
                is_used = lookup(subclass, name) is value and value is not _get_attribute
                if is_used and name not in _NOT_INHERITED:
                    yield name, value


def _can_inherit(cls: type) -> bool:
    """Whether a proxy class inherits from this very class, and not from a proxy of it."""
    name = names.name_of(cls)
    is_plain = name in values.SUBCLASSABLE or name in containers.SUBCLASSABLE
    return is_plain or name in names.INTERFACES or name == "tzinfo"


def describe(
    cls: type, is_visible: Callable[[str], bool], *, with_doc: bool = True
) -> tuple[object, ...]:
    """The arguments of `build`, for one of our classes."""
    members = {} if cls is object else dict(vars_of(cls))
    bases: list[object] = []
    for base in cls.__bases__:
        if base is not object:
            bases.append(base if _can_inherit(base) else TypeOf(base))
        if names.name_of(base) in (*names.INTERFACES, "tzinfo"):
            # Run where the object is, a method such as Mapping.__eq__ needs no messages.
            for inherited in mro_of(base):
                if names.name_of(inherited) in (*names.INTERFACES, "tzinfo"):
                    for name in vars_of(inherited):
                        members.setdefault(name, lookup(cls, name))
    listed = [name for name in members if type(name) is str and is_visible(name)]
    interfaces = _REGISTERED.split() + (_NUMBERS.split() if "numbers" in sys.modules else [])
    return (
        (cls.__name__, cls.__qualname__, str(cls.__module__)),
        cls.__doc__ if with_doc and type(cls.__doc__) is str else None,
        tuple(bases),
        tuple(listed),
        tuple(name for name in listed if members[name] is None),
        tuple(name for name in interfaces if issubclass(cls, names.find(name))),  # type: ignore[arg-type]
        tuple(vars_of(cls).get("__abstractmethods__", ())) if isinstance(cls, abc.ABCMeta) else (),
        names.name_of(cls),
        type(cls).__instancecheck__ is not type.__instancecheck__,
    )


def build(
    peer: Connection,
    naming: tuple[str, str, str],
    doc: str | None,
    bases: tuple[type, ...],
    members: tuple[str, ...],
    set_to_none: tuple[str, ...],
    interfaces: tuple[str, ...],
    abstract: tuple[str, ...],
    known_as: str | None,
    checks_instances: bool,
) -> type:
    name, qualified_name, module = naming
    if any(type(text) is not str for text in (*naming, *members, *abstract, doc or "")):
        raise TypeError("a class has a name that is not text")
    for base in bases:
        if not (base in INFO or _can_inherit(base) or peer.may_raise(base)):
            raise TypeError("a class has a base that cannot cross")
    is_enum = any(isinstance(base, enum.EnumType) for base in bases)
    namespace = {"__qualname__": qualified_name, "__module__": module, "__doc__": doc}
    cls = type.__new__(
        EnumProxyClass if is_enum else ProxyClass, name, (*bases, Proxy), namespace | _EVERY_CLASS
    )
    appears_as = peer.find_same_class(known_as, module, qualified_name)
    INFO[cls] = ClassInfo(peer, plain_base(cls), appears_as, checks_instances is True)
    for member in (*members, "__setattr__", "__delattr__"):
        _forward(cls, member)
    for member in names.SPECIAL_METHODS.intersection(set_to_none):
        type.__setattr__(cls, member, None)
    if issubclass(cls, BaseException):
        type.__setattr__(cls, "__setattr__", _set_exception_attribute)
    if known_as == "FunctionType":
        type.__setattr__(cls, "__get__", _bind)
    if abstract:
        type.__setattr__(cls, "__abstractmethods__", frozenset(abstract))
    for interface in interfaces:
        if interface in f"{_REGISTERED} {_NUMBERS}".split():
            abc.ABCMeta.register(names.find(interface), cls)  # type: ignore[arg-type]
    return cls


def instantiate(cls: type, parts: list[object]) -> object:
    """A proxy of that class. `parts` are its value, where its base is an immutable plain type."""
    base = INFO[cls].plain_base
    if base in values.SUBCLASSABLE:
        return values.SUBCLASSABLE[base].build(cls, *parts)
    return _allocator(cls)(cls)


@cache
def _allocator(cls: Any) -> Callable[[type], object]:
    """Python lets only the nearest built-in base allocate an object."""
    found = (vars_of(base).get("__new__") for base in mro_of(cls))
    return next(new for new in found if type(new) is types.BuiltinFunctionType)
