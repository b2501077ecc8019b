"""The pytest item for a grading, and how its result becomes a pytest report."""

from __future__ import annotations

import copy
import json
from collections.abc import Generator, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import pluggy
import pytest

from pytest_coral.engine.outcome import Outcome
from pytest_coral.engine.request import Request
from pytest_coral.errors import NoScoreError, OutOfTimeError
from pytest_coral.hooks import Run
from pytest_coral.pipeline import Pipeline, early_result
from pytest_coral.plugin import remote
from pytest_coral.plugin.console import Console
from pytest_coral.plugin.values import wants_strict_schema
from pytest_coral.reports import junit
from pytest_coral.reports.terminal import describe
from pytest_coral.reports.text import plain
from pytest_coral.results.items import worst_of
from pytest_coral.sdk.coral.text import timed_out
from pytest_coral.session.plan import Item
from pytest_coral.session.run import ItemResults, Session

# How much later than the engine's deadline pytest-timeout fires. It also covers copying files.
_BACKSTOP_S = 30
_MAX_ALARM_S = 10**8


class TaskFile(pytest.Module):
    """A Module, though nothing is imported: fixtures of module scope need one."""

    planned: list[Item]

    def _getobj(self) -> ModuleType:
        """An empty module with a name of its own, by which pytest-randomly orders the tasks."""
        return ModuleType(self.nodeid)

    def collect(self) -> Iterator[pytest.Item]:
        runner = self.config.stash[RUNNER]
        task = self.planned[0].task
        self.add_marker("coral")
        if task and task.requires:
            self.add_marker("coral_requires")
        if self.config.pluginmanager.hasplugin("timeout"):
            # `signal`, because the thread method ends the whole session.
            seconds = runner.backstop(self.planned[0])
            self.add_marker(pytest.mark.timeout(seconds, method="signal", func_only=True))
        for planned in self.planned:
            item = GradingItem.from_parent(self, name=node_name(planned), callobj=_grade)
            item.planned = planned
            yield item


def node_name(item: Item) -> str:
    """pytest prints names as they are, and a submission's is any file's name."""
    return plain(item.name).replace("\n", "\\n")


def _grade(
    request: pytest.FixtureRequest, coral_grader: Pipeline | None, _coral_slot: None
) -> None:
    item = request.node
    item.done = request.config.stash[RUNNER].run(item.planned, coral_grader, item.ihook)
    _forbid_unfair_rerun(item, item.done)
    _raise_unless_passed(item.done)


class GradingFailed(Exception):
    """The verdict `failed`."""


class GradingError(Exception):
    """The verdict `error`."""


def _raise_unless_passed(done: ItemResults) -> None:
    """Raise as a test would: `xfail` marks and rerun filters look at the exception."""
    if done.audit:
        verdict, text = done.audit["verdict"], plain(str(done.audit["detail"]))
    else:
        worst = worst_of(done.results)
        verdict, text = worst.verdict, describe(worst)
        if worst.sample is not None and verdict == "failed":
            return  # wrong samples are expected, and the gate is on their whole file
    if verdict == "skipped":
        pytest.skip(text)
    if verdict == "error":
        raise GradingError(text)
    if verdict != "passed":
        raise GradingFailed(text)


def _forbid_unfair_rerun(item: pytest.Item, done: ItemResults) -> None:
    """Let pytest-rerunfailures run an item again only if the submission had no part in its error.

    Otherwise a noisy submission would be graded until it was lucky. A rerun replaces every repeat,
    so each of them must be such an error.
    """
    if done.audit:
        allowed = done.audit["verdict"] == "error"
    else:
        allowed = all(result.fault in ("grader", "machine") for result in done.results)
    if not allowed and item.config.pluginmanager.hasplugin("rerunfailures"):
        # The first mark wins over the user's own, and its condition over every option.
        item.add_marker(pytest.mark.flaky(reruns=0, condition=False), append=False)


class GradingItem(pytest.Function):
    planned: Item
    done: ItemResults | None = None
    _properties: Sequence[tuple[str, str]] = ()

    def setup(self) -> None:
        self.set_properties(())  # a rerun must not report the last attempt's
        super().setup()

    def set_properties(self, properties: Sequence[tuple[str, str]]) -> None:
        """Replace our JUnit properties, and keep those that fixtures have recorded."""
        others = [pair for pair in self.user_properties if pair not in self._properties]
        self.user_properties[:] = [*others, *properties]
        self._properties = properties

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException]) -> object:  # type: ignore[override]
        """A verdict's traceback would show only our own code."""
        if isinstance(excinfo.value, GradingFailed | GradingError):
            return str(excinfo.value)
        return super().repr_failure(excinfo)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, plain(f"{self.planned.key.task}: {self.name}")


