"""What the commands of agent runs share: choosing the run, and the agent's copy in it."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_coral.agents.attempts import SHORT
from pytest_coral.agents.discovery import AGENT_VARIABLE, find_run
from pytest_coral.agents.run import Run
from pytest_coral.errors import UsageError

if TYPE_CHECKING:
    from pytest_coral.agents.working_copy import WorkingCopy


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--task", help="the task's name, folder or file (default: any)")
    parser.add_argument("--run", help="the run's id or folder (default: the latest)")


def add_copy_options(parser: argparse.ArgumentParser) -> None:
    add_run_options(parser)
    parser.add_argument("--agent", help="whose copy (default: the one that you are in)")


def chosen_run(args: argparse.Namespace) -> Run:
    return find_run(args.task, args.run)


def chosen_copy(args: argparse.Namespace) -> WorkingCopy:
    from pytest_coral.agents.working_copy import WorkingCopy

    inside = os.environ.get(AGENT_VARIABLE)
    if inside and args.agent not in (None, inside):
        raise UsageError(f"you are {inside}, and can work on your own copy alone.")
    here = Path.cwd()
    if not (inside or args.agent or "agents" in here.parts):
        raise _outside()
    run = chosen_run(args)
    agents = [agent.id for agent in run.state().agents]
    name = inside or args.agent
    name = name or next((a for a in agents if here.is_relative_to(run.copy(a))), None)
    if name is None:
        raise _outside()
    if name not in agents:
        raise UsageError(f"run {run.id} has no agent {name!r}. It has {', '.join(agents)}.")
    return WorkingCopy(run, name)


def move_copy(copy: WorkingCopy, commit: str) -> None:
    dropped = copy.move_to(commit)
    print(f"The copy of {copy.agent} is now at {commit[:SHORT]}.")
    if dropped:
        print(f"It had changes that were not committed. `git stash apply {dropped}` restores them.")


def refuse_agents() -> None:
    """Their sandbox would stop them anyway, but less clearly."""
    if os.environ.get(AGENT_VARIABLE):
        raise UsageError("this command is for the user, and not for an agent in a run.")


def _outside() -> UsageError:
    return UsageError(
        "this folder is not an agent's copy in a run. Start a run with `coral start -c task.yaml`,"
        " or name a copy with --agent. To grade a file outside a run, use `coral grade`."
    )
