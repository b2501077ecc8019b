"""The pytest plugin that orders a suite's checks, runs them and records how each ended."""

from __future__ import annotations

import os
import re
import sys
import threading
import traceback
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

import pytest

from ..errors import GraderUnavailable, MissingEvidence, SubmissionError
from ..forks import flush
from ..sandbox.launches import Cancelled
from ..sandbox.policy import inside
from ..sandbox.runner import LaunchTimeout, Runner
from ..sandbox.service import blame_server
from ..testing import LiveModule, Submission
from ..worker.faults import (
    ERROR_REASONS,
    GraderMistake,
    author_traceback,
    explain,
    grader_failed,
    has_imported_submission,
    is_about_workspace,
    is_framework_file,
    is_machine_error,
    is_out_of_resources,
    is_outage,
    note_error,
    post_mortem,
    raised_by_sdk,
)
from ..worker.job import Answer, Host, Job
from . import marks
from .clock import CheckTimedOut
from .fixtures import Fixtures
from .independence import is_self_contained
from .record import Record
from .selection import Selection, name_checks

if TYPE_CHECKING:
    from ..proxy.client import Client

# No plain value that a submission returns can cause these, so they are bugs in the check.
_BUGS = (NameError, ImportError, SyntaxError, SystemExit, GraderMistake, pytest.PytestWarning)
# A check fails itself with these. A timeout can come before its call to the submission has begun.
_VERDICTS = (AssertionError, pytest.fail.Exception, SubmissionError, TimeoutError)


