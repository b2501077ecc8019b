"""`grader.limits.cpu_time`, on an ordinary task."""

import pytest

from pytest_coral import open_task
from pytest_coral.loading import load_task
from pytest_coral.tasks.version import grader_version

BURN = "import os, time\ndef burn(s):\n    while time.process_time() < s: pass\n"
PROGRAMS = {
    "endless": "while True: pass",
    # No one process is over the limit, and each has ended before the next starts.
    "children in turn": BURN
    + "for _ in range(9):\n    if not os.fork(): burn(0.1); os._exit(0)\n    os.wait()\nprint(1)",
    "sleeps": "import time; time.sleep(0.6); print(1)",
}


@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_only_cpu_time_counts(project, sandbox):
    with open_task(project.task(limits={"cpu_time": "0.3s"}), sandbox=sandbox) as task:
        results = {name: task.grade(project.write("a.py", text)) for name, text in PROGRAMS.items()}
    assert results.pop("sleeps").score == 1
    for result in results.values():
        assert (result.verdict, result.reason, result.score) == ("failed", "timeout", None)
        assert "0.3 s of CPU time" in result.feedback


def test_it_is_in_the_grader_version_only_where_it_is_set(project):
    unset, limited = (
        grader_version(load_task(project.task(limits=limits) / "task.yaml")).settings
        for limits in ({}, {"cpu_time": 2})
    )
    assert (unset, limited) == ({}, {"grader.limits.cpu_time": 2})
