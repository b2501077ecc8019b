"""The pytest item for a grading, and how its result becomes a pytest report."""

from __future__ import annotations

import copy
import json
from collections.abc import Generator, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from pytest_coral.engine.grader import Grader
from pytest_coral.errors import NoScoreError
from pytest_coral.hooks import Run
from pytest_coral.plugin import remote
from pytest_coral.plugin.console import Console
from pytest_coral.reports import junit
from pytest_coral.reports.terminal import describe
from pytest_coral.reports.text import plain
from pytest_coral.results.items import worst_of
from pytest_coral.results.model import Result
from pytest_coral.sdk.coral.text import timed_out
from pytest_coral.session.plan import Item
from pytest_coral.session.run import Done, Session

# How much later than the engine's deadline pytest-timeout fires. It also covers copying files.
_BACKSTOP_S = 30
GRADING_PHASE = "grading"
"""A report's `when` for an `error`. pytest and JUnit count a failed `call` as a failure."""


class TaskFile(pytest.Module):
    """A Module, though nothing is imported: fixtures of module scope need one."""

    planned: list[Item]

    def _getobj(self) -> object:
        return object()

    def collect(self) -> Iterator[pytest.Item]:
        running = self.config.stash[RUNNING]
        task = self.planned[0].task
        self.add_marker("coral")
        if task and task.requires:
            self.add_marker("coral_requires")
        if self.config.pluginmanager.hasplugin("timeout"):
            # `signal`, because the thread method ends the whole session.
            seconds = running.backstop(self.planned[0])
            self.add_marker(pytest.mark.timeout(seconds, method="signal", func_only=True))
        for planned in self.planned:
            item = Grading.from_parent(self, name=node_name(planned), callobj=_grade)
            item.planned = planned
            yield item


def node_name(item: Item) -> str:
    """pytest prints names as they are, and a submission's is any file's name."""
    return plain(item.name).replace("\n", "\\n")


def _grade(request: pytest.FixtureRequest, coral_grader: Grader | None, _coral_turn: None) -> None:
    item = request.node
    item.done = request.config.stash[RUNNING].run(item.planned, coral_grader, item.ihook)


class Grading(pytest.Function):
    planned: Item
    done: Done | None = None

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, plain(f"{self.planned.key.task}: {self.name}")


class _Hooks:
    """Passes a grading's events to the hooks of conftest.py files and plugins."""

    def __init__(self, hook: Any) -> None:
        self._hook = hook

    def pre_run(self, run: Run) -> None:
        self._hook.pytest_coral_pre_run(run=run)

    def trace(self, run: Run, event: dict[str, Any]) -> None:
        self._hook.pytest_coral_trace(run=run, event=copy.deepcopy(event))

    def post_run(self, run: Run, result: Result) -> None:
        self._hook.pytest_coral_post_run(run=run, result=copy.deepcopy(result))


class Running:
    """A plugin in each process that runs items."""

    def __init__(self, config: pytest.Config, session: Session, console: Console) -> None:
        self.session = session
        self._config, self._console = config, console

    def limit(self, item: Item) -> float:
        return self.session.settings.options.limit(item.task.timeout if item.task else 0)

    def backstop(self, item: Item) -> float:
        """For pytest-timeout. A probe is many gradings, each under the engine's own deadline."""
        limit, settings = self.limit(item), self.session.settings
        if not limit or item.probe or settings.options.pdb:
            return 0
        return settings.repeat * (limit + _BACKSTOP_S)

    def refusal(self, item: Item) -> NoScoreError | None:
        return remote.refusal(self._config, item) or self.session.refusal(item)

    def run(self, item: Item, grader: Grader | None, hook: Any) -> Done:
        if problem := remote.refusal(self._config, item):
            return self.session.fail(item, problem)
        names = ("pytest_coral_pre_run", "pytest_coral_trace", "pytest_coral_post_run")
        observed = any(getattr(hook, name).get_hookimpls() for name in names)
        try:
            with (
                self._console.handed_over() if self.session.settings.options.pdb else nullcontext()
            ):
                return self.session.run(item, grader, _Hooks(hook) if observed else None)
        except pytest.fail.Exception as error:
            if not str(error).startswith("Timeout"):  # pytest-timeout has no type of its own
                raise
            text = timed_out(self.limit(item))
            result = replace(item.blank(), verdict="failed", reason="timeout", feedback=text)
            return self.session.judge(item, [result])

    def pytest_runtest_logstart(self) -> None:
        self._console.mid_line = not hasattr(self._config, "workerinput")

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, Any]:
        report = yield
        if not isinstance(item, Grading) or call.when != "call":
            return report
        done, item.done = item.done, None
        if done is None:  # a hook or an overriding fixture has raised
            report.when = GRADING_PHASE if report.failed else report.when
            return report
        if done.audit:
            verdict, text = done.audit["verdict"], plain(done.audit["detail"])
        else:
            worst = worst_of(done.results)
            verdict, text = worst.verdict, describe(worst) if worst.verdict != "passed" else ""
            item.user_properties += junit.properties(done.results)
            report.user_properties = list(item.user_properties)
            if worst.output and not self.session.settings.options.echo:
                report.sections.append(("Captured stdout call", plain(worst.output)))
        if verdict == "skipped":
            report.outcome, report.longrepr = "skipped", (str(item.path), 1, f"Skipped: {text}")
        elif verdict != "passed":
            report.outcome, report.longrepr = "failed", text
            report.when = GRADING_PHASE if verdict == "error" else "call"
        # One string of ASCII: xdist dies of much that a richer value may hold.
        results = [result.to_dict() for result in done.results]
        logs = remote.pack_logs(self._config, done.results)
        report.coral = json.dumps({"results": results, "audit": done.audit, "logs": logs})
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        lost = str(report.when) == "???" and getattr(report, "coral_item", False)
        return ("error", "E", "ERROR") if lost or report.when == GRADING_PHASE else None


RUNNING = pytest.StashKey[Running]()
