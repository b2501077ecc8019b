"""Find and open tasks of every kind."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pytest_coral.errors import UsageError
from pytest_coral.hooks import KINDS, Judge
from pytest_coral.tasks.find import TASK_FILE, find_task_files
from pytest_coral.tasks.load import load_task
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.sources import import_roots

_judges: dict[Path, Judge] = {}


def find_tasks(path: Path, *, required: bool = True) -> list[Path]:
    """The files that define the tasks at or under a path, as that path reaches them."""
    found = find_task_files(path)
    if path.is_dir() and found != [path / TASK_FILE]:
        cards = import_module(KINDS["tira"]).find(path)
        folders = [file.parent for file in found]
        found += [card for card in cards if not any(map(card.is_relative_to, folders))]
    if required and not found:
        raise UsageError(f"There is no task.yaml in or under {path}. `coral init NAME` makes one.")
    return sorted(found)


def distinct(files: Iterable[Path]) -> list[Path]:
    """A task that is reached in two ways counts once, under the first."""
    found: dict[tuple[str, str], Path] = {}
    for file in files:
        found.setdefault((os.path.realpath(file.parent), file.name), file)
    return list(found.values())


def find_task(path: Path) -> Path:
    """The file of the one task at a path."""
    first, *others = find_tasks(path)
    if others:
        raise UsageError(f"{path} holds {len(others) + 1} tasks. Name one, such as {first.parent}.")
    return first


def open_task_file(file: Path, overrides: dict[str, Any] | None = None) -> Task:
    """Read and check a task. Raises InvalidTaskError."""
    is_card = file.suffix == ".md"
    task = import_module(KINDS["tira"]).load(file) if is_card else load_task(file, overrides)
    judge = judge_for(task)
    return judge.task if judge else _with_installed_grader(task)


def judge_for(task: Task) -> Judge | None:
    """The judge of a task that is graded on the host. A large pack is read only once."""
    if task.kind not in KINDS:
        return None
    judge = _judges.get(task.file)
    if judge is None or judge.task is not task:
        judge = _judges[task.file] = import_module(KINDS[task.kind]).open_kind(task)
    return judge


def _with_installed_grader(task: Task) -> Task:
    """An entrypoint that is installed beside us still decides the score, and is still secret."""
    if task.setup or not task.entrypoint:
        return task
    name = task.entrypoint.partition(":")[0].partition(".")[0]
    if name == "coral" or PathFinder.find_spec(name, list(map(os.fspath, import_roots(task)))):
        return task
    spec = find_spec(name)
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return replace(task, rule_files=tuple(Path(p) for p in places if p and os.path.exists(p)))
