"""The hooks that users and other packages implement."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from pytest_coral.hooks import Run
    from pytest_coral.results.model import Result
    from pytest_coral.results.report import Report
    from pytest_coral.task_format import TaskFormat

_pytest_spec = pluggy.HookspecMarker("pytest")
_extension_spec = pluggy.HookspecMarker("pytest_coral")
hookimpl = pluggy.HookimplMarker("pytest_coral")


class ObserverSpecs:
    """For a conftest.py or a pytest plugin. These observe: they get copies, and decide nothing."""

    @_pytest_spec
    def pytest_coral_pre_run(self, run: Run) -> None:
        """Called before a grading, in the process where it runs."""

    @_pytest_spec
    def pytest_coral_trace(self, run: Run, event: dict[str, object]) -> None:
        """Called for each call, program or tool call of a grading."""

    @_pytest_spec
    def pytest_coral_post_run(self, run: Run, result: Result) -> None:
        """Called after a grading, in the process where it ran."""

    @_pytest_spec
    def pytest_coral_report(self, report: Report) -> None:
        """Called once, on the controller, after the reports are written."""


class ExtensionSpecs:
    """For a module named in the entry-point group `pytest_coral`. Mark each with `hookimpl`."""

    @_extension_spec
    def pytest_coral_task_formats(self) -> list[TaskFormat]:
        """Return more task formats."""
        raise NotImplementedError

    @_extension_spec
    def pytest_coral_runtimes(self) -> list[object]:
        """Return more agent runtimes."""
        raise NotImplementedError
