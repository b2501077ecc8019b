"""Show what has changed in an agent's copy since its last commit, new files included.

Example:
  coral diff
"""

from __future__ import annotations

import argparse

from pytest_coral.cli._runs import add_copy_options, chosen_copy
from pytest_coral.reports.text import plain

configure = add_copy_options


def run(args: argparse.Namespace) -> int:
    print(plain(chosen_copy(args).changes()).removesuffix("\n") or "Nothing has changed.")
    return 0
