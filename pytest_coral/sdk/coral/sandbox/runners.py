"""Recognize a test runner by its command line, or by the imports of the script that starts it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress

_RUNNERS = (
    r"pytest|py\.test|unittest|doctest|nose2|nosetests|tox|nox|jest|vitest|mocha|ctest|rspec|bats"
    r"|phpunit|(test_\w+|\w+_tests?|tests?|runtests)\.(py|sh)"
)
_BUILD_TOOLS = (
    r"cargo|go|npm|yarn|pnpm|bun|deno|node|make|mvnw?|gradlew?|dotnet|mix|swift|manage\.py"
)
_TEST_TARGETS = {"test", "tests", "check", "nextest", "--test"}
_STARTS_RUNNER = rb"\b(pytest|unittest)\.main\b|\bTextTestRunner\b|\bdoctest\.test(mod|file)\b"
_SHELLS = {"sh", "bash", "dash", "zsh"}
_WRAPPERS = r"python[\d.]*|pypy[\d.]*|env|exec|timeout|nice|time|uvx?|run|npx|coverage|poetry|\d+s?"


def runs_tests(argv: Sequence[str], script: str | None = None) -> bool:
    """`script` is the path of a Python file of the grader's that the command runs."""
    if script:
        with suppress(OSError), open(script, "rb") as file:
            if re.search(_STARTS_RUNNER, file.read(2**20)):
                return True
    if len(argv) == 1 or (argv and os.path.basename(argv[0]) in _SHELLS):
        commands = re.split(r"[;&|()\n]", " ".join(argv))
        return any(_is_test_command(command.split()) for command in commands)
    return _is_test_command(argv)


def _is_test_command(words: Sequence[str]) -> bool:
    """Only the program counts. Its arguments may name tests that it merely reads."""
    for at, word in enumerate(words):
        name = os.path.basename(word.removeprefix("-m"))
        if re.fullmatch(_RUNNERS, name):
            return True
        if re.fullmatch(_BUILD_TOOLS, name):
            return not _TEST_TARGETS.isdisjoint(words[at + 1 :])
        if word == "-c" and re.search(_STARTS_RUNNER, os.fsencode(" ".join(words[at + 1 :]))):
            return True
        is_setting = word.startswith("-") or "=" in word
        if not (is_setting or name in _SHELLS or re.fullmatch(_WRAPPERS, name)):
            break
    return False
