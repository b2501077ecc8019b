"""Start agents on a task, and supervise them until a `run.stop` rule is reached, or until Ctrl-C.

The seed is graded first. Each agent then works in a confined copy of it, and gets its scores from
`coral eval`.

Example:
  coral start -c examples/circle_packing/task.local.yaml --agents 4 --ui run.stop.max_seconds=60
"""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

from pytest_coral.agents.creation import StartOptions, create_run
from pytest_coral.agents.settings import parse_overrides
from pytest_coral.cli import _supervising
from pytest_coral.cli._runs import refuse_agents
from pytest_coral.engine.request import Options
from pytest_coral.errors import UsageError
from pytest_coral.options import OPTIONS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-c", "--config", required=True, type=Path, metavar="TASK", help="a task's file or folder"
    )
    parser.add_argument("--agents", type=int, metavar="N", help="how many agents (agents.count)")
    parser.add_argument("--runtime", help="their program (agents.runtime)")
    parser.add_argument("--model", help="their model (agents.model)")
    for option in OPTIONS:
        if option.name in ("sandbox", "with"):
            parser.add_argument(f"--{option.name}", **option.keywords())
    parser.add_argument(
        "--skip-seed", action="store_true", help="do not grade the seed first, if that takes long"
    )
    _supervising.add_options(parser)
    parser.set_defaults(instruction=None)


def run(args: argparse.Namespace) -> int:
    refuse_agents()
    if not args.config.exists():
        raise UsageError(f"{args.config} does not exist. Name a task.yaml, or its folder.")
    flags = {
        "agents.count": args.agents,
        "agents.runtime": args.runtime,
        "agents.model": args.model,
    }
    overrides = {key: value for key, value in flags.items() if value is not None}
    overrides |= parse_overrides(args.overrides)
    given = Options(
        sandbox=args.coral_sandbox or "auto", with_packages=tuple(args.coral_with or ())
    )
    start = StartOptions(
        args.config, overrides, given.sandbox, given.with_packages, not args.skip_seed
    )
    task, settings = start.open()
    start = replace(start, task_file=task.file)
    return _supervising.supervise(create_run(start, task, settings), start, task, settings, args)
