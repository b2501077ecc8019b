"""Show the gate on a samples file as a test, since none of the file's items fails for it."""

from __future__ import annotations

import pytest

from pytest_coral.reports.text import plain
from pytest_coral.results.artifact import Dataset
from pytest_coral.results.report import Report


def publish(config: pytest.Config, report: Report) -> None:
    """Only JUnit and the terminal's summary are told: other plugins expect a collected item."""
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    writers = [p for p in config.pluginmanager.get_plugins() if type(p).__name__ == "LogXML"]
    for entry in report.datasets:
        if entry["gate"] is None:
            continue
        call, teardown = _test_reports(entry)
        for writer in writers:
            writer.pytest_runtest_logreport(call)
            writer.pytest_runtest_logreport(teardown)
        if terminal and call.failed:
            terminal.stats.setdefault(entry["verdict"], []).append(call)


def _test_reports(entry: Dataset) -> tuple[pytest.TestReport, pytest.TestReport]:
    task, name = plain(entry["task"]), plain(f"{entry['submission']}[pass@1]")
    node_id, location = f"{task}::{name}", (task, None, name)
    call = pytest.TestReport(node_id, location, {}, "passed", None, "call")
    if entry["verdict"] != "passed":
        call.outcome, call.longrepr = "failed", plain(f"{entry['gate']}.")
    if entry["verdict"] == "error":
        call.when = "setup"  # pytest counts a failed `setup` as an error
    return call, pytest.TestReport(node_id, location, {}, "passed", None, "teardown")
