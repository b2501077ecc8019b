"""The small versioned JSON files of a run, and the state that the supervisor publishes in one."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import msgspec

from pytest_coral.errors import UnavailableError, UsageError
from pytest_coral.tasks.files import read_text, write_atomic
from pytest_coral.tasks.model import Direction

SCHEMA = 1
T = TypeVar("T")
LIVE = ("starting", "running", "stopping")


@dataclass
class AgentState:
    id: str
    runtime: str
    model: str | None = None
    state: str = "waiting"
    """waiting, working, evaluating, rate_limited, stalled, restarting, paused, failed, stopped."""
    restarts: int = 0
    session: str | None = None
    activity: str = ""
    """The last thing that it said or did."""


@dataclass
class RunState:
    task: str
    direction: Direction
    seed_commit: str
    started_at: str
    state: str = "starting"
    """One of `LIVE`; or finished, stopped, failed, or interrupted where the supervisor died."""
    reason: str = ""
    seed_score: float | None = None
    seed_grader: str | None = None
    """The version of the grader that gave `seed_score`."""
    elapsed_s: float = 0.0
    """The time that agents have been running, over every resume."""
    stop: dict[str, int | float | None] = field(default_factory=dict)
    agents: list[AgentState] = field(default_factory=list)
    sandbox: str | None = None
    unconfined: bool = False
    """Agents run with no sandbox. Until one has started, neither this nor `sandbox` is set."""
    dashboard: str | None = None
    pid: int | None = None


def write_record(path: Path, data: Mapping[str, object]) -> None:
    try:
        write_atomic(path, json.dumps({"schema": SCHEMA, **data}, indent=1, allow_nan=False) + "\n")
    except OSError as error:
        raise UnavailableError(
            f"{path}: cannot be written ({error.strerror}). Make room, then `coral resume`."
        ) from None


def read_record(path: Path, record: type[T]) -> T:
    """Fields that the dataclass lacks are skipped, since a later release may have added them."""
    try:
        data = json.loads(read_text(path), parse_float=_finite, parse_constant=_finite)
        if data["schema"] > SCHEMA:
            raise UsageError(f"{path}: a newer pytest-coral wrote this run. Upgrade to read it.")
        return msgspec.convert(
            data, record, dec_hook=lambda kind, v: Path(v) if kind is Path else v
        )
    except (msgspec.ValidationError, ValueError, TypeError, KeyError, RecursionError) as error:
        raise UsageError(
            f"{path}: this file is damaged ({type(error).__name__}: {error}). Restore it, or if it"
            " is an attempt, move it away."
        ) from None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a finite number")
    return number
