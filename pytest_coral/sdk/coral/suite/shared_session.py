"""In the sandbox: run shared checks with pytest, and print a line of JSON as each one goes on."""

from __future__ import annotations

import json
import os
import signal
import sys
from collections.abc import Generator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .nesting import NestedTests

if TYPE_CHECKING:
    import pytest

    from .shared import Plan


def main() -> None:
    plan: Plan = json.load(sys.stdin)
    reports = open(os.dup(1), "w", buffering=1)  # noqa: SIM115
    os.dup2(2, 1)
    sys.path += [folder for folder in plan["libraries"] if folder not in sys.path]
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTEST_ADDOPTS="")
    import pytest

    sys.dont_write_bytecode = True
    folders = [os.path.abspath("src"), os.getcwd()]
    # For the programs that the checks start, as if the package were installed.
    os.environ["PYTHONPATH"] = os.pathsep.join([*folders, os.environ.get("PYTHONPATH", "")]).strip(
        ":"
    )
    nested = NestedTests(Path(plan["folder"]), plan["imports"])
    sys.meta_path[:0] = [nested, _WorkspaceFinder(plan["imports"], folders)]
    session = _Session(plan, reports, folders)
    pytest.hookimpl(wrapper=True)(_Session.pytest_runtest_protocol)
    pytest.hookimpl(tryfirst=True)(_Session.pytest_load_initial_conftests)
    root = plan["root"]
    arguments = [f"--rootdir={root}", f"--confcutdir={root}", "--continue-on-collection-errors"]
    files = [os.path.join(root, file) for file in plan["files"]]
    if any(b"hypothesis" in open(file, "rb").read() for file in files):  # noqa: SIM115
        from .arguments import set_up_hypothesis

        arguments += set_up_hypothesis(os.environ["TMPDIR"])
    status = pytest.main([*plan["arguments"], *arguments, "--tb=short", *files], plugins=[session])
    sys.stderr.flush()
    os._exit(0 if status in (0, 1, 5) else 1)


class _WorkspaceFinder:
    """The submission's modules come from the workspace, never from an installed package."""

    def __init__(self, packages: list[str], folders: list[str]) -> None:
        self._packages, self._folders = packages, folders

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._packages:
            return None
        if spec := PathFinder.find_spec(name, self._folders):
            return spec
        raise ModuleNotFoundError(f"No module named {name!r} in the submission", name=name)


class _Session:
    def __init__(self, plan: Plan, reports: Any, folders: list[str]) -> None:
        self._plan, self._reports, self._folders = plan, reports, folders
        self._outcome, self._message = "", ""

    def _tell(self, test_id: str, outcome: str, message: str = "", **more: object) -> None:
        report = {"id": test_id, "outcome": outcome, "message": message[-4000:], **more}
        self._reports.write(json.dumps(report) + "\n")

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        parser.addini("timeout", "The seconds that each check gets.", default="0")

    def pytest_load_initial_conftests(self) -> None:
        sys.path[:0] = self._folders  # only now, so that no file can stand in for a plugin

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._tell(report.nodeid.partition("::")[0], "not collected", report.longreprtext)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        plan = self._plan
        ids, done = set(plan["ids"]), set(plan["done"])
        session.items[:] = [
            item
            for item in session.items
            if item.nodeid in ids or item.nodeid.partition("::")[0] in plan["whole_files"]
            if item.nodeid not in done and not _is_deselected(item.nodeid, plan)
        ]
        for item in session.items:
            self._tell(item.nodeid, "collected")

    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        import pytest

        seconds = float(_mark(item, "timeout", item.config.getini("timeout") or 0))
        signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"It timed out after {seconds:g}s."))
        self._outcome, self._message = "", ""
        self._tell(item.nodeid, "started")
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            return (yield)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            marks = {name: bool(item.get_closest_marker(name)) for name in ("mandatory", "hidden")}
            outcome, weight = self._outcome or "failed", _mark(item, "weight", 1)
            self._tell(item.nodeid, outcome, self._message, weight=weight, **marks)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._outcome in ("", "passed") or (report.failed and self._outcome == "skipped"):
            if report.skipped or hasattr(report, "wasxfail"):
                self._outcome = "skipped"
            elif report.failed:
                self._outcome, self._message = "failed", report.longreprtext
            elif report.when == "call":
                self._outcome = "passed"


def _is_deselected(test_id: str, plan: Plan) -> bool:
    from .settings import matches

    return matches(test_id, plan["deselected"])


def _mark(item: pytest.Item, name: str, default: Any) -> Any:
    mark = item.get_closest_marker(name)
    return [*mark.args, *mark.kwargs.values(), default][0] if mark else default
