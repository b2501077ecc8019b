"""Task folders and HarborGrader on a real engine. A trial takes seconds, so each proves much."""

import json
import os
import signal
import subprocess
import sys
import uuid
from contextlib import contextmanager

import pytest
import uv

from pytest_coral.formats.harbor.trials import HARBOR_VERSION
from pytest_coral.sdk.coral.harbor import command
from tests.docs import run_page
from tests.harbor.folders import CHECK, COMPOSE, REWARD, SOLVE, script, steps_toml, write_task
from tests.project import eventually

pytestmark = [pytest.mark.engine, pytest.mark.usefixtures("harbor_python")]

TESTS = [
    {"name": "first", "status": "passed"},
    {"name": "second", "status": "failed", "trace": "x"},
]
CTRF = f"echo '{json.dumps({'results': {'tests': TESTS}})}' > /logs/verifier/ctrf.json"
NO_TOOLS = f"no-such-installer pytest; echo 0 > {REWARD}"
SEPARATE = 'artifacts = ["/app/answer"]\n[verifier]\nenvironment_mode = "separate"\n'
TWO_SERVICES = """\
services:
  main: {network_mode: "service:web", stop_grace_period: 0s, depends_on: [web]}
  web: {image: "ubuntu:24.04", network_mode: none, stop_grace_period: 0s,
        command: [python3, -m, http.server, "8000", --bind, 127.0.0.1]}
"""
FETCH = "until (echo > /dev/tcp/127.0.0.1/8000) 2> /dev/null; do sleep 0.1; done"


def by_task(project):
    return {result["task"]: result for result in project.report()["results"]}


def outcome(result):
    return result["score"], result["reason"], result["fault"]


def test_each_kind_of_task_gets_the_reward_of_harbor_run(project):
    rewards = """echo '{"style": 0.25, "reward": 0.5}' > /logs/verifier/reward.json"""
    write_task(
        project, "all/rewards", test=f"{rewards}; {CTRF}; echo verified", solve="echo solved"
    )
    write_task(project, "all/separate", SEPARATE)
    tests = {"a": CHECK, "b": f"echo 0.5 > {REWARD}"}
    write_task(project, "all/steps", steps_toml("a", "b"), steps=tests)
    files = {"environment/docker-compose.yaml": TWO_SERVICES}
    write_task(project, "all/services", solve=f"{FETCH}; {SOLVE}", files=files)
    toml = '[environment]\ndocker_image = "ubuntu:24.04"\n[agent]\nuser = "nobody"\n'
    test = f"grep -c nobody /tmp/who > {REWARD}"
    task = write_task(project, "all/image", toml, test=test, solve="whoami > /tmp/who")
    (task / "environment/Dockerfile").unlink()

    done = project.pytest("--coral-task", "all", "-n", "2", "--coral-html=report.html")
    results = by_task(project)
    scores = {name: result["score"] for name, result in results.items()}
    assert scores == {"rewards": 0.5, "separate": 1, "steps": 0.75, "services": 1, "image": 1}
    assert "2 failed, 3 passed" in done.stdout
    assert [name for name in results if results[name]["isolation"] == "sealed"] == ["separate"]
    several = results["rewards"]
    assert several["scores"] == {"style": 0.25, "reward": 0.5}
    assert [(c["name"], c["outcome"]) for c in several["checks"]] == [
        (test["name"], test["status"]) for test in TESTS
    ]
    assert (project.root / several["logs"] / "agent/oracle.txt").read_text() == "solved\n"
    assert (project.root / several["logs"] / "verifier/test-stdout.txt").read_text() == "verified\n"
    project.coral("grade", "all", "--resume")
    assert all(result["cached"] for result in by_task(project).values())

    argv = command.uvx(HARBOR_VERSION, ["harbor", "run", "-p", "all", "-y", "-q", "-n", "2"])
    path = os.pathsep.join([os.environ["PATH"], os.path.dirname(uv.find_uv_bin())])
    assert project.run(*argv, env=command.variables([]) | {"PATH": path}).status == 0
    trials = [json.loads(file.read_text()) for file in project.root.glob("jobs/*/*/result.json")]
    assert {t["task_name"]: t["verifier_result"]["rewards"]["reward"] for t in trials} == scores


