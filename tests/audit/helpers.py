"""Audit a task in this process, which spares each test the start of a command."""

from pathlib import Path

from pytest_coral.audit import probes
from pytest_coral.engine.grader import Grader
from pytest_coral.engine.kinds import find_task, open_task_file


def audit(folder, *names):
    """The entries of these items, or of all, by name."""
    task = open_task_file(find_task(Path(folder)))
    with Grader(task) as grader:
        return {name: probes.run(grader, name) for name in names or probes.plan(task)}


def trouble(entries):
    """The details of the findings and errors, by name."""
    return {name: e["detail"] for name, e in entries.items() if e["verdict"] in ("failed", "error")}
