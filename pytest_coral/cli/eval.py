"""Commit an agent's copy, have the supervisor grade that commit, and print the result.

The exit status is 0 with a score, 1 with none, and 3 where the grader or the supervisor failed.

Example:
  coral eval -m "Start the search from a hexagonal grid"
"""

from __future__ import annotations

import argparse
import json

from pytest_coral.agents.attempts import is_grader_error
from pytest_coral.agents.views import result_lines
from pytest_coral.cli._runs import add_copy_options, chosen_copy
from pytest_coral.errors import UsageError
from pytest_coral.reports.text import plain


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-m", "--message", required=True, help="what you changed, and why")
    parser.add_argument("--tune", action="store_true", help="ask for a cheap, unranked grading")
    parser.add_argument("--again", action="store_true", help="grade even if nothing has changed")
    parser.add_argument("--json", action="store_true", help="print the attempt as JSON")
    add_copy_options(parser)


def run(args: argparse.Namespace) -> int:
    if not args.message.strip():
        raise UsageError("the message is empty. Say what you changed: the others read it.")
    copy = chosen_copy(args)
    attempt = copy.evaluate(args.message, tune=args.tune, again=args.again)
    if args.json:
        print(json.dumps(attempt.to_dict(), indent=2))
    else:
        print(*result_lines(copy.run, attempt), sep="\n")
        for name, prompt in attempt.metadata.get("heartbeats", {}).items():
            print(plain(f"\nHeartbeat ({name}): {prompt}"))
    if is_grader_error(attempt):
        return 3
    return 1 if attempt.score is None else 0
