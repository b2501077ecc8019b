"""`grader.args` of a Harbor task, checked, and the `harbor run` options that they give."""

from __future__ import annotations

import glob
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..arguments import integer, mapping, number, text

AGENT_CLASS = "SolverAgent"


class HarborSettings:
    def __init__(self, args: Mapping[str, object], private_dir: Path) -> None:
        """Check the arguments. Relative paths name the task's private files."""
        registry = text(args, "registry")
        environment = text(args, "environment") or "docker"
        self.environment, self.environment_folder = read_environment(environment, private_dir)
        self.program_file = text(args, "program_file") or "solve.py"
        self.dataset = _dataset(text(args, "dataset") or "", private_dir)
        self.registry = _existing("registry", registry, private_dir) if registry else None
        self.model = text(args, "model")
        self.agent_kwargs = mapping(args, "agent_kwargs")
        self.environment_kwargs = mapping(args, "environment_kwargs")
        self.n_concurrent = integer(args, "n_concurrent", 4)
        self.agent_multiplier = number(args, "agent_timeout_multiplier", 1, positive=True)
        self.verifier_multiplier = number(args, "verifier_timeout_multiplier", 1, positive=True)
        self.reward_key = text(args, "reward_key")
        self.max_lost_trials = integer(args, "max_lost_trials", 0, minimum=0)

    @property
    def agent(self) -> str:
        """The submission's class, as Harbor imports it."""
        return f"{'.'.join(Path(self.program_file).with_suffix('').parts)}:{AGENT_CLASS}"

    def options(self, size: int | None) -> list[str]:
        """The options of `harbor run` for the first `size` instances."""
        values = {"--n-tasks": size, "--agent": self.agent, "--model": self.model}
        return [*self._job_options(), *_words(values), *_keywords("--ak", self.agent_kwargs)]

    def solution_options(self, instances: Sequence[str]) -> list[str]:
        """The options that run the own solutions of these instances."""
        names = [f"--include-task-name={glob.escape(name)}" for name in instances]
        return [*self._job_options(), "--agent=oracle", *names]

    def _job_options(self) -> list[str]:
        values = {
            "--path" if isinstance(self.dataset, Path) else "--dataset": self.dataset,
            "--registry-path": self.registry,
            "--env": self.environment,
            "--n-concurrent": self.n_concurrent,
            "--agent-timeout-multiplier": self.agent_multiplier,
            "--verifier-timeout-multiplier": self.verifier_multiplier,
        }
        return [*_words(values), *_keywords("--ek", self.environment_kwargs)]

    def local_instances(self) -> list[str]:
        """The folders of a local dataset that are meant as instances, in Harbor's order."""
        if not isinstance(self.dataset, Path):
            return []
        folders = [self.dataset] if _is_instance(self.dataset) else sorted(self.dataset.iterdir())
        return [folder.name for folder in folders if _is_instance(folder)]


def _words(values: Mapping[str, object]) -> list[str]:
    return [f"{flag}={value}" for flag, value in values.items() if value is not None]


def _keywords(flag: str, kwargs: Mapping[str, object]) -> list[str]:
    return [f"{flag}={key}={json.dumps(value)}" for key, value in kwargs.items()]


def _is_instance(folder: Path) -> bool:
    return (folder / "task.toml").exists() or (folder / "instruction.md").exists()


def _dataset(name: str, private_dir: Path) -> str | Path:
    """A local folder, or a registry's `name@version`."""
    if name and (private_dir / name).is_dir():
        return private_dir / name
    # Asking for a version keeps the score's meaning fixed, and a mistyped folder off the network.
    if "@" in name and not name.startswith(("/", ".")):
        return name
    raise ValueError(
        f"grader.args.dataset is {name!r}. Give a registry's name@version, the absolute path of a"
        " folder, or the name of a folder that is listed under grader.private."
    )


def read_environment(name: str, private_dir: Path) -> tuple[str, Path | None]:
    """Harbor's name for the environment, and the folder of its module if it is a custom one."""
    file, _, class_name = name.rpartition(":")
    if not file.endswith(".py"):
        return name, None
    path = _existing("environment", file, private_dir)
    return f"{path.stem}:{class_name}", path.parent


def _existing(key: str, name: str, private_dir: Path) -> Path:
    if not (private_dir / name).is_file():
        raise ValueError(
            f"grader.args.{key}: there is no file {name}. Give its absolute path, or list it"
            " under grader.private."
        )
    return private_dir / name
