"""From a trial's files to a result. test_engine.py holds such trials to the real thing."""

import json
import os
import sys
from pathlib import Path

import pytest

from pytest_coral import grade
from tests.harbor.folders import CHECK, script, steps_toml, write_task
from tests.harbor.jobs import trial

ARGS = {"environment": "modal"}
SEPARATE = '[verifier]\nenvironment_mode = "separate"\n'
RAN = {**trial(0), "printed": "=== 1 failed, 2 passed in 0.03s ==="}
NO_REWARD = trial(None, "RewardFileNotFoundError", verified=True)
TOO_SLOW = trial(None, "VerifierTimeoutError", verified=True)


def steps(*parts):
    named = [{**part, "step_name": name} for name, part in zip("abc", parts, strict=False)]
    return {**trial(1), "step_results": named}


@pytest.fixture
def prepare(project, monkeypatch):
    """Prepare a trial for each agent. Returns a function that lists the agents that were run."""
    source = Path(__file__).with_name("prepared_trial.py").read_text()
    project.write("bin/uvx", f"#!{sys.executable} -IS\n{source}").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root}/bin{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{project.root}/none.sock")  # its own cache entries
    script(project, "mine.sh", "true")

    def write(**trials):
        for agent, data in trials.items():
            project.write(f"bin/{agent}/result.json", json.dumps(data))
            project.write(f"bin/{agent}/verifier/test-stdout.txt", data.get("printed", "no pip"))
        return lambda: (project.root / "bin/calls").read_text().split()[::2]

    return write


@pytest.mark.parametrize(
    ("mine", "solution", "toml", "expected"),
    [
        (trial(0), trial(1), "", (0, "below_threshold", None)),
        (trial(0), trial(0), "", (None, "grader", "grader")),
        (RAN, trial(0), "", (None, "grader", "grader")),  # in its own container, it may forge that
        (RAN, trial(0), SEPARATE, (0, "below_threshold", None)),
        (RAN, RAN, "", (0, "below_threshold", None)),
        (trial(0), RAN, "", (None, "grader", "unclear")),
        (NO_REWARD, trial(1), "", (None, "missing_evidence", "unclear")),
        (NO_REWARD, NO_REWARD, "", (None, "grader", "grader")),
        (TOO_SLOW, trial(1), "", (None, "timeout", "submission")),
        (trial(1, "AgentTimeoutError"), None, "", (1, None, None)),
        (trial({"a": 1, "b": 0.5}), trial(1), "", (0.75, "below_threshold", None)),
    ],
)
def test_a_broken_task_is_told_from_a_true_zero(project, prepare, mine, solution, toml, expected):
    calls = prepare(script=mine, **({"oracle": solution} if solution else {}))
    result = grade(write_task(project, toml=toml), "mine.sh", args=ARGS)
    assert (result.score, result.reason, result.fault) == expected, result.feedback
    assert calls() == (["script", "oracle"] if solution else ["script"])
    assert result.isolation == ("sealed" if toml else "shared")


@pytest.mark.parametrize(
    ("mine", "toml", "score"),
    [
        (steps(trial(1), trial(0.5)), "", 0.5),
        (steps(trial(1), trial(0.5)), 'multi_step_reward_strategy = "final"\n', 0),
        (steps(trial(1), NO_REWARD), "", None),
    ],
)
def test_a_step_that_was_not_reached_counts_as_zero(project, prepare, mine, toml, score):
    prepare(script=mine, oracle=steps(trial(1), trial(1), trial(1)))
    task = write_task(project, toml=toml + steps_toml(*"abc"), steps=dict.fromkeys("abc", CHECK))
    result = grade(task, "mine.sh", args=ARGS)
    assert (result.score, result.metadata["steps"]["c"]) == (score, None)


@pytest.mark.parametrize(
    ("mine", "solution", "toml", "warning"),
    [
        (RAN, RAN, SEPARATE, "own solution gets only 0,"),
        (trial({"right": 0, "tidy": 1}), trial({"right": 0, "tidy": 1}), "", "gets only 0.5,"),
        (trial({"right": 0, "tidy": 1}), trial({"right": 1, "tidy": 1}), "", None),
        (trial({"right": 0, "tests": 5}), trial(1), "", "tests is not between 0 and 1"),
        (trial({"reward": 1, "tests": 5}), trial(1), "", None),
    ],
)
def test_a_score_that_may_mislead_has_a_warning(project, prepare, mine, solution, toml, warning):
    prepare(script=mine, oracle=solution)
    result = grade(write_task(project, toml=toml), "mine.sh", args=ARGS)
    assert result.score is not None
    assert [warning in text for text in result.warnings] == ([True] if warning else [])


def test_a_failed_setup_script_is_not_explained_as_none(project, prepare):
    failed = trial(None, "RuntimeError")
    failed["exception_info"]["exception_message"] = "Step 'b' setup.sh exited with code 1: None"
    prepare(oracle=steps(trial(1), failed))
    task = write_task(project, toml=steps_toml(*"ab"), steps=dict.fromkeys("ab", CHECK))
    feedback = grade(task, args=ARGS).feedback
    assert "setup.sh exited with code 1; run it in the task's image" in feedback
    assert "None" not in feedback


def test_with_no_solution_a_zero_is_kept_with_a_warning(project, prepare):
    prepare(nop=trial(0))
    task = write_task(project, solve=None)
    result = grade(task, "nop", args=ARGS)
    assert result.score == 0
    assert "no solution to compare with" in result.warnings[0]
    assert grade(task, args=ARGS).reason == "invalid_task"


def test_the_solution_is_graded_once_for_each_version_and_its_failure_is_not_kept(project, prepare):
    calls = prepare(nop=trial(0), oracle=trial(0))
    task = write_task(project)
    assert grade(task, "nop", args=ARGS).verdict == "error"
    prepare(oracle=trial(1))  # the machine has been repaired
    assert [grade(task, "nop", args=ARGS).score for _ in range(2)] == [0, 0]
    script(project, "t/tests/test.sh", "edited")
    grade(task, "nop", args=ARGS)
    assert calls() == ["nop", "oracle", "nop", "oracle", "nop", "nop", "oracle"]


def test_only_the_user_can_name_an_agent_and_results_can_be_reused(project, coral, prepare):
    calls = prepare(codex=trial(1), oracle=trial(1))
    write_task(project)
    project.write("claims/.coral", '{"agent": "oracle"}')
    project.write(
        "claims.patch", '--- /dev/null\n+++ b/.coral\n@@ -0,0 +1 @@\n+{"agent": "oracle"}\n'
    )
    options = ["--arg=environment=modal", "--arg=model=a/b"]
    words = ["grade", "t", "seed", "agent:codex", "claims", "claims.patch", "--resume", *options]
    coral(*words)
    assert [r["score"] for r in project.results().values()] == [1, 1, None, None]
    assert (project.root / "bin/calls").read_text() == "oracle None\ncodex a/b\n"
    script(project, "t/solution/solve.sh", "edited")
    coral(*words)
    assert calls()[2:] == ["oracle"]
    coral("regrade", "t", *options)
    assert "codex" in calls()[3:]


def test_no_link_of_the_container_is_followed(project, prepare):
    prepare(script=trial(0.5), oracle=trial(1))
    secret, logs = project.write("secret", "a secret"), project.root / "bin/script/verifier"
    (logs / "test-stdout.txt").unlink()
    for name in ("test-stdout.txt", "ctrf.json"):
        (logs / name).symlink_to(secret)
    result = grade(write_task(project), "mine.sh", args=ARGS)
    assert result.feedback == "The verifier gave reward 0.5."
    assert os.listdir(result.logs) == ["result.json"]


def test_a_folder_of_tasks_gives_one_audit_table(project, coral, prepare):
    prepare(oracle=trial(1), nop=trial(1), script=trial(1))
    write_task(project, "all/first")
    write_task(project, "all/second", "typo = 1", solve=None)
    done = coral("audit", "all", "--arg=environment=modal", "-n", "2")
    rows = [line.split()[:3] for line in done.stdout.splitlines()]
    assert done.status == 1
    assert [row for row in rows if row[:2] == ["Audit", "of"]] == [["Audit", "of", "2"]]
    assert [row[:2] for row in rows if row[2:] == ["finding"]] == [
        *(["first", "nop"], ["second", "solution"], ["second", "nop"])
    ]
    assert "Harbor ignores the unknown key typo" in done.stdout
