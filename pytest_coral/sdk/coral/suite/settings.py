"""What `task.yaml` says about a suite, and what running it on the reference has shown."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import translate
from functools import cache
from typing import TypedDict

SHARED_CHECKS = "shared checks"
"""The journal's note on isolation, where some checks ran beside the submission."""


class ReferenceCheck(TypedDict):
    outcome: str
    weight: float
    mandatory: bool
    hidden: bool
    messages: int
    """How many the proxy sent for it."""
    plain: list[str]
    """The places at which the reference gave the check plain data."""
    equals_lookalikes: bool
    """Whether its `==` ignores so much of an object that a changed copy is no decoy."""


class ReferenceRun(TypedDict):
    checks: dict[str, ReferenceCheck]
    """By test id."""
    plain: dict[str, list[str]]
    """As for a check, by the file that was being collected."""
    star_names: dict[str, list[str]]
    """What `import *` gets from each module."""
    not_collected: list[str]
    """The files that raised when they were imported."""


class SuiteSettings(TypedDict):
    imports: list[str]
    mandatory: list[str]
    hidden: list[str]
    weights: list[tuple[str, float]]
    shared: list[str]
    pytest_args: list[str]
    not_tests: list[str]
    """The seed and the reference, which may lie in the folder of the tests."""
    spin: bool
    """Whether the two ends of the proxy may each keep a core busy while they wait."""
    is_reference: bool
    """Whether the reference is being graded, so that its `ReferenceRun` is wanted."""
    reference: ReferenceRun | None


@cache
def _compile(pattern: str) -> re.Pattern[str]:
    """Test ids hold brackets, so these match themselves as well as a set of characters.

    As on pytest's command line, the id of a file, a class or a function covers all that is in it.
    """
    literal = pattern.replace("[", "[[]")
    within = [] if pattern.endswith("*") else [f"{literal}{rest}*" for rest in ("::", "[[]", "/")]
    return re.compile("|".join(map(translate, {pattern, literal, *within})))


def matches(test_id: str, patterns: Iterable[str]) -> bool:
    return any(_compile(pattern).match(test_id) for pattern in patterns)


def covers_file(file: str, patterns: Iterable[str]) -> bool:
    """Whether the patterns match every check that a file could hold."""
    return matches(f"{file}::", patterns)


def escape(test_id: str) -> str:
    """A pattern that matches this id alone."""
    if not re.search(r"[*?]", test_id):
        return test_id
    return re.sub(r"([*?[])", r"[\1]", test_id)
