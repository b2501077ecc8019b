"""Run a suite with real pytest, and with none of the user's or the submission's settings."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Generator, Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from importlib import import_module
from pathlib import Path

import pytest

from ..sandbox.runner import Runner
from ..worker.faults import GraderMistake, grader_failed
from ..worker.job import Answer, Host, Job
from .clock import Clock
from .plugin import Suite
from .record import add_up

_UNUSED_PLUGINS = (
    "cacheprovider doctest junitxml pastebin stepwise faulthandler unraisableexception "
    "threadexception setuponly setupplan"
)
# With CI set, pytest words its comparisons differently, and feedback should not depend on that.
_SETTINGS = ("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTEST_THEME", "CI", "BUILD_NUMBER")


def _arguments(root: str) -> list[str]:
    unused = [f"-pno:{name}" for name in _UNUSED_PLUGINS.split()]
    return [
        *("-c", os.devnull, f"--rootdir={root}", f"--confcutdir={root}", "--color=no", "-qq"),
        *("--capture=no", "--tb=no", "--no-summary", "-o", "python_files=check*.py test_*.py"),
        *("-o", "verbosity_assertions=0", "-o", "norecursedirs=__pycache__ .*", *unused),
        # A check that returns its verdict, or asserts a tuple, cannot fail.
        *("-W", "error::pytest.PytestReturnNotNoneWarning", "-W", "error:assertion is always true"),
    ]


def warm_up() -> None:
    """In the server: have pytest load what it loads lazily, so that no worker has to."""
    for name in _SETTINGS:
        os.environ.pop(name, None)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    here = os.path.dirname(__file__)
    with redirect_stdout(io.StringIO()):
        pytest.main([*_arguments(here), here])


class _Quiet:
    """Keeps pytest's own report and usage errors out of the output, but not what checks print."""

    def __init__(self) -> None:
        self.conftest_error: BaseException | None = None
        self.text = io.StringIO()

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.conftest_error = error.__cause__ or error
            raise

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        with redirect_stdout(sys.__stdout__), redirect_stderr(sys.__stderr__):
            return (yield)


def grade(job: Job, runner: Runner, host: Host) -> Answer:
    tests = Path(job["tests"] or "")
    folder = tests if tests.is_dir() else tests.parent
    root = job["task_folder"] if folder.is_relative_to(job["task_folder"]) else str(folder)
    sources = list(tests.rglob("*.py")) if tests.is_dir() else [tests, *folder.glob("conftest.py")]
    arguments = [*_arguments(root), f"--basetemp={job['temp']}/pytest", str(tests)]
    if any(b"hypothesis" in source.read_bytes() for source in sources):
        arguments += _set_up_hypothesis(job)
    if job["check"]:
        arguments += ["-k", job["check"]]
    if job["tune"]:
        runner.journal.note("tune", "The checks may have used a cheaper evaluation.")
    suite, quiet = Suite(job, runner, host), _Quiet()
    with redirect_stdout(io.StringIO()), redirect_stderr(quiet.text):
        status = pytest.main(
            arguments, plugins=[suite, suite.fixtures, Clock(runner.launches), quiet]
        )
    if quiet.conftest_error:
        return grader_failed(quiet.conftest_error)
    if suite.problem:
        return suite.problem
    if status == pytest.ExitCode.USAGE_ERROR:
        raise GraderMistake(f"pytest refused to run the checks. {quiet.text.getvalue().strip()}")
    if not suite.records:
        found = f"No check matches {job['check']!r}" if job["check"] else "No checks were found"
        text = f"{found} in {tests.name}. A check is a test_* function in check*.py or test_*.py."
        return {"reason": "missing_evidence", "feedback": text}
    return add_up(list(suite.records.values()))


def _set_up_hypothesis(job: Job) -> list[str]:
    """A score must not depend on luck, on earlier gradings, or on how long a launch takes."""
    os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = os.path.join(job["temp"], "hypothesis")
    with suppress(ImportError):  # the check's own import will report it
        settings = import_module("hypothesis").settings
        slow = import_module("hypothesis").HealthCheck.too_slow
        settings.register_profile(
            "coral", deadline=None, derandomize=True, database=None, suppress_health_check=[slow]
        )
        settings.load_profile("coral")
        return ["-p", "_hypothesis_pytestplugin"]
    return []
