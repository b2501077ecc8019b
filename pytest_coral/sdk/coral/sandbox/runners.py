"""Recognize a test runner by its command line, or by the imports of the script that starts it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress

# Compiled here, in the server, or each worker would compile them again.
_RUNNERS = re.compile(
    r"pytest|py\.test|unittest|doctest|nose2|nosetests|tox|nox|jest|vitest|mocha|ctest|rspec|bats"
    r"|phpunit|(test_\w+|\w+_tests?|tests?|runtests)\.(py|sh)"
)
_BUILD_TOOLS = re.compile(
    r"cargo|go|npm|yarn|pnpm|bun|deno|node|make|mvnw?|gradlew?|dotnet|mix|swift|manage\.py"
)
_TEST_TARGETS = {"test", "tests", "check", "nextest", "--test"}
_STARTS_RUNNER = re.compile(
    rb"\b((pytest|unittest)\.main|TextTestRunner|doctest\.test(mod|file))\b"
)
_SHELLS = {"sh", "bash", "dash", "zsh"}
_WRAPPERS = re.compile(
    r"python[\d.]*|pypy[\d.]*|env|exec|timeout|nice|time|uvx?|run|npx|coverage|poetry|\d+s?"
)
_SEPARATORS = re.compile(r"[;&|()\n]")


def runs_tests(argv: Sequence[str], script: str | None = None) -> bool:
    """`script` is the path of a Python file of the grader's that the command runs."""
    if script:
        with suppress(OSError), open(script, "rb") as file:
            if _STARTS_RUNNER.search(file.read(2**20)):
                return True
    if len(argv) == 1 or (argv and os.path.basename(argv[0]) in _SHELLS):
        commands = _SEPARATORS.split(" ".join(argv))
        return any(_is_test_command(command.split()) for command in commands)
    return _is_test_command(argv)


def _is_test_command(words: Sequence[str]) -> bool:
    """Only the program counts. Its arguments may name tests that it merely reads."""
    for at, word in enumerate(words):
        name = os.path.basename(word.removeprefix("-m"))
        if _RUNNERS.fullmatch(name):
            return True
        if _BUILD_TOOLS.fullmatch(name):
            return not _TEST_TARGETS.isdisjoint(words[at + 1 :])
        if word == "-c" and _STARTS_RUNNER.search(os.fsencode(" ".join(words[at + 1 :]))):
            return True
        is_setting = word.startswith("-") or "=" in word
        if not (is_setting or name in _SHELLS or _WRAPPERS.fullmatch(name)):
            break
    return False
