"""The options' values, from pytest's command line or else its ini file."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pytest

from pytest_coral.errors import CoralError
from pytest_coral.options import OPTIONS
from pytest_coral.tasks.names import display_path

_PATHS = ("task", "baseline", "json", "html", "markdown", "dir")


def option_values(config: pytest.Config, given: argparse.Namespace) -> dict[str, Any]:
    """By the options' names. A path in an ini file is relative to that file."""
    base = config.inipath.parent if config.inipath else config.rootpath
    values = {}
    for option in OPTIONS:
        value: Any = getattr(given, option.dest)
        if value is None and option.ini and config.getini(option.ini):
            value = config.getini(option.ini)
            if option.name in _PATHS:
                paths = [display_path(base / p) for p in (value if option.repeatable else [value])]
                value = paths if option.repeatable else paths[0]
            elif option.name == "submission":
                value = [display_path(base / p) if (base / p).exists() else p for p in value]
        values[option.name] = value
    return values


def pytest_timeout(config: pytest.Config) -> float | None:
    """The limit that pytest-timeout would apply, in its own order of precedence."""
    if not config.pluginmanager.hasplugin("timeout"):
        return None
    given = config.getoption("timeout"), os.environ.get("PYTEST_TIMEOUT"), config.getini("timeout")
    with suppress(StopIteration, ValueError):  # pytest-timeout reports a value that is no number
        return float(next(value for value in given if value not in (None, "")))
    return None


@contextmanager
def usage_errors() -> Iterator[None]:
    """Show a user's mistake as pytest shows one: a line, and exit status 4."""
    try:
        yield
    except CoralError as error:
        raise pytest.UsageError(str(error)) from None
