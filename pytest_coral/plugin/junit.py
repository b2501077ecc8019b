"""Keep pytest's JUnit file valid for the strict `xunit2` schema, where the user asks for that."""

from __future__ import annotations

import pytest

from pytest_coral.reports import junit
from pytest_coral.results.model import Result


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


def add_suite_properties(config: pytest.Config, results: dict[str, list[Result]]) -> None:
    """Record each item's properties on the test suite, as `NODE_ID::NAME`."""
    # The `record_testsuite_property` fixture does this too, but does nothing under xdist.
    for plugin in config.pluginmanager.get_plugins():
        if type(plugin).__name__ == "LogXML":
            for node_id, repeats in results.items():
                for name, value in junit.properties(repeats):
                    plugin.add_global_property(f"{node_id}::{name}", value)
