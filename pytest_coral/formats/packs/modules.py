"""Imports a pack's own Python files, which are trusted, as members of a private package."""

from __future__ import annotations

import functools
import importlib
import itertools
import os
import sys
import traceback
from contextvars import ContextVar
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import CodeType, ModuleType

from pytest_coral.errors import InvalidTaskError
from pytest_coral.formats.packs.time_budget import TimeBudget

_MIN_IMPORT_SECONDS = 10
_PACKAGE_PREFIX = "_coral_pack_"
_serial = itertools.count()
_importing = ContextVar("importing", default=False)
read_at_import: set[str] = set()
"""The files and folders that a pack's code has read while this process imported it."""


class _FromSource(SourceFileLoader):
    """Never uses bytecode, which can miss an edit made within a second of the last one."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class PackModules:
    """Two packs may both have an `actions.py`; each reaches its siblings by `from . import x`."""

    def __init__(self, timeout: float) -> None:
        self._budget = TimeBudget(timeout and max(timeout, _MIN_IMPORT_SECONDS))
        self._packages: dict[Path, ModuleType] = {}
        _start_listening()

    def load(self, file: Path) -> ModuleType:
        package = self._packages.get(file.parent) or self._add_package(file.parent)
        try:
            _importing.set(True)
            with self._budget.spending():
                return importlib.import_module(f"{package.__name__}.{file.stem}")
        except (Exception, SystemExit) as error:
            raise InvalidTaskError(_explain(error, file)) from None
        finally:
            _importing.set(False)

    def seal(self) -> tuple[Path, ...]:
        """Return each file that was loaded. A later import would escape the grader's version."""
        prefixes = tuple(f"{package.__name__}." for package in self._packages.values())
        for package in self._packages.values():
            package.__path__ = []
        files = [m.__file__ for name, m in sys.modules.copy().items() if name.startswith(prefixes)]
        return tuple(sorted(Path(file).resolve() for file in files if file))

    def _add_package(self, folder: Path) -> ModuleType:
        name = f"{_PACKAGE_PREFIX}{next(_serial)}"
        package = module_from_spec(ModuleSpec(name, None, is_package=True))
        # An entry of its own keeps this loader from ordinary imports out of the same folder.
        entry = f"{folder}/{name}"
        package.__path__ = [entry]
        sys.path_importer_cache[entry] = FileFinder(str(folder), (_FromSource, [".py"]))
        sys.modules[name] = self._packages[folder] = package
        return package


def loaded_modules() -> dict[str, ModuleType]:
    """The modules of every pack that this process has loaded."""
    return {name: each for name, each in sys.modules.items() if name.startswith(_PACKAGE_PREFIX)}


@functools.cache
def _start_listening() -> None:
    sys.addaudithook(_note_read)


def _note_read(event: str, args: tuple[object, ...]) -> None:
    if event in ("open", "sqlite3.connect", "os.listdir", "os.scandir") and _importing.get():
        is_search = event == "os.listdir" and "importlib" in sys._getframe(1).f_code.co_filename
        if isinstance(args[0], str | bytes | os.PathLike) and not is_search:
            read_at_import.add(os.path.abspath(os.fsdecode(args[0])))


def _explain(error: BaseException, file: Path) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    places = [(f.filename, f.lineno) for f in frames if file.parent in Path(f.filename).parents]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    path, line = places[-1] if places else (str(file), 1)
    fix = "Fix the file."
    if isinstance(error, ModuleNotFoundError):
        beside = file.with_name(f"{error.name}.py").exists()
        fix = f"Write `from . import {error.name}`." if beside else "Install it beside pytest."
    return f"{path}:{line}: importing this raised {type(error).__name__}: {error}. {fix}"