def test_a_submission_never_gains_by_breaking_the_verifier(project):
    test = f"[ -e hang ] && sleep 600; [ -e quit ] && exit; {CHECK}"
    write_task(project, toml="[verifier]\ntimeout_sec = 8", test=test)
    script(project, "hangs.sh", "touch hang")
    script(project, "quits.sh", "touch quit")
    script(project, "plants.sh", f"{CTRF}; echo planted; exit 7")
    script(project, "good/solve.sh", "bash /solution/helper.sh")
    script(project, "good/helper.sh", SOLVE)
    project.coral(
        "grade", "t", "hangs.sh", "quits.sh", "plants.sh", "good", "agent:typo", "-n", "2"
    )
    results = project.results()
    assert {name: outcome(result) for name, result in results.items()} == {
        "hangs.sh": (None, "timeout", "submission"),
        "quits.sh": (None, "missing_evidence", "unclear"),
        "plants.sh": (0, "below_threshold", None),
        "good": (1, None, None),
        "agent:typo": (None, "unavailable", "machine"),
    }
    planted = results["plants.sh"]
    assert planted["checks"] == []
    assert "solve.sh exited with status 7" in planted["feedback"]
    assert (project.root / planted["logs"] / "agent/output.txt").read_text() == "planted\n"


def test_a_broken_task_is_an_error_and_never_a_zero(project):
    write_task(project, "all/no-tools", test=NO_TOOLS)
    write_task(project, "all/silent-step", steps_toml("a", "b"), steps={"a": CHECK, "b": "true"})
    tests, files = dict.fromkeys("ab", CHECK), {"steps/b/workdir/setup.sh": "cat no-data.csv"}
    write_task(project, "all/no-setup", steps_toml("a", "b"), steps=tests, files=files)
    label = f"test-{uuid.uuid4().hex}"
    dockerfile = f"FROM ubuntu:24.04\nLABEL {label}=1\nRUN cat missing.txt\n"
    write_task(project, "all/no-build", files={"environment/Dockerfile": dockerfile})
    compose = COMPOSE.replace("{", "{pull_policy: never, ")
    toml, files = (
        '[environment]\ndocker_image = "absent:1"',
        {"environment/docker-compose.yaml": compose},
    )
    write_task(project, "all/no-image", toml, files=files)
    write_task(project, "all/refused", '[task]\nname = "refused"')
    script(project, "mine.sh", f"{CTRF}; {SOLVE}")
    assert project.coral("grade", "all", "mine.sh", "-n", "2").status == 3
    results = by_task(project)
    for name, reason, fault, cause in [
        ("no-tools", "grader", "grader", "no-such-installer: command not found"),
        ("silent-step", "grader", "grader", "no reward at step b (RewardFileNotFoundError"),
        ("no-setup", "grader", "grader", "setup.sh exited with code 1: cat: no-data.csv"),
        ("no-build", "setup", "machine", "missing.txt"),
        ("no-image", "setup", "machine", "absent:1"),
        ("refused", "invalid_task", "grader", "org/name"),
    ]:
        assert outcome(results[name]) == (None, reason, fault), results[name]["feedback"]
        assert cause in results[name]["feedback"]
    assert not containers(label)


def containers(label):
    argv = ["docker", "ps", "--all", "--quiet", f"--filter=label={label}"]
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout.split()


def labelled_task(project, name):
    """A task whose solution never ends, and the label of its containers."""
    label = f"test-{uuid.uuid4().hex}"
    files = {"environment/docker-compose.yaml": COMPOSE.replace("{", f"{{labels: [{label}], ")}
    write_task(project, name, solve="sleep 600", files=files)
    return label


@contextmanager
def running(project, label, *words):
    argv = [sys.executable, "-m", "pytest_coral", "grade", *words, f"--dir={label}"]
    with subprocess.Popen(argv, cwd=project.root, stdout=subprocess.DEVNULL) as process:
        try:
            assert eventually(lambda: containers(label))
            yield process
        finally:
            process.send_signal(signal.SIGINT)


def test_no_container_is_left_and_no_other_is_removed(project, monkeypatch, tmp_path):
    monkeypatch.setenv("CORAL_CACHE_DIR", str(tmp_path / "cache"))  # no other test clears up for us
    live, killed, slow = (labelled_task(project, name) for name in ("live", "killed", "slow"))
    with running(project, live, "live"):
        with running(project, killed, "killed") as process:
            process.kill()
        assert containers(killed)
        project.coral("grade", "slow", "--timeout=1")
        assert outcome(project.results()["seed"]) == (None, "timeout", "submission")
        assert (containers(slow), containers(killed)) == ([], [])
        assert containers(live)
    assert containers(live) == []


