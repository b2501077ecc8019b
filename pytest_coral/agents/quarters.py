"""What an agent is given: its copy and instructions, and the little of the machine that it sees."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_coral.agents.discovery import AGENT_VARIABLE, RUN_VARIABLE
from pytest_coral.agents.instructions import instructions
from pytest_coral.agents.run import Run
from pytest_coral.agents.runtimes.launch import Launch, prepare_launch
from pytest_coral.agents.runtimes.protocol import Runtime, Turn
from pytest_coral.agents.settings import AgentSettings, Settings
from pytest_coral.agents.state import RunState
from pytest_coral.agents.untrusted import UntrustedFolder
from pytest_coral.engine.confine import Confined, confined
from pytest_coral.errors import SetupError
from pytest_coral.tasks.files import remove_tree
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.version import secret_paths

_SHARED = {
    ".coral/notes": "notes",
    ".coral/skills": "skills",
    ".coral/attempts": "attempts",
    "eval_logs": "eval_logs",
}


@dataclass(frozen=True)
class Quarters:
    run: Run
    task: Task
    settings: Settings
    sandbox: str
    path: tuple[Path, ...]
    """What comes first on `PATH`: our command, and the Python that submissions run on."""
    environments: tuple[Path, ...]

    def furnish(self, agent: AgentSettings, runtime: Runtime, state: RunState) -> str:
        """Make or refresh an agent's copy. Returns the name of its instructions there."""
        run, copy = self.run, self.run.copy(agent.id)
        file = runtime.instructions_file
        taken = run.repository.has_file(state.seed_commit, file)
        file = ".coral/instructions.md" if taken else file  # The seed's own is the agent's to edit.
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

    def launch(
        self, agent: AgentSettings, runtime: Runtime, prompt: str, session: str | None
    ) -> Launch:
        run = self.run
        turn = Turn(
            prompt=prompt,
            workspace=run.copy(agent.id),
            base=self.task.folder,
            environ=os.environ,
            model=agent.model,
            session=session,
            max_turns=self.settings.max_turns,
            options=agent.options,
        )
        launch = prepare_launch(runtime, turn, run.home(agent.id), self.path)
        shared = run.public / "notes", run.public / "skills"
        return replace(
            launch,
            env={**launch.env, RUN_VARIABLE: str(run.root), AGENT_VARIABLE: agent.id},
            read=(*launch.read, run.public, run.repository.path, *self.environments),
            write=(*launch.write, *shared, run.spool(agent.id)),
        )

    def confine(self, agent: AgentSettings, launch: Launch, output: int) -> Confined:
        return confined(
            launch.argv,
            cwd=self.run.copy(agent.id),
            env=launch.env,
            read=launch.read,
            write=launch.write,
            hide=secret_paths(self.task),
            network=True,
            sandbox=self.sandbox,
            limits=None,
            stdout=output,
            stderr=output,
        )
