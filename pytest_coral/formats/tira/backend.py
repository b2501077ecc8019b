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
from pytest_coral.formats.tira.software import OverLimitError, Software
from pytest_coral.sdk.coral.sandbox.runner import Runner
from pytest_coral.sdk.coral.text import size, timed_out
from pytest_coral.tasks.model import Limits

RELAY_PORT = 18400
"""Where the model is, on an agent's private loopback."""

Network = Literal["none", "model_only", "open"]


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """One grading of software, as the back ends need it."""

    workspace: Path
    temp: Path
    """A folder of the grader's own, which the software cannot see."""
    logs: Path
    command: str | None
    """The argument that replaces the software's command."""
    timeout: float
    limits: Limits
    runner: Runner
    clean_up_with: Callable[[list[str]], None]
    """Names a command to run if the worker is killed."""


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


@dataclass(frozen=True, kw_only=True)
class RunningAgent:
    poll: Callable[[], int | None]
    listeners: Sequence[socket.socket]
    """Where its requests for the model arrive."""
    sandbox: str | None
    network: Network
    image: str | None = None


class Backend(Protocol):
    @property
    def name(self) -> str:
        """The value of the argument `backend` that chooses it."""

    def start_agent(self, job: AgentJob) -> AbstractContextManager[RunningAgent]:
        """Start an agent. When the block ends, nothing of it is left running."""

    def run_software(
        self, evaluation: Evaluation, software: Software, inputs: Path, output: Path
    ) -> Finished:
        """Run a submission's command, with no network and no other data than the inputs."""

    def run_evaluator(
        self, evaluation: Evaluation, evaluator: Software, truths: Path, run: Path, output: Path
    ) -> Finished:
        """Run the card's own evaluator, out of the submission's reach."""


def wait(poll: Callable[[], int | None], log: Path, seconds: float, most_output: int) -> int:
    """Wait for a status, within limits of time (0 is none) and of the log's size."""
    deadline = time.monotonic() + seconds
    while True:
        status = poll()
        if log.stat().st_size > most_output:
            raise OverLimitError(f"It printed more than {size(most_output)}.")
        if status is not None:
            return status
        if seconds and time.monotonic() > deadline:
            raise OutOfTimeError(timed_out(seconds))
        time.sleep(0.02)
