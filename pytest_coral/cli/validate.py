"""Check a task: read its task.yaml, install its grader, and grade its seed.

Example:
  coral validate mytask --verbose
"""

from __future__ import annotations

import argparse

from pytest_coral.cli._grading import add_options, grade_tasks


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "task", help="a task's folder or file, a problems file, or a folder of tasks"
    )
    add_options(parser, without=("submission", "audit", "baseline", "tolerance", "shard", "resume"))


def run(args: argparse.Namespace) -> int:
    return grade_tasks([args.task], args)
