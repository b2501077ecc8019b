"""A task's `.devcontainer/`: the image in which its agents work."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pytest_coral.errors import InvalidTaskError
from pytest_coral.formats.tira.jsonc import read_object

T = TypeVar("T", str, dict[str, object])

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

    def get(section: dict[str, object], key: str, default: T) -> T:
        value = section.get(key) or default
        if not isinstance(value, type(default)):
            expected = "text" if default == "" else "an object"
            raise InvalidTaskError(f"{file}: `{key}` must be {expected}.")
        return value

    build = get(data, "build", {})
    image = get(data, "image", "")
    name = get(build, "dockerfile", "") or get(data, "dockerFile", "")
    if not image and not name:
        raise InvalidTaskError(
            f"{file}: give `image` or `build.dockerfile`. Compose files are not supported."
        )
    dockerfile = (file.parent / name).resolve() if name else None
    context = (file.parent / (get(build, "context", "") or get(data, "context", ""))).resolve()
    if dockerfile and not (dockerfile.is_file() and context.is_dir()):
        raise InvalidTaskError(
            f"{file}: `build` names {context if dockerfile.is_file() else dockerfile}, which is"
            " missing. Its paths start at this file's folder."
        )
    env = get(data, "containerEnv", {}) | get(data, "remoteEnv", {})
    # A reference such as ${localEnv:TOKEN} would hand the agent one of the user's secrets.
    plain = {key: text for key, text in env.items() if isinstance(text, str) and "${" not in text}
    return Devcontainer(
        image=None if dockerfile else image,
        dockerfile=dockerfile,
        context=context,
        build_args={key: str(value) for key, value in get(build, "args", {}).items()},
        target=get(build, "target", "") or None,
        env=plain,
        ignored=(*(key for key in _IGNORED if data.get(key)), *sorted(env.keys() - plain.keys())),
    )
