"""Put an attempt, with the commits that led to it, on a git branch.

The branch is made in the repository of the working folder, or where there is none in the run's
own. Nothing is checked out. Its files are the solution's alone, and its first commit is the seed.

Example:
  coral export 3f2a91c0 -b best-packing
"""

from __future__ import annotations

import argparse
from pathlib import Path

from pytest_coral.agents.attempts import SHORT
from pytest_coral.agents.export import export
from pytest_coral.cli._runs import add_run_options, chosen_run, refuse_agents


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("hash", help="the attempt's commit, or the start of it")
    parser.add_argument("-b", "--branch", required=True, help="the new branch's name")
    parser.add_argument("--repo", type=Path, metavar="FOLDER", help="make it in this repository")
    parser.add_argument("--force", action="store_true", help="move the branch if it exists")
    add_run_options(parser)


def run(args: argparse.Namespace) -> int:
    refuse_agents()
    chosen = chosen_run(args)
    commit = chosen.attempts.find(args.hash).commit_hash
    repository = export(chosen, commit, args.branch, args.repo, force=args.force)
    print(f"The branch {args.branch} of {repository} is at {commit[:SHORT]}.")
    return 0
