"""Make an agent's copy the same as an attempt, whoever made it, or as the seed.

Changes that were not committed are set aside, and the command says how to get them back.

Example:
  coral checkout 3f2a91c0
"""

from __future__ import annotations

import argparse

from pytest_coral.cli._runs import add_copy_options, chosen_copy, move_copy


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("hash", help="the attempt's commit, the start of it, or `seed`")
    add_copy_options(parser)


def run(args: argparse.Namespace) -> int:
    copy = chosen_copy(args)
    if args.hash == "seed":
        move_copy(copy, copy.run.state().seed_commit)
    else:
        move_copy(copy, copy.run.attempts.find(args.hash).commit_hash)
    return 0
