"""Continue a run that was stopped, has finished, or lost its supervisor.

Pending attempts are graded, and each agent resumes its conversation. Overrides are added to
those that the run was started with, so a run that reached a limit can be given a higher one.

Example:
  coral resume -i "Try simulated annealing." run.stop.max_real_attempts=200
"""

from __future__ import annotations

import argparse
from dataclasses import replace

from pytest_coral.agents.creation import StartOptions
from pytest_coral.agents.settings import parse_overrides
from pytest_coral.agents.stopping import rule_reached
from pytest_coral.cli import _supervising
from pytest_coral.cli._runs import add_run_options, chosen_run, refuse_agents
from pytest_coral.errors import UsageError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-i", "--instruction", metavar="TEXT", help="tell every agent this")
    add_run_options(parser)
    _supervising.add_options(parser)


def run(args: argparse.Namespace) -> int:
    refuse_agents()
    chosen = chosen_run(args)
    if chosen.is_supervised():
        raise UsageError(f"run {chosen.id} is still going. `coral stop` ends it.")
    start = StartOptions.load(chosen)
    start = replace(start, overrides=start.overrides | parse_overrides(args.overrides))
    task, settings = start.open()
    state = chosen.state()
    if task.direction != state.direction:
        raise UsageError(f"{task.file}: grader.direction has changed. Start a new run.")
    rule = rule_reached(settings.stop, chosen.attempts.all(), state, task)
    if rule and state.state in ("finished", "failed"):
        raise UsageError(
            f"run {chosen.id} has reached {rule}. To go on, give that key a new value:"
            " `coral resume KEY=VALUE`."
        )
    return _supervising.supervise(chosen, start, task, settings, args)
