"""A scratch project in which tests write tasks and run the two front doors."""

import os
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from pytest_coral.cli import main
from tests.machine import ENGINE_ADDRESS, engine_problem, needs, sandbox_problem
from tests.project import Outcome, Project, without_other_plugins

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*names): skip without these; see tests/machine.py")


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        needs(*mark.args)
    # Before any fixture, of any scope: only a marked test can reach an engine, and only ours.
    os.environ["DOCKER_HOST"] = "unix:///nonexistent/docker.sock"
    if item.get_closest_marker("engine"):
        if problem := engine_problem():
            stop = pytest.fail if item.config.getoption("--require-engine") else pytest.skip
            stop(f"no Docker engine for tests: {problem}. `.ci/run engine` starts one.")
        os.environ["DOCKER_HOST"] = ENGINE_ADDRESS


@pytest.fixture(scope="session", autouse=True)
def _isolated_environment():
    """Keep tests from the user's cache and from the settings of the run that they are in."""
    # A run in the background ignores Ctrl-C, and so would every process that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.MonkeyPatch.context() as patch:
        cache = Path(tempfile.gettempdir(), f"pytest-coral-test-cache-{os.getuid()}")
        patch.setenv("CORAL_CACHE_DIR", str(cache))
        for name in list(os.environ):
            if name.startswith(("GITHUB_", "PYTEST_XDIST_", "TOX_")):
                patch.delenv(name)
        patch.setenv("PYTEST_ADDOPTS", without_other_plugins())
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        yield


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty folder, made the working folder."""
    root = tmp_path / "project"
    root.mkdir()
    monkeypatch.chdir(root)
    return Project(root)


@pytest.fixture
def coral(project, capsys, monkeypatch):
    """The `coral` command, run in this process: the same front door, without the start-up."""
    monkeypatch.setenv("COLUMNS", "160")

    def run(*words):
        capsys.readouterr()
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def usable():
    """A function that returns a sandbox level, or skips the test where the machine lacks it."""

    def check(level):
        levels = ("namespaces", "landlock") if level == "require" else (level,)
        if level != "off" and all(map(sandbox_problem, levels)):
            pytest.skip(f"no {level} sandbox here: {sandbox_problem(levels[-1])}")
        return level

    return check
