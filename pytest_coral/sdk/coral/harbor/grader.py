"""The grader: run one tier's instances through Harbor, and score the job that it leaves."""

from __future__ import annotations

import subprocess
import tempfile
import time
import uuid
from collections import Counter
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ..docker import engine_problem
from ..errors import GraderUnavailable, MissingEvidence, MissingProgram, SubmissionError
from ..grader.task_grader import TaskGrader
from ..text import timed_out
from ..tiers import Tier, current_tier
from ..types import ScoreBundle
from .command import HARBOR_VERSION, Harbor, syntax_problem
from .containers import Lease
from .job import HarborJob, HarborTrial, JobError, read_job
from .settings import HarborSettings
from .solutions import SolutionRecord
from .steps import Step, in_doubt, verifier_finding

_CLEAN_UP_SECONDS = 30
_ERROR_LENGTH = 300
_NO_SOLUTION = "Solution script not found"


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
        status = self._run_job(harbor, folder, settings.options(tier.size), started)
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
        job = self._check_verifiers(job, harbor, started)
        return self._score(job, folder, tier, settings)

    @cached_property
    def _cache(self) -> Path:
        """A grader's own unit test has no host, and so no cache."""
        host = self._coral_host
        return Path(host.ask("cache") if host else tempfile.mkdtemp(), "harbor")

    def _run_job(self, harbor: Harbor, folder: Path, options: list[str], started: float) -> int:
        clean_up_with = self._coral_host.clean_up_with if self._coral_host else lambda _: None
        lease = Lease(self._cache / "leases", Path(tempfile.gettempdir()), clean_up_with)
        try:
            return self._wait(harbor.start_job(folder, options, lease), started)
        finally:
            lease.end(uses_docker=harbor.settings.environment == "docker")

    def _check_verifiers(self, job: HarborJob, harbor: Harbor, started: float) -> HarborJob:
        """Count a 0 as lost where no test ran, and the instance's own solution fares no better."""
        run = self._coral_host.ask("run") if self._coral_host else ""
        records = {
            trial.instance: SolutionRecord(
                self._cache, run, [trial.version, HARBOR_VERSION, harbor.settings.environment]
            )
            for trial in job.trials
            if trial.version and trial.outcome in ("failed", "partial") and _doubts(trial)
        }
        solutions = {instance: record.read() for instance, record in records.items()}
        ungraded = {instance for instance, steps in solutions.items() if steps is None}
        if trials := [trial for trial in job.trials if trial.instance in ungraded]:
            for own in self._run_solutions(harbor, trials, started):
                if own.instance in records:
                    records[own.instance].write(own.steps)
                    solutions[own.instance] = own.steps
        return replace(job, trials=[_checked(t, solutions.get(t.instance)) for t in job.trials])

    def _run_solutions(
        self, harbor: Harbor, trials: list[HarborTrial], started: float
    ) -> list[HarborTrial]:
        """Their logs would show the answers, so they are not kept."""
        options = harbor.settings.solution_options([t.task_folder or t.instance for t in trials])
        folder = Path(tempfile.mkdtemp(), "solutions")
        try:
            self._run_job(harbor, folder, options, started)
            return read_job(folder, harbor.settings.reward_key).trials
        except (JobError, SubmissionError) as error:
            raise MissingEvidence(
                "Some instances got 0 with no sign that their tests ran, and their own solutions"
                f" could not be graded to check that: {error}\n{harbor.last_output()}"
            ) from error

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


def _doubts(trial: HarborTrial) -> list[Step]:
    """`solve.py` is not confined, so the verifier's files deserve as much trust as its reward."""
    return in_doubt(trial.steps, trust_files=True)


def _checked(trial: HarborTrial, solution: list[Step] | None) -> HarborTrial:
    if not solution or _NO_SOLUTION in (solution[-1].error or ""):
        return trial
    if any(verifier_finding(step, solution)[0] != "works" for step in _doubts(trial)):
        error = "no sign that its tests ran, and the instance's own solution fails too"
        return replace(trial, reward=None, lost_to="verifier", error=error)
    return trial


def _describe(trial: HarborTrial) -> str:
    line = f"{trial.outcome:<8}{trial.instance}"
    if trial.lost_to:
        line += f", to the {trial.lost_to}"
    if trial.reward not in (None, 0, 1):
        line += f", reward {trial.reward:g}"
    if trial.error:
        line += f" ({' '.join(trial.error.split())[:_ERROR_LENGTH]})"
    return line
