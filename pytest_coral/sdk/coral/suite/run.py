"""Run a suite with real pytest, and with none of the user's or the submission's settings."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Generator, Iterator
from contextlib import redirect_stderr, redirect_stdout
from itertools import pairwise
from pathlib import Path

import pytest

from ..sandbox.runner import Runner
from ..worker.faults import GraderMistake
from ..worker.job import Answer, Host, Job
from . import rewriting
from .arguments import base_arguments, set_up_hypothesis
from .clock import Clock
from .plugin import Suite
from .record import add_up
from .selection import Selection

# With CI set, pytest words its comparisons differently, and feedback should not depend on that.
_SETTINGS = ("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTEST_THEME", "CI", "BUILD_NUMBER")


def warm_up() -> None:
    """In the server: have pytest load what it loads lazily, so that no worker has to."""
    for name in _SETTINGS:
        os.environ.pop(name, None)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    here = os.path.dirname(__file__)
    with redirect_stdout(io.StringIO()):
        pytest.main([*base_arguments(has_imports=False), *_rooted_at(here), here])


class _Quiet:
    """Keeps pytest's own report and usage errors out of the output, but not what checks print."""

    def __init__(self) -> None:
        self.conftest_error: BaseException | None = None
        self.text = io.StringIO()

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.conftest_error = error.__cause__ or error
            raise

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        with redirect_stdout(sys.__stdout__), redirect_stderr(sys.__stderr__):
            return (yield)


def grade(job: Job, runner: Runner, host: Host, kind: type[Suite] = Suite) -> Answer:
    tests, settings = Path(job["tests"] or ""), job["suite"]
    folder = tests if tests.is_dir() else tests.parent
    root = job["task_folder"] if folder.is_relative_to(job["task_folder"]) else str(folder)
    selection = Selection(settings, tests, root)
    common = [*base_arguments(has_imports=bool(settings["imports"])), *selection.pytest_args]
    if job["check"]:
        common = _narrowed(common, job["check"])
    if job["tune"]:
        runner.journal.note("tune", "The checks may have used a cheaper evaluation.")
    rewriting.cache_in(job["bytecode_folder"])
    suite, quiet = kind(job, runner, host, selection), _Quiet()
    arguments = [*common, *_rooted_at(root), f"--basetemp={suite.shared_temp}/pytest", str(tests)]
    sources = list(tests.rglob("*.py")) if tests.is_dir() else [tests, *folder.glob("conftest.py")]
    if any(b"hypothesis" in source.read_bytes() for source in sources):
        arguments += set_up_hypothesis(job["temp"])
    if selection.is_left_to_sandbox("every file"):
        arguments.append("--noconftest")
    plugins = [selection, suite, suite.fixtures, Clock(runner.launches), quiet]
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(quiet.text):
            status = pytest.main(arguments, plugins=plugins)
    except (Exception, SystemExit) as error:  # pytest lets these out of a plugin or a test file
        return suite.stopped_by(error)
    if quiet.conftest_error:
        return suite.stopped_by(quiet.conftest_error)
    if status == pytest.ExitCode.USAGE_ERROR and not suite.problem:
        raise GraderMistake(f"pytest refused to run the checks. {quiet.text.getvalue().strip()}")
    if answer := suite.finish(common):
        return answer
    if not (records := suite.all_records()):
        found = f"No check matches {job['check']!r}" if job["check"] else "No checks were found"
        text = f"{found} in {tests.name}. A check is a test_* function in check*.py or test_*.py."
        return {"reason": "missing_evidence", "feedback": text}
    return {**add_up(records), "warnings": suite.warnings()}


def _rooted_at(root: str) -> list[str]:
    return [f"--rootdir={root}", f"--confcutdir={root}"]


def _narrowed(arguments: list[str], expression: str) -> list[str]:
    """A second `-k` would replace the task's own."""
    own = [value for option, value in pairwise(arguments) if option == "-k"]
    return [*arguments, "-k", " and ".join(f"({part})" for part in [*own[-1:], expression])]
