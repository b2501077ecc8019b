"""How every command and sub-command reads its words."""

from __future__ import annotations

import argparse
from typing import Any

from pytest_coral.options import OPTIONS

STYLE: dict[str, Any] = {
    "formatter_class": argparse.RawDescriptionHelpFormatter,
    "allow_abbrev": False,
}

_SHORT_NAMES = {f"--coral-{option.name}": f"--{option.name}" for option in OPTIONS}


def add_command(commands: Any, name: str, job: str, example: str) -> argparse.ArgumentParser:
    """Add a parser to what `add_subparsers` returned."""
    description = f"{job.capitalize()}.\n\nExample:\n  {example}"
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=job, description=description, **STYLE
    )
    return parser


def parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    # A bare --json prints the report. It must not take the next word for a file to overwrite.
    if "--json" in words and "--json [" in parser.format_usage():
        words = ["--json=-" if word == "--json" else word for word in words]
    words = list(map(_without_prefix, words))
    try:
        return parser.parse_intermixed_args(words)
    except TypeError:  # argparse cannot intermix where there are sub-commands
        return parser.parse_args(words)


def _without_prefix(word: str) -> str:
    """Messages name an option as pytest spells it, whoever prints them, so that works here too."""
    name, equals, value = word.partition("=")
    return _SHORT_NAMES.get(name, name) + equals + value
