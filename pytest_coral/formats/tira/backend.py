"""What both back ends do: start an agent, run its software, and run a card's own evaluator."""

from __future__ import annotations

import socket
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Protocol

from pytest_coral.agents.runtimes.protocol import Runtime, Turn
from pytest_coral.errors import OutOfTimeError
from pytest_coral.formats.tira.card import Card
from pytest_coral.formats.tira.devcontainer import Devcontainer
from pytest_coral.formats.tira.relay import Relay
from pytest_coral.formats.tira.software import Folders, OverLimitError, Software
from pytest_coral.sdk.coral.sandbox.runner import Runner
from pytest_coral.sdk.coral.text import size, timed_out
from pytest_coral.sdk.coral.worker.job import Host
from pytest_coral.tasks.model import Limits

Network = Literal["none", "model_only", "open"]


@dataclass(frozen=True)
class Evaluation:
    """One grading of software, as the back ends need it."""

    timeout: float
    limits: Limits
    runner: Runner
    host: Host


@dataclass(frozen=True)
class Finished:
    status: int
    output: str
    image: str | None = None


@dataclass(frozen=True, kw_only=True)
class AgentJob:
    card: Card
    devcontainer: Devcontainer
    runtime: Runtime
    turn: Turn
    home: Path
    log: Path
    relay: Relay | None
    limits: Limits

    def turn_at(self, port: int) -> Turn:
        """The turn, with the relay on this port in place of the model."""
        if self.relay is None:
            return self.turn
        return replace(self.turn, options={**self.turn.options, "base_url": self.relay.url(port)})

    @property
    def network(self) -> Network:
        """What the agent can reach, if its network is private."""
        return "model_only" if self.relay else "none"


@dataclass(frozen=True)
class RunningAgent:
    poll: Callable[[], int | None]
    listeners: Sequence[socket.socket]
    """Where its requests for the model arrive."""
    sandbox: str | None
    network: Network
    image: str | None = None


class Backend(Protocol):
    name: str
    """The value of the argument `backend` that chooses it."""

    def start_agent(self, job: AgentJob) -> AbstractContextManager[RunningAgent]:
        """Start an agent. When the block ends, nothing of it is left running."""

    def prepare_evaluator(self, evaluator: Software) -> Software:
        """Get what it needs before the submission runs, which then cannot have caused a failure."""

    def run_software(self, grading: Evaluation, software: Software, folders: Folders) -> Finished:
        """Run a submission's command, with no network and no other data than the inputs."""

    def run_evaluator(self, grading: Evaluation, evaluator: Software, folders: Folders) -> Finished:
        """Run the card's own evaluator, out of the submission's reach."""


def wait(poll: Callable[[], int | None], log: Path, seconds: float, max_output: int) -> int:
    """Wait for a status, within limits of time (0 is none) and of the log's size."""
    deadline = time.monotonic() + seconds
    while True:
        status = poll()
        if log.stat().st_size > max_output:
            raise OverLimitError(f"It printed more than {size(max_output)}.")
        if status is not None:
            return status
        if seconds and time.monotonic() > deadline:
            raise OutOfTimeError(timed_out(seconds))
        time.sleep(0.02)
