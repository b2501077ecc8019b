"""A run's folder: where everything lies, who may touch it, and whether a supervisor has it."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from pytest_coral.agents.attempts import Attempts
from pytest_coral.agents.records import read_record, write_record
from pytest_coral.agents.repository import Repository
from pytest_coral.agents.state import LIVE, RunState
from pytest_coral.engine import locks
from pytest_coral.errors import UsageError


@dataclass(frozen=True)
class Run:
    root: Path

    @property
    def id(self) -> str:
        return self.root.name

    @property
    def private(self) -> Path:
        """The history and the launch record. Agents see only `public` and their own part."""
        return self.root / ".coral"

    @property
    def public(self) -> Path:
        """Every agent reads this, and writes only its `notes` and `skills`."""
        return self.private / "public"

    @property
    def state_file(self) -> Path:
        return self.public / "state.json"

    @property
    def lock_file(self) -> Path:
        """Locked for as long as the supervisor lives, and touched for as long as it works."""
        return self.public / "supervisor.lock"

    @cached_property
    def repository(self) -> Repository:
        return Repository(self.root / "repo.git")

    @cached_property
    def attempts(self) -> Attempts:
        return Attempts(self.public / "attempts")

    def copy(self, agent: str) -> Path:
        return self.root / "agents" / agent

    def spool(self, agent: str) -> Path:
        return self.private / "spool" / agent

    def home(self, agent: str) -> Path:
        return self.private / "homes" / agent

    def log(self, agent: str) -> Path:
        return self.public / "logs" / f"{agent}.log"

    def eval_logs(self, commit: str) -> Path:
        return self.public / "eval_logs" / commit

    def state(self) -> RunState:
        """The published state, corrected where the supervisor died without a last word."""
        supervised = self.is_supervised()
        state = read_record(self.state_file, RunState.from_dict)
        if state.state in LIVE and not (supervised or self.is_supervised()):
            state.state, state.reason = "interrupted", "The supervisor is gone."
            state.dashboard = state.pid = None
            for agent in state.agents:
                agent.state = "stopped"
        return state

    def publish(self, state: RunState) -> None:
        write_record(self.state_file, asdict(state))

    def is_supervised(self) -> bool:
        """A lock tells this even inside a sandbox that has process numbers of its own."""
        return locks.is_taken(self.lock_file)

    @contextmanager
    def supervised(self) -> Iterator[None]:
        """Be the run's one supervisor."""
        deadline = time.monotonic() + 1  # Those who ask after us hold the lock for a moment.
        while (lock := locks.take(self.lock_file, wait=False)) is None:
            if time.monotonic() > deadline:
                raise UsageError(f"run {self.id} is still going. `coral stop` ends it.")
            time.sleep(0.02)
        try:
            os.ftruncate(lock, 0)
            os.write(lock, str(os.getpid()).encode())
            yield
        finally:
            locks.release(lock)

    def supervisor_pid(self) -> int | None:
        """From the lock, since the state may still name a supervisor that was killed."""
        text = self.lock_file.read_text() if self.is_supervised() else ""
        return int(text) if text.isdigit() else None

    def beat(self) -> None:
        os.utime(self.lock_file)
