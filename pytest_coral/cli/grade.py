"""Grade submissions on a task, or on each task in a folder.

A submission is a file, a folder, a glob, git:REV[:PATH] or NAME=SPEC. With none, the seed is
graded. The exit status is 0 for passed, 1 for failed, 2 for a usage error and 3 for an error.

Example:
  coral grade examples/erdos 'candidates/*.py' -n auto --min-score 0.99
"""

from __future__ import annotations

import argparse

from pytest_coral.cli._grading import add_options, grade_tasks


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "task", help="a task's folder or file, a problems file, or a folder of tasks"
    )
    parser.add_argument("submissions", nargs="*", metavar="SUBMISSION", help="what to grade")
    add_options(parser)
    parser.add_argument(
        "--ray", metavar="ADDRESS", help="grade on a Ray cluster: auto or HOST:PORT"
    )


def run(args: argparse.Namespace) -> int:
    submissions = args.submissions + (args.coral_submission or [])
    return grade_tasks([args.task], args, submission=submissions)
