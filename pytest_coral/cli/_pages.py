"""What `coral notes` and `coral skills` share."""

from __future__ import annotations

import argparse

from pytest_coral.agents.knowledge import Page
from pytest_coral.cli import _terminal
from pytest_coral.cli._runs import add_run_options
from pytest_coral.errors import UsageError, nearest
from pytest_coral.reports.tables import Table
from pytest_coral.reports.text import plain


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--search", metavar="TEXT", help="list only those that contain this")
    parser.add_argument("--read", metavar="NAME", help="print one")
    add_run_options(parser)


def print_pages(pages: list[Page], noun: str, args: argparse.Namespace) -> int:
    if args.read:
        by_name = {page.name: page for page in pages}
        if (page := by_name.get(args.read.removesuffix(".md"))) is None:
            hint = nearest(args.read, by_name) or f" `coral {noun}s` lists them."
            raise UsageError(f"there is no {noun} {args.read!r}.{hint}")
        print(plain(page.text).rstrip())
        return 0
    wanted = (args.search or "").casefold()
    found = [p for p in pages if wanted in f"{p.name}\n{p.title}\n{p.text}".casefold()]
    if found:
        rows = [[page.name, page.author, page.title] for page in found]
        _terminal.print_tables([Table("", ["name", "author", "title"], rows)])
    else:
        print(f"No {noun} matches." if pages else f"There are no {noun}s yet.")
    return 0
