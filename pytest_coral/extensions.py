"""The pluggy plugins that add task formats and agent runtimes: ours, and other packages'."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

import pluggy

from pytest_coral.hookspecs import ExtensionSpecs

if TYPE_CHECKING:
    from pytest_coral.task_format import TaskFormat

# A pack or a data set may be a task.yaml too, so they come before the format that takes any.
_BUILT_IN = ("packs.format", "datasets.format", "coral", "harbor.format", "tira.format")


def _manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("pytest_coral")
    manager.add_hookspecs(ExtensionSpecs)
    return manager


@cache
def built_in() -> pluggy.PluginManager:
    manager = _manager()
    for name in _BUILT_IN:
        manager.register(import_module(f"pytest_coral.formats.{name}"))
    return manager


@cache
def installed() -> pluggy.PluginManager:
    """The packages that name a module in the entry-point group `pytest_coral`."""
    manager = _manager()
    manager.load_setuptools_entrypoints("pytest_coral")
    return manager


@cache
def formats_in(manager: pluggy.PluginManager) -> list[TaskFormat]:
    """Each is made once, so that it can keep what it has read of a task."""
    return [
        each for listed in reversed(manager.hook.pytest_coral_task_formats()) for each in listed
    ]
