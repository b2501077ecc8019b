"""Show the state of a run and of each of its agents.

Example:
  coral status --json
"""

from __future__ import annotations

import argparse
import json

from pytest_coral.agents.views import status_lines, summarize
from pytest_coral.cli import _terminal
from pytest_coral.cli._runs import add_run_options, chosen_run


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print it as JSON")
    add_run_options(parser)


def run(args: argparse.Namespace) -> int:
    chosen = chosen_run(args)
    state, attempts = chosen.state(), chosen.attempts.all()
    if args.json:
        summary = summarize(chosen, state, attempts)
        print(json.dumps({**summary, "folder": str(chosen.root)}, indent=2))
    else:
        print(*status_lines(chosen, state, attempts, _terminal.width()), sep="\n")
    return 0
