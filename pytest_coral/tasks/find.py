"""Finding the tasks under a path."""

from __future__ import annotations

import os
from pathlib import Path

from pytest_coral.errors import UsageError, nearest_file
from pytest_coral.tasks.files import SKIPPED_NAMES

TASK_FILE = "task.yaml"


def find_task_files(path: Path | str) -> list[Path]:
    """Return the file itself, a task folder's `task.yaml`, or every one below a folder, sorted.

    Nothing inside a task's folder is searched, since a seed or a submission may hold a
    `task.yaml` of its own. A task that links make reachable twice is listed once.
    """
    path = Path(path)
    if os.path.isfile(path):
        return [path]
    if not os.path.isdir(path):
        hint = nearest_file(path) or " Name a task's folder or its task.yaml."
        raise UsageError(f"The task path {path} does not exist.{hint}")
    found, seen = [], set()
    for folder, folders, files in os.walk(path, onerror=_unreadable, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen or TASK_FILE in files or "pyvenv.cfg" in files:
            folders.clear()
        if real not in seen and TASK_FILE in files:
            found.append(Path(folder, TASK_FILE))
        seen.add(real)
        wanted = [name for name in folders if not is_clutter(name)]
        folders[:] = sorted(wanted, key=lambda name: (os.path.islink(f"{folder}/{name}"), name))
    return sorted(found)


def is_clutter(name: str) -> bool:
    """Whether a folder of this name is passed over in the search for tasks."""
    return name.startswith(".") or name in SKIPPED_NAMES or name == "node_modules"


def _unreadable(error: OSError) -> None:
    raise UsageError(
        f"Cannot look for tasks in {error.filename}: {error.strerror}. "
        "Make it readable, or name the tasks' own folders."
    )
