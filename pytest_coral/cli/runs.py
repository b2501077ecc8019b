"""List the runs that were started from this folder or are under it, newest first.

Example:
  coral runs --task examples/circle_packing
"""

from __future__ import annotations

import argparse
import os

from pytest_coral.agents.attempts import best_of, comparable
from pytest_coral.agents.discovery import find_runs
from pytest_coral.cli import _terminal
from pytest_coral.reports.tables import Table
from pytest_coral.results.items import show_score


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--task", help="the task's name, folder or file (default: any)")


def run(args: argparse.Namespace) -> int:
    rows = []
    for found in reversed(find_runs(args.task)):
        state, attempts = found.state(), found.attempts.all()
        best = best_of(comparable(attempts), state.direction)
        figures = (
            str(len(state.agents)),
            str(len(attempts)),
            show_score(best.score if best else None),
        )
        rows.append([found.id, state.task, state.state, *figures, os.path.relpath(found.root)])
    if rows:
        headings = ["run", "task", "state", "agents", "attempts", "best", "folder"]
        _terminal.print_tables([Table("", headings, rows)])
    else:
        print("There are no runs here.")
    return 0
