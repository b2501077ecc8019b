"""A task's `.devcontainer/`: the image in which its agents work."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_coral.errors import InvalidTaskError
from pytest_coral.formats.tira.jsonc import read_object

# These would give the agent more than its training data, or need the network once it has none.
_IGNORED = (
    *("features", "runArgs", "mounts", "workspaceMount", "privileged", "capAdd", "securityOpt"),
    *("initializeCommand", "onCreateCommand", "updateContentCommand", "postCreateCommand"),
    "postStartCommand",
)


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
    data = read_object(file)

    def get(section: dict[str, Any], key: str, kind: type) -> Any:
        if not isinstance(section.get(key) or kind(), kind):
            raise InvalidTaskError(
                f"{file}: `{key}` must be {'text' if kind is str else 'an object'}."
            )
        return section.get(key) or kind()

    build = get(data, "build", dict)
    image = get(data, "image", str)
    name = get(build, "dockerfile", str) or get(data, "dockerFile", str)
    if not image and not name:
        raise InvalidTaskError(
            f"{file}: give `image` or `build.dockerfile`. Compose files are not supported."
        )
    dockerfile = (file.parent / name).resolve() if name else None
    context = (file.parent / (get(build, "context", str) or get(data, "context", str))).resolve()
    if dockerfile and not (dockerfile.is_file() and context.is_dir()):
        raise InvalidTaskError(
            f"{file}: `build` names {context if dockerfile.is_file() else dockerfile}, which is"
            " missing. Its paths start at this file's folder."
        )
    env = get(data, "containerEnv", dict) | get(data, "remoteEnv", dict)
    # A reference such as ${localEnv:TOKEN} would hand the agent one of the user's secrets.
    plain = {key: value for key, value in env.items() if isinstance(value, str)}
    plain = {key: value for key, value in plain.items() if "${" not in value}
    return Devcontainer(
        image=None if dockerfile else image,
        dockerfile=dockerfile,
        context=context,
        build_args={key: str(value) for key, value in get(build, "args", dict).items()},
        target=get(build, "target", str) or None,
        env=plain,
        ignored=(*(key for key in _IGNORED if data.get(key)), *sorted(env.keys() - plain.keys())),
    )
