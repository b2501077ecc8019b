"""Turn a trial's rewards and reports into a score, checks and feedback."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from pathlib import Path

from pytest_coral.formats.harbor.config import TaskToml
from pytest_coral.formats.harbor.trials import HARBOR_VERSION, Trial
from pytest_coral.sdk.coral.harbor.job import USAGE_KEYS
from pytest_coral.sdk.coral.harbor.steps import (
    Step,
    is_plain_file,
    main_reward,
    read_ctrf,
    step_folder,
)
from pytest_coral.sdk.coral.text import cut, end_of
from pytest_coral.sdk.coral.worker.job import Answer

_OUTCOMES = {"passed": "passed", "failed": "failed", "skipped": "skipped", "pending": "skipped"}
_MAX_CHECKS = 5000


def score(config: TaskToml, trial: Trial) -> Answer:
    """The answer, if every verifier of the trial is to be believed."""
    rewards = _rewards(config, trial.steps)
    metadata: dict[str, object] = {"harbor_version": HARBOR_VERSION, **_usage(trial)}
    lines = [line for step in trial.steps for line in _feedback(trial, step)]
    if config.steps:
        reached = {step.name: step.reward for step in trial.steps}
        metadata["steps"] = {step.name: reached.get(step.name) for step in config.steps}
        if rest := [step.name for step in config.steps if step.name not in reached]:
            lines.append(f"Not reached, and counted as 0: {', '.join(rest)}.")
    if "files" in trial.notes:
        metadata["files"] = trial.notes["files"]
    return {
        "score": score_of(config, trial.steps),
        "scores": dict(rewards),
        "checks": [check for step in trial.steps for check in _checks(trial, step)],
        "feedback": "\n".join(lines),
        "metadata": metadata,
    }


def score_of(config: TaskToml, steps: list[Step]) -> float:
    rewards = _rewards(config, steps)
    return main_reward(rewards) if rewards else 0.0


def warnings(rewards: Mapping[str, float | None]) -> list[str]:
    """In a mean, a count or a time can outweigh every reward that says whether it passed."""
    outside = [name for name, value in rewards.items() if not 0 <= (value or 0) <= 1]
    if "reward" in rewards or len(rewards) == 1 or not outside:
        return []
    return [
        f"The score is the mean of all rewards, and {outside[0]} is not between 0 and 1. Have the "
        'verifier write the score under the name "reward".'
    ]


def _rewards(config: TaskToml, steps: list[Step]) -> dict[str, float]:
    """As Harbor combines them, except that it leaves out the steps that were not reached."""
    planned = len(config.all_steps)
    if config.multi_step_reward_strategy == "final":
        last = steps[-1].rewards
        return last if len(steps) == planned else dict.fromkeys(last, 0.0)
    names = dict.fromkeys(name for step in steps for name in step.rewards)
    return {name: _mean([step.rewards.get(name, 0) for step in steps], planned) for name in names}


def _mean(values: list[float], count: int) -> float:
    mean = sum(values) / count
    return mean if math.isfinite(mean) else sum(value / count for value in values)


def _usage(trial: Trial) -> dict[str, float]:
    """Tokens and cost, as far as the agent reported them."""
    parts = trial.result.get("step_results") or [trial.result]
    reports = [part.get("agent_result") or {} for part in parts]
    totals = {key: sum(report.get(key) or 0 for report in reports) for key in USAGE_KEYS}
    return {key: total for key, total in totals.items() if total}


def _feedback(trial: Trial, step: Step) -> Iterator[str]:
    said = ", ".join(f"{name} {value:g}" for name, value in step.rewards.items()) or "no reward"
    yield f"Step {step.name}: {said}." if step.name else f"The verifier gave {said}."
    if step.error:
        yield cut(step.error, 1000)
    status = step_folder(trial.folder, step.name) / "agent/exit-code.txt"
    if is_plain_file(status):
        yield f"solve.sh exited with status {end_of(status, 4)}."
    if step.output and (step.reward or 0) < 1:
        yield step.output


def _was_planted(report: Path, trial: Trial) -> bool:
    """Whether it starts as it did before the verifier ran. A real one starts with its times."""
    if "planted" not in trial.notes or not is_plain_file(report):
        return False
    with report.open("rb") as file:
        return bool(file.read(4096).decode(errors="replace") == trial.notes["planted"])


def _checks(trial: Trial, step: Step) -> Iterator[dict[str, object]]:
    file = step_folder(trial.folder, step.name) / "verifier/ctrf.json"
    if _was_planted(file, trial):
        return
    for test in read_ctrf(file)[:_MAX_CHECKS]:
        outcome = _OUTCOMES.get(test["status"], "error")
        said = [str(test[key]) for key in ("message", "trace") if test.get(key)]
        yield {
            "name": cut("::".join(filter(None, [step.name, test["name"]])), 500),
            "outcome": outcome,
            "weight": 0 if outcome == "skipped" else 1,
            "credit": float(outcome == "passed"),
            "message": cut("\n".join(said), 1500) if said and outcome != "passed" else None,
        }
