"""Merge JSON reports, such as the shards of one run, and show or write the merged report.

The exit status is that of the merged run. A shard that is missing or duplicated is reported, and
the status is then not 0.

Example:
  coral report shards/*/report.json --html=report.html --json=merged.json
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from pytest_coral.cli import _output, _terminal
from pytest_coral.errors import UsageError
from pytest_coral.reports import github
from pytest_coral.results.merge import merge


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reports", nargs="+", type=Path, metavar="JSON", help="a JSON report")
    _output.add_targets(parser)
    parser.add_argument("-v", "--verbose", action="count", default=0, help="every row and check")


def run(args: argparse.Namespace) -> int:
    report = merge(args.reports)
    targets = _output.targets(args)
    for target in filter(None, (targets.json, targets.html, targets.markdown)):
        if target.exists() and any(map(target.samefile, args.reports)):
            raise UsageError(f"{target}: this is one of the reports to read. Write to a new file.")
    targets.write(report)
    if args.json == _output.STDOUT:
        print(report.to_json(), end="")
    else:
        print(*_terminal.summary(report, args.verbose, sys.stdout), sep="\n")
    for line in github.publish(report):
        print(line, file=sys.stderr)
    return report.exit_status