class _HookCaller:
    """Passes the events of one item's gradings to the hooks of conftest.py files and plugins."""

    def __init__(self, hook: pluggy.HookRelay) -> None:
        self._hook = hook
        self._run: Run | None = None

    def started(self, request: Request, workspace: Path | None) -> None:
        names = request.id, request.task.name, request.task_path, request.submission.name
        self._run = Run(*names, request.case_name, request.repeat, workspace)
        self._hook.pytest_coral_pre_run(run=self._run)

    def traced(self, event: dict[str, object]) -> None:
        self._hook.pytest_coral_trace(run=self._run, event=copy.deepcopy(event))

    def finished(self, outcome: Outcome) -> None:
        if self._run is None:
            self.started(outcome.request, None)
        run, self._run = self._run, None
        self._hook.pytest_coral_post_run(run=run, result=copy.deepcopy(early_result(outcome)))


class ItemRunner:
    """Runs items and fills in their pytest reports. Each xdist worker has one."""

    def __init__(self, config: pytest.Config, session: Session, console: Console) -> None:
        self.session = session
        self._config, self._console = config, console

    def limit(self, item: Item) -> float:
        return self.session.settings.options.timeout_for(item.task) if item.task else 0

    def backstop(self, item: Item) -> float:
        """For pytest-timeout. A probe is many gradings, each under the engine's own deadline."""
        limit, settings = self.limit(item), self.session.settings
        if not (limit and item.task) or item.probe or settings.options.pdb:
            return 0
        gradings = settings.repeat * max(1, len(item.samples))
        return min(gradings * (item.task.grader.deadline(limit) + _BACKSTOP_S), _MAX_ALARM_S)

    def refusal(self, item: Item) -> NoScoreError | None:
        return remote.refusal(self._config, item) or self.session.refusal(item)

    def run(self, item: Item, pipeline: Pipeline | None, hook: pluggy.HookRelay) -> ItemResults:
        if problem := self.refusal(item):
            return self.session.fail(item, problem)
        pipeline = pipeline or self.session.pipeline(item)
        names = ("pytest_coral_pre_run", "pytest_coral_trace", "pytest_coral_post_run")
        if any(getattr(hook, name).get_hookimpls() for name in names):
            pipeline = replace(pipeline, listener=_HookCaller(hook))
        debugging = self.session.settings.options.pdb
        try:
            with self._console.handed_over() if debugging else nullcontext():
                return self.session.run(item, pipeline)
        except pytest.fail.Exception as error:
            if not str(error).startswith("Timeout"):  # pytest-timeout has no type of its own
                raise
            return self.session.fail(item, OutOfTimeError(timed_out(self.limit(item))))

    def pytest_runtest_logstart(self) -> None:
        self._console.mid_line = not hasattr(self._config, "workerinput")

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if not isinstance(item, GradingItem) or call.when != "call":
            return report
        done, item.done = item.done, None
        if report.failed and not (call.excinfo and call.excinfo.errisinstance(GradingFailed)):
            # pytest, JUnit and other plugins count a failed `call` as a failure, and only a failed
            # `setup` or `teardown` as an error.
            report.when = "setup"
        if done is None:  # a hook or an overriding fixture has raised
            return report
        if self.session.settings.options.pdb:
            call.excinfo = None  # the debugger was for the worker, and there is nothing to see here
        if report.skipped and isinstance(report.longrepr, tuple):
            report.longrepr = (str(item.path), 1, report.longrepr[2])  # the task, not our code
        if done.results:
            if not wants_strict_schema(self._config):
                item.set_properties(junit.properties(done.results))
                report.user_properties = list(item.user_properties)
            output = worst_of(done.results).output
            if output and not self.session.settings.printers.output:
                report.sections.append(("Captured stdout call", plain(output)))
        # One string of ASCII: xdist dies of much that a richer value may hold.
        results = [result.to_dict() for result in done.results]
        logs = remote.encode_logs(self._config, done.results)
        vars(report)["coral"] = json.dumps({"results": results, "audit": done.audit, "logs": logs})
        return report


RUNNER = pytest.StashKey[ItemRunner]()
