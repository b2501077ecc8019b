"""List, search or read the skills that a run's agents keep in .coral/skills/NAME/SKILL.md.

Example:
  coral skills --read profiling
"""

from __future__ import annotations

import argparse

from pytest_coral.agents.knowledge import read_skills
from pytest_coral.cli._pages import add_options, print_pages
from pytest_coral.cli._runs import chosen_run

configure = add_options


def run(args: argparse.Namespace) -> int:
    return print_pages(read_skills(chosen_run(args)), "skill", args)
