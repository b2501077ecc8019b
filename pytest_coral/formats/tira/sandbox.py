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
    AgentJob,
    Evaluation,
    Finished,
    Network,
    RunningAgent,
    wait,
)
from pytest_coral.formats.tira.relay import RELAY_PORT
from pytest_coral.formats.tira.software import MANIFEST, Folders, Paths, Software, expand, variables
from pytest_coral.sdk.coral.text import end_of
from pytest_coral.tasks.files import copy_tree

_ABSOLUTE_PATH = re.compile(r"""(?<![^\s'"=])/[\w./-]+""")


@dataclass(frozen=True)
class Sandbox:
    option: str
    """The sandbox option, such as `auto`."""
    name = "sandbox"

    def prepare_evaluator(self, evaluator: Software) -> Software:
        return evaluator

    def run_software(self, grading: Evaluation, software: Software, folders: Folders) -> Finished:
        paths = {name: str(folder) for name, folder in folders.items()}
        inputs, output = folders["inputDataset"], folders["outputDir"]
        is_all_image = software.image and os.listdir(software.folder) == [MANIFEST]
        if not software.command:
            raise UnavailableError(
                "The command is the image's entry point, and there is no container engine here."
                " Give it with the argument `command`."
            )
        grading.runner.start_clock(grading.timeout)
        done = grading.runner.run(
            _shell(software, paths), env=variables(paths), read=[inputs], write=[output]
        )
        printed = (done.stdout + done.stderr).strip()[-4000:]
        if done.returncode and is_all_image:
            raise UnavailableError(
                f"The software is in the image {software.image}, which needs a container"
                f" engine. Without the image its command failed:\n{printed}"
            )
        return Finished(done.returncode, printed)

    def run_evaluator(self, grading: Evaluation, evaluator: Software, folders: Folders) -> Finished:
        """It gets its own sandbox: the runner's has packages that the submission chose."""
        paths = {name: str(folder) for name, folder in folders.items()}
        output = folders["outputDir"]
        folder, log = output.with_suffix(".code"), output.with_suffix(".log")
        folder.mkdir()
        if not evaluator.image:
            copy_tree(evaluator.folder, folder)
        env = host_variables.for_submission(dict(os.environ), [os.path.dirname(sys.executable)])
        with (
            log.open("wb") as file,
            confined(
                _shell(replace(evaluator, folder=folder), paths),
                cwd=folder,
                env={**env, "HOME": str(folder), "TMPDIR": str(folder), **variables(paths)},
                read=[folders["inputDataset"], folders["inputRun"]],
                write=[folder, output],
                sandbox=self.option,
                limits=grading.limits,
                stdout=file,
                stderr=subprocess.STDOUT,
            ) as process,
        ):
            status = wait(process.poll, log, grading.timeout, grading.limits.output)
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
            network: Network = "open" if is_open else job.network
            yield RunningAgent(process.poll, listeners, process.level, network)

    def _level(self) -> str | None:
        with (
            tempfile.TemporaryDirectory(prefix="coral-tira-") as folder,
            confined(
                ["/bin/sh", "-c", ":"], cwd=Path(folder), env={}, read=[folder], sandbox=self.option
            ) as trial,
        ):
            return trial.level


def _shell(software: Software, paths: Paths) -> list[str]:
    """The command, with each path of its image replaced by the matching file in its folder."""

    def in_folder(match: re.Match[str]) -> str:
        parts = Path(match[0]).parts[1:]
        if parts[:1] in (("bin",), ("dev",), ("tmp",), ("usr",)) and os.path.exists(match[0]):
            return match[0]
        tails = (software.folder.joinpath(*parts[n:]) for n in range(len(parts)))
        return str(next((tail for tail in tails if os.path.exists(tail)), match[0]))

    command = _ABSOLUTE_PATH.sub(in_folder, software.command or "")
    inserted = list(paths.values())
    if command != software.command:
        inserted.append(str(software.folder))
    for path in inserted:
        if not re.fullmatch(r"[\w./+@%:,-]+", path):
            raise UnavailableError(
                f"TIRA puts paths into commands unquoted, and a shell would misread {path!r}."
                " Set TMPDIR to a folder with no space or other special character in its path."
            )
    return ["/bin/sh", "-c", expand(command, paths)]
