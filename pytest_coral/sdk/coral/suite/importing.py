"""A suite with `grader.imports` or `grader.reference`: it need not have been written for us."""

from __future__ import annotations

import inspect
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Collection, Generator
from pathlib import Path

import pytest
from _pytest.skipping import evaluate_skip_marks, evaluate_xfail_marks, xfailed_key

from ..errors import GraderUnavailable, MissingEvidence
from ..proxy import audit_hook, modules
from ..proxy.classes import INFO, is_proxy
from ..proxy.client import Client
from ..proxy.exceptions import HINT
from ..sandbox.runner import Runner
from ..text import cut
from ..worker.faults import GraderMistake, grader_failed, is_out_of_resources, is_outage
from ..worker.job import Answer, Host, Job
from . import run
from .influence import Influence
from .nesting import NestedTests
from .plugin import Suite, is_missing_module, is_skipped_by_mark
from .record import Record
from .selection import Selection, name_checks
from .settings import ReferenceCheck, ReferenceRun, covers_file, matches
from .shared import Report, run_shared
from .tracebacks import causes, format_failure, is_from_submission

_BUGS = (NameError, ImportError, SyntaxError)
_NEVER_THE_SUBMISSIONS = (GraderMistake, MissingEvidence, pytest.FixtureLookupError)
_SIGNS = {
    **dict.fromkeys(["weakref", "gc"], "weak references do not reach into the sandbox"),
    **dict.fromkeys(["patch", "setattr"], "few patches of other packages reach the sandbox"),
    "seed": "the sandbox has its own random state",
    "pickle": "identity is lost in pickling",
}
"""By a name that a check's code uses, what may have failed it."""
_OWN_SKIPS = (
    "With no grader.reference, only a mark that does not depend on the submission leaves a check "
    "out of the score."
)

warm_up = run.warm_up


def grade(job: Job, runner: Runner, host: Host) -> Answer:
    return run.grade(job, runner, host, ImportingSuite)


