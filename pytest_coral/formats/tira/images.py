"""Get an image from the engine, and say whose fault it is when that fails."""

from __future__ import annotations

import json
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from pytest_coral.errors import RefusedError
from pytest_coral.formats.tira.client import docker, engine_error

_SECONDS = 3600
# The engine's words for a mistake in a name or a Dockerfile. Any other failure is an error, so a
# Dockerfile that prints these words only blames itself.
_MISTAKE = re.compile(
    "returned a non-zero code|did not complete successfully|executor failed running"
    '|dockerfile parse error|failed to parse (dockerfile|stage)|failed to process "|syntax error'
    "|unknown (instruction|flag)|invalid (reference format|containerPort|signal|stage index)"
    "|index out of bounds|cannot be empty|no instructions|no build stage|no stages"
    "|requires BuildKit|should not be blank|failed to reach build target|target stage"
    "|(COPY|ADD) failed: (file not found|no source files|forbidden path|stat )"
    "|more than one source file|failed to compute cache key.*not found|not a directory"
    "|unable to find (user|group)|can't find [ug]id|unable to start container process: exec:",
    re.IGNORECASE,
)
# A step such as `pip install` can fail through the machine's disk or network.
_STEP_LACKED_SOMETHING = re.compile(
    "no space left on device|temporary failure (in name resolution|resolving)"
    "|could not resolve host|network is unreachable",
    re.IGNORECASE,
)


class ImageError(RefusedError):
    """The engine works, but the image's name or Dockerfile does not."""


def build(
    dockerfile: Path, context: Path, args: Mapping[str, str], target: str | None = None
) -> str:
    """Build an image and return its id."""
    with tempfile.TemporaryDirectory(prefix="coral-tira-") as folder:
        id_file = Path(folder, "id")
        options = [f"--file={dockerfile}", f"--iidfile={id_file}", "--label=pytest-coral"]
        options += ["--force-rm", *(f"--build-arg={name}={value}" for name, value in args.items())]
        if target:
            options.append(f"--target={target}")
        _ask(["build", *options, "--", str(context)], f"{dockerfile.name} does not build")
        return id_file.read_text().strip()


def pull(name: str) -> str:
    """The id of a named image, which is fetched if it is not here."""
    inspect = ["image", "inspect", "--format={{.Id}}", "--", name]
    if docker(inspect).returncode:
        _ask(["pull", "--quiet", "--", name], f"The image {name} cannot be pulled")
    return _ask(inspect, f"The image {name} cannot be read").strip()


def entry_point(image: str) -> str:
    """An image's entry point as one command, which is how TIRA runs it."""
    inspect = ["image", "inspect", "--format={{json .Config.Entrypoint}}", "--", image]
    words = json.loads(_ask(inspect, "The image cannot be read"))
    if not words:
        raise ImageError("There is no command, and the image has no entry point.")
    return " ".join(words[2:] if words[:2] == ["/bin/sh", "-c"] else words)


def _ask(arguments: list[str], failure: str) -> str:
    done = docker(arguments, _SECONDS)
    if not done.returncode:
        return done.stdout
    output = (done.stdout + done.stderr).strip()[-3000:]
    text = f"{failure}:\n{output}"
    error = engine_error(text)
    if error.reason == "unavailable" or _STEP_LACKED_SOMETHING.search(output):
        raise error
    raise ImageError(text) if _MISTAKE.search(done.stderr) else error
