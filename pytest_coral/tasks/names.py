"""What results and items are called."""

from __future__ import annotations

import os
from pathlib import Path


def display_path(path: Path) -> str:
    """A path relative to the working folder if it is inside it. Links are not resolved."""
    full, here = os.path.abspath(path), os.getcwd()
    return "." if full == here else full.removeprefix(os.path.join(here, ""))


def task_argument(file: str) -> str:
    """What names a task on a command line: its folder, unless other tasks may be in it too."""
    folder, name = os.path.split(file)
    if name in ("task.yaml", "task.toml", "README.md"):
        return folder or "."
    return file


def item_name(submission: str, case: str | None) -> str:
    return submission if case is None else f"{submission}[{case}]"


def item_id(file: Path, name: str) -> str:
    return f"{display_path(file)}::{name}"


def file_of(item_id: str) -> str:
    """The task's file, in an item's id."""
    return item_id.partition("::")[0]
