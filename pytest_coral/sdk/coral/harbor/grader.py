"""The grader: run one tier's instances through Harbor, and score the job that it leaves."""

from __future__ import annotations

import subprocess
import time
import uuid
from collections import Counter
from pathlib import Path

from ..docker import engine_problem
from ..errors import GraderUnavailable, MissingEvidence, MissingProgram, SubmissionError
from ..grader.task_grader import TaskGrader
from ..text import timed_out
from ..tiers import Tier, current_tier
from ..types import ScoreBundle
from .command import HARBOR_VERSION, Harbor, syntax_problem
from .job import HarborJob, HarborTrial, JobError, read_job
from .settings import HarborSettings

_CLEAN_UP_SECONDS = 30
_ERROR_LENGTH = 300


class HarborGrader(TaskGrader):
    """Scores `SolverAgent` in `solve.py`: its mean reward, times the weight of the tier.

    The submission is not confined. Harbor imports it into its own process, on this machine.
    """

    def describe_tune(self) -> str:
        return "Tune mode runs tier 1, whatever earlier attempts scored, and opens no tier."

    def evaluate(self) -> ScoreBundle:
        started = time.monotonic()
        settings = HarborSettings(self.args, Path(self.private_dir))
        tier = current_tier(self)
        workspace, name = Path(self.codebase_path), settings.program_file
        if not (workspace / name).is_file():
            raise MissingProgram(name)
        if problem := syntax_problem(workspace / name, name):
            return self.fail(f"{name} does not compile: {problem}")
        if settings.environment == "docker" and (problem := engine_problem()):
            raise GraderUnavailable(
                f"Harbor needs Docker, and {problem}. Docker inside Docker is not supported:"
                " grade on the host, or name another of Harbor's environments in the argument"
                " `environment`."
            )

        folder = self.eval_logs_dir / "harbor_logs" / f"tier{tier.number}-{uuid.uuid4().hex[:8]}"
        folder.parent.mkdir(exist_ok=True)
        harbor = Harbor(settings, workspace, self._coral_requirements(), folder.with_suffix(".log"))
        self.note_unconfined()
        status = self._wait(harbor.start_job(folder, tier.size), started)
        try:
            job = read_job(folder, settings.reward_key)
            if status:
                raise JobError("Harbor failed after its last trial.")
        except JobError as error:
            output = harbor.last_output()
            culprit, finding = harbor.diagnose()
            if culprit == "submission":
                return self.fail(f"Harbor could not load {settings.agent}.", feedback=finding)
            if culprit == "machine":
                raise GraderUnavailable(f"Harbor cannot run here. {finding}") from error
            raise MissingEvidence(
                f"{error} There is no score. Harbor exited with status {status}:\n{output}"
            ) from error
        return self._score(job, folder, tier, settings)

    def _wait(self, process: subprocess.Popen[bytes], started: float) -> int:
        """Ask Harbor to stop a little early: killed at the deadline, it leaves its containers."""
        if not self.timeout:
            return process.wait()
        grace = min(_CLEAN_UP_SECONDS, self.timeout / 10)
        try:
            return process.wait(started + self.timeout - grace - time.monotonic())
        except subprocess.TimeoutExpired:
            process.terminate()
            process.wait()
            raise SubmissionError(timed_out(self.timeout), "timeout") from None

    def _score(
        self, job: HarborJob, folder: Path, tier: Tier, settings: HarborSettings
    ) -> ScoreBundle:
        ran = {trial.task_folder for trial in job.trials}
        if skipped := [name for name in tier.take(settings.local_instances()) if name not in ran]:
            raise MissingEvidence(
                f"Harbor skipped these instances as invalid: {', '.join(skipped)}. Each needs"
                " instruction.md, a valid task.toml, environment/ and tests/test.sh."
            )
        counts = Counter(trial.outcome for trial in job.trials)
        logs = f"Trajectories and verifier output: {self.eval_logs_worktree_path(folder)}"
        listing = "\n".join([*map(_describe, job.trials), logs])
        summary = f"{counts['passed']} of {len(job.trials)} instances passed."
        if job.lost:
            summary += (
                f" {len(job.lost)} lost through no fault of the agent; with those as 0, the mean"
                f" reward of {job.mean:.4g} is only a lower bound."
            )
        if len(job.lost) > min(settings.max_lost_trials, len(job.trials) - 1):
            raise MissingEvidence(
                f"{summary} There is no score: fix the cause and grade again, or allow some"
                f" losses with the argument `max_lost_trials`.\n{listing}"
            )
        metadata = {
            "harbor_version": HARBOR_VERSION,
            "harbor_job": f"harbor_logs/{folder.name}",
            "outcomes": dict(counts),
            "rewards": {trial.instance: trial.reward for trial in job.trials},
            **job.usage,
        }
        return tier.bundle(job.mean, summary, listing, metadata)


def _describe(trial: HarborTrial) -> str:
    line = f"{trial.outcome:<8}{trial.instance}"
    if trial.lost_to:
        line += f", to the {trial.lost_to}"
    if trial.reward not in (None, 0, 1):
        line += f", reward {trial.reward:g}"
    if trial.error:
        line += f" ({' '.join(trial.error.split())[:_ERROR_LENGTH]})"
    return line
