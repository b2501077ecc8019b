"""`coral init --template tira`: a classification task, with a baseline and a scripted agent."""

from __future__ import annotations

import random
import runpy
from pathlib import Path

from pytest_coral.tasks.files import copy_tree, write_atomic

FILES = Path(__file__).parents[2] / "templates" / "tira"


def write(folder: Path, name: str) -> None:
    """The data is made now and not shipped, since a submission can read installed packages."""
    copy_tree(FILES, folder)
    card, generator = folder / "README.md.in", folder / "generate.py"
    text = card.read_text(encoding="utf-8")
    write_atomic(folder / "README.md", text.replace("\n# ", f"\n# {name}: ", 1))
    for file, rows in runpy.run_path(str(generator))["reviews"](random.Random(name)):
        write_atomic(folder / "data" / file, rows)
    card.unlink()
    generator.unlink()
