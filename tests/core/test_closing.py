"""Closing, resting, forking and Ctrl-C while gradings are under way."""

import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_coral import open_task
from tests.project import eventually, processes_marked

WAITS = """
open(self.args["started"], "w").close()
return float(self.run_program("solution.py").stdout)
"""


@pytest.fixture
def temp(tmp_path, monkeypatch):
    folder = tmp_path / "temp"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.mark.parametrize(
    ("before", "history"), [("nothing", True), ("nothing", False), ("rest", False), ("edit", False)]
)
def test_close_ends_a_grading_and_blames_no_submission(project, temp, before, history):
    started = project.root / "started"
    seed = "import time; time.sleep(600)"
    task = project.task(WAITS, seed=seed, timeout=30, args={"started": str(started)})
    with ThreadPoolExecutor() as threads, open_task(task, history=history) as opened:
        grading = threads.submit(opened.grade)
        assert eventually(started.exists)
        if before == "rest":
            opened.rest()
        if before == "edit":
            project.write("t/eval/notes.txt", "a new version of the grader")
            assert opened.grade(project.write("quick.py", "print(2)")).score == 2
        opened.close()
        result = grading.result()
    assert (result.verdict, result.fault) == ("error", "machine")
    assert "was closed" in result.feedback
    assert not processes_marked(temp)
    assert not list(temp.iterdir())


def test_close_during_a_setup_keeps_the_grading_from_starting(project, temp, monkeypatch):
    monkeypatch.setenv("CORAL_CACHE_DIR", str(project.root / "cache"))
    building, go_on, started = (project.root / name for name in ("building", "go-on", "started"))
    setup = [f"touch {building}; until [ -e {go_on} ]; do sleep 0.05; done"]
    task = project.task(WAITS, setup=setup, args={"started": str(started)})
    with ThreadPoolExecutor() as threads, open_task(task) as opened:
        grading = threads.submit(opened.grade)
        assert eventually(building.exists)
        opened.close()
        go_on.touch()
        assert grading.result().fault == "machine"
    assert not started.exists()
    assert not list(temp.glob("coral-*"))


def test_a_failed_setup_leaves_no_temp_folder(project, temp):
    with open_task(project.task(setup=["exit 1"])) as opened:
        assert opened.grade().reason == "setup"
        assert not list(temp.glob("coral-*"))


def test_ctrl_c_ends_a_setup_that_runs_in_another_thread(project):
    building = project.root / "building"
    task = project.task(setup=[f"touch {building}; sleep 300"])
    command = subprocess.Popen(
        [sys.executable, "-m", "pytest_coral", "grade", task, "-n", "2"],
        cwd=project.root,
        env={**os.environ, "CORAL_CACHE_DIR": str(project.root / "cache")},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert eventually(building.exists)
    command.send_signal(signal.SIGINT)
    assert command.wait() == 130
    assert eventually(lambda: not processes_marked(task), seconds=20)


FORKS_WHILE_BUSY = """
import os, threading
from pytest_coral.executor import Executor
executor = Executor()
executor.submit(threading.Event().wait)
if os.fork() == 0:
    print(executor.submit(lambda: "ran").result(timeout=20))
else:
    os.wait()
"""


def test_a_forked_executor_has_threads_of_its_own(project):
    assert project.run(sys.executable, "-c", FORKS_WHILE_BUSY).stdout == "ran\n"
