"""What the commands of agent runs share: choosing the run, and the agent's copy in it."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from pytest_coral.agents.attempts import SHORT_HASH
from pytest_coral.agents.discovery import AGENT_VARIABLE, find_run
from pytest_coral.agents.run import AgentRun
from pytest_coral.agents.working_copy import WorkingCopy
from pytest_coral.errors import UsageError


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--task", help="the task's name, folder or file (default: any)")
    parser.add_argument("--run", help="the run's id or folder (default: the latest)")


def add_copy_options(parser: argparse.ArgumentParser) -> None:
    add_run_options(parser)
    parser.add_argument("--agent", help="whose copy (default: the one that you are in)")


def chosen_run(args: argparse.Namespace) -> AgentRun:
    return find_run(args.task, args.run)


def chosen_copy(args: argparse.Namespace) -> WorkingCopy:
    own = os.environ.get(AGENT_VARIABLE)
    if own and args.agent not in (None, own):
        raise UsageError(f"you are {own}, and can work only on your own copy.")
    name, here = own or args.agent, Path.cwd()
    if not name and "agents" in here.parts:
        copies = chosen_run(args).root / "agents"
        name = next((path.name for path in (here, *here.parents) if path.parent == copies), None)
    if not name:
        raise UsageError(
            "this folder is not an agent's copy in a run. Start a run with `coral start -c"
            " task.yaml`, or name a copy with --agent. To grade a file outside a run, use `coral"
            " grade`."
        )
    run = chosen_run(args)
    agents = [agent.id for agent in run.state().agents]
    if name not in agents:
        raise UsageError(f"run {run.id} has no agent {name!r}. It has {', '.join(agents)}.")
    return WorkingCopy(run, name)


def move_copy(copy: WorkingCopy, commit: str) -> None:
    dropped = copy.move_to(commit)
    print(f"The copy of {copy.agent} is now at {commit[:SHORT_HASH]}.")
    if dropped:
        print(f"It had changes that were not committed. `git stash apply {dropped}` restores them.")


def refuse_agents() -> None:
    """Their sandbox would stop them anyway, but less clearly."""
    if os.environ.get(AGENT_VARIABLE):
        raise UsageError("this command is for the user, and not for an agent in a run.")
