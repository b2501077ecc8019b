"""Making a run's folder, and reading back what it was started with."""

from __future__ import annotations

import os
import tempfile
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path

from pytest_coral.agents.discovery import link_from_cwd, slug
from pytest_coral.agents.folders import agent_turn
from pytest_coral.agents.run import AgentRun
from pytest_coral.agents.runtimes.launch import check_program
from pytest_coral.agents.runtimes.registry import find_runtime
from pytest_coral.agents.settings import AgentRunSettings, read_settings
from pytest_coral.agents.state import RunState, read_record, write_record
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
class StartOptions:
    """What `coral start` was given, so that `coral resume` goes on in the same way."""

    task_file: Path
    overrides: dict[str, object] = field(default_factory=dict)
    sandbox: str = "auto"
    packages: tuple[str, ...] = ()
    grade_seed: bool = True

    def open(self) -> tuple[Task, AgentRunSettings]:
        task = read_task_yaml(self.task_file, self.overrides)
        if task.kind not in ("class", "suite"):
            raise UsageError(
                f"{task.file} is a task pack or a data set, which gives a score for each case. "
                "Agents need a task with one score; grade this one with `coral grade`."
            )
        return task, read_settings(task, self.overrides)

    def save(self, run: AgentRun) -> None:
        # Relative, so that a project can be moved with its runs.
        relative = os.path.relpath(self.task_file, run.root)
        write_record(run.private / "run.json", {**asdict(self), "task_file": relative})

    @classmethod
    def load(cls, run: AgentRun) -> StartOptions:
        saved = read_record(run.private / "run.json", cls)
        return replace(saved, task_file=(run.root / saved.task_file).resolve())


def create_run(start: StartOptions, task: Task, settings: AgentRunSettings) -> AgentRun:
    """Bad settings and missing programs are reported before any folder is made."""
    results = Path(results_folder(task))
    if task.seed and task.seed != task.folder and inside(str(results), str(task.seed)):
        raise UsageError(f"{results} is inside the seed. Set workspace.results_dir elsewhere.")
    with tempfile.TemporaryDirectory() as scratch:
        seed = Path(scratch)
        list_workspace(task, SEED, None).write(seed)
        for agent in settings.agents:
            check_program(find_runtime(agent.runtime), agent_turn(task, agent, seed))
        try:
            run = _new_folder(results / slug(task.name))
        except OSError as error:
            raise SetupError(
                f"cannot make a run in {results}: {error.strerror}. Choose another folder with"
                " workspace.results_dir=FOLDER."
            ) from None
        try:
            for name in ("attempts", "eval_logs", "logs", "notes", "skills"):
                (run.public / name).mkdir(parents=True)
            for skill in settings.skills:
                copy_tree(skill, run.public / "skills" / skill.name)
            commit = run.repository.create(seed)
            run.publish(RunState(task.name, task.direction, commit, timestamp(precise=True)))
        except BaseException:
            remove_tree(run.root)
            raise
    start.save(run)
    link = run.root.with_name(f".latest-{run.id}")
    link.symlink_to(run.id)
    link.replace(run.root.with_name("latest"))
    link_from_cwd(run)
    return run


def _new_folder(parent: Path) -> AgentRun:
    parent.mkdir(parents=True, exist_ok=True)
    write_atomic(parent / ".gitignore", "# Written by pytest-coral.\n*\n")
    stamp = time.strftime("%Y-%m-%d_%H%M%S", time.gmtime())
    folder, numbers = parent / stamp, count(2)
    while True:
        with suppress(FileExistsError):
            folder.mkdir()
            return AgentRun(folder.resolve())
        folder = parent / f"{stamp}-{next(numbers)}"
