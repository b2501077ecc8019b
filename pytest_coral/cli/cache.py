"""List the cached environments, or remove those that have not been used lately.

An environment that a run is using is never removed. CORAL_CACHE_DIR moves the cache.

Example:
  coral cache prune --older-than 30
"""

from __future__ import annotations

import argparse

from pytest_coral.cli import _terminal
from pytest_coral.engine import cache
from pytest_coral.reports.tables import Table
from pytest_coral.results.items import count
from pytest_coral.sdk.coral.text import size
from pytest_coral.tasks.files import cache_folder


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["list", "prune"], default="list")
    parser.add_argument(
        "--older-than",
        type=float,
        default=0,
        metavar="DAYS",
        help="only environments that have not been used for this long (default: all)",
    )


def run(args: argparse.Namespace) -> int:
    entries = [entry for entry in cache.entries() if entry.idle_days >= args.older_than]
    if args.action == "prune":
        removed = [entry for entry in entries if cache.remove(entry)]
        total = size(sum(entry.size for entry in removed))
        print(f"Removed {count(len(removed), 'environment')} ({total}).")
        if kept := len(entries) - len(removed):
            print(f"Kept {kept} in use.")
        return 0
    rows = []
    for entry in entries:
        last_used = "in use" if entry.in_use else f"{entry.idle_days:.0f} days ago"
        rows.append([entry.folder.name, size(entry.size), last_used, entry.label])
    title = f"{count(len(rows), 'environment')} in {cache_folder()}"
    table = Table(title, ["name", "size", "last used", "detail"], rows)
    if rows:
        _terminal.print_tables([table])
    else:
        print(title)
    return 0
