"""`grader.args` of a Harbor task, checked, and the `harbor run` options that they stand for."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import arguments

AGENT_CLASS = "SolverAgent"


@dataclass(frozen=True)
class HarborSettings:
    """The arguments of one grading."""

    program_file: str
    dataset: str | Path
    """A registry's `name@version`, or a local folder."""
    registry: Path | None
    model: str | None
    environment: str
    environment_folder: Path | None
    """Where the module of a custom environment lies."""
    agent_kwargs: dict[str, Any]
    environment_kwargs: dict[str, Any]
    n_concurrent: int
    agent_timeout_multiplier: float
    verifier_timeout_multiplier: float
    reward_key: str | None
    max_lost_trials: int

    @classmethod
    def from_args(cls, args: Mapping[str, Any], private_dir: Path) -> HarborSettings:
        """Check the arguments. Relative paths name the task's private files."""
        registry = arguments.text(args, "registry")
        environment, folder = _environment(
            arguments.text(args, "environment") or "docker", private_dir
        )
        return cls(
            program_file=arguments.text(args, "program_file") or "solve.py",
            dataset=_dataset(arguments.text(args, "dataset") or "", private_dir),
            registry=_existing("registry", registry, private_dir) if registry else None,
            model=arguments.text(args, "model"),
            environment=environment,
            environment_folder=folder,
            agent_kwargs=arguments.mapping(args, "agent_kwargs"),
            environment_kwargs=arguments.mapping(args, "environment_kwargs"),
            n_concurrent=arguments.whole(args, "n_concurrent", 4),
            agent_timeout_multiplier=arguments.number(
                args, "agent_timeout_multiplier", 1, positive=True
            ),
            verifier_timeout_multiplier=arguments.number(
                args, "verifier_timeout_multiplier", 1, positive=True
            ),
            reward_key=arguments.text(args, "reward_key"),
            max_lost_trials=arguments.whole(args, "max_lost_trials", 0, least=0),
        )

    @property
    def agent(self) -> str:
        """The submission's class, as Harbor imports it."""
        return f"{'.'.join(Path(self.program_file).with_suffix('').parts)}:{AGENT_CLASS}"

    def options(self, size: int | None) -> list[str]:
        """The options of `harbor run` for the first `size` instances."""
        values = {
            "--path" if isinstance(self.dataset, Path) else "--dataset": self.dataset,
            "--registry-path": self.registry,
            "--n-tasks": size,
            "--agent": self.agent,
            "--model": self.model,
            "--env": self.environment,
            "--n-concurrent": self.n_concurrent,
            "--agent-timeout-multiplier": self.agent_timeout_multiplier,
            "--verifier-timeout-multiplier": self.verifier_timeout_multiplier,
        }
        words = [f"{flag}={value}" for flag, value in values.items() if value is not None]
        for flag, kwargs in (("--ak", self.agent_kwargs), ("--ek", self.environment_kwargs)):
            words += [f"{flag}={key}={json.dumps(value)}" for key, value in kwargs.items()]
        return words

    def local_instances(self) -> list[str]:
        """The folders of a local dataset that are meant as instances, in Harbor's order."""
        if not isinstance(self.dataset, Path):
            return []
        folders = [self.dataset] if _is_instance(self.dataset) else sorted(self.dataset.iterdir())
        return [folder.name for folder in folders if _is_instance(folder)]


def _is_instance(folder: Path) -> bool:
    return (folder / "task.toml").exists() or (folder / "instruction.md").exists()


def _dataset(name: str, private_dir: Path) -> str | Path:
    if name and (private_dir / name).is_dir():
        return private_dir / name
    # Asking for a version keeps the score's meaning fixed, and a mistyped folder off the network.
    if "@" in name and not name.startswith(("/", ".")):
        return name
    raise ValueError(
        f"grader.args.dataset is {name!r}. Give a registry's name@version, the absolute path of a"
        " folder, or the name of a folder that is listed under grader.private."
    )


def _environment(name: str, private_dir: Path) -> tuple[str, Path | None]:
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
