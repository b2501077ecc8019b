"""Audit a task in this process, which spares each test the start of a command."""

from pathlib import Path

from pytest_coral.audit import probes
from pytest_coral.executor import Executor
from pytest_coral.loading import find_task, load_task
from pytest_coral.pipeline import Pipeline


def audit(folder, *names):
    """The entries of these items, or of all, by name."""
    task = load_task(find_task(Path(folder)))
    with Executor() as executor:
        pipeline = Pipeline(task, executor)
        return {name: probes.run(pipeline, name) for name in names or probes.plan(task)}


def trouble(entries):
    """The details of the findings and errors, by name."""
    return {name: e["detail"] for name, e in entries.items() if e["verdict"] in ("failed", "error")}
