"""`task.toml`, with the keys that the pinned Harbor knows. Harbor checks their values too."""

from __future__ import annotations

import re
import tomllib
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, field

from pytest_coral.errors import InvalidTaskError, nearest
from pytest_coral.tasks.document import Keys
from pytest_coral.tasks.files import read_text
from pytest_coral.tasks.validation import Respeller

_User = str | int | None
_MAX_BYTES = 4 * 2**20


class _Network(Struct):
    network_mode: Literal["public", "no-network", "allowlist"] | None = None
    allowed_hosts: list[str] | None = None


class _Healthcheck(Struct):
    command: str
    interval_sec: float = 0
    timeout_sec: float = 0
    start_period_sec: float = 0
    start_interval_sec: float = 0
    retries: int = 0


class Environment(_Network):
    build_timeout_sec: float = 600
    docker_image: str | None = None
    os: str = "linux"
    cpus: float | None = None
    memory_mb: int | None = None
    storage_mb: int | None = None
    memory: object = None
    storage: object = None
    gpus: int | None = None
    gpu_types: list[str] | None = None
    tpu: object = None
    mcp_servers: object = None
    env: dict[str, str] = {}
    skills_dir: str | None = None
    healthcheck: _Healthcheck | None = None
    workdir: str | None = None
    allow_internet: bool | None = None


class Agent(_Network):
    timeout_sec: float | None = None
    user: _User = None


class _Collect(Struct):
    command: str
    service: str = "main"
    timeout_sec: float = 0
    user: _User = None


class Verifier(_Network):
    timeout_sec: float | None = None
    env: dict[str, str] = {}
    user: _User = None
    environment_mode: Literal["shared", "separate"] | None = None
    environment: Environment | None = None
    collect: list[_Collect] = []

    @property
    def mode(self) -> str | None:
        if self.environment and not self.environment_mode:
            return "separate"
        return self.environment_mode


class Artifact(Struct):
    source: str
    destination: str | None = None
    exclude: list[str] = []
    service: str | None = None


class Step(Struct):
    name: str
    agent: Agent = field(default_factory=Agent)
    verifier: Verifier = field(default_factory=Verifier)
    min_reward: float | dict[str, float] | None = None
    healthcheck: _Healthcheck | None = None
    artifacts: list[str | Artifact] = []


class _Package(Struct):
    name: str
    version: str | None = None
    description: str = ""
    authors: object = None
    keywords: list[str] = []


class _Solution(Struct):
    env: dict[str, str] = {}


class TaskToml(Struct):
    version: object = None
    schema_version: object = None
    task: _Package | None = None
    metadata: dict[str, object] = {}
    source: str | None = None
    agent: Agent = field(default_factory=Agent)
    verifier: Verifier = field(default_factory=Verifier)
    environment: Environment = field(default_factory=Environment)
    solution: _Solution = field(default_factory=_Solution)
    multi_step_reward_strategy: Literal["mean", "final"] = "mean"
    steps: list[Step] = []
    artifacts: list[str | Artifact] = []

    @property
    def all_steps(self) -> list[Step]:
        """A single-step task counts as one step with no name."""
        return self.steps or [Step("")]

    def has_separate_verifier(self, step: Step) -> bool:
        return (step.verifier.mode or self.verifier.mode) == "separate"

    @property
    def is_separate(self) -> bool:
        """Whether every verifier has a container of its own."""
        return all(map(self.has_separate_verifier, self.all_steps))

    @property
    def artifact_paths(self) -> list[str]:
        listed = [*self.artifacts, *(each for step in self.steps for each in step.artifacts)]
        return [each if isinstance(each, str) else each.source for each in listed]


def read_config(file: Path) -> tuple[TaskToml, list[str]]:
    """The file, and a warning for each key that Harbor would ignore. Raises InvalidTaskError."""
    text = read_text(file, _MAX_BYTES)
    try:
        data = tomllib.loads(file.read_bytes().decode())
    except (ValueError, RecursionError) as error:
        raise InvalidTaskError(
            f"{file}: this is not valid TOML: {error}. Correct it, or save it as plain UTF-8."
        ) from None
    try:
        config = msgspec.convert(data, TaskToml, strict=False)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$.")
        keys = tuple(re.findall(r"[A-Za-z_]\w*", path))
        raise InvalidTaskError(
            f"{file}{_line(text, keys)}: {path.rstrip('`')} is wrong: {problem}. Correct it."
        ) from None
    respeller = Respeller()
    respeller.respell(data, TaskToml)
    warnings = []
    for unknown in respeller.ignored:
        hint = nearest(str(unknown.keys[-1]), unknown.names)
        warnings.append(
            f"{file.parent.name}/{file.name}{_line(text, unknown.keys)}: Harbor ignores the unknown"
            f" key {'.'.join(map(str, unknown.keys))}."
            + (hint or " Remove it, or move it to [metadata].")
        )
    return config, warnings


def _line(text: str, keys: Keys) -> str:
    """`:N` for the line of a key, found by looking for each of its names after the last."""
    place = 0
    for key in keys:
        if isinstance(key, str):
            name = re.compile(rf"(?m)^[^#\n]*?(?<![\w-]){re.escape(key)}[\"']?\s*[]=.]")
            if not (found := name.search(text, text.rfind("\n", 0, place) + 1)):
                return ""
            place = found.end() - 1
    return ":" + str(text.count("\n", 0, place) + 1)
