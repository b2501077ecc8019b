"""Show one attempt of a run: its score, its feedback and what it changed.

Example:
  coral show 3f2a91c0 --diff
"""

from __future__ import annotations

import argparse

from pytest_coral.agents.attempts import SHORT_HASH
from pytest_coral.agents.views import result_lines
from pytest_coral.cli._runs import add_run_options, chosen_run
from pytest_coral.reports.text import plain


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("hash", help="the attempt's commit, or the start of it")
    parser.add_argument("--diff", action="store_true", help="show its changes in full")
    add_run_options(parser)


def run(args: argparse.Namespace) -> int:
    chosen = chosen_run(args)
    attempt, seed = chosen.attempts.find(args.hash), chosen.state().seed_commit
    parent = attempt.parent_hash or seed
    origin = "the seed" if parent == seed else parent[:SHORT_HASH]
    print(plain(f"{attempt.title}\nBy {attempt.agent_id} at {attempt.timestamp}, from {origin}\n"))
    print(*result_lines(chosen, attempt), sep="\n")
    changes = chosen.repository.diff(parent, attempt.commit_hash, stat=not args.diff)
    print(f"\n{plain(changes).rstrip() or 'No file changed.'}")
    return 0
