"""An agent's folders: its copy, its home, and the other paths that its sandbox allows."""

from __future__ import annotations

import os
import shlex
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pytest_coral
from pytest_coral.agents.discovery import AGENT_VARIABLE, RUN_VARIABLE
from pytest_coral.agents.instructions import instructions
from pytest_coral.agents.run import AgentRun
from pytest_coral.agents.runtimes.launch import Launch, prepare_launch
from pytest_coral.agents.runtimes.protocol import Runtime, Turn
from pytest_coral.agents.runtimes.registry import find_runtime
from pytest_coral.agents.settings import AgentRunSettings, AgentSettings
from pytest_coral.agents.state import RunState
from pytest_coral.agents.untrusted import UntrustedFolder
from pytest_coral.engine.confine import Confined, confined
from pytest_coral.engine.interpreter import Environment
from pytest_coral.errors import SetupError
from pytest_coral.tasks.files import remove_tree, write_atomic
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.sources import secret_paths

_SHARED = {
    ".coral/notes": "notes",
    ".coral/skills": "skills",
    ".coral/attempts": "attempts",
    "eval_logs": "eval_logs",
}


def agent_turn(task: Task, agent: AgentSettings, workspace: Path) -> Turn:
    """The parts of a turn that are the same at every start."""
    return Turn(
        prompt="",
        workspace=workspace,
        base=task.folder,
        environ=os.environ,
        model=agent.model,
        options=agent.options,
    )


def write_coral_script(run: AgentRun) -> None:
    """Give agents a `coral` that runs this installation."""
    # An agent has its own home and few variables, so it must be told where our modules are.
    sites = [entry for entry in sys.path if entry.endswith("-packages")]
    path = os.pathsep.join([str(Path(pytest_coral.__file__).parents[1]), *sites])
    command = shlex.join(["env", f"PYTHONPATH={path}", sys.executable, "-P"])
    script = run.public / "bin" / "coral"
    write_atomic(script, f'#!/bin/sh\nexec {command} -m pytest_coral "$@"\n')
    script.chmod(0o755)


@dataclass(frozen=True)
class AgentFolders:
    agent: AgentSettings
    run: AgentRun
    task: Task
    settings: AgentRunSettings
    sandbox: str
    python: Environment
    """What submissions run on, so that an agent can try its work before it sends it."""

    @cached_property
    def runtime(self) -> Runtime:
        return find_runtime(self.agent.runtime)

    def prepare_copy(self, state: RunState) -> str:
        """Make or refresh the agent's copy. Returns the name of its instructions there."""
        run, agent = self.run, self.agent
        copy, file = run.copy(agent.id), self.runtime.instructions_file
        if run.repository.git("ls-tree", "--name-only", state.seed_commit, "--", file):
            file = ".coral/instructions.md"  # Do not overwrite the seed's file of that name.
        run.spool(agent.id).mkdir(parents=True, exist_ok=True)
        if not copy.exists():
            draft = copy.with_name(f".{agent.id}")
            remove_tree(draft)
            run.repository.clone(draft, agent.id, [f"/{file}"])
            draft.rename(copy)
        folder = UntrustedFolder(copy)
        text = instructions(self.task, self.settings, agent, state.seed_score)
        try:
            folder.write(file, text.encode(errors="replace"))
            for name, shared in _SHARED.items():
                if not os.path.lexists(copy / name):
                    target = os.path.relpath(run.public / shared, (copy / name).parent)
                    folder.link(name, Path(target))
        except OSError as error:
            raise SetupError(
                f"cannot write the instructions in {copy}: {error}. Move that folder away, and"
                " `coral resume` makes a new copy."
            ) from None
        return file

    def launch(self, prompt: str, session: str | None) -> Launch:
        run, agent = self.run, self.agent
        turn = replace(
            agent_turn(self.task, agent, run.copy(agent.id)),
            prompt=prompt,
            seed=self.task.seed,
            session=session,
            max_turns=self.settings.max_turns,
        )
        # An agent that was killed in the middle of a commit would be locked out of its own copy.
        with suppress(OSError):
            UntrustedFolder(turn.workspace).remove(".git/index.lock")
        path = run.public / "bin", Path(self.python.python).parent
        launch = prepare_launch(self.runtime, turn, run.home(agent.id), path)
        shared = run.public / "notes", run.public / "skills"
        return replace(
            launch,
            env={**launch.env, RUN_VARIABLE: str(run.root), AGENT_VARIABLE: agent.id},
            read=(*launch.read, run.public, run.repository.path, *self._python_files()),
            write=(*launch.write, *shared, run.spool(agent.id)),
        )

    def confine(self, launch: Launch, output: int) -> Confined:
        return confined(
            launch.argv,
            cwd=self.run.copy(self.agent.id),
            env=launch.env,
            read=launch.read,
            write=launch.write,
            hide=[self.task.folder, self.run.root, *secret_paths(self.task), *self.python.own],
            network=True,
            sandbox=self.sandbox,
            stdout=output,
            stderr=output,
        )

    def _python_files(self) -> list[Path]:
        """The sandbox already allows our own interpreter and the system's."""
        known = (sys.prefix, sys.base_prefix, sys.base_exec_prefix, "/", "/usr", "/usr/local")
        prefixes = [prefix for prefix in self.python.prefixes if prefix not in known]
        return [Path(path) for path in (*prefixes, *self.python.sites)]
