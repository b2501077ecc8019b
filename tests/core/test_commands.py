"""The `coral` command and the Python API."""

import json
import multiprocessing
import platform
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_coral import CoralError, __version__, grade, open_task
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


def test_the_artifact_says_what_was_graded_and_how(project, coral, usable):
    checks = """
        @pytest.mark.mandatory
        def test_range(): pass
        @pytest.mark.hidden
        @pytest.mark.weight(3)
        def test_large(credit): credit(0.5)
    """
    project.suite(checks, name="tasks/a", timeout=1100, args={"n": 2}, pass_score=0.5)
    assert coral("grade", "tasks/a/task.yaml", "--sandbox", usable("landlock")).status == 0
    report = project.report()
    (result,) = report["results"]
    assert (report["schema"], report["complete"]) == (1, True)
    assert report["tool"] == {"name": "pytest-coral", "version": __version__}
    assert report["summary"] == {"passed": 1, "failed": 0, "error": 0}
    assert re.fullmatch(r"[\d-]{10}T[\d:]{8}Z", report["started_at"])
    assert type(report["duration_s"]) is type(result["duration_s"]) is float
    packages = result["conditions"].pop("packages")
    for digest in (result["submission_digest"], result["grader_version"], packages):
        assert re.fullmatch("sha256:[0-9a-f]{64}", digest)
    conditions = {"args": {"n": 2}, "tune": False, "timeout": 1100}
    expected = {"id": "tasks/a/task.yaml::seed", "task": "a", "task_path": "tasks/a", "case": None}
    expected |= {"submission": "seed", "verdict": "passed", "reason": None, "score": 0.625}
    expected |= {"direction": "maximize", "scores": {"eval": 0.625}, "metadata": {}}
    expected |= {"conditions": conditions | {"python": platform.python_version()}}
    expected |= {"isolation": "sealed", "sandbox": "landlock", "cached": False}
    assert {key: result[key] for key in expected} == expected
    keys = ("name", "outcome", "weight", "credit", "mandatory", "hidden", "message")
    assert [[check[key] for key in keys] for check in result["checks"]] == [
        ["test_range", "passed", 1, 1, True, False, None],
        ["test_large", "passed", 3, 0.5, False, True, None],
    ]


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
