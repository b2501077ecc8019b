"""On the controller: gather the items' results, write the reports, and set the exit status."""

from __future__ import annotations

import copy
import json
from collections.abc import Generator, Iterable

import pytest

from pytest_coral.errors import CoralError, NoScoreError, SetupError
from pytest_coral.plugin import gate_reports, remote
from pytest_coral.plugin.console import Console
from pytest_coral.plugin.values import wants_strict_schema
from pytest_coral.reports import github, junit
from pytest_coral.reports.terminal import summary_lines
from pytest_coral.reports.text import plain
from pytest_coral.results.model import Result
from pytest_coral.results.report import Report
from pytest_coral.sdk.coral.text import cut
from pytest_coral.session.plan import Item
from pytest_coral.session.progress import Progress
from pytest_coral.session.run import ItemResults, Session, kept_lines
from pytest_coral.tasks.names import display_path


class Reporting:
    def __init__(
        self, config: pytest.Config, session: Session, console: Console, ids: dict[str, Item]
    ) -> None:
        self._config, self._session, self._ids = config, session, ids
        self._expected: list[Item] = []
        self._done: dict[Item, ItemResults] = {}
        self._report: Report | None = None
        self._write_errors: list[str] = []
        self._progress = Progress(console.say)
        config.add_cleanup(self._progress.close)

    def _expect(self, ids: Iterable[str]) -> None:
        self._expected = [item for nodeid in ids if (item := self._item(nodeid))]
        if self._expected and self._grades():
            self._session.mark_report_incomplete()

    def _grades(self) -> bool:
        option = self._config.option
        return not (option.collectonly or getattr(option, "setuponly", False))

    def _item(self, nodeid: str) -> Item | None:
        """With `--dist loadgroup`, xdist puts the group's name after an id."""
        return self._ids.get(nodeid) or self._ids.get(nodeid.rpartition("@")[0])

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._expect(item.nodeid for item in session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._expect(ids)

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        """xdist gives a dead worker's report the phase `???`, which other plugins leave out."""
        if self._item(crashitem):
            vars(report).update(when="setup", coral_crashed=True)

    @pytest.hookimpl(wrapper=True, specname="pytest_runtest_logreport")
    def pytest_runtest_logreport_after_crash(
        self, report: pytest.TestReport
    ) -> Generator[None, None, None]:
        """Add the teardown that a dead worker never sent: pytest-html and JUnit wait for it."""
        yield
        if vars(report).pop("coral_crashed", False):
            teardown = copy.copy(report)
            teardown.when, teardown.outcome, teardown.longrepr = "teardown", "passed", None
            self._config.hook.pytest_runtest_logreport(report=teardown)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if self._item(nodeid) and not self._session.settings.options.pdb:
            self._progress.start(nodeid)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if (item := self._item(report.nodeid)) is None:
            return
        if report.when != "setup" or not report.passed:
            self._progress.finish(report.nodeid)
        if text := vars(report).pop("coral", None):  # pytest keeps every report to the end
            data = json.loads(text)
            results = [Result.from_dict(result) for result in data["results"]]
            if data["logs"] is not None:
                results = remote.store_results(self._session, item, results, data["logs"])
            if str(report.outcome) != "rerun":  # only an item's last attempt is its result
                self._done[item] = ItemResults(results, data["audit"])
        elif report.failed and item not in self._done:
            # A fixture or a hook has raised, or the xdist worker has died.
            kind = SetupError if report.when == "setup" else NoScoreError
            error = kind(f"Evaluation failed:\n{cut(report.longreprtext, 4000)}")
            self._done[item] = self._session.fail(item, error)

    @pytest.hookimpl(tryfirst=True, specname="pytest_sessionfinish")
    def pytest_sessionfinish_before_junit(self) -> None:
        """Where test cases may have no properties, put them on the suite, as `NODE_ID::NAME`."""
        # The `record_testsuite_property` fixture does this too, but does nothing under xdist.
        for plugin in self._config.pluginmanager.get_plugins():
            if type(plugin).__name__ == "LogXML" and wants_strict_schema(self._config):
                finished = {name: item for name, item in self._ids.items() if item in self._done}
                for node_id, item in finished.items():
                    for name, value in junit.properties(self._done[item].results):
                        plugin.add_global_property(f"{node_id}::{name}", value)

    @pytest.hookimpl(tryfirst=True)  # before the JUnit file is written
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._progress.close()
        settings = self._session.settings
        # A shard may well be empty, and the merge needs its report anyway.
        empty_shard = bool(settings.shard and not self._session.shard_items())
        if not (self._grades() and (self._expected or empty_shard)):
            return
        self._report = report = self._session.report(self._done, self._expected)
        gate_reports.publish(self._config, report, has_failures=session.testsfailed > 0)
        try:
            settings.targets.write(report)
        except CoralError as error:
            self._write_errors.append(str(error))
        if empty_shard and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK
        if (report.exit_status or self._write_errors) and not session.exitstatus:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if self._config.hook.pytest_coral_report.get_hookimpls():
            self._config.hook.pytest_coral_report(report=copy.deepcopy(report))

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if (report := self._report) is None:
            return
        writer, targets = self._config.get_terminal_writer(), self._session.settings.targets
        terminalreporter.write_sep("=", "coral")
        lines = summary_lines(
            report,
            verbose=self._config.option.verbose,
            width=writer.fullwidth,
            colour=writer.hasmarkup,
        )
        written = ", ".join(display_path(path) for path in vars(targets).values() if path)
        lines += map(plain, [*kept_lines(report), *(self._write_errors or [f"Report: {written}"])])
        for line in (*lines, *github.publish(report)):
            terminalreporter.write_line(line)
