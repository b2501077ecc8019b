"""Making a run's folder, and reading back what it was started with."""

from __future__ import annotations

import os
import shlex
import sys
import tempfile
import time
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import pytest_coral
from pytest_coral.agents.discovery import remember, slug
from pytest_coral.agents.records import read_record, write_record
from pytest_coral.agents.run import Run
from pytest_coral.agents.runtimes.launch import check_program
from pytest_coral.agents.runtimes.protocol import Turn
from pytest_coral.agents.runtimes.registry import find_runtime
from pytest_coral.agents.settings import AgentRunSettings, read_settings
from pytest_coral.agents.state import RunState
from pytest_coral.errors import SetupError, UsageError
from pytest_coral.results.times import timestamp
from pytest_coral.sdk.coral.sandbox.policy import inside
from pytest_coral.tasks.files import copy_tree, remove_tree, write_atomic
from pytest_coral.tasks.load import read_task_yaml
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.sources import results_folder
from pytest_coral.tasks.submissions import SEED
from pytest_coral.tasks.workspace import list_workspace


@dataclass(frozen=True)
class Recipe:
    """What `coral start` was given, so that `coral resume` goes on in the same way."""

    task_file: Path
    overrides: dict[str, Any] = field(default_factory=dict)
    sandbox: str = "auto"
    packages: tuple[str, ...] = ()
    grade_seed: bool = True

    def open(self) -> tuple[Task, AgentRunSettings]:
        task = read_task_yaml(self.task_file, self.overrides)
        if task.kind not in ("class", "suite"):
            raise UsageError(
                f"{task.file} is a task pack, which gives a score for each case. Agents need a task"
                " with one score; grade a pack with `coral grade`."
            )
        return task, read_settings(task, self.overrides)

    def save(self, run: Run) -> None:
        # Relative, so that a project can be moved with its runs.
        place = os.path.relpath(self.task_file, run.root)
        write_record(run.private / "run.json", {**asdict(self), "task_file": place})

    @classmethod
    def load(cls, run: Run) -> Recipe:
        def build(data: dict[str, Any]) -> Recipe:
            file = (run.root / data["task_file"]).resolve()
            overrides, packages = dict(data["overrides"]), tuple(data["packages"])
            return cls(file, overrides, data["sandbox"], packages, data["grade_seed"])

        return read_record(run.private / "run.json", build)


def create_run(recipe: Recipe, task: Task, settings: AgentRunSettings) -> Run:
    """What can be refused at once is refused before anything is made."""
    results = Path(results_folder(task))
    if task.seed and task.seed != task.folder and inside(str(results), str(task.seed)):
        raise UsageError(f"{results} is inside the seed. Set workspace.results_dir elsewhere.")
    with tempfile.TemporaryDirectory() as scratch:
        seed = Path(scratch)
        list_workspace(task, SEED, None).write(seed)
        for agent in settings.agents:
            turn = Turn(
                prompt="",
                workspace=seed,
                base=task.folder,
                environ=os.environ,
                model=agent.model,
                options=agent.options,
            )
            check_program(find_runtime(agent.runtime), turn)
        try:
            run = _new_folder(results / slug(task.name))
        except OSError as error:
            raise SetupError(
                f"cannot make a run in {results}: {error.strerror}. Choose another folder with"
                " workspace.results_dir=FOLDER."
            ) from None
        try:
            _fill(run, task, settings, seed)
        except BaseException:
            remove_tree(run.root)
            raise
    recipe.save(run)
    _mark_latest(run)
    remember(run)
    return run


def write_command(run: Run) -> Path:
    """Give agents a `coral` that is this very one, and return its folder."""
    package = Path(pytest_coral.__file__).parent
    script = run.public / "bin" / "coral"
    # An agent has a home of its own and a short environment, so it is told where we are installed.
    places = [str(package.parent), *(place for place in sys.path if place.endswith("-packages"))]
    command = ["env", f"PYTHONPATH={os.pathsep.join(places)}", sys.executable, "-P"]
    write_atomic(script, f'#!/bin/sh\nexec {shlex.join(command)} -m pytest_coral "$@"\n')
    script.chmod(0o755)
    return script.parent


def _new_folder(parent: Path) -> Run:
    parent.mkdir(parents=True, exist_ok=True)
    write_atomic(parent / ".gitignore", "# Written by pytest-coral.\n*\n")
    stamp = time.strftime("%Y-%m-%d_%H%M%S", time.gmtime())
    names = (f"{stamp}-{number}" if number > 1 else stamp for number in count(1))
    while True:
        folder = parent / next(names)
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return Run(folder.resolve())


def _fill(run: Run, task: Task, settings: AgentRunSettings, seed: Path) -> None:
    for name in ("attempts", "eval_logs", "logs", "notes", "skills"):
        (run.public / name).mkdir(parents=True)
    for skill in settings.skills:
        copy_tree(skill, run.public / "skills" / skill.name)
    run.publish(
        RunState(task.name, task.direction, run.repository.create(seed), timestamp(precise=True))
    )


def _mark_latest(run: Run) -> None:
    draft = run.root.with_name(f".latest-{run.id}")
    draft.symlink_to(run.id)
    draft.replace(run.root.with_name("latest"))
