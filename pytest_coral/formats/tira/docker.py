"""The `docker` client: get an image, and run one container."""

from __future__ import annotations

import contextlib
import csv
import io
import json
import os
import re
import subprocess
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from pytest_coral.errors import RefusedError, SetupError
from pytest_coral.tasks.model import Limits

_IMAGE_SECONDS = 3600
_MACHINE_FAULT = re.compile(
    "cannot connect to the docker daemon|error during connect|no space left|dial tcp|i/o timeout"
    "|tls handshake|temporary failure in name resolution|toomanyrequests"
    "|connection (reset|refused)|failed to connect to the docker api",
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
        options += [f"--build-arg={name}={value}" for name, value in args.items()]
        if target:
            options.append(f"--target={target}")
        _get_image(["build", *options, "--", str(context)], f"{dockerfile.name} does not build")
        return id_file.read_text().strip()


def pull(name: str) -> str:
    """The id of a named image, which is fetched if it is not here."""
    inspect = ["image", "inspect", "--format={{.Id}}", "--", name]
    if _docker(inspect, 60).returncode:
        _get_image(["pull", "--quiet", "--", name], f"The image {name} cannot be pulled")
    return _get_image(inspect, f"The image {name} cannot be read").strip()


def entry_point(image: str) -> str:
    """An image's entry point as one command, which is how TIRA runs it."""
    inspect = ["image", "inspect", "--format={{json .Config.Entrypoint}}", "--", image]
    words = json.loads(_get_image(inspect, "The image cannot be read"))
    if not words:
        raise ImageError("There is no command, and the image has no entry point.")
    return " ".join(words[2:] if words[:2] == ["/bin/sh", "-c"] else words)


@contextlib.contextmanager
def container(
    image: str,
    argv: Sequence[str],
    *,
    read: Mapping[str, Path],
    write: Mapping[str, Path],
    env: Mapping[str, str],
    limits: Limits,
    log: Path,
    cwd: Path | None = None,
    on_start: Callable[[list[str]], None] | None = None,
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a command with no network and no privileges. `read` and `write` map paths inside.

    `on_start` gets the command that removes the container, in case this process is killed.
    """
    name = f"coral-tira-{uuid.uuid4().hex}"
    if on_start:
        on_start(["docker", "rm", "--force", name])
    options = [
        *(f"--name={name}", "--rm", "--init", "--pull=never", "--log-driver=none"),
        *("--network=none", "--cap-drop=ALL", "--security-opt=no-new-privileges"),
        f"--user={os.getuid()}:{os.getgid()}",  # so that what it writes can be removed
        *(f"--memory={limits.memory}", f"--memory-swap={limits.memory}"),
        *(f"--pids-limit={limits.processes}", f"--ulimit=fsize={limits.file_size}"),
        *(_mount(source, target, "readonly") for target, source in read.items()),
        *(_mount(source, target) for target, source in write.items()),
        *(f"--env={key}={value}" for key, value in env.items()),
        *([f"--workdir={cwd}"] if cwd else []),
        f"--entrypoint={argv[0]}",
    ]
    with log.open("ab") as file:
        process = subprocess.Popen(
            ["docker", "run", *options, "--", image, *argv[1:]],
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        _docker(["rm", "--force", name], 120)  # The container outlives a client that was ended.


def _mount(source: Path, target: str, *flags: str) -> str:
    """The option's value is one line of CSV, so a comma in a path needs quotes."""
    line = io.StringIO()
    fields = ["type=bind", f"source={source}", f"target={target}", *flags]
    csv.writer(line, lineterminator="").writerow(fields)
    return f"--mount={line.getvalue()}"


def _get_image(arguments: list[str], failure: str) -> str:
    done = _docker(arguments, _IMAGE_SECONDS)
    if done.returncode:
        output = (done.stdout + done.stderr).strip()[-3000:]
        kind = SetupError if _MACHINE_FAULT.search(output) else ImageError
        raise kind(f"{failure}:\n{output}")
    return done.stdout


def _docker(arguments: list[str], seconds: float) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            ["docker", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise SetupError(f"`docker {arguments[0]}` did not finish in {seconds:g} s.") from None
