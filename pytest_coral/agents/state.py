"""What the supervisor publishes about a run, for `coral status`, the dashboard and `resume`."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

from pytest_coral.data import known_fields
from pytest_coral.tasks.model import Direction

LIVE = ("starting", "running", "stopping")


@dataclass
class AgentState:
    id: str
    runtime: str
    model: str | None = None
    state: str = "waiting"
    """waiting, working, evaluating, stalled, restarting, paused, failed or stopped."""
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
    stop: dict[str, float | None] = field(default_factory=dict)
    agents: list[AgentState] = field(default_factory=list)
    sandbox: str | None = None
    dashboard: str | None = None
    pid: int | None = None

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> RunState:
        """Fields that a later release added are passed over."""
        agents = [AgentState(**known_fields(AgentState, agent)) for agent in data["agents"]]
        state = cls(**{**known_fields(cls, data), "agents": agents})
        if state.direction not in ("maximize", "minimize"):
            raise ValueError(f"the direction is {state.direction!r}")
        if not math.isfinite(state.elapsed_s + (state.seed_score or 0)):
            raise ValueError("a number is not finite")
        return state
