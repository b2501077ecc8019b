"""A piece of software: its folder, its image and its command. Submissions say so in a file."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_coral.errors import InvalidTaskError, RefusedError, nearest
from pytest_coral.formats.tira.card import Card
from pytest_coral.formats.tira.jsonc import read_object

MANIFEST = "submission.json"
SCHEMA = 1
EXAMPLE = '{"command": "python predict.py $inputDataset $outputDir", "dockerfile": "Dockerfile"}'

Folders = dict[str, Path]
"""By the name that a command has for each. Only `outputDir` is writable."""
Paths = Mapping[str, str]
"""The same folders, at the paths where the command sees them."""

_KEYS = ("schema", "command", "dockerfile", "image")
_IMAGE_NAME = re.compile(r"[A-Za-z0-9][\w.:/@-]*", re.ASCII)


class MissingSoftwareError(RefusedError):
    reason = "missing_program"


class CrashedError(RefusedError):
    reason = "crashed"


class OverLimitError(RefusedError):
    reason = "limit"


@dataclass(frozen=True)
class Software:
    folder: Path
    command: str | None
    """None is the image's entry point."""
    dockerfile: str | None = None
    image: str | None = None


def find_software(folder: Path, card: Card, command: str) -> Software:
    """What a workspace's manifest says. A changed copy of the baseline needs no manifest."""
    if os.path.lexists(folder / MANIFEST):
        own = read_manifest(folder)
        return replace(own, command=command or own.command)
    baseline = card.baseline
    names = set(os.listdir(folder))
    like_baseline = names & set(os.listdir(baseline.folder)) if baseline.folder else names
    if not command and not like_baseline:
        raise MissingSoftwareError(
            f"Program file not found: {MANIFEST}. Write one, such as {EXAMPLE}"
        )
    found = (name for name in (baseline.dockerfile, "Dockerfile") if (folder / name).is_file())
    return Software(folder, command or baseline.command, next(found, None))


def read_manifest(folder: Path) -> Software:
    """Read `submission.json`. Any fault in it is the submission's."""
    try:
        data = read_object(folder / MANIFEST)
    except InvalidTaskError as error:
        raise RefusedError(str(error).replace(f"{folder}/", "")) from None
    texts: dict[str, str] = {}
    for key, value in data.items():
        if key not in _KEYS:
            hint = nearest(key, _KEYS) or f" Its keys are: {', '.join(_KEYS)}."
            raise RefusedError(f"{MANIFEST}: the key {key!r} is unknown.{hint}")
        if isinstance(value, str) and not re.search("[\0\ud800-\udfff]", value):
            texts[key] = value
        elif key != "schema" and value is not None:
            raise RefusedError(f"{MANIFEST}: `{key}` must be one string, as in {EXAMPLE}")
    if data.get("schema") not in (None, SCHEMA, str(SCHEMA)):
        raise RefusedError(f"{MANIFEST}: `schema` must be {SCHEMA}; a later one needs an upgrade.")
    command, dockerfile, image = texts.get("command"), texts.get("dockerfile"), texts.get("image")
    if not command or command.isspace():
        raise RefusedError(f"{MANIFEST}: `command` is missing. Write it as in {EXAMPLE}")
    if dockerfile and image:
        raise RefusedError(f"{MANIFEST}: give `dockerfile` or `image`, not both.")
    if image and not _IMAGE_NAME.fullmatch(image):
        raise RefusedError(f"{MANIFEST}: `image` must be a name such as python:3.12: {image!r}")
    if dockerfile and not _is_inside(folder / dockerfile, folder):
        raise RefusedError(f"{MANIFEST}: `dockerfile` is no file of the submission: {dockerfile!r}")
    if not dockerfile and not image and (folder / "Dockerfile").is_file():
        dockerfile = "Dockerfile"
    return Software(folder, command, dockerfile or None, image or None)


def expand(command: str, paths: Paths) -> str:
    """Replace `$name` and `${name}` as TIRA does: as text, before any shell sees them."""
    names = "|".join(paths)
    return re.sub(rf"\$(?:({names})|\{{({names})\}})", lambda m: paths[m[1] or m[2]], command)


def variables(paths: Paths) -> dict[str, str]:
    """The environment that TIRA gives a command."""
    aliases = {"TIRA_INPUT_DATASET": paths["inputDataset"], "TIRA_OUTPUT_DIR": paths["outputDir"]}
    return {**paths, **aliases}


def _is_inside(file: Path, folder: Path) -> bool:
    return os.path.isfile(file) and file.resolve().is_relative_to(folder.resolve())
