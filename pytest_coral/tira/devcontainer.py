"""A task's `.devcontainer/`: the image in which its agents work."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct, field

from pytest_coral.errors import InvalidTaskError
from pytest_coral.tasks.validation import Mismatch, dotted, read
from pytest_coral.tira.jsonc import read_object

# These would give the agent more than its training data, or need the network once it has none.
_IGNORED = (
    *("features", "runArgs", "mounts", "workspaceMount", "privileged", "capAdd", "securityOpt"),
    *("initializeCommand", "onCreateCommand", "updateContentCommand", "postCreateCommand"),
    "postStartCommand",
)


class _Build(Struct):
    dockerfile: str = ""
    context: str = ""
    target: str = ""
    args: dict[str, object] = field(default_factory=dict)


class _DevcontainerJson(Struct, rename="camel"):
    image: str = ""
    build: _Build = field(default_factory=_Build)
    docker_file: str = ""
    context: str = ""
    container_env: dict[str, object] = field(default_factory=dict)
    remote_env: dict[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Devcontainer:
    """Either `image`, or `dockerfile` with the rest of the build."""

    image: str | None
    dockerfile: Path | None
    context: Path
    build_args: dict[str, str]
    target: str | None
    env: dict[str, str]
    ignored: tuple[str, ...]
    """The keys that are set and have no effect here."""


def read_devcontainer(task_folder: Path) -> Devcontainer:
    places = [task_folder / ".devcontainer/devcontainer.json", task_folder / ".devcontainer.json"]
    places += sorted(task_folder.glob(".devcontainer/*/devcontainer.json"))
    file = next((place for place in places if place.exists()), None)
    if file is None:
        raise InvalidTaskError(
            f'{places[0]} is missing. Agents need one, such as {{"image": "python:3.12-slim"}}.'
        )
    data = _without_empty(read_object(file))
    if isinstance(section := data.get("build"), dict):
        data["build"] = _without_empty(section)
    try:
        config = read(data, _DevcontainerJson)
    except Mismatch as wrong:
        raise InvalidTaskError(
            f"{file}: `{dotted(wrong.keys)}` must be {wrong.expected}."
        ) from None
    build, image = config.build, config.image
    name = build.dockerfile or config.docker_file
    if not image and not name:
        raise InvalidTaskError(
            f"{file}: give `image` or `build.dockerfile`. Compose files are not supported."
        )
    dockerfile = (file.parent / name).resolve() if name else None
    context = (file.parent / (build.context or config.context)).resolve()
    if dockerfile and not (dockerfile.is_file() and context.is_dir()):
        raise InvalidTaskError(
            f"{file}: `build` names {context if dockerfile.is_file() else dockerfile}, which is"
            " missing. Its paths start at this file's folder."
        )
    env = config.container_env | config.remote_env
    # A reference such as ${localEnv:TOKEN} would hand the agent one of the user's secrets.
    plain = {key: value for key, value in env.items() if isinstance(value, str)}
    plain = {key: value for key, value in plain.items() if "${" not in value}
    return Devcontainer(
        image=None if dockerfile else image,
        dockerfile=dockerfile,
        context=context,
        build_args={key: str(value) for key, value in build.args.items()},
        target=build.target or None,
        env=plain,
        ignored=(*(key for key in _IGNORED if key in data), *sorted(env.keys() - plain.keys())),
    )


def _without_empty(section: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in section.items() if value}
