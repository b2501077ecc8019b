"""A task's files, named by their digests, for a machine that shares no disk with this one."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pytest_coral.errors import SetupError
from pytest_coral.tasks.files import bytes_digest
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.sources import results_folder
from pytest_coral.tasks.survey import Survey, surveyed
from pytest_coral.tasks.version import grader_version


@dataclass(frozen=True)
class Bundle:
    """Paths are this machine's. A node keeps their layout, so that relative ones still work."""

    task_file: str
    real_task_file: str
    files: dict[str, tuple[str, bool]]
    """Each file's digest, and whether it is executable."""
    folders: list[str]

    @cached_property
    def digest(self) -> str:
        return bytes_digest(json.dumps([self.task_file, self.files, self.folders]).encode())

    @cached_property
    def paths(self) -> dict[str, str]:
        """A file for each digest."""
        return {digest: path for path, (digest, _) in self.files.items()}

    def read(self) -> dict[str, bytes]:
        contents = {digest: Path(path).read_bytes() for digest, path in self.paths.items()}
        for digest, content in contents.items():
            if bytes_digest(content) != digest:
                raise SetupError(f"{self.paths[digest]} changed while it was sent. Grade again.")
        return contents

    def write(self, root: Path, contents: dict[str, bytes]) -> Path:
        """Return the task's file below `root`."""
        for folder in self.folders:
            Path(f"{root}{folder}").mkdir(parents=True, exist_ok=True)
        for name, (digest, is_executable) in self.files.items():
            path = Path(f"{root}{name}")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents[digest])
            path.chmod(0o755 if is_executable else 0o644)
        task_file = Path(f"{root}{self.task_file}")
        if self.real_task_file != self.task_file:
            task_file.unlink()
            task_file.symlink_to(f"{root}{self.real_task_file}")
        return task_file


@surveyed
def bundle_of(task: Task, survey: Survey) -> Bundle:
    """The seed, all that the grader version covers, and the other files that the task names."""
    preset = task.document.get("preset")
    named = [task.file, task.file.resolve(), task.seed, task.tests, task.cases, task.eval_folder]
    named += [*task.private, *task.rule_files, *task.data_files]
    named += [task.folder / str(preset)] if preset else []
    named += [path for path in task.sandbox.read if path.is_relative_to(task.folder)]
    roots = {os.path.normpath(path) for path in named if path} | grader_version(task).paths
    results = results_folder(task)
    files = {
        file: (survey.digest(file), os.access(file, os.X_OK))
        for root in sorted(roots)
        for file in survey.files(root, results.__eq__)
    }
    folders = sorted(filter(survey.is_folder, roots))
    return Bundle(str(task.file), str(task.file.resolve()), files, folders)