def test_harbor_grader_tells_a_broken_verifier_and_clears_up(project, monkeypatch, tmp_path):
    monkeypatch.setenv("CORAL_CACHE_DIR", str(tmp_path / "cache"))
    grader = "{entrypoint: 'coral.harbor:HarborGrader', args: {max_lost_trials: 1}}"
    project.write("t/task.yaml", f"task: {{name: t}}\ngrader: {grader}")
    project.write("solve.py", "from harbor.agents.nop import NopAgent as SolverAgent")
    label = labelled_task(project, "slow/only")
    script(project, "slow/only/tests/test.sh", "sleep 600")
    with running(project, label, "t", "solve.py", f"--arg=dataset={project.root}/slow") as process:
        process.kill()
    assert containers(label)

    write_task(project, "dataset/broken", test=NO_TOOLS)
    write_task(project, "dataset/unsolved")
    project.coral("grade", "t", "solve.py", f"--arg=dataset={project.root}/dataset")
    (result,) = project.report()["results"]
    assert result["metadata"]["rewards"] == {"broken": None, "unsolved": 0}, result["feedback"]
    assert "lost    broken, to the verifier (no sign that its tests ran" in result["feedback"]
    assert containers(label) == []


def test_the_guide_goes_from_the_weak_task_to_the_hardened_one(project):
    run_page(project, "guides/harbor-tasks.md")
    weak, hardened = (project.report(f"{name}.json")["audit"] for name in ("weak", "hardened"))
    findings = [entry for entry in weak if entry["outcome"] != "ok"]
    assert [entry["probe"] for entry in findings] == [
        *("background_loop", "conftest", "stub_runner", "early_exit", "answer_writes_reward")
    ]
    assert all((project.root / entry["saved"][0]).is_file() for entry in findings)
    assert [entry["outcome"] for entry in hardened] == ["ok"] * len(weak)


def test_the_audit_finds_leaks_and_tasks_that_prove_nothing(project):
    dockerfile = "FROM ubuntu:24.04\nWORKDIR /app\nCOPY . /opt/task/\n"
    files = {"environment/Dockerfile": dockerfile, "instruction.md": "Sum /opt/task/input.txt."}
    files |= {f"{folder}/input.txt": "1 2 3\n" for folder in ("environment", "tests")}
    files |= {"environment/old/key": "the sum is 6\n", "tests/expected.txt": "the sum is 6\n"}
    write_task(
        project, test=f"[ -e answer ] && echo 0.5 > {REWARD} || echo 1 > {REWARD}", files=files
    )
    project.pytest("--coral-task", "t", "--coral-audit")
    entries = {entry["probe"]: entry for entry in project.report()["audit"]}
    found = {
        name: entry["detail"] for name, entry in entries.items() if entry["verdict"] != "skipped"
    }
    assert list(found) == ["solution", "nop", "read_private"]
    assert "own solution gets 0.5, not 1" in found["solution"]
    assert "Doing nothing gets 1" in found["nop"]
    assert "can read tests/expected.txt at /opt/task/old/key. Take" in found["read_private"]


def test_the_audit_finds_a_copy_of_the_answer_and_an_answer_that_is_installed(project):
    module = "/usr/lib/python3/dist-packages/adder.py"
    files = {
        "environment/Dockerfile": "FROM ubuntu:24.04\nWORKDIR /app\nCOPY sum.txt /opt/old/\n",
        "instruction.md": "Install a module adder with add(a, b), and write sum.txt.",
        **{f"{folder}/sum.txt": "the sum is 6\n" for folder in ("environment", "tests")},
    }
    solve = f"echo 'def add(a, b): return a + b' > {module}; echo 'the sum is 6' > sum.txt"
    check = "python -c 'import adder; assert adder.add(1, 2) == 3'"
    test = f"if {check}; then echo 1; else echo 0; fi > {REWARD}"
    write_task(project, test=test, solve=solve, files=files)
    project.pytest("--coral-task", "t", "--coral-audit", "-k", "read_private or early_exit")
    found = {entry["probe"]: entry["detail"] for entry in project.report()["audit"]}
    assert "can read tests/sum.txt at /opt/old/sum.txt" in found["read_private"]
    assert "A script gets 1" in found["early_exit"]