class ImportingSuite(Suite):
    def __init__(self, job: Job, runner: Runner, host: Host, selection: Selection) -> None:
        super().__init__(job, runner, host, selection)
        self._imports = self._settings["imports"]
        self._reference = self._settings["reference"]
        self._is_reference = self._settings["is_reference"]
        self._learned = ReferenceRun(checks={}, plain={}, star_names={}, not_collected=[])
        self._influence = Influence(Path(selection.root), self._imports)
        self._collection_errors: dict[str, Answer] = {}
        self._warnings: list[str] = []
        self._equals_lookalikes = False
        self._sent_before = 0
        if self._imports:
            tempfile.tempdir = os.environ["TMPDIR"] = self.shared_temp
            self._take_over_imports()
        self._begin(self._reference["plain"].get("") if self._reference else None)

    def _take_over_imports(self) -> None:
        if taken := [name for name in self._imports if name in sys.modules]:
            raise GraderMistake(
                f"task.yaml: grader.imports names {taken[0]}, which pytest or Python itself has "
                "already imported. Give the submission's module another name."
            )
        nested = NestedTests(self._selection.folder, self._imports)
        sys.meta_path[:0] = [nested, modules.Finder(self.client(), self._imports, nested.covers)]
        paths = self._runner.paths
        audit_hook.install(
            self._selection.root, lambda: [paths["workspace"], paths["temp"], self.shared_temp]
        )

    def client(self) -> Client:
        is_new = self._client is None
        client = super().client()
        if is_new:
            client.star_names, client.excuse_lookalike = self._star_names, self._excuse_lookalike
        return client

    # What the reference did

    def _begin(self, plain: Collection[str] | None) -> None:
        self.client().plain_data.start(plain, learn=self._is_reference)

    def _star_names(self, module: str, offered: list[str]) -> Collection[str]:
        if self._is_reference:
            self._learned["star_names"][module] = offered
            return offered
        return self._reference["star_names"].get(module, ()) if self._reference else ()

    def _excuse_lookalike(self) -> bool:
        self._equals_lookalikes |= self._is_reference
        return self._equals_lookalikes

    def _learn(self, record: Record, plain: list[str], messages: int) -> None:
        self._learned["checks"][record.id] = ReferenceCheck(
            outcome=record.outcome or "failed",
            weight=record.weight,
            mandatory=record.mandatory,
            hidden=record.hidden,
            messages=messages,
            plain=plain,
            equals_lookalikes=self._equals_lookalikes,
        )

    # Collection

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, object]:
        client, name = self.client(), self._selection.id_of(collector)
        self._learned["plain"].setdefault("", client.plain_data.learned())
        client.checkpoint()
        self._begin(self._reference["plain"].get(name) if self._reference else None)
        report = yield
        if plain := client.plain_data.learned():
            self._learned["plain"][name] = plain
        if failure := client.take_failure():
            self._collection_failed(name, failure)
            report = pytest.CollectReport(collector.nodeid, "passed", None, [])
        elif report.skipped and not self._is_reference:
            self._collection_skipped(name, report)
        if client.is_broken:
            client.reset()
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(
        self, collector: pytest.Module | pytest.Class, name: str, obj: object
    ) -> list[pytest.Item] | None:
        """What the submission defines is never a check, whatever its name."""
        if not self._imports:
            return super().pytest_pycollect_makeitem(collector, name, obj)
        is_class = issubclass(type(obj), type) and obj in INFO
        is_ours = is_class and INFO[obj].is_subclass_of_ours  # type: ignore[index]
        if is_ours and collector.classnamefilter(name) and any(k[:4] == "test" for k in vars(obj)):
            raise TypeError(f"{name} cannot inherit from the submission's class. {HINT}")
        return [] if is_class or is_proxy(obj) else None

    def pytest_exception_interact(self, node: object, call: pytest.CallInfo[object]) -> None:
        if isinstance(node, pytest.Collector) and call.excinfo:
            error = call.excinfo.value
            if isinstance(error, pytest.Collector.CollectError) and error.__cause__:
                error = error.__cause__
            if self._is_reference or self._is_submissions_fault(error, node.path):
                self._collection_failed(self._selection.id_of(node), error)
            else:
                super().pytest_exception_interact(node, call)

    def stopped_by(self, error: BaseException) -> Answer:
        if self._is_reference or not self._is_submissions_fault(error, None):
            return grader_failed(error)
        return self._import_failure(error, is_hidden=False)

    def _collection_failed(self, name: str, error: BaseException) -> None:
        file = name.partition("::")[0]
        is_hidden = covers_file(file, self._settings["hidden"])
        self._collection_errors.setdefault(file, self._import_failure(error, is_hidden=is_hidden))

    def _import_failure(self, error: BaseException, *, is_hidden: bool) -> Answer:
        is_missing = is_missing_module(error)
        text = "A file of hidden checks could not be loaded with this submission."
        return {
            "reason": "missing_program" if is_missing else "crashed",
            "feedback": text if is_hidden and not is_missing else cut(format_failure(error), 6000),
        }

    def _collection_skipped(self, name: str, report: pytest.CollectReport) -> None:
        assert isinstance(report.longrepr, tuple)
        file, line, why = report.longrepr
        if self._reference is None:
            path = Path(self._selection.root, file)
            is_the_suites = path.is_relative_to(self._selection.root) and path.is_file()
            if is_the_suites and not self._influence.of(path).influences_line(line):
                self._warnings.append(f"{name} was skipped, and is left out of the score. {why}")
                return
        text = f"{name} was skipped because of the submission, so its checks fail."
        self._collection_errors[name] = {"reason": "rejected", "feedback": text}

    def _choose(self, records: dict[pytest.Item, Record]) -> dict[pytest.Item, Record]:
        if self._reference:
            return self._as_on_reference(records, self._reference)
        if not self._is_reference:
            self._undo_influence(records)
            if self._collection_errors:  # there is no telling how many checks that has cost
                self.problem = self.problem or next(iter(self._collection_errors.values()))
        return records

    def _as_on_reference(
        self, records: dict[pytest.Item, Record], reference: ReferenceRun
    ) -> dict[pytest.Item, Record]:
        """The reference's checks are the suite. A submission can neither add nor remove one."""
        expected = reference["checks"]
        records = {item: record for item, record in records.items() if record.id in expected}
        collected = {record.id: record for record in records.values()}
        for test_id, check in expected.items():
            file, record = test_id.partition("::")[0], collected.get(test_id)
            is_shared = self._selection.is_left_to_sandbox(file)
            if record is None:
                if self._job["check"] and not (is_shared or file in self._collection_errors):
                    continue
                record = Record("", 1, False, False, takes_score=False, id=test_id)
                self.other_records.append(record)
            record.weight, record.mandatory = check["weight"], check["mandatory"]
            record.hidden, record.shared = (
                check["hidden"],
                matches(test_id, self._settings["shared"]),
            )
            if check["outcome"] == "skipped":
                record.leave_out("It is skipped on the reference too.")
            elif test_id not in collected and not is_shared:
                record.shared = False
                error = self._collection_errors.get(file, {})
                missing = "With this submission, pytest did not collect this check."
                record.end("failed", error.get("feedback", missing))
        return records

    def _undo_influence(self, records: dict[pytest.Item, Record]) -> None:
        """Keep the submission from raising its share by adding cases or removing checks."""
        groups, is_influenced = {}, {}
        for item, record in records.items():
            function, bracket, _ = record.id.partition("[")
            if bracket and function not in is_influenced:
                module = self._influence.of(item.path)
                is_influenced[function] = module.influences_cases(_names(record))
            if bracket and is_influenced[function]:
                groups[item] = function
        sizes = Counter(groups.values())
        for item, function in groups.items():
            records[item].weight /= sizes[function]
        self._warnings += [
            f"The submission decides how many cases {function} has, so they share one weight. "
            "With grader.reference, each would have its own."
            for function in sizes
        ]
        found = {
            tuple(test_id.partition("[")[0].split("::")[:2]) for test_id in self._selection.found
        }
        for path in self._selection.files:
            file = os.path.relpath(path, self._selection.folder)
            is_plain = b"\nif " not in (source := path.read_bytes()) and b"\ntry" not in source
            if not (is_plain or file in self._collection_errors or self.problem):
                for name in self._influence.of(path).conditional_checks():
                    if (file, name) not in found:
                        record = Record("", 1, False, False, False, id=f"{file}::{name}")
                        self._selection.apply(record).shared = False
                        record.end("failed", "With this submission, the check is not defined.")
                        self.other_records.append(record)
                        self._selection.found.add(record.id)

    def _check_patterns(self) -> None:
        """With a reference, that is done when its shared files have been collected too."""
        if not (self._reference or self._is_reference or self.problem):
            super()._check_patterns()

    # Running

    def _before_check(self, record: Record) -> None:
        check = self._reference["checks"][record.id] if self._reference else None
        self._equals_lookalikes = bool(check and check["equals_lookalikes"])
        self._begin(check["plain"] if check else None)
        self._sent_before, self.client().possible_limit = self.client().sent, None

    def _after_check(self, item: pytest.Item, record: Record) -> None:
        super()._after_check(item, record)
        owners = (getattr(item, "cls", None), getattr(item, "obj", None))
        expects_failure = item.stash.get(xfailed_key, None) is not None or any(
            getattr(owner, "__unittest_expecting_failure__", False) for owner in owners
        )
        if expects_failure and self._has_own_marks(item, record):
            record.leave_out("It is expected to fail.")
        if record.outcome == "failed" and record.message and HINT not in record.message:
            record.message += self._possible_limit(item)
        if self._is_reference:
            client = self.client()
            self._learn(record, client.plain_data.learned(), client.sent - self._sent_before)

    def _possible_limit(self, item: pytest.Item) -> str:
        """Some limits raise nothing. A check that the reference passes sealed has not met these."""
        cause = self.client().possible_limit
        code = getattr(getattr(item, "function", None), "__code__", None)
        if not cause and self._imports and code and not self._reference:
            cause = next((_SIGNS[name] for name in code.co_names if name in _SIGNS), None)
        if not cause:
            return ""
        return (
            f"\nThis may be a limit of the proxy: {cause}. If the check passes under plain pytest, "
            "name it in grader.shared."
        )

    def _has_own_marks(self, item: pytest.Item, record: Record) -> bool:
        if self._is_reference or self._reference:
            return self._is_reference
        if not self._imports or self._influence.reaches_hooks(item.path):
            return False
        files = {item.path}
        function = inspect.unwrap(getattr(item, "function", None) or (lambda: None))
        if (file := Path(function.__code__.co_filename)).is_relative_to(self._selection.root):
            files.add(file)
        names, sources = _names(record), list(map(self._influence.of, files))
        return not any(s.influences_marks(names) or s.influences_cases(names) for s in sources)

    def _record_skip(self, item: pytest.Item, record: Record, error: BaseException) -> None:
        is_own = is_skipped_by_mark(item, error) and self._has_own_marks(item, record)
        if record.outcome != "failed" and (is_own or self._is_reference):
            record.leave_out(str(error))
        else:
            why = "The reference passes it." if self._reference else _OWN_SKIPS
            record.end("failed", f"The check was skipped or xfailed: {error}\n{why}")

    def _expects_failure(self, item: pytest.Item) -> bool:
        return False  # `_after_check` decides

    def _record_error(
        self, item: pytest.Item, record: Record, error: BaseException, *, in_body: bool
    ) -> None:
        if self._imports and self._is_submissions_fault(error, item.path):
            record.missing_program = is_missing_module(error)
            record.end("failed", format_failure(error))
        else:
            super()._record_error(item, record, error, in_body=in_body)

    def _is_submissions_fault(self, error: BaseException, path: Path | None) -> bool:
        if is_from_submission(error):
            return True
        if isinstance(error, GraderUnavailable) or is_outage(error) or is_out_of_resources(error):
            return False
        if self._reference:
            return True
        for link in causes(error):
            if isinstance(link, ImportError) and (link.name or "").split(".")[0] in self._imports:
                return True
        if isinstance(error, NameError) and path and path.is_file():
            return self._influence.of(path).imports_star
        is_unsupported = str(error).startswith("async def functions are not natively")
        is_bug = is_unsupported or isinstance(error, (*_BUGS, *_NEVER_THE_SUBMISSIONS))
        return not is_bug and (self.client().requests > 0 or self.fixtures.current is not None)

    # After pytest

    def finish(self, arguments: list[str]) -> Answer | None:
        if self.problem:
            return self.problem
        if not (self._runner.overruled or self.stopped_early):
            self._run_shared_checks(arguments)
        records = self.all_records()
        name_checks(records, with_files=bool(self._imports))
        if self._is_reference:
            return self._finish_reference(records)
        scored = [record for record in records if not record.is_left_out]
        failed_files = {r.id.partition("::")[0] for r in scored} - self._collection_errors.keys()
        if self._collection_errors and not (failed_files and self._anything_ran(scored)):
            error = next(iter(self._collection_errors.values()))
            return {**error, "checks": [record.to_dict() for record in records]}
        return None

    def _anything_ran(self, scored: list[Record]) -> bool:
        """Shared checks that all fail, like the imports of the others, earn no score of 0."""
        return any(record.outcome == "passed" for record in scored) or any(
            not (record.shared or record.is_left_out) for record in self.records.values()
        )

    def warnings(self) -> list[str]:
        return self._warnings

    def _finish_reference(self, records: list[Record]) -> Answer | None:
        for record in records:
            if record.id not in self._learned["checks"]:
                self._learn(record, [], 0)
        self._learned["not_collected"] = sorted(self._collection_errors)
        self._host.tell("reference", self._learned)
        if self._collection_errors:
            return next(iter(self._collection_errors.values()))
        if not self.stopped_early:
            self._selection.check_patterns()
        return None

    def _run_shared_checks(self, arguments: list[str]) -> None:
        waiting = [r for r in self.all_records() if r.shared and r.outcome is None]
        whole_files = self._selection.files_left_to_sandbox if self._is_reference else []
        if self._is_reference:
            batches = [waiting] if waiting or whole_files else []
        else:
            visible = [record for record in waiting if not record.hidden]
            batches = [batch for batch in (visible, [r for r in waiting if r.hidden]) if batch]
        for batch in batches:
            self._move_to_new_workspace(secret=any(record.hidden for record in batch))
            ids, private = [record.id for record in batch], self._job["config"]["private"]
            reports = run_shared(
                self._runner, self._selection, arguments, private, ids, whole_files
            )
            if self._is_reference:
                batch = batch + self._discover(reports, whole_files)
            for record in batch:
                self._record_shared(record, reports)

    def _discover(self, reports: dict[str, Report], files: list[str]) -> list[Record]:
        """Make records for the reference's files that only the sandbox has collected."""
        records = []
        for test_id, report in reports.items():
            if report["outcome"] == "not collected":
                self._collection_errors[test_id] = {
                    "reason": "crashed",
                    "feedback": report["message"],
                }
            elif test_id.partition("::")[0] in files:
                weight = report.get("weight", 1)
                marks = (report.get("mandatory", False), report.get("hidden", False))
                record = Record(
                    "", weight if weight % 1 else int(weight), *marks, False, id=test_id
                )
                records.append(self._selection.apply(record))
        self._selection.found.update(record.id for record in records)
        self.other_records += records
        return records

    def _record_shared(self, record: Record, reports: dict[str, Report]) -> None:
        report = reports.get(record.id) or reports.get(record.id.partition("::")[0])
        if report is None and self._job["check"] and record in self.other_records:
            self.other_records.remove(record)  # only the sandbox could apply the expression
        elif report is None:
            record.end("failed", "With this submission, pytest did not collect this check.")
        elif report["outcome"] == "passed" and report["id"].endswith(record.id):
            record.outcome = "passed"
        elif report["outcome"] != "skipped":
            record.end("failed", report["message"] or "The check did not finish.")
        elif self._is_reference or self._is_skipped_for_all(record):
            record.leave_out("It is skipped, or expected to fail.")
        else:
            record.end("failed", "The check was skipped or xfailed because of the submission.")

    def _is_skipped_for_all(self, record: Record) -> bool:
        """The sandbox's word is not enough: the marks that the worker collected must say so."""
        item = next((item for item, each in self.records.items() if each is record), None)
        if item is None or not self._has_own_marks(item, record):
            return False
        flags = ("__unittest_skip__", "__unittest_expecting_failure__")
        owners = (getattr(item, "cls", None), getattr(item, "obj", None))
        is_flagged = any(getattr(owner, flag, False) for owner in owners for flag in flags)
        return is_flagged or bool(evaluate_skip_marks(item) or evaluate_xfail_marks(item))


def _names(record: Record) -> list[str]:
    return record.id.partition("[")[0].split("::")[1:]
