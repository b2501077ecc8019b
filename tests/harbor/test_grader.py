"""HarborGrader's verdicts, with a `uvx` that leaves a prepared job in place of running Harbor."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from pytest_coral import grade
from pytest_coral.reports.notes import gist
from tests.harbor.jobs import trial, write_job
from tests.project import EXAMPLES, TIME_LIMITS

UVX = """\
#!/bin/sh
here=$(dirname "$0")
for word; do case $word in
  --jobs-dir=*) jobs=${word#*=};; --job-name=*) name=${word#*=};;
  */finding.json) echo '{"culprit": null, "text": ""}' > "$word"; exit;;
esac; done
echo "$HARBOR_TELEMETRY $*" > "$here/called"
cp -r "$here/job" "$jobs/$name"
"""


@pytest.fixture
def graded(project, monkeypatch):
    """Grade a Harbor task whose job has these trials."""

    def run(*trials, finished=True, then="", program="", timeout=60, **args):
        project.write("bin/uvx", UVX + then).chmod(0o755)
        write_job(project.root / "bin/job", *trials, finished=finished)
        monkeypatch.setenv("PATH", f"{project.root}/bin{os.pathsep}{os.environ['PATH']}")
        args = {"dataset": "some-bench@1.0", "environment": "modal", **args}
        body = "from coral.grader import HarborGrader as Grader\n"
        task = project.task(args=args, timeout=timeout)
        project.write("t/eval/grader.py", body)
        if program is not None:
            project.write("t/seed/solve.py", program)
        return grade(task)

    return run


def test_the_score_the_feedback_and_the_command(project, graded):
    result = graded(trial(1), trial(0), trial(0.5), trial(None, "KeyError"), tier=2, model="a/b")
    assert (result.verdict, result.score, result.isolation) == ("passed", 3.75, "none")
    assert result.metadata["raw_score"] == 0.375
    assert "crashed case-3 (KeyError: what went wrong)" in result.feedback
    assert "partial case-2, reward 0.5" in result.feedback
    assert Path(result.logs, result.metadata["harbor_job"], "result.json").is_file()
    telemetry, *words = (project.root / "bin/called").read_text().split()
    assert telemetry == "0"
    expected = {"harbor==0.25.0", "--n-tasks=30", "--agent=solve:SolverAgent", "--model=a/b"}
    assert expected <= set(words)


@pytest.mark.parametrize(
    ("trials", "options", "text"),
    [
        ([trial(1), trial(verified=True)], {}, "lost    case-1, to the verifier"),
        ([trial(None, "RateLimitError")], {"max_lost_trials": 5}, "to the model provider"),
        ([trial(1)], {"finished": False}, "unfinished"),
        ([trial(1)], {"then": "echo out of disk; exit 1"}, "out of disk"),
    ],
)
def test_an_incomplete_job_is_no_low_score(graded, trials, options, text):
    result = graded(*trials, **options)
    assert (result.verdict, result.reason, result.score) == ("error", "missing_evidence", None)
    assert text in result.feedback


def test_an_allowed_loss_counts_as_zero_and_is_reported(graded):
    result = graded(trial(1), trial(verified=True), max_lost_trials=1)
    assert (result.score, result.metadata["outcomes"]) == (0.5, {"passed": 1, "lost": 1})
    assert "only a lower bound" in result.feedback


def test_harbor_runs_on_our_python_where_that_is_new_enough(project, graded):
    graded(trial(1))
    python = (project.root / "bin/called").read_text().split()[2]
    is_new_enough = sys.version_info >= (3, 12)
    assert python == (os.path.realpath(sys.executable) if is_new_enough else ">=3.12,<3.14")


def test_a_reward_above_one_is_shown(graded):
    assert "passed  case-0, reward 5" in graded(trial(5)).feedback


def test_an_instance_that_harbor_skipped_is_noticed(project, graded):
    for name in ("case-0", "case-1"):
        project.write(f"dataset/{name}/instruction.md")
    result = graded(trial(1), dataset=str(project.root / "dataset"))
    assert result.reason == "missing_evidence"
    assert "as invalid: case-1" in result.feedback


def test_harbor_is_asked_to_stop_before_the_deadline(project, graded):
    script = "trap 'touch $here/cleaned; exit' TERM; sleep 600 & wait"
    for seconds in TIME_LIMITS:
        result = graded(timeout=seconds, then=script)
        if (project.root / "bin/cleaned").exists():
            break
    assert (result.verdict, result.reason) == ("failed", "timeout")
    assert (project.root / "bin/cleaned").exists()


@pytest.mark.parametrize(
    ("options", "reason", "text"),
    [
        ({"program": None}, "missing_program", "Program file not found: solve.py"),
        ({"program": "\nclass SolverAgent("}, "rejected", "solve.py does not compile: line 2"),
        ({"program": b"\0"}, "rejected", "null bytes"),
        ({"environment": "docker"}, "unavailable", "Docker inside Docker is not supported"),
        ({"dataset": "my-folder"}, "grader", "grader.args.dataset is 'my-folder'"),
        ({"environment": "none.py:Env"}, "grader", "there is no file none.py"),
        ({"n_concurrent": 0}, "grader", "n_concurrent must be a whole number"),
    ],
)
def test_what_is_refused_before_harbor_starts(project, graded, options, reason, text):
    result = graded(trial(1), **options)
    assert (result.reason, result.score) == (reason, None)
    assert text in gist(result)
    assert not (project.root / "bin/called").exists()


@pytest.mark.parametrize("name", ["terminal-bench", "swebench-verified"])
def test_the_examples_say_that_they_need_docker(project, name):
    result = grade(shutil.copytree(EXAMPLES / name, project.root / name))
    assert (result.verdict, result.reason) == ("error", "unavailable")
    assert "Docker inside Docker is not supported" in result.feedback
