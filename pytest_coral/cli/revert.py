"""Drop the last commit of an agent's copy. Its attempt stays in the log, with its score.

Example:
  coral revert
"""

from __future__ import annotations

import argparse

from pytest_coral.cli._runs import add_copy_options, chosen_copy, move_copy

configure = add_copy_options


def run(args: argparse.Namespace) -> int:
    copy = chosen_copy(args)
    move_copy(copy, copy.parent())
    return 0
