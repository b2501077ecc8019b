"""CORAL's format: a `task.yaml` that names a grader class or a test suite."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pytest_coral.errors import InvalidTaskError
from pytest_coral.hookspecs import hookimpl
from pytest_coral.task_format import TaskFormat
from pytest_coral.tasks.load import TASK_FILE, read_task_yaml
from pytest_coral.tasks.model import Needs, Task
from pytest_coral.tasks.sources import grader_sources

_IMPORTS_HARBOR = rb"(?m)^\s*(from|import) coral\.harbor|^\s*from coral\b.*\bHarborGrader\b"
_HARBOR_ARGUMENTS = (
    *("dataset", "registry", "model", "environment", "agent_kwargs", "environment_kwargs"),
    *("n_concurrent", "agent_timeout_multiplier", "verifier_timeout_multiplier"),
    *("reward_key", "max_lost_trials"),
)
_TIER_ARGUMENT = re.compile(r"tier([12]_(size|threshold))?")


class CoralFormat(TaskFormat):
    name = "coral"
    file_pattern = TASK_FILE
    owns_folder = True

    def load(self, file: Path) -> Task:
        return read_task_yaml(file)

    def needs(self, task: Task, args: Mapping[str, object]) -> Needs:
        """`device=cpu` does without a GPU, and another of Harbor's environments without Docker."""
        waived = set()
        if args.get("device") == "cpu":
            waived.add("gpu")
        if args.get("environment") not in (None, "", "docker") and _uses_harbor(task):
            waived.add("docker")
        return Needs(tuple(name for name in task.requires if name not in waived))

    def takes_argument(self, task: Task, name: str) -> bool:
        if super().takes_argument(task, name) or _TIER_ARGUMENT.fullmatch(name):
            return True
        return name in _HARBOR_ARGUMENTS and _uses_harbor(task)


def _uses_harbor(task: Task) -> bool:
    """Whether the grader is HarborGrader, or imports it."""
    if re.fullmatch(r"coral\.[\w.]+:HarborGrader", task.entrypoint or ""):
        return True
    with suppress(InvalidTaskError, OSError):  # the grading reports a file that cannot be read
        files = [file for path in grader_sources(task) for file in (path, *path.rglob("*.py"))]
        texts = (file.read_bytes() for file in files if file.suffix == ".py" and file.is_file())
        return any(re.search(_IMPORTS_HARBOR, text) for text in texts)
    return False


@hookimpl
def pytest_coral_task_formats() -> list[TaskFormat]:
    return [CoralFormat()]
