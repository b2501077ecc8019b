"""The back end for machines with no container engine: our own sandbox, and no image."""

from __future__ import annotations

import contextlib
import os
import re
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_coral.agents.runtimes.launch import prepare_launch
from pytest_coral.engine import variables as host_variables
from pytest_coral.engine.confine import confined
from pytest_coral.errors import UnavailableError
from pytest_coral.formats.tira import template
from pytest_coral.formats.tira.backend import (
    RELAY_PORT,
    AgentJob,
    Evaluation,
    Finished,
    RunningAgent,
    wait,
)
from pytest_coral.formats.tira.software import MANIFEST, Software, expand, variables
from pytest_coral.sdk.coral.text import end_of
from pytest_coral.tasks.files import copy_tree

_ABSOLUTE_PATH = re.compile(r"""(?<![^\s'"=])/[\w./-]+""")


@dataclass(frozen=True)
class Sandbox:
    option: str
    """The sandbox option, such as `auto`."""
    name = "sandbox"

    def run_software(
        self, evaluation: Evaluation, software: Software, inputs: Path, output: Path
    ) -> Finished:
        paths = {"inputDataset": str(inputs), "outputDir": str(output)}
        is_all_image = software.image and os.listdir(software.folder) == [MANIFEST]
        if not software.command:
            raise UnavailableError(
                "The command is the image's entry point, and there is no container engine here."
                " Give it with the argument `command`."
            )
        evaluation.runner.start_clock(evaluation.timeout)
        done = evaluation.runner.run(
            _shell(software, paths), env=variables(paths), read=[inputs], write=[output]
        )
        said = (done.stdout + done.stderr).strip()[-4000:]
        if done.returncode and is_all_image:
            raise UnavailableError(
                f"The software is in the image {software.image}, which needs a container"
                f" engine. Without the image its command failed:\n{said}"
            )
        return Finished(done.returncode, said)

    def run_evaluator(
        self, evaluation: Evaluation, evaluator: Software, truths: Path, run: Path, output: Path
    ) -> Finished:
        """It gets its own sandbox: the runner's has packages that the submission chose."""
        paths = {"inputDataset": str(truths), "inputRun": str(run), "outputDir": str(output)}
        folder, log = output.with_suffix(".code"), output.with_suffix(".log")
        folder.mkdir()
        if not evaluator.image:
            copy_tree(evaluator.folder, folder)
        env = host_variables.for_submission(dict(os.environ), [os.path.dirname(sys.executable)])
        limits = evaluation.limits
        with (
            log.open("wb") as file,
            confined(
                _shell(replace(evaluator, folder=folder), paths),
                cwd=folder,
                env={**env, "HOME": str(folder), "TMPDIR": str(folder), **variables(paths)},
                read=[truths, run],
                write=[folder, output],
                sandbox=self.option,
                limits=limits,
                stdout=file,
                stderr=subprocess.STDOUT,
            ) as process,
        ):
            status = wait(process.poll, log, evaluation.timeout, limits.output)
        if status and evaluator.image:
            raise UnavailableError(
                f"The evaluator is in the image {evaluator.image}, which needs a container"
                f" engine. Without the image its command failed:\n{end_of(log)}"
            )
        return Finished(status, end_of(log))

    @contextlib.contextmanager
    def start_agent(self, job: AgentJob) -> Iterator[RunningAgent]:
        """Only namespaces give a private loopback. Without one, a relay needs the real network."""
        level = self._level()
        private = level == "namespaces"
        with contextlib.ExitStack() as stack:
            listeners, port = [], RELAY_PORT
            if job.relay and not private:
                listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0)))]
                port = listeners[0].getsockname()[1]
            is_open = bool(listeners) or level is None
            launch = prepare_launch(job.runtime, job.turn_at(port), job.home)
            process = confined(
                launch.argv,
                cwd=job.turn.workspace,
                env=launch.env,
                read=launch.read,
                write=launch.write,
                hide=[job.card.folder, *job.card.secrets, template.FILES],
                network=is_open,
                sandbox=level or "off",
                stdout=stack.enter_context(job.log.open("ab")),
                stderr=subprocess.STDOUT,
                listen=[port] if job.relay and private else [],
            )
            stack.enter_context(process)
            listeners += [stack.enter_context(each) for each in process.listeners]
            yield RunningAgent(
                poll=process.poll,
                listeners=listeners,
                sandbox=process.level,
                network="open" if is_open else "model_only" if job.relay else "none",
            )

    def _level(self) -> str | None:
        with (
            tempfile.TemporaryDirectory(prefix="coral-tira-") as folder,
            confined(
                ["/bin/sh", "-c", ":"], cwd=Path(folder), env={}, read=[folder], sandbox=self.option
            ) as trial,
        ):
            return trial.level


def _shell(software: Software, paths: dict[str, str]) -> list[str]:
    """The command, with the paths that it has inside its image led to its folder."""

    def in_folder(match: re.Match[str]) -> str:
        parts = Path(match[0]).parts[1:]
        if parts[:1] in (("bin",), ("dev",), ("tmp",), ("usr",)) and os.path.exists(match[0]):
            return match[0]
        tails = (software.folder.joinpath(*parts[n:]) for n in range(len(parts)))
        return str(next((tail for tail in tails if os.path.exists(tail)), match[0]))

    command = _ABSOLUTE_PATH.sub(in_folder, software.command or "")
    for path in (*paths.values(), *([str(software.folder)] * (command != software.command))):
        if not re.fullmatch(r"[\w./+@%:,-]+", path):
            raise UnavailableError(
                f"TIRA puts paths into commands unquoted, and a shell would misread {path!r}."
                " Set TMPDIR to a folder with no space or other special character in its path."
            )
    return ["/bin/sh", "-c", expand(command, paths)]
