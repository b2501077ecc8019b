"""List the runs that were started from this folder or lie under it, newest first.

Example:
  coral runs --task examples/circle_packing
"""

from __future__ import annotations

import argparse
import os

from pytest_coral.agents.discovery import find_runs
from pytest_coral.agents.views import summarize
from pytest_coral.cli import _terminal
from pytest_coral.reports.tables import Table
from pytest_coral.results.items import show_score


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--task", help="the task's name, folder or file (default: any)")


def run(args: argparse.Namespace) -> int:
    rows = []
    for found in reversed(find_runs(args.task)):
        facts = summarize(found, found.state(), found.attempts.all())
        best = show_score(facts["best"] and facts["best"]["score"])
        counts = str(len(facts["agents"])), str(facts["attempts"])
        folder = os.path.relpath(found.root)
        rows.append([found.id, facts["task"], facts["state"], *counts, best, folder])
    if rows:
        headings = ["run", "task", "state", "agents", "attempts", "best", "folder"]
        _terminal.print_tables([Table("", headings, rows)])
    else:
        print("There are no runs here.")
    return 0
