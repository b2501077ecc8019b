"""Packs as a task format. Every run imports this module, so it imports little itself."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_coral.errors import InvalidTaskError
from pytest_coral.hookspecs import hookimpl
from pytest_coral.task_format import TaskFormat, no_such_case
from pytest_coral.tasks.load import read_task_yaml
from pytest_coral.tasks.model import Case, GraderSpec, Task

if TYPE_CHECKING:
    from pytest_coral.formats.packs.contents import Contents

_GRADER = GraderSpec(f"{__package__}.grader", in_host_python=True, times_submission=True)


class PackFormat(TaskFormat):
    """A pack is a `task.yaml` with a `pack` section, so the search for those finds it."""

    name = "pack"

    def __init__(self) -> None:
        self._known: dict[Path, Contents] = {}

    def claims(self, file: Path) -> bool:
        try:
            return file.suffix in (".yaml", ".yml") and read_task_yaml(file).format == self.name
        except InvalidTaskError:
            return False  # the format of plain tasks reports this

    def load(self, file: Path) -> Task:
        task = read_task_yaml(file)
        found = self._contents(task).task
        task = replace(task, rule_files=found.rule_files, data_files=found.data_files)
        return replace(task, grader=_GRADER, answer_files=task.data_files, loss_is_zero=True)

    def cases(self, task: Task) -> list[Case]:
        return [Case(name, digest) for name, digest in self._contents(task).digests.items()]

    def case(self, task: Task, name: str | None) -> Case:
        digests = self._contents(task, name).digests
        if name is None or name not in digests:
            raise no_such_case(task, name, list(digests))
        return Case(name, digests[name])

    def _contents(self, task: Task, case: str | None = None) -> Contents:
        """A large pack is slow to read, so it is read again only after an edit."""
        from pytest_coral.formats.packs.contents import read_contents

        known = self._known.get(task.file)
        if known is None or not known.is_current(task, case):
            known = self._known[task.file] = read_contents(task)
        return known


@hookimpl
def pytest_coral_task_formats() -> list[TaskFormat]:
    return [PackFormat()]
