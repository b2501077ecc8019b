"""The grader of `compute_score`: the `stdio` format's, on tests that come with each request."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from pytest_coral.formats.datasets import stdio
from pytest_coral.formats.datasets.candidate import Candidate
from pytest_coral.formats.datasets.grader import DatasetGrader
from pytest_coral.formats.datasets.problems import Problems, StdioProblem
from pytest_coral.sdk.coral.worker.job import Job

ARGUMENT = "ground_truth"


def parse(text: str) -> StdioProblem:
    """Raises BadFileError."""
    problem = Problems(Path(ARGUMENT), "stdio", {ARGUMENT: (1, text)}).get(ARGUMENT)
    assert isinstance(problem, StdioProblem)
    return problem


class GroundTruthGrader(DatasetGrader):
    def _tests(self, job: Job, candidate: Candidate) -> Iterator[str]:
        return stdio.run_tests(parse(job["config"]["args"][ARGUMENT]), candidate)


make_grader = GroundTruthGrader
