"""A run's folder: where each file is, who may write it, and whether a supervisor is running."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from pytest_coral.agents.attempts import AttemptStore
from pytest_coral.agents.repository import Repository
from pytest_coral.agents.state import LIVE, RunState, read_record, write_record
from pytest_coral.engine import locks
from pytest_coral.errors import UsageError


@dataclass(frozen=True)
class AgentRun:
    root: Path

    @property
    def id(self) -> str:
        return self.root.name

    @property
    def private(self) -> Path:
        """The history and the start options. Agents see only `public` and their own part."""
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
        """The supervisor holds a lock on this file, and touches it to show that it is not stuck."""
        return self.public / "supervisor.lock"

    @cached_property
    def repository(self) -> Repository:
        return Repository(self.root / "repo.git")

    @cached_property
    def attempts(self) -> AttemptStore:
        return AttemptStore(self.public / "attempts")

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
        """The published state, corrected if the supervisor died before it could update it."""
        supervised = self.is_supervised()
        state = read_record(self.state_file, RunState)
        if state.state in LIVE and not (supervised or self.is_supervised()):
            state.state, state.reason = "interrupted", "The supervisor is gone."
            state.dashboard = state.pid = None
            for agent in state.agents:
                agent.state = "stopped"
        return state

    def publish(self, state: RunState) -> None:
        write_record(self.state_file, asdict(state))

    def is_supervised(self) -> bool:
        """Asks the lock, since a sandbox with its own PID namespace cannot see the process."""
        return locks.is_taken(self.lock_file)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Hold the lock that makes this process the run's only supervisor."""
        deadline = time.monotonic() + 1  # `is_supervised` holds the lock for a moment too.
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

    def touch_lock(self) -> None:
        os.utime(self.lock_file)
