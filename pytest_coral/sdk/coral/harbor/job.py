"""Read a Harbor job folder.

Harbor exits 0 whatever happened to its trials, writes `result.json` before a job is over, and
counts a trial that Harbor itself lost as a 0. So the summary is trusted only for whether the
job finished; the score comes from each trial's own file.
"""

from __future__ import annotations

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..plain import finite
from .steps import JsonObject, Step, error_text, read_steps

Culprit = Literal["sandbox", "verifier", "model provider"]

# Harbor stores an error's type but not its class, so these follow its table of error policies.
_SANDBOX_ERRORS = frozenset(
    {
        "AgentSetupTimeoutError",
        "CancelledError",
        "GKEExecStreamClosedError",
        "GKEPodNotFoundError",
        "MemoryLimitExceededError",
        "MissingExtraError",
        "RuntimeRequestError",
        "SandboxLikelyOutOfMemoryError",
        "ServiceOperationsUnsupportedError",
        "SSHAccessError",
    }
)
PROVIDER_ERRORS = frozenset(
    {
        "AgentAuthenticationError",
        "APIConnectionError",
        "ApiConnectionClosedError",
        "ApiConnectionError",
        "APIError",
        "ApiError",
        "ApiInternalServerError",
        "ApiOverloadedError",
        "ApiProviderResourceNotFoundError",
        "ApiRateLimitError",
        "APIResponseValidationError",
        "ApiResponseStalledError",
        "ApiUsageLimitError",
        "AuthenticationError",
        "BadGatewayError",
        "BadRequestError",
        "BudgetExceededError",
        "InternalServerError",
        "ModelNotFoundError",
        "NetworkConnectionError",
        "NotFoundError",
        "PermissionDeniedError",
        "RateLimitError",
        "ServiceUnavailableError",
        "Timeout",
        "UnknownApiError",
        "UnprocessableEntityError",
        "UnsupportedParamsError",
    }
)
# Any other error is the agent's only if it came from one of Harbor's two calls to the agent.
_AGENT_FRAME = re.compile(r", in (_run_agent_phase|_setup_agent)$", re.MULTILINE)
USAGE_KEYS = ("n_input_tokens", "n_output_tokens", "cost_usd")


class JobError(Exception):
    """The job folder cannot give a score: it is unfinished, incomplete or unreadable."""


@dataclass(frozen=True)
class HarborTrial:
    """One attempt of the agent at one instance."""

    instance: str
    task_folder: str | None
    """The name of the instance's folder, in a local dataset."""
    reward: float | None
    """None where the agent crashed or the trial was lost."""
    error: str | None
    lost_to: Culprit | None
    steps: list[Step]
    version: str | None
    """Harbor's digest of the instance. None where it is known to have no solution."""

    @property
    def outcome(self) -> str:
        if self.lost_to:
            return "lost"
        if self.reward is None:
            return "crashed"
        if self.reward >= 1:
            return "passed"
        return "partial" if self.reward > 0 else "failed"


@dataclass(frozen=True)
class HarborJob:
    """A job that ran to its end, with every one of its trials."""

    trials: list[HarborTrial]
    usage: dict[str, float]
    """Tokens and cost, as far as the agent reported them."""

    @property
    def mean(self) -> float:
        """Every trial is in the denominator, or crashing on hard instances would pay."""
        return math.fsum(trial.reward or 0 for trial in self.trials) / len(self.trials)

    @property
    def lost(self) -> list[HarborTrial]:
        return [trial for trial in self.trials if trial.lost_to]


def read_job(folder: Path, reward_key: str | None = None) -> HarborJob:
    """Read a job, or raise `JobError` where any of its evidence is missing."""
    summary = _read_object(folder / "result.json")
    try:
        stats, planned = summary["stats"], summary["n_total_trials"]
        ended = stats["n_completed_trials"] - stats["n_cancelled_trials"]
        if summary["finished_at"] is None or ended != planned:
            raise JobError(f"Harbor's job is unfinished: {ended} of {planned} trials ended.")
        trials = [_trial(file, reward_key) for file in folder.glob("*/result.json")]
        trials.sort(key=lambda trial: trial.instance)
    except (KeyError, TypeError, AttributeError) as error:
        raise JobError(
            f"The results in {folder} are not in the format of the pinned Harbor ({error!r})."
        ) from error
    if not trials or len(trials) != planned:
        raise JobError(f"Harbor planned {planned} trials and left results for {len(trials)}.")
    usage = {key: stats[key] for key in USAGE_KEYS if finite(stats.get(key)) is not None}
    return HarborJob(trials, usage)


def _read_object(file: Path) -> JsonObject:
    try:
        data = json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise JobError(f"Harbor's {file} cannot be read: {error}") from error
    if not isinstance(data, dict):
        raise JobError(f"Harbor's {file} is not a JSON object.")
    return data


def _trial(file: Path, reward_key: str | None) -> HarborTrial:
    data = _read_object(file)
    parts = [data, *(data.get("step_results") or ())]
    errors = [part["exception_info"] for part in parts if part["exception_info"]]
    reward = _reward(data, reward_key)
    lost_to = next(filter(None, map(_culprit, parts)), None)
    if reward is None and not lost_to and (data["verifier_result"] or not errors):
        lost_to = "verifier"
    path = data["task_id"].get("path")
    return HarborTrial(
        instance=data["task_name"],
        task_folder=Path(path).name if path else None,
        reward=None if lost_to else reward,
        error="; ".join(map(error_text, errors)) or None,
        lost_to=lost_to,
        steps=read_steps(file.parent, data),
        version=None if _lacks_solution(data["task_id"]) else data.get("task_checksum"),
    )


def _lacks_solution(task_id: JsonObject) -> bool:
    """Only a local instance can be looked at before Harbor is asked."""
    if task_id.get("git_url") or not task_id.get("path"):
        return False
    folder = Path(task_id["path"])
    return not any([*folder.glob("solution/solve.*"), *folder.glob("steps/*/solution/solve.*")])


def _culprit(part: JsonObject) -> Culprit | None:
    """Who, other than the agent, kept a trial or one of its steps from a fair reward."""
    error = part["exception_info"]
    # Harbor keeps only a trial's first error, so an agent's timeout can hide the verifier's fault.
    if part["verifier"] and not part["verifier_result"]:
        return "verifier"
    if not error:
        return None
    if error["exception_type"] in PROVIDER_ERRORS:
        return "model provider"
    if error["exception_type"] in _SANDBOX_ERRORS:
        return "sandbox"
    if not _AGENT_FRAME.search(error["exception_traceback"]):
        return None if part["verifier_result"] else "sandbox"
    # After these two, Harbor goes on to verify what the agent left. Here it never got that far.
    verified_anyway = error["exception_type"] in ("AgentTimeoutError", "NonZeroAgentExitCodeError")
    return "sandbox" if verified_anyway and not part["verifier"] else None


def _reward(data: JsonObject, key: str | None) -> float | None:
    rewards = (data["verifier_result"] or {}).get("rewards")
    if not rewards:
        return None
    if not key:
        key = next(iter(rewards)) if len(rewards) == 1 else "reward"
    if key not in rewards:
        raise JobError(
            f"The verifier of {data['task_name']} gave no reward named {key!r}."
            f" Set grader.args.reward_key to one of: {', '.join(sorted(rewards))}."
        )
    return finite(rewards[key])
