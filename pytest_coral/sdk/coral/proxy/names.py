"""What both processes know by name. The submission can name nothing else in the worker."""

from __future__ import annotations

import sys
from importlib import import_module

_INTERFACES = {
    "collections.abc": "Mapping MutableMapping Sequence MutableSequence Set MutableSet Iterable "
    "Iterator Generator Reversible Container Collection Sized Hashable Callable Awaitable "
    "Coroutine AsyncIterable AsyncIterator MappingView KeysView ValuesView ItemsView",
    "numbers": "Number Complex Real Rational Integral",
    "enum": "Enum IntEnum StrEnum Flag IntFlag",
    "abc": "ABC",
    "os": "PathLike",
}
# A check may call what the submission returns, so none of these may reach files or run code.
_OTHERS = {
    "builtins": "object type bool int float complex str bytes bytearray list tuple dict set "
    "frozenset range slice property staticmethod classmethod Ellipsis NotImplemented",
    "collections": "OrderedDict defaultdict Counter deque",
    "datetime": "date time datetime timedelta timezone tzinfo",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "uuid": "UUID",
    "zoneinfo": "ZoneInfo",
    "ipaddress": "IPv4Address IPv6Address IPv4Network IPv6Network IPv4Interface IPv6Interface",
    "pathlib": "Path PosixPath PurePath PurePosixPath PureWindowsPath",
    "re": "Pattern Match",
    "io": "StringIO BytesIO IOBase RawIOBase BufferedIOBase TextIOBase",
    "argparse": "Namespace",
    "functools": "partial",
    "dataclasses": "MISSING _FIELD _FIELD_CLASSVAR _FIELD_INITVAR",
    "typing": "Any",
    "types": "NoneType SimpleNamespace MappingProxyType GenericAlias FunctionType MethodType "
    "BuiltinFunctionType GeneratorType AsyncGeneratorType ModuleType",
}


def _by_name(table: dict[str, str]) -> dict[str, str]:
    return {name: module for module, names in table.items() for name in names.split()}


INTERFACES = _by_name(_INTERFACES)
"""Classes with no state of their own, from which a proxy's class can inherit."""
_MODULES = INTERFACES | _by_name(_OTHERS)

_BINARY = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
_OTHER_SPECIAL = (
    "eq ne lt le gt ge hash bool repr str bytes format fspath call len length_hint iter next "
    "reversed contains getitem setitem delitem missing enter exit aenter aexit aiter anext await "
    "neg pos abs invert int float complex index round trunc floor ceil get set delete set_name"
)
SPECIAL_METHODS = frozenset(
    [f"__{side}{name}__" for name in _BINARY.split() for side in ("", "r", "i")]
    + [f"__{name}__" for name in _OTHER_SPECIAL.split()]
)
"""The methods that Python looks up on a class, which a proxy's class must therefore define."""

_names: dict[int, str] = {}
_type_names: dict[type, str] = {}
_unseen = set(_MODULES.values())


def find(name: str) -> object:
    """Raises KeyError for a name that is not listed here."""
    return getattr(import_module(_MODULES[name]), name)


def name_of(value: object) -> str | None:
    """Imports nothing: a value cannot come from a module that is not loaded."""
    if id(value) not in _names:
        for module in _unseen & sys.modules.keys():
            _learn(module)
    return _names.get(id(value))


def type_name(cls: type) -> str:
    """The name of a type that is listed here, or else an empty string."""
    if cls not in _type_names:
        _type_names[cls] = name_of(cls) or ""
    return _type_names[cls]


def _learn(module: str) -> None:
    loaded = vars(sys.modules[module])
    wanted = [name for name, home in _MODULES.items() if home == module]
    if all(name in loaded for name in wanted):  # else it is still being imported
        _unseen.discard(module)
        _names.update({id(loaded[name]): name for name in wanted})


def in_standard_library(module: object) -> bool:
    return isinstance(module, str) and module.partition(".")[0] in sys.stdlib_module_names


def find_loaded(module: str, qualified_name: str) -> object:
    """Look in dictionaries alone, so that a name imports nothing and runs no code."""
    found: object = sys.modules.get(module)
    for part in qualified_name.split("."):
        if type(found) is not type(sys) and not issubclass(type(found), type):
            return None
        found = vars(found).get(part)
    return found


def is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")