class Suite:
    def __init__(self, job: Job, runner: Runner, host: Host, selection: Selection) -> None:
        self._job, self._runner, self._host = job, runner, host
        self._selection, self._settings = selection, selection.settings
        self._submission = Submission(runner, lambda name: self.client().import_module(name))
        self._client: Client | None = None
        self._modules_at_start: set[str] | None = None
        self.shared_temp = os.path.join(job["temp"], "checks")
        """It holds each `tmp_path`. The process behind the proxy can use it too."""
        os.mkdir(self.shared_temp)
        self.fixtures = Fixtures(job, self._submission)
        self.records: dict[pytest.Item, Record] = {}
        self.other_records: list[Record] = []
        """Those of the checks that pytest did not collect here."""
        self.stopped_early = False
        self.problem: Answer | None = None
        """What stopped the suite as a whole."""
        self._received_before = 0
        self._marks_are_static = True
        """False where collection read the workspace, as the condition of a `skipif` may."""

    def client(self) -> Client:
        if self._client is None:
            from ..proxy.client import Client
            from ..proxy.process import SandboxProcess

            spin = self._settings["spin"]
            self._client = Client(lambda: SandboxProcess(self._runner, self.shared_temp, spin=spin))
            if self._modules_at_start is not None:
                self._client.end_of_collection()
        return self._client

    def all_records(self) -> list[Record]:
        """In the order in which they run."""
        records = [*self.records.values(), *self.other_records]
        return sorted(records, key=lambda record: (record.shared, record.hidden))

    def finish(self, arguments: list[str]) -> Answer | None:
        """Called after pytest. Return the answer, if it is not the sum of the records."""
        return self.problem

    def stopped_by(self, error: BaseException) -> Answer:
        """The answer for an exception that ended pytest before any check ran."""
        return grader_failed(error)

    def warnings(self) -> list[str]:
        return []

    def pytest_configure(self, config: pytest.Config) -> None:
        if config.option.maxfail and self._settings["pytest_args"]:
            raise pytest.UsageError("A score needs every check: take -x out of grader.pytest_args.")
        for line in marks.MARKS.values():
            config.addinivalue_line("markers", line)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, object]:
        report = yield
        if report.skipped:
            why = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
            text = f"{report.nodeid} was skipped, so its checks did not run. {why}"
            self.problem = self.problem or {"reason": "missing_evidence", "feedback": text}
        return report

    def pytest_exception_interact(self, node: object, call: pytest.CallInfo[object]) -> None:
        if isinstance(node, pytest.Collector) and call.excinfo:
            error = call.excinfo.value
            if 'in "parametrize"' in str(error):  # the rest would show a hidden check's values
                error = GraderMistake(f"{str(error).partition(': in')[0]} is wrongly parametrized.")
            self.problem = self.problem or grader_failed(error.__cause__ or error)

    def pytest_pycollect_makeitem(
        self, collector: pytest.Module | pytest.Class, name: str, obj: object
    ) -> list[pytest.Item] | None:
        """Refuse a test class with an __init__, which pytest would skip with only a warning."""
        if isinstance(obj, type) and collector.istestclass(obj, name) and not hasattr(obj, "setUp"):
            has_checks = any(
                key.startswith("test") and callable(getattr(obj, key)) for key in dir(obj)
            )
            if has_checks and obj.__init__ is not object.__init__:  # type: ignore[misc]
                raise GraderMistake(f"pytest cannot collect {name}, as it has an __init__.")
        return None

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.problem = grader_failed(excinfo.value)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Iterator[None]:
        marks.check_suite(list(map(self._record_for, items)), self._job["config"]["direction"])
        yield
        # Marks are read again, as the suite's conftest.py may have added some.
        records = self._choose({item: self._record_for(item) for item in items})
        items[:] = sorted(records, key=lambda item: records[item].hidden)
        self.records = {item: records[item] for item in items}
        name_checks(self.all_records(), with_files=bool(self._settings["imports"]))
        self._check_patterns()

    def _record_for(self, item: pytest.Item) -> Record:
        record = marks.record_for(item, catch_typos=not self._settings["imports"])
        record.id = self._selection.id_of(item)
        return self._selection.apply(record)

    def _choose(self, records: dict[pytest.Item, Record]) -> dict[pytest.Item, Record]:
        return records

    def _check_patterns(self) -> None:
        if not self.problem:
            try:
                self._selection.check_patterns()
            except GraderMistake as error:
                self._runner.note_error(depends_on_submission=False)
                self.problem = grader_failed(error)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if self.problem:
            return True
        self._marks_are_static = not self._runner.received
        self._modules_at_start = set(sys.modules)
        if self._client:
            self._client.end_of_collection()
        threading.excepthook = self._thread_failed
        sets_score = any(record.takes_score for record in self.records.values())
        for hidden in (False, True):
            items = [
                item
                for item, record in self.records.items()
                if record.hidden == hidden and not (record.shared or record.is_left_out)
            ]
            if hidden and items:
                self._start_hidden_checks()
            # With no next item, pytest tears down every fixture: none reaches a hidden check.
            for item, following in zip(items, [*items[1:], None], strict=False):
                record = self.fixtures.current = self.records[item]
                self._received_before = self._runner.received
                self._before_check(record)
                with self._own_modules():
                    item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
                self._after_check(item, record)
                if record.takes_score and record.outcome == "passed" and not record.scored:
                    record.end("error", "It takes `score` and never calls it.", "grader")
                if record.outcome == "error":
                    self._runner.note_error(depends_on_submission=True)
                lost = sets_score and record.mandatory and record.outcome == "failed"
                if lost or self._runner.overruled or session.shouldstop or session.shouldfail:
                    self.stopped_early = True
                    return True
        return True

    def _before_check(self, record: Record) -> None:
        pass

    def _after_check(self, item: pytest.Item, record: Record) -> None:
        if self._client is None:
            return
        if failure := self._client.take_failure():
            record.end("failed", str(failure))
        if self._client.is_broken:
            # Fixtures of a wider scope may hold objects of the process that has ended.
            with suppress(BaseException):
                item.session._setupstate.teardown_exact(None)
            self._restart_proxy()

    def _restart_proxy(self) -> None:
        if self._client:
            self._client.take_failure()
            with suppress(SubmissionError, GraderUnavailable):  # the runner has noted these
                self._client.reset()
            # So may the suite's modules that a check has imported. They are imported again.
            for name in sys.modules.keys() - (self._modules_at_start or sys.modules.keys()):
                file = object.__getattribute__(sys.modules[name], "__dict__").get("__file__")
                if file and inside(file, str(self._selection.folder)) and "-packages/" not in file:
                    del sys.modules[name]

    def _move_to_new_workspace(self, *, secret: bool) -> None:
        self._restart_proxy()
        self._runner.move(*self._host.ask("workspace"))
        os.chdir(self._runner.paths["workspace"])
        self._runner.secret = secret

    def _thread_failed(self, details: threading.ExceptHookArgs) -> None:
        """An exception in a thread that a check started fails that check."""
        ended = isinstance(details.exc_value, (SystemExit, Cancelled))
        if self.fixtures.current and details.exc_value and not ended:
            item = next(i for i, record in self.records.items() if record is self.fixtures.current)
            self._record_failure(item, self.fixtures.current, details.exc_value, in_body=True)

    def _start_hidden_checks(self) -> None:
        """Hidden checks get a workspace of their own, and nothing that they print is kept."""
        self._move_to_new_workspace(secret=True)
        flush()
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 1)
            os.dup2(nowhere.fileno(), 2)

    @contextmanager
    def _own_modules(self) -> Iterator[None]:
        """End the live modules that are opened in this block, when it ends."""
        earlier = self._submission._swap_modules({})
        try:
            yield
        finally:
            self._close_modules(self._submission._swap_modules(earlier))

    def _close_modules(self, modules: dict[str, LiveModule]) -> None:
        try:
            with ExitStack() as stack:
                for module in modules.values():
                    stack.push(module)
        except (SubmissionError, GraderUnavailable):
            return  # the runner has noted it, and that decides the verdict

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[object], request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        if fixturedef.scope == "function":
            return (yield)
        modules: dict[str, LiveModule] = {}
        earlier = self._submission._swap_modules(modules)
        request.addfinalizer(lambda: self._close_modules(modules))
        try:
            return (yield)
        finally:
            self._submission._swap_modules(earlier)

    # Not tryfirst: pytest's unittest plugin must first put a TestCase's failure in `call`.
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> pytest.TestReport:
        """Record the phase. pytest's own report would spend most of a grading on a traceback."""
        assert call.when != "collect"
        record = self.records[item]
        if call.excinfo:
            self._record_failure(item, record, call.excinfo.value, in_body=call.when == "call")
            if self._job["pdb"] and not record.hidden and record.outcome != "skipped":
                post_mortem(call.excinfo.value, self._host)
            message = str(record.message)
            return pytest.TestReport(item.nodeid, item.location, {}, "failed", message, call.when)
        if call.when == "call" and record.outcome is None:
            record.outcome = "passed"
            if not record.fraction:
                record.end("failed", "It earned no credit.")
        return pytest.TestReport(item.nodeid, item.location, {}, "passed", None, call.when)

    def _record_failure(
        self, item: pytest.Item, record: Record, error: BaseException, *, in_body: bool
    ) -> None:
        unittest = sys.modules.get("unittest")
        skips = (pytest.skip.Exception, pytest.xfail.Exception, getattr(unittest, "SkipTest", ()))
        if isinstance(error, skips) or self._expects_failure(item):
            self._record_skip(item, record, error)
        elif isinstance(error, CheckTimedOut):
            record.end("failed", str(error))
        else:
            self._record_error(item, record, _first_of_group(error), in_body=in_body)

    def _expects_failure(self, item: pytest.Item) -> bool:
        marks = item.iter_markers("xfail")
        return any(any(mark.args or [mark.kwargs.get("condition", True)]) for mark in marks)

    def _record_skip(self, item: pytest.Item, record: Record, error: BaseException) -> None:
        text = f"A skipped or xfailed check is no evidence. {error}"
        record.end("skipped", text.strip(), "missing_evidence")
        is_static = self._marks_are_static and is_skipped_by_mark(item, error)
        self._runner.note_error(depends_on_submission=not is_static)

    def _record_error(
        self, item: pytest.Item, record: Record, error: BaseException, *, in_body: bool
    ) -> None:
        if self._client and self._client.requests:
            from .tracebacks import format_failure, is_about_proxy

            file = str(error.filename) if isinstance(error, OSError) else ""
            is_missing_output = inside(file, self.shared_temp) and not is_out_of_resources(error)
            if is_missing_output or is_about_proxy(error):
                record.missing_program = is_missing_module(error)
                record.end("failed", format_failure(error))
                return
        if is_outage(error) or isinstance(error, (ConnectionError, TimeoutError)):
            error = blame_server(error)
        record.missing_program = getattr(error, "reason", None) == "missing_program"
        if isinstance(error, (CheckTimedOut, LaunchTimeout)):
            record.end("failed", str(error))
        elif in_body and not self._is_graders_fault(error):
            if self._is_unrelated(item, error):
                # It may have used the submission unseen, so this must not escape a loss.
                self._runner.journal.note("unclear", True)
                record.end("error", author_traceback(error), "grader")
            else:
                record.end("failed", _failure_text(error))
        elif isinstance(error, pytest.FixtureLookupError):
            record.end("error", f"There is no fixture {error.argname!r}.", "grader")
        else:
            answer = explain(error)
            outcome = "error" if answer["reason"] in ERROR_REASONS else "failed"
            note_error(self._runner, error, answer)
            record.end(outcome, answer["feedback"], answer["reason"])

    def _is_unrelated(self, item: pytest.Item, error: BaseException) -> bool:
        """Whether a check crashed although nothing of the submission's had reached it."""
        if isinstance(error, _VERDICTS) or is_about_workspace(error, self._runner):
            return False
        if has_imported_submission(self._runner):
            return False  # its functions can be called with no further sign
        received = self._runner.received
        return not received or (received == self._received_before and is_self_contained(item))

    def _is_graders_fault(self, error: BaseException) -> bool:
        if isinstance(error, SubmissionError):
            return False
        return (
            is_machine_error(error, self._runner)
            or _is_api_misuse(error)
            or is_outage(error)
            or isinstance(error, (*_BUGS, GraderUnavailable, MissingEvidence))
        )


