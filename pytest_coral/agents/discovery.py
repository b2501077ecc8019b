"""Which run a command means: the one that it is in, the one that it names, or the latest."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pytest_coral.agents.run import AgentRun
from pytest_coral.errors import UsageError, nearest
from pytest_coral.results.folder import make_coral_dir

RUN_VARIABLE = "CORAL_RUN_DIR"
AGENT_VARIABLE = "CORAL_AGENT_ID"
_RUN_PATTERNS = (".coral/runs/*", "results/*/*", "*/results/*/*")


def slug(name: str) -> str:
    return re.sub(r"[\W_]+", "-", name.lower()).strip("-")[:60] or "task"


def link_from_cwd(run: AgentRun) -> None:
    """Let commands in the working folder find the run, wherever its task keeps results."""
    link = Path(".coral", "runs", f"{run.root.parent.name}-{run.id}")
    with suppress(OSError):  # In a folder that is read-only, `--task` still finds the run.
        make_coral_dir(Path(".coral"))
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(run.root)


def enclosing_run() -> AgentRun | None:
    """The outermost run, since an agent could make a folder of its own look like a run."""
    if folder := os.environ.get(RUN_VARIABLE):
        return AgentRun(Path(folder))
    here = Path.cwd()
    return next((AgentRun(f) for f in reversed([here, *here.parents]) if _is_run(f)), None)


def find_runs(task: str | None = None) -> list[AgentRun]:
    """The runs found from here, oldest first. `task` is a task's name, folder or file."""
    if task and (os.path.isfile(task) or os.path.isfile(Path(task, "task.yaml"))):
        folders = _runs_of(Path(task))
    else:
        folders = (f for f in _nearby() if not task or f.parent.name == slug(task))
    return sorted((AgentRun(f) for f in set(folders) if _is_run(f)), key=lambda r: (r.id, r.root))


def find_run(task: str | None = None, name: str | None = None) -> AgentRun:
    """`name` is a run's id, the start of one, or its folder."""
    if name and _is_run(Path(name)):
        return AgentRun(Path(name).resolve())
    if not (task or name) and (run := enclosing_run()):
        return run
    runs = find_runs(task)
    if not runs:
        of_task = f"of {task!r} " if task else ""
        raise UsageError(
            f"there is no run {of_task}here. Start one with `coral start -c task.yaml`, or name"
            " one with --task FOLDER or --run FOLDER."
        )
    if name is None or name == "latest":
        return runs[-1]
    matches = [r for r in runs if r.id == name] or [r for r in runs if r.id.startswith(name)]
    if not matches:
        hint = nearest(name, [run.id for run in runs])
        raise UsageError(f"there is no run {name!r}.{hint} `coral runs` lists them.")
    if len(matches) > 1:
        raise UsageError(f"{len(matches)} runs match {name!r}. `coral runs` lists them.")
    return matches[0]


def _is_run(folder: Path) -> bool:
    return os.path.isfile(AgentRun(folder).state_file)


def _nearby() -> Iterator[Path]:
    if run := enclosing_run():
        yield run.root
        if not os.environ.get(RUN_VARIABLE):
            yield from (folder.resolve() for folder in run.root.parent.iterdir())
        return
    for pattern in _RUN_PATTERNS:
        yield from (folder.resolve() for folder in Path.cwd().glob(pattern))


def _runs_of(file: Path) -> Iterator[Path]:
    from pytest_coral.tasks.load import read_task_yaml
    from pytest_coral.tasks.sources import results_folder

    task = read_task_yaml(file)
    folder = Path(results_folder(task), slug(task.name))
    yield from (run.resolve() for run in folder.glob("*"))
    yield from (run for run in _nearby() if run.parent.name == folder.name)
