"""The pytest plugin. This module loads in every pytest run, so it only declares and switches on."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from typing import TYPE_CHECKING, Literal

import pytest

from pytest_coral.collector import collector_paused
from pytest_coral.hookspecs import ObserverSpecs
from pytest_coral.options import OPTIONS

if TYPE_CHECKING:
    from pytest_coral.plugin.fixtures import Coral


class _NoAssertRewriting:
    """pytest rewrites the asserts of all a plugin's modules. For ours that is only slow."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("pytest_coral.") else None


def _skip_rewriting(config: pytest.Config) -> None:
    finder = _NoAssertRewriting()
    sys.meta_path.insert(0, finder)
    config.add_cleanup(lambda: sys.meta_path.remove(finder) if finder in sys.meta_path else None)


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(ObserverSpecs)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("coral", "grading tasks (example: pytest --coral-task examples/erdos)")
    group.addoption(
        "--coral", action="store_true", help="collect every task.yaml under the usual paths"
    )
    for option in OPTIONS:
        group.addoption(f"--coral-{option.name}", **option.keywords())
        if option.ini:
            kind: Literal["linelist", "string", "bool"] = "string" if option.value else "bool"
            if option.repeatable:
                kind = "linelist"
            parser.addini(option.ini, f"the default for --coral-{option.name}", type=kind)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    given = early_config.known_args_namespace
    named = any(str(path).partition("::")[0].endswith("task.yaml") for path in given.file_or_dir)
    asked = any(getattr(given, option.dest) is not None for option in OPTIONS)
    if given.coral or asked or named or early_config.getini("coral_tasks"):
        _skip_rewriting(early_config)
        with collector_paused():
            from pytest_coral.plugin.activation import activate

            gc.freeze()  # or each full collection, and pytest makes two, would walk all modules
        early_config.add_cleanup(gc.unfreeze)
        activate(early_config, args)


def pytest_configure(config: pytest.Config) -> None:
    wanted = config.option.coral or config.option.coral_task
    if wanted and not config.pluginmanager.hasplugin("coral-collection"):
        raise pytest.UsageError(
            "pytest-coral was loaded too late to collect tasks. Load it with "
            "`-p pytest_coral.plugin`, not from a conftest.py."
        )
    config.addinivalue_line("markers", "coral: a grading of a task")
    config.addinivalue_line("markers", "coral_requires: a grading whose task has grader.requires")


@pytest.fixture(scope="session")
def coral(pytestconfig: pytest.Config) -> Iterator[Coral]:
    """Grade from an ordinary test: `coral.grade(task, submission)` returns the `Result`."""
    _skip_rewriting(pytestconfig)
    from pytest_coral.plugin.fixtures import Coral

    with Coral(pytestconfig) as grading:
        yield grading
