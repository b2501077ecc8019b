"""Have Harbor run one trial of a task folder, and keep its logs."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_coral.errors import InvalidTaskError, SetupError, UnavailableError
from pytest_coral.sdk.coral import arguments
from pytest_coral.sdk.coral.harbor import command
from pytest_coral.sdk.coral.harbor.containers import Lease
from pytest_coral.sdk.coral.harbor.settings import read_environment
from pytest_coral.sdk.coral.harbor.steps import JsonObject, Step, is_plain_file, read_steps
from pytest_coral.sdk.coral.text import cut, decode, end_of, ending
from pytest_coral.sdk.coral.worker.job import Host, Job
from pytest_coral.tasks.files import bytes_digest, cache_folder, write_atomic

HARBOR_VERSION = "0.26.0"
_SCRIPT = Path(command.__file__).with_name("trial.py")
_MAX_LOG_BYTES = 16 * 2**20
_MAX_LOGS_BYTES = 128 * 2**20
_MAX_LOGS = 2000


@dataclass(frozen=True)
class Trial:
    """A trial that got as far as starting its agent."""

    folder: Path
    result: JsonObject
    """Harbor's `result.json`. Empty if the trial ended Harbor itself."""
    notes: JsonObject
    """What `sdk/coral/harbor/trial.py` saw."""
    steps: list[Step]

    @property
    def timed_out(self) -> bool:
        return bool(self.notes.get("timed_out"))


class Trials:
    """Runs the trials of one grading."""

    def __init__(self, job: Job, host: Host) -> None:
        self._job, self._host = job, host
        args = job["config"]["args"]
        try:
            name = arguments.text(args, "environment") or "docker"
            self.environment, self._modules = read_environment(name, Path(job["cwd"]))
            self._environment_kwargs = arguments.mapping(args, "environment_kwargs")
            self.agent_options = {
                "model_name": arguments.text(args, "model"),
                "kwargs": arguments.mapping(args, "agent_kwargs"),
            }
        except ValueError as error:
            raise InvalidTaskError(str(error)) from None

    def run(
        self,
        agent: Mapping[str, object],
        timeout: float,
        logs: Path,
        *,
        list_files: bool = False,
        may_plant: bool = False,
    ) -> Trial:
        """`agent` is Harbor's configuration of it. Raises NoScoreError if it never started.

        The notes get the `files` that the agent wrote, with `list_files`; and the start of a test
        report that it `planted`, with `may_plant`.
        """
        temp = Path(self._job["temp"])
        lease = Lease(cache_folder() / "harbor/leases", temp, self._host.clean_up_with)
        trials, log = temp / "trials", temp / f"{lease.name}.log"
        notes_file = temp / f"{lease.name}.json"
        config = {
            "task": {"path": self._job["task_folder"]},
            "trial_name": lease.name,
            "trials_dir": str(trials),
            "agent": agent,
            "environment": self._environment_config(),
        }
        request = {"config": config, "timeout": timeout, "notes": str(notes_file)}
        request |= {"list_files": list_files, "may_plant": may_plant}
        argv = [_harbors_python(), "-P", str(_SCRIPT), json.dumps(request)]
        with log.open("wb") as output:
            env = command.variables([self._modules])
            status = lease.start(argv, temp, env, output).wait()
        lease.end(uses_docker=self.environment == "docker")
        folder = trials / lease.name
        _keep_logs(folder, logs)
        notes = _read(notes_file)
        if status == -signal.SIGALRM:
            notes["timed_out"] = True
        result = _read(folder / "result.json")
        if not notes.get("started"):
            raise _why_not_started(notes, result, status, log)
        if not result:
            error = f"Harbor {ending(status)}: {end_of(log, 1000)}"
            return Trial(folder, result, notes, [Step("", {}, error, False, "")])
        return Trial(folder, result, notes, read_steps(folder, result))

    def _environment_config(self) -> dict[str, object]:
        name = "__main__:QuickDocker" if self.environment == "docker" else self.environment
        return {"import_path" if ":" in name else "type": name, "kwargs": self._environment_kwargs}


def _harbors_python() -> str:
    """Install Harbor, and note where: uvx needs longer to find it than Harbor does to start."""
    argv = command.uvx(HARBOR_VERSION, ["python", "-c", "import sys; print(sys.executable)"])
    key = bytes_digest(json.dumps([shutil.which("uvx"), argv]).encode())
    note = cache_folder() / "harbor/installs" / key[-32:]
    if not (note.exists() and os.access(note.read_text(), os.X_OK)):
        done = subprocess.run(argv, cwd=os.sep, env=command.variables([]), capture_output=True)
        if done.returncode:
            cause = cut(decode(done.stderr), 2000)
            raise UnavailableError(f"Harbor cannot be installed. {command.needs()}\n{cause}")
        write_atomic(note, done.stdout.strip())
    return note.read_text()


def _read(file: Path) -> JsonObject:
    with suppress(FileNotFoundError, ValueError):  # Harbor may have been killed as it wrote
        data: JsonObject = json.loads(file.read_bytes())
        return data
    return {}


def _why_not_started(notes: JsonObject, result: JsonObject, status: int, log: Path) -> Exception:
    if notes.get("refused") == "invalid_task":
        why = cut(notes["why"], 2000)
        return InvalidTaskError(f"Harbor refuses this task. Correct task.toml or its files: {why}")
    if notes.get("refused"):
        return UnavailableError(f"Harbor cannot run this trial: {cut(notes['why'], 2000)}")
    if not result:
        return UnavailableError(f"Harbor cannot run here: it {ending(status)}.\n{end_of(log)}")
    part = "agent's container" if result["agent_setup"] is None else "agent"
    cause = read_steps(log.parent, result)[-1].error or "Harbor gives no cause."
    error = SetupError(f"Harbor could not set up the {part}. {without_command(cause)}")
    # To set up a script is to copy the submission's own files.
    error.is_unclear = part == "agent" and result["agent_info"]["name"] == "script"
    return error


def without_command(error: str) -> str:
    """Harbor's message about Compose, less the long command line that hides its cause."""
    start, _, rest = error.partition(" Command: ")
    cause = rest.partition(" Stdout: ")[2].removesuffix(". Stderr: None. ")
    return cut(f"{start}\n{cause}".strip(), 3000)


def _keep_logs(source: Path, target: Path) -> None:
    """Copy plain files, within limits: the container decided what is in this folder."""
    room, kept = _MAX_LOGS_BYTES, 0
    for folder, subfolders, names in os.walk(source):
        subfolders.sort(key=lambda name: name != "verifier")
        if folder.count(os.sep) > str(source).count(os.sep) + 16:
            subfolders.clear()
        for file in filter(is_plain_file, (Path(folder, name) for name in names)):
            if room <= 0 or kept == _MAX_LOGS:
                return
            kept += 1
            copy = target / file.relative_to(source)
            with suppress(OSError), file.open("rb") as stream:  # its path may be too long
                stream.seek(max(0, file.stat().st_size - _MAX_LOG_BYTES))
                copy.parent.mkdir(parents=True, exist_ok=True)
                room -= copy.write_bytes(stream.read(_MAX_LOG_BYTES))
