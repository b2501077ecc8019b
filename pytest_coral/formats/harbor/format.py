"""Harbor's task folders as a format. Every run imports this module, so it imports little itself."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_coral.errors import InvalidTaskError, UsageError
from pytest_coral.formats.harbor.submissions import SCRIPT, SOLUTION, harbor_agent
from pytest_coral.hookspecs import hookimpl
from pytest_coral.task_format import Probe, TaskFormat
from pytest_coral.tasks.files import read_text
from pytest_coral.tasks.model import GraderSpec, Needs, Task
from pytest_coral.tasks.submissions import Submission

if TYPE_CHECKING:
    from pytest_coral.formats.harbor.config import TaskToml

_ARGUMENTS = ("model", "agent_kwargs", "environment", "environment_kwargs", "n_concurrent")
_AGENT_SECONDS = 3600
_VERIFIER_SECONDS = 600
_SPARE_SECONDS = 120
# The extra time is for installing Harbor, building images, and the solution's own trial.
_GRADER = GraderSpec(
    f"{__package__}.grader", in_host_python=True, times_submission=True, extra_seconds=6 * 3600
)


class HarborFormat(TaskFormat):
    name = "harbor"
    file_pattern = "task.toml"
    owns_folder = True
    uses_standard_probes = False

    def find(self, folder: Path, names: Sequence[str]) -> list[Path]:
        """Other tools have a `task.toml` too. A task that lacks just one part is reported."""
        if self.file_pattern not in names:
            return []
        is_task = "instruction.md" in names or any(
            (folder / name).exists() for name in ("steps", "tests/test.sh")
        )
        return [folder / self.file_pattern] if is_task else []

    def load(self, file: Path) -> Task:
        from pytest_coral.formats.harbor.config import read_config

        config, warnings = read_config(file)
        folder = file.parent.resolve()
        _check_layout(file, config)
        homes = [folder, *(folder / "steps" / step.name for step in config.steps)]
        instructions = _existing(homes, "instruction.md")
        return Task(
            file=folder / file.name,
            name=config.task.name if config.task else folder.name,
            description="\n".join(map(read_text, instructions)),
            owns_folder=False,
            grader=_GRADER,
            args={"program_file": SCRIPT},
            timeout=_longest_trial(config),
            pass_score=1,
            requires=("docker",),
            rule_files=(
                *_existing([folder], file.name, "environment"),
                *_existing(homes, "tests"),
                *_existing(homes[1:], "workdir"),
            ),
            data_files=(*instructions, *_existing(homes, "solution", "trajectory.json")),
            warnings=tuple(warnings),
        )

    def seed(self, task: Task, case: str | None) -> Submission:
        return self.agent(task, SOLUTION)

    def agent(self, task: Task, name: str) -> Submission:
        if not name or ":" in name:
            raise UsageError(
                f"agent:{name} does not name one of Harbor's agents, as agent:terminus-2 does. "
                "For an agent class of your own, use HarborGrader."
            )
        return harbor_agent(task, name)

    def probes(self, task: Task) -> Mapping[str, Probe]:
        from pytest_coral.formats.harbor.probes import probes

        return probes(task)

    def needs(self, task: Task, args: Mapping[str, object]) -> Needs:
        uses_docker = args.get("environment") in (None, "", "docker")
        requires = task.requires if uses_docker else ()
        return Needs(requires, submitted_packages=False, own_sandbox="container")

    def takes_argument(self, task: Task, name: str) -> bool:
        return name in _ARGUMENTS


def _existing(folders: Sequence[Path], *names: str) -> list[Path]:
    return [folder / name for folder in folders for name in names if (folder / name).exists()]


def _check_layout(file: Path, config: TaskToml) -> None:
    folder, missing = file.parent, []
    for step in config.all_steps:
        home = f"steps/{step.name}/" if step.name else ""
        if not (folder / home / "instruction.md").is_file():
            missing.append(f"{home}instruction.md")
        tests = [*folder.glob("tests/*"), *(folder / home).glob("tests/*")]
        has_tests = any(path.stem in ("test", "Dockerfile", "docker-compose") for path in tests)
        if not (has_tests or step.verifier.environment or config.verifier.environment):
            missing.append(f"{home}tests/test.sh")
    definitions = _existing([folder / "environment"], "Dockerfile", "docker-compose.yaml")
    if not (definitions or config.environment.docker_image):
        missing.append("environment/Dockerfile (or [environment] docker_image)")
    if missing:
        raise InvalidTaskError(f"{file}: the task has no {' and no '.join(missing)}. Add it.")


def _longest_trial(config: TaskToml) -> int:
    """Harbor applies the task's own limits. This one ends an agent for which the task sets none."""
    seconds = 0.0
    for step in config.all_steps:
        seconds += step.agent.timeout_sec or config.agent.timeout_sec or _AGENT_SECONDS
        seconds += step.verifier.timeout_sec or config.verifier.timeout_sec or _VERIFIER_SECONDS
        if config.has_separate_verifier(step):
            own = step.verifier.environment or config.verifier.environment or config.environment
            seconds += own.build_timeout_sec
        seconds += _SPARE_SECONDS
    return round(min(seconds, 30 * 86400))


@hookimpl
def pytest_coral_task_formats() -> list[TaskFormat]:
    return [HarborFormat()]
