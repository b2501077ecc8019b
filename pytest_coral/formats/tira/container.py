"""The back end for machines with a container engine: the devcontainer, and the software's image."""

from __future__ import annotations

import contextlib
import shutil
import socket
import tempfile
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from pytest_coral.errors import SetupError, UnavailableError
from pytest_coral.formats.tira import docker
from pytest_coral.formats.tira.backend import AgentJob, Evaluation, Finished, RunningAgent, wait
from pytest_coral.formats.tira.card import Card
from pytest_coral.formats.tira.devcontainer import Devcontainer
from pytest_coral.formats.tira.relay import RELAY_PORT
from pytest_coral.formats.tira.software import Folders, Paths, Software, expand, variables
from pytest_coral.sdk.coral.docker import engine_problem
from pytest_coral.sdk.coral.text import end_of
from pytest_coral.tasks.files import SKIPPED_NAMES

_ENGINE_FAILED = 125
_NOT_FOUND = 127
_SOFTWARE_PATHS = {"inputDataset": "/tira-data/input", "outputDir": "/tira-data/output"}
_EVALUATOR_PATHS = {
    "inputDataset": "/tira-data/input_truth",
    "inputRun": "/tira-data/input-run",
    "outputDir": "/tira-data/eval_output",
}


class Containers:
    name = "container"

    def run_software(self, grading: Evaluation, software: Software, folders: Folders) -> Finished:
        # Ask now: once the build has begun, the submission's Dockerfile can fake any failure.
        if problem := engine_problem():
            grading.runner.note_error(depends_on_submission=False)
            raise UnavailableError(f"The container back end needs Docker: {problem}")
        grading.runner.note_received()
        return _run(grading, software, folders, _SOFTWARE_PATHS)

    def run_evaluator(self, grading: Evaluation, evaluator: Software, folders: Folders) -> Finished:
        try:
            return _run(grading, evaluator, folders, _EVALUATOR_PATHS)
        except docker.ImageError as error:
            raise SetupError(f"The card's evaluator: {error}") from None

    @contextlib.contextmanager
    def start_agent(self, job: AgentJob) -> Iterator[RunningAgent]:
        """Paths are the same inside as outside, so that a runtime's command works in both."""
        image = _devcontainer_image(job.devcontainer, job.card)
        turn = job.turn_at(RELAY_PORT)
        invocation = job.runtime.invocation(turn)
        passed = (*invocation.inherit, *turn.options.get("env", ()))
        env = {k: v for k, v in turn.environ.items() if any(fnmatchcase(k, p) for p in passed)}
        env = {**job.devcontainer.env, **env, "HOME": str(job.home), **invocation.env}
        argv, read = invocation.argv, list(invocation.read)
        with contextlib.ExitStack() as stack:
            listeners = []
            if job.relay:
                path, bridge = job.log.with_suffix(".sock"), Path(__file__).with_name("bridge.py")
                listeners.append(stack.enter_context(socket.socket(socket.AF_UNIX)))
                listeners[0].bind(str(path))
                listeners[0].listen()
                argv = ["python3", "-I", str(bridge), str(RELAY_PORT), str(path), *argv]
                read += [bridge, path]
            process = stack.enter_context(
                docker.container(
                    image,
                    argv,
                    read={str(path): path for path in read},
                    write={str(path): path for path in (turn.workspace, job.home)},
                    env=env,
                    limits=job.limits,
                    log=job.log,
                    cwd=turn.workspace,
                )
            )
            yield RunningAgent(process.poll, listeners, self.name, job.network, image)
            if process.returncode in (_ENGINE_FAILED, _NOT_FOUND):
                raise UnavailableError(
                    f"The agent did not start in the devcontainer, whose image must hold"
                    f" `{invocation.argv[0]}` and `python3`:\n{end_of(job.log)}"
                )


def _run(grading: Evaluation, software: Software, folders: Folders, paths: Paths) -> Finished:
    if software.image:
        image = docker.pull(software.image)
    elif software.dockerfile:
        image = docker.build(software.folder / software.dockerfile, software.folder, {})
    else:
        raise docker.ImageError(
            "There is neither a Dockerfile nor an image's name. Add one, or run without an"
            " image, with the argument backend=sandbox."
        )
    command = expand(software.command or docker.entry_point(image), paths)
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
    ) as process:
        status = wait(process.poll, log, grading.timeout, grading.limits.output)
    if status == _ENGINE_FAILED:
        # A command can exit with this status itself, and must not get out of a loss that way.
        raise SetupError(f"The container did not start, or exited with {status}:\n{end_of(log)}")
    return Finished(status, end_of(log), image)


def _devcontainer_image(devcontainer: Devcontainer, card: Card) -> str:
    try:
        if devcontainer.dockerfile is None:
            return docker.pull(devcontainer.image or "")
        with tempfile.TemporaryDirectory(prefix="coral-tira-") as folder:
            context = _without_secrets(devcontainer.context, card, Path(folder, "context"))
            return docker.build(
                devcontainer.dockerfile, context, devcontainer.build_args, devcontainer.target
            )
    except docker.ImageError as error:
        raise SetupError(f"The devcontainer of {card.folder}: {error}") from None


def _without_secrets(context: Path, card: Card, target: Path) -> Path:
    """A copy of the context, which is often the whole task: `COPY . .` must not leak the test."""
    secret = {path.resolve() for path in card.secrets}

    def left_out(folder: str, names: list[str]) -> list[str]:
        return [n for n in names if n in SKIPPED_NAMES or Path(folder, n).resolve() in secret]

    shutil.copytree(context, target, symlinks=True, ignore=left_out)
    return target