def _is_api_misuse(error: BaseException) -> bool:
    """Whether a check called our fixtures wrongly, or is of a kind that pytest cannot run."""
    if isinstance(error, (AttributeError, TypeError)) and re.match("'?Submission\\b", str(error)):
        return True
    return raised_by_sdk(error) or str(error).startswith("async def functions are not natively")


def is_skipped_by_mark(item: pytest.Item, error: BaseException) -> bool:
    """Whether the check is skipped for every submission alike, before its own code runs."""
    owners = (getattr(item, "cls", None), getattr(item, "obj", None))
    if any(getattr(owner, "__unittest_skip__", False) for owner in owners):
        return True
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    return any(file.endswith("/_pytest/skipping.py") for file in files[-2:]) and all(
        map(is_framework_file, files)
    )


def is_missing_module(error: BaseException) -> bool:
    return isinstance(error, ModuleNotFoundError) and str(error).endswith("in the submission")


def _first_of_group(error: BaseException) -> BaseException:
    """Hypothesis raises a group where it finds several failures, and one is enough to fix."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _failure_text(error: BaseException) -> str:
    if not isinstance(error, (SubmissionError, AssertionError, pytest.fail.Exception)):
        return author_traceback(error)
    text = str(error) or explain(error)["feedback"]
    return "\n".join([text, *getattr(error, "__notes__", ())])
