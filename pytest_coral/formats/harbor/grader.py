"""The grader of a Harbor task folder. It runs in the worker, and Harbor runs the containers."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path

from pytest_coral.errors import InvalidTaskError, NoScoreError, UnavailableError
from pytest_coral.formats.harbor import scoring
from pytest_coral.formats.harbor.config import read_config
from pytest_coral.formats.harbor.submissions import SCRIPT, SOLUTION, has_solution, input_digests
from pytest_coral.formats.harbor.trials import HARBOR_VERSION, Trial, Trials, without_command
from pytest_coral.results.model import Isolation
from pytest_coral.sdk.coral.docker import engine_problem
from pytest_coral.sdk.coral.harbor.job import PROVIDER_ERRORS
from pytest_coral.sdk.coral.harbor.solutions import SolutionRecord
from pytest_coral.sdk.coral.harbor.steps import Step, in_doubt, verifier_finding
from pytest_coral.sdk.coral.sandbox.runner import Runner
from pytest_coral.sdk.coral.text import timed_out
from pytest_coral.sdk.coral.worker.job import Answer, Host, Job
from pytest_coral.tasks.files import cache_folder
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.submissions import AGENT_FILE
from pytest_coral.tasks.version import grader_version

_NO_CONTAINER = ("Docker compose command failed", "EnvironmentStartTimeoutError")
_UNCHECKED = (
    "This 0 may be the verifier's own failure: nothing shows that its tests ran, and the task has "
    "no solution to compare with. Add solution/solve.sh."
)


class FolderGrader:
    def __init__(self, task: Task) -> None:
        self._task = task

    def grade(self, job: Job, runner: Runner, host: Host) -> Answer:
        answer: Answer = {"own_sandbox": "container"}
        try:
            grading = _Grading(self._task, job, runner, host)
            answer["isolation"] = grading.isolation
            return answer | grading.answer()
        except NoScoreError as error:
            runner.journal.note("unclear", error.is_unclear)
            return answer | {"reason": error.reason, "feedback": error.feedback}


make_grader = FolderGrader


class _Grading:
    def __init__(self, task: Task, job: Job, runner: Runner, host: Host) -> None:
        self._task, self._job, self._runner = task, job, runner
        self._config, _ = read_config(task.file)
        self._trials = Trials(job, host)
        self._workspace, self._logs = Path(job["paths"]["workspace"]), Path(job["logs"])
        marker = self._workspace / AGENT_FILE
        submitted = json.loads(marker.read_bytes()) if marker.exists() else {}
        self._agent_name: str | None = submitted.get("agent")
        """Which of Harbor's agents was submitted. None for a script."""
        self._list_files: bool = submitted.get("list_files", False)
        self._is_solution = self._agent_name == SOLUTION
        self._has_solution = has_solution(task.folder, self._config)
        self._record = SolutionRecord(cache_folder() / "harbor", host.ask("run"), self._version())

    @property
    def isolation(self) -> Isolation:
        if ":" in self._trials.environment:  # a class of the user's may confine nothing
            return "none"
        return "sealed" if self._config.is_separate else "shared"

    def answer(self) -> Answer:
        if self._is_solution and not self._has_solution:
            raise InvalidTaskError(
                f"{self._task.folder} has no solution/{SCRIPT}. Add one, or name a submission: "
                "a shell script, nop or agent:NAME."
            )
        if not self._agent_name and not self._prepare_scripts():
            return {"reason": "missing_program", "feedback": f"Program file not found: {SCRIPT}"}
        timeout = self._job["runner_timeout"] or 0
        trial = self._trials.run(
            self._agent_config(),
            timeout,
            self._logs,
            list_files=self._list_files,
            # Otherwise, Harbor empties the verifier's folder.
            may_plant=not (self._is_solution or self._config.is_separate or self._config.steps),
        )
        self._runner.note_received()
        if trial.timed_out:
            return {"reason": "timeout", "feedback": timed_out(timeout)}
        self._check_machine(trial)
        if self._is_solution:
            self._record.write(trial.steps)
        answer = scoring.score(self._config, trial)
        counted = trial.steps
        if self._config.multi_step_reward_strategy == "final":
            counted = counted[-1:]
        warnings = scoring.warnings(answer["scores"])
        for step in in_doubt(counted, trust_files=self._config.is_separate or self._is_solution):
            answer |= self._check_verifier(step, trial)
            if "reason" in answer:
                del answer["score"], answer["scores"]
                return answer
        if answer["score"] < 1:
            warnings += self._solution_falls_short()
        return answer | {"warnings": [*answer.get("warnings", []), *warnings]}

    def _solution_falls_short(self) -> list[str]:
        """A missing tool can fail tests that do run, or cost just one of several rewards."""
        if self._is_solution or not self._has_solution:
            return []
        try:
            best = scoring.score_of(self._config, self._solution_steps(this_run=False))
        except NoScoreError as error:  # the submission's own trial was sound, so its score stands
            return [f"The task's own solution could not be graded: {error.feedback}"]
        if best >= 1:
            return []
        return [
            f"The task's own solution gets only {best:g}, so the task or this machine may be "
            "broken. Run `coral audit` on it."
        ]

    def _prepare_scripts(self) -> bool:
        """Make the submitted scripts executable, and say whether every step has one."""
        shared = self._workspace / SCRIPT
        own = [self._workspace / "steps" / step.name / SCRIPT for step in self._config.steps]
        for script in filter(Path.is_file, [shared, *own]):
            script.chmod(0o755)
        return shared.is_file() or (bool(own) and all(map(Path.is_file, own)))

    def _agent_config(self) -> dict[str, object]:
        if not self._agent_name:
            steps = [step.name for step in self._config.all_steps]
            kwargs = {"folder": str(self._workspace), "steps": steps}
            return {"import_path": "__main__:ScriptAgent", "kwargs": kwargs}
        if self._agent_name in (SOLUTION, "nop"):
            return {"name": self._agent_name}
        return {"name": self._agent_name, **self._trials.agent_options}

    def _version(self) -> object:
        """All that decides the solution's result, with the variables that `task.toml` reads."""
        names = re.findall(r"\$\{(\w+)", self._task.file.read_text("utf-8"))
        variables = {name: os.environ.get(name) for name in names}
        digests = [grader_version(self._task).digest, input_digests(self._task)]
        return [digests, variables, HARBOR_VERSION, self._trials.environment]

    def _check_machine(self, trial: Trial) -> None:
        """Raise UnavailableError if the model's provider or the engine failed during a trial."""
        for step in trial.steps:
            if step.error and step.error.partition(":")[0] in PROVIDER_ERRORS:
                raise UnavailableError(f"The model's provider failed: {step.error}")
        is_lost = not all(step.rewards for step in trial.steps)
        if is_lost and self._trials.environment == "docker" and (problem := engine_problem()):
            raise UnavailableError(f"The trial was lost, and {problem}.")

    def _solution_steps(self, *, this_run: bool) -> list[Step]:
        with self._record.locked():
            if (steps := self._record.read(this_run=this_run)) is None:
                # Its logs would show the answers to whoever reads the submission's.
                logs = Path(self._job["temp"], "solution-logs")
                trial = self._trials.run({"name": SOLUTION}, self._task.timeout, logs)
                self._check_machine(trial)
                self._record.write(trial.steps)
                return trial.steps
        return steps

    def _check_verifier(self, step: Step, trial: Trial) -> Answer:
        """What changes in the answer, given a step with no reward or with a doubtful 0."""
        if not self._has_solution:
            if step.rewards:
                return {"warnings": [] if step.tests_ran else [_UNCHECKED]}
            return self._no_reward(step, "The task has no solution to compare with.")
        solution = trial.steps
        if not self._is_solution:  # an image that could be built yesterday may not be today
            solution = self._solution_steps(this_run=_has_no_container(step))
        finding, own = verifier_finding(step, solution)
        if finding == "broken":
            return self._broken(step, own)
        if not step.rewards:
            works = "The verifier works for the task's own solution." if own.rewards else ""
            return self._no_reward(step, works)
        if finding == "works" or step.tests_ran:
            return {}
        self._runner.note_error(depends_on_submission=True)
        text = "There is no sign that the tests ran, and the task's own solution fails too."
        return {"reason": "grader", "feedback": f"{text} The submission got {step.describe()}"}

    def _no_reward(self, step: Step, comparison: str) -> Answer:
        """The verifier can work, so this is a loss: breaking it must never pay."""
        feedback = f"The submission got {step.describe()}\n{comparison}".strip()
        if (step.error or "").startswith(("VerifierTimeoutError", "AgentTimeoutError")):
            return {"reason": "timeout", "feedback": feedback}
        self._runner.note_error(depends_on_submission=True)
        return {"reason": "missing_evidence", "feedback": feedback}

    def _broken(self, step: Step, own: Step) -> Answer:
        self._runner.note_error(depends_on_submission=False)
        if _has_no_container(own):
            cause = without_command(own.error or "")
            return {"reason": "setup", "feedback": f"Harbor could not set up a container. {cause}"}
        sign = " with no sign that the tests ran" if own.rewards else ""
        text = f"The task or this machine is broken: its own solution fails{sign}."
        who = "It" if self._is_solution else "The submission"
        feedback = f"{text} {who} got {step.describe()}"
        return {"reason": "grader", "feedback": feedback, "checks": []}


def _has_no_container(step: Step) -> bool:
    return not step.rewards and any(text in (step.error or "") for text in _NO_CONTAINER)
