"""List the runs that were started from this folder or lie under it, newest first.

Example:
  coral runs --task examples/circle_packing
"""

from __future__ import annotations

import argparse
import os

from pytest_coral.agents.discovery import find_runs
from pytest_coral.agents.views import summarize, table
from pytest_coral.results.items import show_score


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--task", help="the task's name, folder or file (default: any)")


def run(args: argparse.Namespace) -> int:
    rows = [["run", "task", "state", "agents", "attempts", "best", "folder"]]
    for found in reversed(find_runs(args.task)):
        facts = summarize(found, found.state(), found.attempts.all())
        best = show_score(facts["best"] and facts["best"]["score"])
        counts = str(len(facts["agents"])), str(facts["attempts"])
        folder = os.path.relpath(found.root)
        rows.append([found.id, facts["task"], facts["state"], *counts, best, folder])
    print(*(table(rows, width=2**16) if rows[1:] else ["There are no runs here."]), sep="\n")
    return 0
