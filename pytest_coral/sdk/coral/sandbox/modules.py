"""Import a submission's files as an ordinary Python would, in a fork that has imported ours."""

from __future__ import annotations

import os
import re
import sys
import types
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import PathFinder

from .policy import SDK, inside

# Modules that a new interpreter has before it reads a script, so no file can shadow them.
_UNSHADOWED = frozenset(
    {"os", "site", "stat", "abc", "io", "codecs", "encodings", "posixpath", "genericpath"}
    | {*sys.builtin_module_names, "__main__"}
)

_snapshot: dict[str, types.ModuleType] = {}


def note_own_modules() -> None:
    """In the server, once it imports no more. A fork that made this copy would touch each page
    that holds a module, and so have to copy that too."""
    _snapshot.update(sys.modules)


class Importer:
    def __init__(self, workspace: str) -> None:
        self._workspace = workspace
        self._path = [folder for folder in sys.path if folder != workspace]
        self._ours = _snapshot or dict(sys.modules)
        self._searched: set[str] = set()
        self._shadowed: set[str] = set()
        self._loaded: dict[str, types.ModuleType] = {}

    def search_first(self, folder: str) -> None:
        """Put a folder first on the path, so that it shadows what the server has imported too."""
        if folder in self._searched:
            return
        self._searched.add(folder)
        sys.path.insert(0, folder)
        names = {name.removesuffix(".py") for name in os.listdir(folder)} - _UNSHADOWED
        taken = {n for n in names if n in sys.stdlib_module_names or n in self._ours}
        taken = {n for n in taken if _is_module(os.path.join(folder, n))} - self._shadowed
        self._unload(taken)
        self._shadowed |= taken

    @contextmanager
    def standard_library(self) -> Iterator[None]:
        """Let our own code import, though the submission has a token.py or the like."""
        if not self._shadowed:
            yield
            return
        theirs, path, before = self._unload(self._shadowed), sys.path, set(sys.modules)
        sys.modules.update({n: m for n, m in self._ours.items() if _top(n) in self._shadowed})
        sys.path = self._path
        try:
            yield
        finally:
            sys.path = path
            self._ours |= {name: sys.modules[name] for name in sys.modules.keys() - before}
            self._unload(self._shadowed)
            sys.modules.update(theirs)

    def load(self, file: str, source: str | None = None) -> types.ModuleType:
        """Import a file, once. `source` is the text of a harness from outside the sandbox."""
        path = os.path.abspath(file)
        if path in self._loaded:
            return self._loaded[path]
        if source is None:
            module = self._import_member(path) or self._import_alone(path)
        elif _file_of(self._ours.get(name := _name_in_sdk(path))) == path:
            module = self._ours[name]  # the server has imported it
        elif inside(os.path.realpath(path), os.path.realpath(SDK)):
            with self.standard_library():
                module = _execute(path, source, "")
        else:
            module = _execute(path, source, "")
        self._loaded[path] = module
        return module

    def locate(self, path: str) -> tuple[str, str]:
        """The folder from which a file is imported, and its dotted name from there."""
        root = os.path.dirname(path)
        while root != self._workspace and _is_package(root):
            root = os.path.dirname(root)
        if root == os.path.dirname(path) and inside(path, self._workspace):
            root = self._workspace  # its folders may be namespace packages
        parts = os.path.relpath(os.path.splitext(path)[0], root).split(os.sep)
        if any("." in part for part in parts) or not path.endswith(".py"):
            return os.path.dirname(path), _stem(path)
        return root, ".".join(parts).removesuffix(".__init__")

    def _import_member(self, path: str) -> types.ModuleType | None:
        """Import a file as a member of its package, if it is in one."""
        folder = os.path.dirname(path)
        root, name = self.locate(path)
        if root == folder or not _is_package(folder) or _top(name) in _UNSHADOWED:
            return None
        with open(path, encoding="utf-8", errors="replace") as file:
            imported = _imported_names(file.read())
        uses_package = "" in imported or _top(name) in imported
        if not uses_package and any(self._is_only_in(folder, other) for other in imported):
            return None  # it is written as a script, and its neighbours may import it as one
        self.search_first(root)
        sys.path.append(folder)  # `import neighbour` works too, and shadows nothing
        try:
            package = import_module(_top(name))
        except (Exception, SystemExit):
            if uses_package:
                raise
            return None  # it does not need its package's __init__.py
        if _file_of(package) != os.path.join(root, _top(name), "__init__.py"):
            return None
        module = import_module(name)
        return module if _file_of(module) == path else None

    def _is_only_in(self, folder: str, name: str) -> bool:
        """Whether a folder has a module of this name, and no library does."""
        if name in sys.stdlib_module_names or not _is_module(os.path.join(folder, name)):
            return False
        return PathFinder.find_spec(name, self._path) is None

    def _import_alone(self, path: str) -> types.ModuleType:
        """Import a file under its own name, with its folder first on the path."""
        self.search_first(os.path.dirname(path))
        dotted = self.locate(path)[1]
        for name in (_stem(path), dotted):
            if _file_of(sys.modules.get(name)) == path:
                return sys.modules[name]
        with open(path, "rb") as file:
            return _execute(path, file.read(), dotted.removesuffix(_stem(path)).rstrip("."))

    @staticmethod
    def _unload(tops: set[str]) -> dict[str, types.ModuleType]:
        if not tops:
            return {}
        names = [name for name in list(sys.modules) if _top(name) in tops]
        return {name: sys.modules.pop(name) for name in names}


def _execute(path: str, source: str | bytes, package: str) -> types.ModuleType:
    name = _stem(path)
    module = types.ModuleType(name)
    module.__file__, module.__package__ = path, package
    sys.modules.setdefault(name, module)
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except BaseException:
        if sys.modules.get(name) is module:
            del sys.modules[name]
        raise
    return module


def _imported_names(source: str) -> set[str]:
    """The top-level name in each import statement; "" for a relative one."""
    statements = re.findall(
        r"(?m)^[ \t]*(?:from[ \t]+(\S+)[ \t]+import|import[ \t]+([^#;\n]+))", source
    )
    modules = [part for origin, listed in statements for part in (origin or listed).split(",")]
    return {_top(module.split()[0]) for module in modules if module.strip()}


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def _name_in_sdk(path: str) -> str:
    return "coral." + path.removeprefix(SDK).removesuffix(".py").replace(os.sep, ".")


def _top(name: str) -> str:
    return name.partition(".")[0]


def _file_of(module: types.ModuleType | None) -> object:
    return getattr(module, "__file__", None)


def _is_package(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, "__init__.py")) and folder != os.sep


def _is_module(stem: str) -> bool:
    return os.path.isfile(stem + ".py") or _is_package(stem)
