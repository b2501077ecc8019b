"""List, search or read the notes that a run's agents keep in .coral/notes/, newest first.

Example:
  coral notes --search annealing
"""

from __future__ import annotations

import argparse

from pytest_coral.agents.knowledge import read_notes
from pytest_coral.cli._pages import add_options, print_pages
from pytest_coral.cli._runs import chosen_run

configure = add_options


def run(args: argparse.Namespace) -> int:
    return print_pages(read_notes(chosen_run(args)), "note", args)
