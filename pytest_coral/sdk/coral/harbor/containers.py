"""Remove the containers that a killed Harbor leaves, and no others.

Each Harbor process holds a lock on a file, its lease. The lease's name is in the labels of its
containers, as part of its TMPDIR. So a lease that nobody holds names containers that are left over.

The host runs this file as a script, with a lease's path, after it has killed a worker.
"""

from __future__ import annotations

import fcntl
import json
import os
import signal
import subprocess
import sys
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

_PROJECT = "com.docker.compose.project"
_ENGINE_VARIABLES = ("DOCKER_HOST", "DOCKER_CONTEXT")


class Lease:
    """One Harbor process, and the containers that it starts."""

    def __init__(self, folder: Path, temp: Path, clean_up_with: Callable[[list[str]], None]):
        """`folder` holds the leases of all runs. Those that have ended are cleared up first."""
        folder.mkdir(parents=True, exist_ok=True)
        for other in folder.glob("coral-*"):
            _remove_if_ended(other)
        self.name = f"coral-{uuid.uuid4().hex[:12]}"
        self._file, self._temp = folder / self.name, temp / self.name
        self._temp.mkdir()
        clean_up_with([sys.executable, "-I", __file__, str(self._file)])

    def start(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], log: IO[bytes]
    ) -> subprocess.Popen[bytes]:
        draft = self._file.with_name(f".{self.name}")  # so that no other run finds it unlocked
        with draft.open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            draft.rename(self._file)
            process = subprocess.Popen(
                argv,
                cwd=cwd,
                env={**env, "TMPDIR": str(self._temp)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                pass_fds=[lock.fileno()],
                process_group=0,
            )
            json.dump({"group": process.pid, "engine": _engine()}, lock)
        return process

    def end(self, *, uses_docker: bool) -> None:
        """Call this once Harbor has exited. As a rule, it has removed its containers itself."""
        if not uses_docker or _remove_containers(self.name):
            self._file.unlink(missing_ok=True)


def _engine() -> list[str | None]:
    return [os.environ.get(name) for name in _ENGINE_VARIABLES]


def _is_held(lease: IO[str]) -> bool:
    try:
        fcntl.flock(lease, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def _remove_if_ended(file: Path) -> None:
    with suppress(FileNotFoundError), file.open() as lease:  # another run may be doing the same
        if _is_held(lease):
            return
        engine = json.loads(lease.read() or "{}").get("engine", _engine())
        if engine == _engine() and _remove_containers(file.name):
            file.unlink()


def _docker(*words: str) -> list[str]:
    done = subprocess.run(
        ["docker", *words],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=60,
        check=True,
    )
    return done.stdout.splitlines()


def _remove_containers(name: str) -> bool:
    """Remove a lease's Compose projects. Return whether the engine is now known to have none."""
    labels = f'{{{{.Label "{_PROJECT}"}}}} {{{{.Label "{_PROJECT}.config_files"}}}}'
    try:
        listed = _docker("ps", "--all", f"--filter=label={_PROJECT}", f"--format={labels}")
        for project in {line.split()[0] for line in listed if name in line}:
            _docker("compose", f"--project-name={project}", "down", "--timeout=0", "--volumes")
            if built := _docker("images", f"{project}-*", "--format={{.Repository}}"):
                _docker("rmi", *built)
    except FileNotFoundError:  # with no `docker` command, there were no containers
        return True
    except subprocess.SubprocessError:
        return False
    return True


def _stop(file: Path) -> None:
    """The lease is kept for the next run: the engine may still be making a container."""
    with suppress(FileNotFoundError, ProcessLookupError, ValueError), file.open() as lease:
        if _is_held(lease):  # so the group's number has not been given to another
            os.killpg(json.load(lease)["group"], signal.SIGKILL)
    _remove_containers(file.name)


if __name__ == "__main__":
    _stop(Path(sys.argv[1]))
