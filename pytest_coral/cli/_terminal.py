"""How the commands lay text out for the terminal that they print to."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterable
from typing import TextIO

from pytest_coral.reports.tables import Table
from pytest_coral.reports.terminal import summary_lines, table_lines
from pytest_coral.results.report import Report


def width() -> int:
    return shutil.get_terminal_size((120, 24)).columns


def summary(report: Report, verbose: int, stream: TextIO) -> list[str]:
    return summary_lines(report, verbose=verbose, width=width(), colour=_has_colour(stream))


def print_tables(tables: Iterable[Table]) -> None:
    for table in tables:
        filled = table.without_empty_columns()
        print(*table_lines(filled, width=width(), colour=_has_colour(sys.stdout)), "", sep="\n")


def _has_colour(stream: TextIO) -> bool:
    wanted = bool(os.environ.get("FORCE_COLOR")) or stream.isatty()
    return wanted and not os.environ.get("NO_COLOR")
