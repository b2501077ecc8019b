"""A run as plain data and as text for a terminal. Control characters are escaped."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict

from pytest_coral.agents.attempts import SHORT_HASH, best_of, comparable, is_grader_error, is_real
from pytest_coral.agents.run import AgentRun
from pytest_coral.agents.state import RunState
from pytest_coral.reports.tables import Table
from pytest_coral.reports.terminal import table_lines
from pytest_coral.reports.text import plain
from pytest_coral.results.items import count, show_score
from pytest_coral.results.scoring import UNCLEAR_WARNING
from pytest_coral.sdk.coral.types import Attempt


def summarize(run: AgentRun, state: RunState, attempts: Sequence[Attempt]) -> dict[str, object]:
    """What `coral status --json` prints, and the dashboard shows."""
    best = best_of(comparable(attempts), state.direction)
    agents = []
    for agent in state.agents:
        made, score = _progress(agent.id, state, attempts)
        fields = {key: value for key, value in asdict(agent).items() if key != "session"}
        agents.append({**fields, "attempts": made, "best_score": score})
    return {
        "run": run.id,
        **asdict(state),
        "seed_score": _seed_score(state, best),
        "agents": agents,
        "attempts": len(attempts),
        "real_attempts": sum(map(is_real, attempts)),
        "pending": sum(attempt.status == "pending" for attempt in attempts),
        "best": best.to_dict() if best else None,
    }


def status_lines(
    run: AgentRun, state: RunState, attempts: Sequence[Attempt], width: int
) -> list[str]:
    minutes, seconds = divmod(round(state.elapsed_s), 60)
    totals = f"{minutes}m {seconds:02}s, {count(len(attempts), 'attempt')}"
    if pending := sum(attempt.status == "pending" for attempt in attempts):
        totals += f", {pending} pending"
    lines = [f"{state.task}, run {run.id}: {state.state} ({totals})", state.reason]
    if best := best_of(comparable(attempts), state.direction):
        line = f"Best: {show_score(best.score)} by {best.agent_id}, {best.commit_hash[:SHORT_HASH]}"
        if (seed := _seed_score(state, best)) is not None:
            line += f" (seed: {show_score(seed)})"
        lines.append(line)
    if state.dashboard:
        lines.append(f"Dashboard: {state.dashboard}")
    headings = ["agent", "runtime", "state", "attempts", "best", "restarts", "last said"]
    rows = []
    for agent in state.agents:
        made, score = _progress(agent.id, state, attempts)
        runtime = f"{agent.runtime} {agent.model or ''}".strip()
        figures = str(made), show_score(score), str(agent.restarts)
        rows.append([agent.id, runtime, agent.state, *figures, agent.activity])
    table = ["", *table_lines(Table("", headings, rows), width=width)] if rows else []
    return [plain(line) for line in lines if line] + table


def _progress(agent: str, state: RunState, attempts: Sequence[Attempt]) -> tuple[int, float | None]:
    """How many attempts an agent has made, and its best score."""
    best = best_of((a for a in comparable(attempts) if a.agent_id == agent), state.direction)
    return sum(a.agent_id == agent for a in attempts), best.score if best else None


def _seed_score(state: RunState, best: Attempt | None) -> float | None:
    """None if another version of the grader scored the best attempt, as the two do not compare."""
    if best and state.seed_grader not in (None, best.metadata.get("grader_version")):
        return None
    return state.seed_score


def show_status(attempt: Attempt) -> str:
    """Says when the grader failed, so that nobody takes it for a crash of the solution."""
    status = "grader error" if is_grader_error(attempt) else attempt.status
    return status if is_real(attempt) else f"{status} (tune)"


def result_lines(run: AgentRun, attempt: Attempt) -> list[str]:
    """What an agent learns of a grading."""
    reason = attempt.metadata.get("reason")
    lines = [
        f"Commit: {attempt.commit_hash[:SHORT_HASH]}",
        f"Score: {'none' if attempt.score is None else show_score(attempt.score)}",
        f"Status: {show_status(attempt)}" + (f" ({reason})" if reason else ""),
    ]
    if run.eval_logs(attempt.commit_hash).is_dir():
        lines.append(f"Logs: eval_logs/{attempt.commit_hash}/")
    if attempt.metadata.get("fault") == "unclear":
        lines.append(f"Warning: {UNCLEAR_WARNING}")
    if attempt.feedback:
        lines.append(f"Feedback: {attempt.feedback}")
    return [plain(line) for line in lines]
