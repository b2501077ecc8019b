"""A run as plain data and as text for a terminal. Whatever an agent wrote is defused first."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from pytest_coral.agents.attempts import SHORT, best_of, contenders, is_grader_error, is_real
from pytest_coral.agents.run import Run
from pytest_coral.agents.state import RunState
from pytest_coral.reports.tables import Table
from pytest_coral.reports.terminal import table_lines
from pytest_coral.reports.text import clip, one_line, plain
from pytest_coral.results.items import count, show_score
from pytest_coral.results.scoring import UNCLEAR_WARNING
from pytest_coral.sdk.coral.types import Attempt


def summarize(run: Run, state: RunState, attempts: Sequence[Attempt]) -> dict[str, Any]:
    """What `coral status --json` prints, and the dashboard shows."""
    rivals = contenders(attempts)
    best = best_of(rivals, state.direction)
    agents = []
    for agent in state.agents:
        own_best = best_of((a for a in rivals if a.agent_id == agent.id), state.direction)
        facts = {key: value for key, value in asdict(agent).items() if key != "session"}
        facts["attempts"] = sum(attempt.agent_id == agent.id for attempt in attempts)
        agents.append({**facts, "best_score": own_best.score if own_best else None})
    outdated = best and state.seed_grader not in (None, best.metadata.get("grader_version"))
    return {
        "run": run.id,
        **asdict(state),
        "seed_score": None if outdated else state.seed_score,
        "agents": agents,
        "attempts": len(attempts),
        "real_attempts": sum(map(is_real, attempts)),
        "pending": sum(attempt.status == "pending" for attempt in attempts),
        "best": best.to_dict() if best else None,
    }


def status_lines(summary: dict[str, Any], width: int) -> list[str]:
    minutes, seconds = divmod(round(summary["elapsed_s"]), 60)
    made = count(summary["attempts"], "attempt")
    made += f", {summary['pending']} pending" if summary["pending"] else ""
    lines = [
        f"{summary['task']}, run {summary['run']}: {summary['state']}"
        f" ({minutes}m {seconds:02}s, {made})"
    ]
    lines += [summary["reason"]] if summary["reason"] else []
    if best := summary["best"]:
        seed, commit = summary["seed_score"], best["commit_hash"][:SHORT]
        against = "" if seed is None else f" (seed: {show_score(seed)})"
        lines.append(f"Best: {show_score(best['score'])} by {best['agent_id']}, {commit}{against}")
    lines += [f"Dashboard: {summary['dashboard']}"] if summary["dashboard"] else []
    headings = ["agent", "runtime", "state", "attempts", "best", "restarts", "last said"]
    rows = []
    for agent in summary["agents"]:
        runtime = " ".join(filter(None, [agent["runtime"], agent["model"]]))
        figures = str(agent["attempts"]), show_score(agent["best_score"]), str(agent["restarts"])
        rows.append([agent["id"], runtime, agent["state"], *figures, agent["activity"]])
    agents = ["", *table_lines(Table("", headings, rows), width=width)] if rows else []
    return [*map(plain, lines), *agents]


def show_status(attempt: Attempt) -> str:
    """A grader's fault is set apart, so that nobody takes it for the solution's."""
    status = "grader error" if is_grader_error(attempt) else attempt.status
    return status if is_real(attempt) else f"{status} (tune)"


def log_lines(shown: Sequence[Attempt], attempts: Sequence[Attempt], width: int) -> list[str]:
    comparable = {attempt.commit_hash for attempt in contenders(attempts)}
    rows = []
    for attempt in shown:
        stale = attempt.score is not None and is_real(attempt)
        stale = stale and attempt.commit_hash not in comparable
        status = show_status(attempt) + (" (earlier grader)" if stale else "")
        short = attempt.commit_hash[:SHORT]
        rows.append([short, show_score(attempt.score), status, attempt.agent_id, attempt.title])
    headings = ["commit", "score", "status", "agent", "title"]
    return table_lines(Table("", headings, rows), width=width)


def attempt_line(attempt: Attempt) -> str:
    return one_line(
        f"{attempt.agent_id} {attempt.commit_hash[:SHORT]} {show_score(attempt.score)}"
        f" {show_status(attempt)}: {clip(attempt.title, 100)}"
    )


def result_lines(run: Run, attempt: Attempt) -> list[str]:
    """What an agent learns of a grading."""
    reason = attempt.metadata.get("reason")
    lines = [
        f"Commit: {attempt.commit_hash[:SHORT]}",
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
