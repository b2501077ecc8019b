"""Show as tests what fails a run and no item: the gate on a samples file, and its `problems`."""

from __future__ import annotations

import pytest

from pytest_coral.reports.text import plain
from pytest_coral.results.report import Report


def publish(config: pytest.Config, report: Report, *, has_failures: bool) -> None:
    """Only JUnit and the terminal's summary are told: other plugins expect a collected item."""
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    for entry in report.datasets:
        if entry["gate"] is not None:
            name = f"{entry['submission']}[pass@1]"
            call = _test_report(entry["task"], name, entry["verdict"], f"{entry['gate']}.")
            _add_to_junit(config, call)
            if terminal and call.failed:
                has_failures = True
                terminal.stats.setdefault(entry["verdict"], []).append(call)
    if report.problems and not has_failures:  # or JUnit would show a failed run as all passed
        text = "\n".join(report.problems)
        _add_to_junit(config, _test_report("coral", "whole_run", "failed", text))


def _add_to_junit(config: pytest.Config, call: pytest.TestReport) -> None:
    teardown = pytest.TestReport(call.nodeid, call.location, {}, "passed", None, "teardown")
    for plugin in config.pluginmanager.get_plugins():
        if type(plugin).__name__ == "LogXML":
            plugin.pytest_runtest_logreport(call)
            plugin.pytest_runtest_logreport(teardown)


def _test_report(file: str, name: str, verdict: str, text: str) -> pytest.TestReport:
    file, name = plain(file), plain(name)
    call = pytest.TestReport(f"{file}::{name}", (file, None, name), {}, "passed", None, "call")
    if verdict != "passed":
        call.outcome, call.longrepr = "failed", plain(text)
    if verdict == "error":
        call.when = "setup"  # pytest counts a failed `setup` as an error
    return call
