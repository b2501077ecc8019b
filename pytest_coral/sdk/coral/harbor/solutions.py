"""What a task's own solution got, kept so that it is graded once for each version of the task."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from .steps import Step

_PASS_LASTS_S = 86400


class SolutionRecord:
    """A pass lasts for a day. A failure lasts for one run, as the machine may be its cause."""

    def __init__(self, cache: Path, run: str, version: object) -> None:
        """`version` is JSON data that changes whenever the solution's result may."""
        key = json.dumps([version, os.environ.get("DOCKER_HOST")], sort_keys=True)
        self._file = cache / "solutions" / hashlib.sha256(key.encode()).hexdigest()[:32]
        self._file.parent.mkdir(parents=True, exist_ok=True)
        self._run = run

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Make other gradings wait for this one's trial, and not run their own."""
        with self._file.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def read(self, *, this_run: bool = False) -> list[Step] | None:
        with suppress(OSError, ValueError, KeyError, TypeError):  # a cache may hold anything
            record = json.loads(self._file.read_bytes())
            steps = [Step(**step) for step in record["steps"]]
            is_fresh = time.time() - self._file.stat().st_mtime < _PASS_LASTS_S
            if record["run"] == self._run:
                return steps
            if is_fresh and not this_run and all((step.reward or 0) >= 1 for step in steps):
                return steps
        return None

    def write(self, steps: Sequence[Step]) -> None:
        draft = self._file.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps({"run": self._run, "steps": list(map(asdict, steps))}))
        draft.replace(self._file)
