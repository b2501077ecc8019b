"""The pluggy plugins that add task formats and agent runtimes: ours, and other packages'."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import cast

import pluggy

from pytest_coral.errors import CoralError, InvalidTaskError, UsageError
from pytest_coral.hookspecs import ExtensionSpecs
from pytest_coral.task_format import TaskFormat
from pytest_coral.tasks.model import Task

# A pack or a data set may be a task.yaml too, so they come before the format that takes any.
_BUILT_IN = ("packs.format", "datasets.format", "coral", "harbor.format", "tira.format")
_FIX_PACKAGE = "Update or uninstall that package, or report this to its authors."


def _manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("pytest_coral")
    manager.add_hookspecs(ExtensionSpecs)
    return manager


@cache
def installed() -> pluggy.PluginManager:
    """The packages that name a module in the entry-point group `pytest_coral`."""
    manager = _manager()
    try:
        manager.load_setuptools_entrypoints("pytest_coral")
    except Exception as error:
        raise UsageError(
            f"Loading a package that extends pytest-coral {_raised(error)}. {_FIX_PACKAGE}"
        ) from error
    return manager


@cache
def built_in_formats() -> list[TaskFormat]:
    """Each is made once, so that it can keep what it has read of a task."""
    manager = _manager()
    for name in _BUILT_IN:
        manager.register(import_module(f"pytest_coral.formats.{name}"))
    return _formats_in(manager)


@cache
def installed_formats() -> list[TaskFormat]:
    manager = installed()
    try:
        found = _formats_in(manager)
        names = [each.name for each in (*built_in_formats(), *found)]
    except Exception as error:
        raise UsageError(f"A package's task formats {_raised(error)}. {_FIX_PACKAGE}") from error
    for name in names:
        if names.count(name) > 1:
            packages = sorted(package.name for _, package in manager.list_plugin_distinfo())
            raise UsageError(
                f"Two task formats are named {name!r}. Rename the one that a package adds, or "
                f"uninstall it. The packages that extend pytest-coral are: {', '.join(packages)}."
            )
    return found


def _formats_in(manager: pluggy.PluginManager) -> list[TaskFormat]:
    lists = reversed(manager.hook.pytest_coral_task_formats())
    return [cast(TaskFormat, _Guarded(each)) for listed in lists for each in listed]


class _Guarded:
    """Stands for a format, and turns a bug in any of its methods into an error of that task."""

    def __init__(self, task_format: TaskFormat) -> None:
        self._format = task_format

    def __getattr__(self, name: str) -> object:
        value = getattr(self._format, name)
        if callable(value):
            value = vars(self)[name] = partial(self._call, value)
        return value

    def _call(self, method: Callable[..., object], about: Task | Path, *args: object) -> object:
        try:
            return method(about, *args)
        except CoralError:
            raise
        except Exception as error:
            path = about.file if isinstance(about, Task) else about
            raise InvalidTaskError(
                f"{path}: the task format {self._format.name!r} {_raised(error)}. "
                "Check the file, or report this to its authors."
            ) from error


def _raised(error: Exception) -> str:
    where = traceback.extract_tb(error.__traceback__)[-1]
    return f"raised {type(error).__name__}: {error} ({where.filename}:{where.lineno})"
