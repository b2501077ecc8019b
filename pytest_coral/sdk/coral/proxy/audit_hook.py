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
_EVENTS = _STARTS | {"exec", "compile", "import", "ctypes.dlopen", "pickle.find_class"}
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
    is_parsing = False

    def hear(event: str, args: tuple[Any, ...]) -> None:
        nonlocal is_parsing
        if event not in _EVENTS or is_parsing:
            return
        if event in _STARTS:
            raise NotSealed("start a process")
        if event == "pickle.find_class":
            if not _may_unpickle(*args, tests):
                raise NotSealed(f"unpickle {args[0]}.{args[1]}")
        elif event == "compile":
            frame, source = sys._getframe(1), args[0]
            if inside(frame.f_code.co_filename, tests) and isinstance(source, str | bytes):
                is_parsing = True
                try:
                    _check_source(os.fsdecode(source), frame)
                finally:
                    is_parsing = False
        else:
            file = getattr(args[0], "co_filename", None) if event == "exec" else args[event == "import"]
            is_file = isinstance(file, str) and not file.startswith("<")
            if is_file and inside_any(path := os.path.abspath(file), writable()) and os.path.isfile(path):
                raise NotSealed("run a file that the submission can write")

    sys.addaudithook(hear)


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
    return value is not None and names.name_of(value) not in (None, "type", "partial", "FunctionType")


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
