"""How every command and sub-command parses its arguments."""

from __future__ import annotations

import argparse
from functools import partial

from pytest_coral.options import OPTIONS

_SHORT_NAMES = {f"--coral-{option.name}": f"--{option.name}" for option in OPTIONS}
new_parser = partial(
    argparse.ArgumentParser,
    formatter_class=argparse.RawDescriptionHelpFormatter,
    allow_abbrev=False,
)


def add_command(
    commands: argparse._SubParsersAction[argparse.ArgumentParser], name: str, job: str, example: str
) -> argparse.ArgumentParser:
    description = f"{job.capitalize()}.\n\nExample:\n  {example}"
    return commands.add_parser(name, help=job, description=description, **new_parser.keywords)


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
