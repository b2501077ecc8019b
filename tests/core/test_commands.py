"""The `coral` command and the Python API."""

import json
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_coral import CoralError, grade, open_task
from pytest_coral.cli import COMMANDS, main


def test_init_then_validate_and_a_second_builds_nothing(project, tmp_path, monkeypatch):
    monkeypatch.setenv("CORAL_CACHE_DIR", str(tmp_path / "cache"))
    assert project.coral("init", "3 Ma tâche").status == 0
    assert (project.root / "3 Ma tâche/grader/src/task_3_ma_t_che_grader/grader.py").is_file()
    first, second = (project.coral("validate", "3 Ma tâche", "--verbose") for _ in range(2))
    assert (first.status, second.status) == (0, 0), first.text
    assert "$ uv pip install -e ./grader" in first.stderr
    assert second.stderr == ""
    assert "score 1.0" in second.stdout
    refused = project.coral("init", "3 Ma tâche")
    assert (refused.status, "not an empty folder" in refused.stderr) == (2, True)


def test_exit_statuses_and_json(project):
    project.task()
    project.write("nan.py", "print('nan')")
    assert project.coral("grade", "t").status == 0
    assert project.coral("grade", "t", "--min-score", "2").status == 1
    assert project.coral("grade", "t", "missing.py").status == 2
    assert project.coral("grad").status == 2
    done = project.coral("grade", "t", "--json", "nan.py", "seed")
    assert done.status == 3
    assert json.loads(done.stdout) == project.report()
    assert (project.root / "nan.py").read_text() == "print('nan')"
    assert (project.root / ".coral/.gitignore").read_text().endswith("*\n")


@pytest.mark.parametrize("name", [name for group in COMMANDS.values() for name in group])
def test_every_help_has_an_example(name, capsys):
    with pytest.raises(SystemExit):
        main([name, "--help"])
    assert f"coral {name}" in capsys.readouterr().out.partition("Example")[2]


def test_doctor_agrees_with_a_grading(project):
    level = grade(project.task()).sandbox
    done = project.coral("doctor")
    assert (f"run under {level}" if level else "NOT be confined") in done.stdout


def test_more_tasks_at_once_than_are_kept_warm(project):
    for number in range(7):
        project.task(name=f"tasks/{number}")
    assert project.coral("grade", "tasks", "-n", "7").status == 0


def test_an_open_task_is_safe_from_threads(project):
    files = [project.write(f"c/{n}.py", f"print({n})") for n in range(40)]
    with open_task(project.task()) as task, ThreadPoolExecutor(6) as pool:
        assert [result.score for result in pool.map(task.grade, files)] == list(range(40))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_an_open_task_survives_a_fork_and_follows_edits(project):
    with open_task(project.task()) as task:
        assert task.grade().verdict == "passed"
        child = multiprocessing.get_context("fork").Process(
            target=lambda: exit(int(task.grade().score) + 6)
        )
        child.start()
        child.join()
        assert child.exitcode == 7
        project.task(pass_score=2)
        assert task.grade().reason == "below_threshold"


def test_a_wrong_call_raises_and_a_broken_task_is_a_result(project):
    with pytest.raises(CoralError, match="does not exist"):
        grade("nowhere")
    assert grade(project.task(timeout=-1)).reason == "invalid_task"
