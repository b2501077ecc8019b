"""Telling the task's own files from the rest, in a submission that holds a copy of the task."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from pytest_coral.data import dig
from pytest_coral.errors import InvalidTaskError, RefusedError
from pytest_coral.sdk.coral.sandbox.policy import inside
from pytest_coral.tasks.document import parse_yaml
from pytest_coral.tasks.files import bytes_digest, decode_text, file_digest
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.sources import secret_paths

MAX_TASK_FILE_BYTES = 4 * 2**20
"""For all of a submission's `task.yaml` files together. YAML is slow to parse."""


class OwnFiles:
    """`names` holds the paths to leave out of a submission, relative to its top.

    The task may be in it as itself, at the same place in another checkout or revision, or
    anywhere else, where a `task.yaml` with its name identifies it.
    """

    def __init__(self, task: Task, top: str, below: str = "") -> None:
        """`top` is where the submission is on disk; `below` its path within a repository."""
        self._task = task
        self._secrets = [*map(str, secret_paths(task)), str(task.file)]
        self._homes: set[str] = set()
        self._parsed = 0
        self.names: set[str] = set()
        self._add(os.path.relpath(path, top) for path in self._secrets if inside(path, top))
        if inside(str(task.folder), top):
            self._homes.add(os.path.relpath(task.folder, top))
        checkout = next((p for p in task.folder.parents if os.path.lexists(f"{p}/.git")), None)
        if checkout and not os.path.lexists(f"{task.folder}/.git"):
            home = os.path.relpath(task.folder, checkout / below)
            self._homes.add(home)
            # Only names inside the task's folder: elsewhere, the same name proves nothing.
            own = [path for path in self._secrets if inside(path, str(task.folder))]
            self._add(f"{home}/{os.path.relpath(path, task.folder)}" for path in own)

    def add_task_file(self, name: str, content: bytes) -> None:
        """Read a `task.yaml` of the submission. It can only add to what is left out."""
        home = os.path.dirname(name) or "."
        self._parsed += len(content)
        if self._parsed > MAX_TASK_FILE_BYTES:
            raise RefusedError(
                f"The submission's task.yaml files hold over {MAX_TASK_FILE_BYTES >> 20} MB, "
                f"counting up to {name}. Submit only what the task needs."
            )
        try:
            data = parse_yaml(decode_text(content, name), Path(name)).data
        except InvalidTaskError:
            data = None  # A submission may hold any file under this name.
        is_known = home in self._homes or dig(data, "task", "name") == self._task.name
        if not is_known and bytes_digest(content) != file_digest(self._task.file):
            return
        self._add(f"{home}/{os.path.relpath(path, self._task.folder)}" for path in self._secrets)
        # In another revision, the task may have kept its secrets under other names.
        written = ["eval", "grader"] if dig(data, "task", "name") else []
        for key in ("private", "tests", "cases"):
            value = dig(data, "grader", key)
            written += value if isinstance(value, list) else [value]
        paths = (os.path.normpath(f"{home}/{path}") for path in written if isinstance(path, str))
        self._add(path for path in paths if path != home)

    def _add(self, names: Iterable[str]) -> None:
        normal = map(os.path.normpath, names)
        self.names.update(name for name in normal if name.partition("/")[0] not in (".", ".."))
