"""The pack that `coral init --template pack` starts from."""

from __future__ import annotations

import json
from pathlib import Path

from pytest_coral.tasks.files import copy_tree, read_text, write_atomic

TEMPLATES = Path(__file__).parents[2] / "templates"


def write(folder: Path, name: str) -> None:
    """Write a small pack, whose seed passes, under that name."""
    copy_tree(TEMPLATES / "pack", folder)
    file = folder / "task.yaml"
    write_atomic(file, read_text(file).replace("TASK_NAME", json.dumps(name, ensure_ascii=False)))
