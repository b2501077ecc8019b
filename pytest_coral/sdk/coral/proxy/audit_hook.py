"""Stop a check from running the submission's code in the worker.

A suite that was written for one process may start `python -m package`, run a file that it was
told of, or pass a `repr` to `eval`. Each would take the submission out of its sandbox.
"""

from __future__ import annotations

import ast
import builtins
import os
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from ..sandbox.policy import inside, inside_any
from . import client, exceptions, names
from .classes import INFO, is_proxy

_STARTS = frozenset(
    {"subprocess.Popen", "os.exec", "os.posix_spawn", "os.system", "os.fork", "os.forkpty"}
)
_EVENTS = _STARTS | {"open", "compile", "import", "ctypes.dlopen", "pickle.find_class"}
_LOADERS = ("<frozen importlib", "runpy", "zipimport")
_IN_A_REPR = (
    *(ast.Expression, ast.Constant, ast.Tuple, ast.List, ast.Set, ast.Dict, ast.Call, ast.keyword),
    *(ast.UnaryOp, ast.BinOp, ast.unaryop, ast.operator, ast.Load, ast.Name, ast.Attribute),
)
_REBUILDERS = {("copyreg", "_reconstructor"), ("copyreg", "__newobj__"), ("_codecs", "encode")}


class NotSealed(PermissionError):
    def __init__(self, action: str) -> None:
        super().__init__(f"A sealed check cannot {action}. {exceptions.HINT}")


def install(tests: str, writable: Callable[[], list[str]]) -> None:
    """`writable` gives the folders in which the submission can put files."""
    hook = _Hook(tests, writable)
    sys.path_hooks.insert(0, hook.find_no_modules)
    sys.addaudithook(hook.hear)


class _NoModules:
    def find_spec(self, *_: object, **__: object) -> None:
        return None


class _Hook:
    def __init__(self, tests: str, writable: Callable[[], list[str]]) -> None:
        self._tests, self._writable = tests, writable

    def find_no_modules(self, folder: str) -> _NoModules:
        """Test files often put the working folder, which is the workspace, on `sys.path`."""
        if os.path.isfile(folder) or (os.path.isabs(folder) and not self._is_writable(folder)):
            raise ImportError  # which leaves it to the next hook
        return _NoModules()

    def hear(self, event: str, args: tuple[Any, ...]) -> None:
        if event not in _EVENTS:
            return
        if event in _STARTS:
            raise NotSealed("start a process")
        caller = sys._getframe(1).f_code.co_filename
        if event == "pickle.find_class":
            if not _may_unpickle(args[0], args[1], self._tests):
                raise NotSealed(f"unpickle {args[0]}.{args[1]}")
        elif event == "compile":
            if inside(caller, self._tests) and isinstance(args[0], str | bytes):
                _check_source(os.fsdecode(args[0]), sys._getframe(1))
        elif event != "open" or any(loader in caller for loader in _LOADERS):
            file = args[event == "import"]  # that of a native module
            if isinstance(file, str | bytes | os.PathLike) and self._is_writable(file):
                raise NotSealed("run a file that the submission can write")

    def _is_writable(self, path: str | bytes | os.PathLike[str]) -> bool:
        return inside_any(os.path.realpath(os.fsdecode(path)), self._writable())


def _may_unpickle(module: str, name: str, tests: str) -> bool:
    module = {"__builtin__": "builtins", "copy_reg": "copyreg"}.get(module, module)
    found = names.find_loaded(module, name)
    if found is client.load_in_sandbox or (module, name) in _REBUILDERS or _is_value_type(found):
        return True
    if isinstance(found, type) and found.__module__ == module:
        file = vars(sys.modules[module]).get("__file__") or ""
        return inside(file, tests) or exceptions.find_class(module, name) is found
    return type(sys.modules.get(module)).__name__ == "ProxyModule"


def _is_value_type(value: object) -> bool:
    return value is not None and names.name_of(value) not in (
        None,
        "type",
        "partial",
        "FunctionType",
    )


def _check_source(source: str, frame: types.FrameType) -> None:
    """Allow the check's own text, and a `repr` that builds plain data or the submission's."""
    if source.strip() in _texts(frame.f_code):
        return
    try:
        tree = ast.parse(source.strip(), mode="eval")
    except SyntaxError:
        try:
            ast.parse(source)
        except SyntaxError:
            return  # the check's own call will raise this
        raise NotSealed("run text that may be the submission's") from None
    scope = vars(builtins) | frame.f_globals | dict(frame.f_locals)
    inner = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    for node in ast.walk(tree):
        is_name = isinstance(node, ast.Name | ast.Attribute) and id(node) not in inner
        if not isinstance(node, _IN_A_REPR) or (is_name and not _is_harmless(node, scope)):
            raise NotSealed("evaluate text that may be the submission's")


def _texts(code: types.CodeType) -> Iterator[str]:
    return (constant.strip() for constant in code.co_consts if isinstance(constant, str))


def _is_harmless(node: ast.AST, scope: dict[str, object]) -> bool:
    first, *rest = ast.unparse(node).split(".")
    if not all(part.isidentifier() and not part.startswith("_") for part in (first, *rest)):
        return False
    if first not in scope:
        return not rest  # a NameError, or a name that the check passes to `eval` itself
    found = scope[first]
    if is_proxy(found) or type(found).__name__ == "ProxyModule":
        return len(rest) <= 2
    if issubclass(type(found), type) and found in INFO:
        return len(rest) <= 1
    for part in rest:
        found = vars(found).get(part) if type(found) is types.ModuleType else None
    return _is_value_type(found)
