"""Tell whether a grader's code can leave anything in memory that a later grading would see.

If it cannot, its worker takes the next job too, which saves a fork. The rules read the source of
an honest grader, and refuse whatever they do not know: a refusal costs only that fork.
"""

from __future__ import annotations

import ast
import warnings
from collections.abc import Collection, Mapping
from functools import cache
from types import BuiltinFunctionType, FunctionType, ModuleType

# No function of these changes a later result. Each job resets `random` and `tempfile`.
_STATELESS_MODULES = frozenset(
    {"__future__", "abc", "ast", "base64", "bisect", "cmath", "collections", "collections.abc"}
    | {"contextlib", "copy", "dataclasses", "datetime", "difflib", "enum", "fractions"}
    | {"functools", "glob", "hashlib", "heapq", "io", "itertools", "json", "math", "numbers"}
    | {"operator", "os.path", "pathlib", "random", "re", "shutil", "statistics", "string"}
    | {"struct", "subprocess", "tempfile", "textwrap", "time", "traceback", "typing"}
    | {"coral", "coral.config", "coral.errors", "coral.grader", "coral.types", "pytest_coral.packs"}
)
# Of these two, only the named parts may be used.
_STATELESS_PARTS = {
    "os": {"getenv", "listdir", "makedirs", "path", "remove", "scandir", "sep", "stat", "walk"},
    "sys": {"executable", "float_info", "maxsize", "stderr", "stdout", "version_info"},
}
_UNSAFE_NAMES = frozenset(
    {"__builtins__", "__import__", "__loader__", "__spec__", "breakpoint", "compile", "delattr"}
    | {"eval", "exec", "globals", "setattr", "vars"}
)
# These would count the earlier gradings too.
_CPU_CLOCKS = ("process_time", "thread_time", "clock_gettime")
# The sets and dicts of those modules, which a method or a subscript could change.
_SHARED_VALUES = ("algorithms_", "dispatch_table", "ESCAPE_DCT", "BACKSLASH")
_UNSAFE_PARTS = (*_CPU_CLOCKS, *_SHARED_VALUES)
_SAFE_DUNDERS = ("__file__", "__init__", "__name__", "__post_init__")
_MAX_SOURCE_BYTES = 2**17
"""Reading counts against the grading's time limit, so it must be quick."""


def change_only_themselves(modules: Mapping[str, ModuleType]) -> bool:
    """Whether all that these modules can change in memory is their own."""
    packages = frozenset(name.partition(".")[0] for name in modules)
    if not packages <= modules.keys():  # one is a part of a package that is not among them
        return False
    return all(_is_safe_module(module, packages) for module in modules.values())


def change_nothing(modules: Mapping[str, ModuleType]) -> bool:
    """The same for modules that stay loaded, and so must not even change themselves."""
    values = [v for m in modules.values() for k, v in vars(m).items() if not k.startswith("__")]
    return change_only_themselves(modules) and all(_is_constant(v, modules) for v in values)


def _is_constant(value: object, own: Collection[str]) -> bool:
    if isinstance(value, tuple | frozenset):
        return all(_is_constant(part, own) for part in value)
    if isinstance(value, FunctionType):
        defaults = (*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values())
        return not value.__closure__ and _is_constant(defaults, own)
    if isinstance(value, BuiltinFunctionType):
        return isinstance(value.__self__, ModuleType)  # not a method, such as a list's `append`
    if isinstance(value, type):
        return value.__module__ not in own
    is_type_hint = type(value).__module__ in ("typing", "__future__")
    return is_type_hint or isinstance(value, str | bytes | int | float | ModuleType | None)


def _is_safe_module(module: ModuleType, own: frozenset[str]) -> bool:
    file = getattr(module, "__file__", None)
    if file is None:
        return hasattr(module, "__path__")  # a package with no __init__.py has no code
    if not file.endswith(".py"):
        return False
    with open(file, "rb") as stream:
        source = stream.read()
    return len(source) <= _MAX_SOURCE_BYTES and _is_safe_source(source, own)


@cache
def _is_safe_source(source: bytes, own: frozenset[str]) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # importing it has shown them
        nodes = list(ast.walk(ast.parse(source)))
    parts: dict[ast.AST, str] = {n.value: n.attr for n in nodes if isinstance(n, ast.Attribute)}
    return all(_is_safe_node(node, own, parts.get(node)) for node in nodes)


def _is_safe_node(node: ast.AST, own: Collection[str], part: str | None) -> bool:
    """`part` is the attribute that is taken from this node's value, if any is."""
    match node:
        case ast.Import(names):
            return all(_is_safe_import(alias, own) for alias in names)
        case ast.ImportFrom(str(module), names, level=0):
            if module in _STATELESS_PARTS:
                return all(alias.name in _STATELESS_PARTS[module] for alias in names)
            if any(alias.name.startswith(_UNSAFE_PARTS) for alias in names):
                return False
            return module in _STATELESS_MODULES or module.partition(".")[0] in own
        case ast.Name(name) if name in _STATELESS_PARTS:
            return part in _STATELESS_PARTS[name]
        case ast.Name(name):
            return name not in _UNSAFE_NAMES and not name.startswith(_CPU_CLOCKS)
        case ast.Attribute(ast.Name("self"), name):
            return not name.startswith(("__", "_coral")) or name in _SAFE_DUNDERS
        case ast.Attribute(_, name, ast.Load()):
            is_safe = (
                not name.startswith(("_", "register", *_UNSAFE_PARTS)) or name in _SAFE_DUNDERS
            )
            return is_safe and name not in _STATELESS_PARTS
        case ast.Attribute():  # it sets or deletes an attribute of an object that may be shared
            return False
        case ast.AsyncFunctionDef() | ast.FunctionDef("__del__") | ast.Global():
            return False
    return True


def _is_safe_import(alias: ast.alias, own: Collection[str]) -> bool:
    if alias.name in _STATELESS_PARTS:
        return alias.asname is None
    return alias.name in _STATELESS_MODULES or alias.name.partition(".")[0] in own
