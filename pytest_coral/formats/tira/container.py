"""The back end for machines with a container engine: the devcontainer, and the software's image."""

from __future__ import annotations

import contextlib
import shutil
import socket
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from pytest_coral.errors import SetupError, UnavailableError
from pytest_coral.formats.tira import docker, images
from pytest_coral.formats.tira.backend import AgentJob, Evaluation, Finished, RunningAgent, wait
from pytest_coral.formats.tira.card import Card
from pytest_coral.formats.tira.devcontainer import Devcontainer
from pytest_coral.formats.tira.relay import RELAY_PORT
from pytest_coral.formats.tira.software import Folders, Paths, Software, expand, variables
from pytest_coral.sdk.coral.docker import engine_problem
from pytest_coral.sdk.coral.text import end_of
from pytest_coral.tasks.files import SKIPPED_NAMES

_SOFTWARE_PATHS = {"inputDataset": "/tira-data/input", "outputDir": "/tira-data/output"}
_EVALUATOR_PATHS = {
    "inputDataset": "/tira-data/input_truth",
    "inputRun": "/tira-data/input-run",
    "outputDir": "/tira-data/eval_output",
}


class Containers:
    name = "container"

    def prepare_evaluator(self, evaluator: Software) -> Software:
        try:
            image = _image(evaluator)
            command = evaluator.command or images.entry_point(image)
        except images.ImageError as error:
            raise SetupError(f"The card's evaluator: {error}") from None
        return replace(evaluator, image=image, command=command)

    def run_software(self, grading: Evaluation, software: Software, folders: Folders) -> Finished:
        # Ask now: once the build has begun, the submission's Dockerfile can fake any failure.
        if problem := engine_problem():
            grading.runner.note_error(depends_on_submission=False)
            raise UnavailableError(f"The container back end needs Docker: {problem}")
        grading.runner.note_received()
        return _run(grading, software, folders, _SOFTWARE_PATHS)

    def run_evaluator(self, grading: Evaluation, evaluator: Software, folders: Folders) -> Finished:
        return _run(grading, evaluator, folders, _EVALUATOR_PATHS)

    @contextlib.contextmanager
    def start_agent(self, job: AgentJob) -> Iterator[RunningAgent]:
        """Paths are the same inside as outside, so that a runtime's command works in both."""
        image = _devcontainer_image(job.devcontainer, job.card)
        turn = job.turn_at(RELAY_PORT)
        invocation = job.runtime.invocation(turn)
        passed = (*invocation.inherit, *turn.options.get("env", ()))
        env = {k: v for k, v in turn.environ.items() if any(fnmatchcase(k, p) for p in passed)}
        env = {**job.devcontainer.env, **env, "HOME": str(job.home), **invocation.env}
        argv, read = invocation.argv, {str(path): path for path in invocation.read if path.exists()}
        _require_programs([argv[0], *(["python3"] if job.relay else [])], image, read, env, job)
        with contextlib.ExitStack() as stack:
            listeners = []
            if job.relay:
                path, bridge = job.log.with_suffix(".sock"), Path(__file__).with_name("bridge.py")
                listeners.append(stack.enter_context(_listen(path)))
                argv = ["python3", "-I", str(bridge), str(RELAY_PORT), str(path), *argv]
                read |= {str(bridge): bridge, str(path): path}
            container = stack.enter_context(
                docker.container(
                    image,
                    argv,
                    read=read,
                    write={str(path): path for path in (turn.workspace, job.home)},
                    env=env,
                    limits=job.limits,
                    log=job.log,
                    cwd=turn.workspace,
                )
            )
            yield RunningAgent(container.poll, listeners, self.name, job.network, image)


def _require_programs(
    names: list[str], image: str, read: Mapping[str, Path], env: Mapping[str, str], job: AgentJob
) -> None:
    """Look before the agent starts, as it could exit with the status for a missing program."""
    script = 'for name; do command -v "$name" >/dev/null || { echo "$name"; exit 1; }; done'
    argv, log = ["sh", "-c", script, "sh", *names], job.log.with_name("programs.log")
    with docker.container(
        image, argv, read=read, write={}, env=env, limits=job.limits, log=log
    ) as container:
        if wait(container.poll, log, 0, job.limits.output):
            raise UnavailableError(
                f"The devcontainer's image lacks a program that the agent needs: {end_of(log)}."
                f" Install it with `build.dockerfile`, in the devcontainer of {job.card.folder}."
            )


def _listen(path: Path) -> socket.socket:
    try:
        return socket.create_server(str(path), family=socket.AF_UNIX)
    except OSError as error:
        raise SetupError(
            f"The relay cannot listen: {error}. Set TMPDIR to a local folder with a short path."
        ) from None


def _image(software: Software) -> str:
    if software.image:
        return images.pull(software.image)
    if software.dockerfile:
        return images.build(software.folder / software.dockerfile, software.folder, {})
    raise images.ImageError(
        "There is neither a Dockerfile nor an image's name. Add one, or run without an"
        " image, with the argument backend=sandbox."
    )


def _run(grading: Evaluation, software: Software, folders: Folders, paths: Paths) -> Finished:
    image = _image(software)
    command = expand(software.command or images.entry_point(image), paths)
    output = folders["outputDir"]
    log = output.with_suffix(".log")
    output.chmod(0o777)  # A rootless engine runs the container as another user.
    with docker.container(
        image,
        ["sh", "-c", command],
        read={paths[name]: folder for name, folder in folders.items() if folder != output},
        write={paths["outputDir"]: output},
        env={"HOME": "/tmp", **variables(paths)},
        limits=grading.limits,
        log=log,
        on_start=grading.host.clean_up_with,
    ) as container:
        status = wait(container.poll, log, grading.timeout, grading.limits.output)
    return Finished(status, end_of(log), image)


def _devcontainer_image(devcontainer: Devcontainer, card: Card) -> str:
    try:
        if devcontainer.dockerfile is None:
            return images.pull(devcontainer.image or "")
        with tempfile.TemporaryDirectory(prefix="coral-tira-") as folder:
            context = _without_secrets(devcontainer.context, card, Path(folder, "context"))
            return images.build(
                devcontainer.dockerfile, context, devcontainer.build_args, devcontainer.target
            )
    except images.ImageError as error:
        raise SetupError(f"The devcontainer of {card.folder}: {error}") from None


def _without_secrets(context: Path, card: Card, target: Path) -> Path:
    """A copy of the context, which is often the whole task: `COPY . .` must not leak the test."""
    secret = {path.resolve() for path in card.secrets}

    def left_out(folder: str, names: list[str]) -> list[str]:
        return [n for n in names if n in SKIPPED_NAMES or Path(folder, n).resolve() in secret]

    shutil.copytree(context, target, symlinks=True, ignore=left_out)
    return target
