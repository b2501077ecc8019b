"""Our options' values, and some of other plugins', from the command line or the ini file."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pytest

from pytest_coral.errors import CoralError
from pytest_coral.options import OPTIONS, OptionValues
from pytest_coral.tasks.names import display_path

_PATHS = ("baseline", "json", "html", "markdown", "dir")


def option_values(config: pytest.Config, given: argparse.Namespace) -> OptionValues:
    """By the options' names. A path in an ini file is relative to that file."""
    base = config.inipath.parent if config.inipath else config.rootpath
    values = {}
    for option in OPTIONS:
        value = getattr(given, option.dest)
        if value is None and option.ini and config.getini(option.ini):
            value = config.getini(option.ini)
            if option.name == "task":
                value = [display_path(base / path) for path in value]
            elif option.name in _PATHS:
                value = display_path(base / value)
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


def wants_strict_schema(config: pytest.Config) -> bool:
    """Whether the user has set `junit_family = xunit2`, which allows no property on a test case.

    It is also pytest's default, but there existing scripts read scores from the test cases.
    `getini` cannot tell a default from a setting, so this looks at what pytest parsed.
    """
    if not config.getoption("xmlpath", None) or config.getini("junit_family") != "xunit2":
        return False
    parsed = vars(config).get("_inicfg") or vars(config).get("inicfg", {})  # the latter to 9.0
    overrides = config.getoption("override_ini") or ()
    return "junit_family" in parsed or "junit_family=xunit2" in overrides


@contextmanager
def usage_errors() -> Iterator[None]:
    """Show a user's mistake as pytest shows one: a line, and exit status 4."""
    try:
        yield
    except CoralError as error:
        raise pytest.UsageError(str(error)) from None
