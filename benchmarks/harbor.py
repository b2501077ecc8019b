"""Ten small Harbor task folders, graded by `coral grade` and by `harbor run`. It needs Docker."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import uv

from benchmarks.datasets import Unavailable
from pytest_coral.formats.harbor.trials import HARBOR_VERSION
from pytest_coral.sdk.coral.docker import engine_problem
from pytest_coral.sdk.coral.harbor import command

EXAMPLE = Path(__file__).resolve().parents[1] / "example_tasks" / "harbor_weak"
TASKS = 10
ROUNDS = 3
# Without the last line, `harbor run` waits 10 s for each container to stop, and we do not.
COMPOSE = "services:\n  main:\n    network_mode: none\n    stop_grace_period: 0s\n"


def _time(argv, cwd):
    env = command.variables([])
    env["PATH"] += os.pathsep + os.path.dirname(uv.find_uv_bin())
    began = time.perf_counter()
    subprocess.run(argv, cwd=cwd, env=env, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def measure(scratch):
    """Seconds for each whole command, which runs the tasks' own solutions."""
    if problem := engine_problem():
        raise Unavailable(problem)
    for number in range(TASKS):
        task = shutil.copytree(EXAMPLE, scratch / "tasks" / f"task-{number}")
        (task / "environment/docker-compose.yaml").write_text(COMPOSE)
    coral = [sys.executable, "-m", "pytest_coral", "grade", "-n", "2"]
    harbor = command.uvx(HARBOR_VERSION, ["harbor", "run", "-a", "oracle", "-n", "2", "-y", "-q"])
    _time([*coral, "tasks/task-0"], scratch)  # this installs Harbor
    _time([*harbor, "-p", "tasks/task-0", "--job-name=warm-up"], scratch)
    ours, theirs = [], []
    for number in range(ROUNDS):
        ours.append(_time([*coral, "tasks"], scratch))
        report = json.loads((scratch / ".coral/report.json").read_text())
        assert [result["score"] for result in report["results"]] == [1] * TASKS
        theirs.append(_time([*harbor, "-p", "tasks", f"--job-name=round-{number}"], scratch))
        job = json.loads((scratch / f"jobs/round-{number}/result.json").read_text())
        (summary,) = job["stats"]["evals"].values()
        assert (summary["n_trials"], summary["metrics"]) == (TASKS, [{"mean": 1}])
    return ours, theirs
