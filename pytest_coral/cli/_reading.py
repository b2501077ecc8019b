"""What the commands that read results share: where their output goes, and how it looks."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from pytest_coral.reports.tables import Table
from pytest_coral.reports.terminal import table_lines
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


def width() -> int:
    return shutil.get_terminal_size((120, 24)).columns


def colour() -> bool:
    forced = bool(os.environ.get("FORCE_COLOR"))
    return not os.environ.get("NO_COLOR") and (forced or sys.stdout.isatty())


def print_tables(tables: Iterable[Table]) -> None:
    for table in tables:
        lines = table_lines(table.without_empty_columns(), width=width(), colour=colour())
        print(*lines, "", sep="\n")
