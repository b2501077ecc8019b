"""What a grader runs in the workspace, and which files are left there afterwards."""

from __future__ import annotations

import ast
import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pytest_coral.audit.bench import Bench, CannotGrade, LoggedCommand, NotApplicable, cached
from pytest_coral.results.model import Result
from pytest_coral.tasks.files import SKIPPED_NAMES, bytes_digest
from pytest_coral.tasks.imports import parse_python
from pytest_coral.tasks.version import grader_version

TEST_RUNNERS = frozenset({"pytest", "py.test", "unittest"})

_WORD = re.compile(r"[\w./+-]+")
_MAX_FILE_BYTES = 2**20
_SCRIPTS = (".py", ".sh", "Makefile")


@dataclass(frozen=True)
class Activity:
    """What happened in one grading of the best submission that the task has."""

    result: Result
    commands: list[LoggedCommand]
    words: frozenset[str]
    """The words of those commands, of the scripts that they name, and of the grader's strings."""
    files: dict[str, str]
    """The text files that were written in the workspace."""


def require_own_grader(bench: Bench) -> None:
    if bench.task.grader.in_host_python:
        raise NotApplicable("This kind of task has no grader of its own that reads an answer.")
    if (bench.task.entrypoint or "").startswith("coral.harbor"):
        raise NotApplicable("Harbor's own tests judge the agent, and each try costs a whole job.")


@cached
def activity(bench: Bench) -> Activity:
    require_own_grader(bench)
    submission = bench.best_submission  # Even a seed that fails shows what the grader runs.
    result, commands = bench.observe(submission)
    if result.verdict == "error":
        raise CannotGrade(submission.name, result)
    words = written_words(bench) | _words(word for command in commands for word in command.argv)
    entries = bench.listing(submission).entries
    named = {os.path.normpath(word) for word in words}
    if "make" in words:
        named.add("Makefile")
    for entry in entries:
        if entry.name in named and entry.name.endswith(_SCRIPTS) and not entry.is_dir:
            words |= _script_words(entry.name, entry.read(), with_imports=True)
    before = {entry.name: entry.digest for entry in entries}
    files = _written(Path(result.workspace), before) if result.workspace else {}
    return Activity(result, commands, words, files)


def written_words(bench: Bench) -> frozenset[str]:
    """The words in the grader's strings and arguments. They show commands that leave no trace."""
    words = _words([json.dumps(bench.task.args | bench.options.args, default=str)])
    for name in grader_version(bench.task).files:
        path = bench.task.folder / name
        if name.endswith(_SCRIPTS) and path.is_file():
            words |= _script_words(name, path.read_bytes(), with_imports=False)
    return words


def _words(texts: Iterable[str]) -> frozenset[str]:
    return frozenset(word for text in texts for word in _WORD.findall(text))


def _script_words(name: str, source: bytes, with_imports: bool) -> frozenset[str]:
    if not name.endswith(".py"):
        return _words([source.decode(errors="replace")])
    nodes = list(ast.walk(parse_python(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    values = [n.value for n in nodes if isinstance(n, ast.Constant) and n not in docstrings]
    if with_imports:
        values += [node.name for node in nodes if isinstance(node, ast.alias)]
        values += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    return _words(value for value in values if isinstance(value, str))


def _written(workspace: Path, before: dict[str, str]) -> dict[str, str]:
    files = {}
    for folder, subfolders, names in os.walk(workspace):
        subfolders[:] = sorted(set(subfolders) - SKIPPED_NAMES)
        for path in (Path(folder, name) for name in sorted(names)):
            if path.is_symlink() or not path.is_file() or path.stat().st_size > _MAX_FILE_BYTES:
                continue
            name, data = str(path.relative_to(workspace)), path.read_bytes()
            if b"\0" not in data and bytes_digest(data) != before.get(name):
                files[name] = data.decode(errors="replace")
    return files
