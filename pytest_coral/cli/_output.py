"""The --json, --html and --markdown options of `coral history` and `coral report`."""

from __future__ import annotations

import argparse
from pathlib import Path

from pytest_coral.reports.write import Targets

STDOUT = "-"


def add_targets(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--json",
        nargs="?",
        const=STDOUT,
        metavar="FILE",
        help="print the JSON report, or with --json=FILE write it",
    )
    parser.add_argument("--html", type=Path, metavar="FILE", help="write the HTML report")
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="write the Markdown report")


def targets(args: argparse.Namespace) -> Targets:
    json = None if args.json in (None, STDOUT) else Path(args.json)
    chosen = Targets(json, args.html, args.markdown)
    chosen.check()
    return chosen
