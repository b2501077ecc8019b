"""A data set's grader. It runs in the worker, with the tests; the sample runs in the sandbox."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import suppress

from pytest_coral.errors import NoScoreError
from pytest_coral.formats.datasets import evalplus, humaneval, stdio
from pytest_coral.formats.datasets.candidate import Candidate, Failure
from pytest_coral.formats.datasets.format import problems_of
from pytest_coral.formats.datasets.problems import EvalPlusProblem, HumanEvalProblem
from pytest_coral.sdk.coral.errors import GraderUnavailable, SubmissionError
from pytest_coral.sdk.coral.sandbox.runner import Runner
from pytest_coral.sdk.coral.text import cut
from pytest_coral.sdk.coral.worker.job import Answer, Host, Job
from pytest_coral.tasks.model import Task

_MAX_MESSAGE = 1500


class DatasetGrader:
    def __init__(self, task: Task) -> None:
        self._task = task

    def warm_up(self) -> None:
        with suppress(NoScoreError):  # `grade` reads it again, and reports this
            problems_of(self._task)

    def grade(self, job: Job, runner: Runner, host: Host) -> Answer:
        _use_packages_of(job["paths"]["python"])
        try:
            candidate = Candidate(runner, job["runner_timeout"] or 0)
            return _answer(self._tests(job, candidate), candidate)
        except GraderUnavailable as error:
            return {"reason": "unavailable", "feedback": str(error)}
        except (NoScoreError, SubmissionError) as error:
            return {"reason": error.reason, "feedback": str(error)}

    def _tests(self, job: Job, candidate: Candidate) -> Iterator[str]:
        """Runs the checks. It yields the name of each before it starts, and raises if one fails."""
        task_id = job["case"] or ""
        problem = problems_of(self._task).get(task_id)
        if isinstance(problem, HumanEvalProblem):
            return humaneval.run_tests(problem, candidate, job["repeat"])
        if isinstance(problem, EvalPlusProblem):
            return evalplus.run_tests(task_id, problem, candidate)
        return stdio.run_tests(problem, candidate)


make_grader = DatasetGrader


def _use_packages_of(python: str) -> None:
    """The tests and the reference solutions may import the packages that the task installs."""
    prefix = os.path.dirname(os.path.dirname(python))
    folder = f"{prefix}/lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
    if folder not in sys.path:
        sys.path.insert(0, folder)


def _answer(tests: Iterator[str], candidate: Candidate) -> Answer:
    started = []
    try:
        for name in tests:
            started.append(name)
    except (Failure, SubmissionError) as error:
        message = cut(candidate.explain(error).rstrip(), _MAX_MESSAGE)
        failed = {"name": started.pop(), "outcome": "failed", "message": message}
        answer: Answer = {"feedback": message, "checks": [*_passed(started), failed]}
        if isinstance(error, Failure) and error.reason:
            return {**answer, "reason": error.reason}
        return {**answer, "score": 0.0}
    return {"score": 1.0, "checks": _passed(started)}


def _passed(names: list[str]) -> list[dict[str, object]]:
    """Numbered tests share one entry: a problem may have hundreds, and a run 50,000 samples."""
    numbered = [name for name in names if name.startswith("test ")]
    if len(numbered) > 1:
        names = [*names[: -len(numbered)], f"tests 1 to {len(numbered)}"]
    return [{"name": name, "outcome": "passed", "credit": 1.0} for name in names]
