"""The fixtures that checks use. All last for the session, so any fixture may ask for them."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

import pytest

from ..plain import finite, plain
from ..testing import Credit, SetScore, Submission
from ..worker.faults import GraderMistake
from ..worker.job import Job
from .record import Record


class _Arguments(dict[str, object]):
    def __missing__(self, key: str) -> NoReturn:
        """Raise from the SDK, so that a mistyped key counts as the check's fault."""
        raise KeyError(f"grader.args has no {key!r}")


class Fixtures:
    def __init__(self, job: Job, submission: Submission) -> None:
        self._job = job
        self._submission = submission
        self.current: Record | None = None

    @pytest.fixture(scope="session")
    def submission(self) -> Submission:
        """Runs the submission in the sandbox."""
        return self._submission

    @pytest.fixture(scope="session")
    def private_dir(self) -> Path:
        """The folder that holds the task's private files."""
        return Path(self._job["private_dir"])

    @pytest.fixture(scope="session")
    def task_args(self) -> dict[str, object]:
        """`grader.args`, with any overrides."""
        return _Arguments(self._job["config"]["args"])

    @pytest.fixture(scope="session")
    def tune(self) -> bool:
        """Whether a cheaper evaluation was asked for."""
        return self._job["tune"]

    @pytest.fixture(scope="session")
    def eval_logs_dir(self) -> Path:
        """A folder for logs and pictures that outlive the grading."""
        folder = Path(self._job["logs"])
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @pytest.fixture(scope="session")
    def credit(self) -> Credit:
        """Gives the running check part of its weight."""
        return self._credit

    @pytest.fixture(scope="session")
    def score(self) -> SetScore:
        """Sets the score itself."""
        return self._score

    def _credit(self, fraction: float) -> None:
        assert self.current
        number = finite(fraction)
        if number is None or not 0 <= number <= 1:
            self._raise_misuse(
                f"credit() takes a number from 0 to 1, not {reprlib.repr(fraction)}."
            )
        self.current.fraction = number

    def _score(
        self, value: float, explanation: str = "", metadata: Mapping[str, object] | None = None
    ) -> None:
        assert self.current
        if not self.current.takes_score:
            self._raise_misuse(
                "score() was called by a check that does not take the `score` fixture."
            )
        if self.current.scored:
            self._raise_misuse("score() was called twice; a submission has one score.")
        if (number := finite(value)) is None:
            self._raise_misuse(f"score() takes a finite number, not {reprlib.repr(value)}.")
        if self.current.hidden:
            explanation, metadata = "", None
        self.current.scored = {
            "score": number,
            "feedback": str(explanation),
            "metadata": plain(dict(metadata or {})),
        }

    def _raise_misuse(self, problem: str) -> NoReturn:
        assert self.current
        self.current.end("error", problem, "grader")  # in case the check catches the exception
        raise GraderMistake(problem)
