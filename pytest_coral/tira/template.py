"""`coral init --template tira`: a classification task, with a baseline and a scripted agent."""

from __future__ import annotations

from pathlib import Path

from pytest_coral.tasks.files import copy_tree, write_atomic

_FILES = Path(__file__).parent.parent / "templates" / "tira"


def write(folder: Path, name: str) -> None:
    copy_tree(_FILES, folder)
    readme = (folder / "README.md").read_text(encoding="utf-8")
    write_atomic(folder / "README.md", readme.replace("\n# ", f"\n# {name}: ", 1))
