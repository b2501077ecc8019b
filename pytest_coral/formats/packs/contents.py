"""What the host knows of a pack. A child process loads it, as that runs the pack's code."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pytest_coral.engine import variables
from pytest_coral.errors import InvalidTaskError, NoScoreError, SetupError
from pytest_coral.sdk.coral.text import cut, ending
from pytest_coral.tasks.files import Status, current_status
from pytest_coral.tasks.model import Task

_READING_SECONDS = 600


@dataclass(frozen=True)
class Contents:
    task: Task
    """With its `rule_files` and `data_files`."""
    digests: dict[str, str]
    """By task id."""
    shared_files: list[Path]
    snapshot_files: dict[str, Path]
    """By task id."""
    statuses: dict[Path, Status | None]

    def is_current(self, task: Task, case: str | None) -> bool:
        """Whether no file has changed that this case depends on. None means all."""
        files: Iterable[Path] = self.statuses
        if case in self.snapshot_files:
            files = [*self.shared_files, self.snapshot_files[case]]
        unchanged = _statuses(files).items() <= self.statuses.items()
        return unchanged and task.document == self.task.document


def read_contents(task: Task) -> Contents:
    """Raises InvalidTaskError, or SetupError where the machine is the cause."""
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-c", f"from {__name__} import _answer; _answer()"],
            input=pickle.dumps(task),
            capture_output=True,
            env=variables.for_host_python(variables.current(), 1),
            timeout=task.timeout + _READING_SECONDS,
        )
    except subprocess.TimeoutExpired as error:
        raise InvalidTaskError(
            f"{task.file}: the pack was still loading after {error.timeout:g} s. "
            "Check what its Python files do when they are imported."
        ) from None
    except OSError as error:
        raise SetupError(f"This machine could not start Python to read a pack: {error}.") from None
    if not done.stdout:
        printed = cut(done.stderr.decode(errors="replace"), 4000)
        raise InvalidTaskError(
            f"{task.file}: the process that loads the pack {ending(done.returncode)}. Check what "
            f"its Python files do when they are imported.\n{printed}"
        )
    answer: Contents | NoScoreError = pickle.loads(done.stdout)
    if isinstance(answer, NoScoreError):
        raise answer
    return answer


def _answer() -> None:
    with open(os.dup(1), "wb") as to_host:
        os.dup2(2, 1)  # the pack's code may print
        try:
            pickle.dump(_read(pickle.load(sys.stdin.buffer)), to_host)
        except NoScoreError as error:
            pickle.dump(error, to_host)
    os._exit(0)  # a plain exit would wait for any thread that the pack has started


def _read(task: Task) -> Contents:
    from pytest_coral.formats.packs.load import load_pack

    pack = load_pack(task)
    shared = [file for path in pack.task.rule_files for file in (path, *path.rglob("*"))]
    shared += pack.task.data_files
    digests = {name: each.digest for name, each in pack.tasks.items()}
    snapshots = {name: each.snapshot.file for name, each in pack.tasks.items()}
    statuses = _statuses({*shared, *snapshots.values()})
    return Contents(pack.task, digests, shared, snapshots, statuses)


def _statuses(paths: Iterable[Path]) -> dict[Path, Status | None]:
    return {path: current_status(path) for path in paths}
