"""Harbor's own agents as submissions, and the task's solution among them."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_coral.tasks.model import Task
from pytest_coral.tasks.submissions import Submission, agent_submission
from pytest_coral.tasks.survey import Survey, surveyed

if TYPE_CHECKING:
    from pytest_coral.formats.harbor.config import TaskToml

SCRIPT = "solve.sh"
SOLUTION = "oracle"
"""Harbor's name for the agent that runs the task's own solution."""


def harbor_agent(task: Task, name: str, *, list_files: bool = False) -> Submission:
    """The solution and the instruction are outside the grader version, so they count here."""
    inputs = input_digests(task)
    if name != SOLUTION:
        inputs = {path: digest for path, digest in inputs.items() if "/solution/" not in path}
    return agent_submission(
        name, json.dumps({"agent": name, "inputs": inputs, "list_files": list_files}).encode()
    )


@surveyed
def input_digests(task: Task, survey: Survey) -> dict[str, str]:
    files = [file for path in task.data_files for file in survey.files(str(path))]
    return {file.removeprefix(str(task.folder)): survey.digest(file) for file in sorted(files)}


def has_solution(folder: Path, config: TaskToml) -> bool:
    """Whether each step has a solution, its own or the task's."""
    homes = [folder / "steps" / step.name for step in config.all_steps]
    own = all(any(home.glob("solution/solve.*")) for home in homes)
    return own or any(folder.glob("solution/solve.*"))
