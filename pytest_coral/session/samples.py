"""Grade an item that holds many samples."""

from __future__ import annotations

from dataclasses import replace

from pytest_coral.engine.outcome import Outcome
from pytest_coral.pipeline import Pipeline
from pytest_coral.results.grouping import group_by
from pytest_coral.results.model import Result
from pytest_coral.session.plan import Item
from pytest_coral.tasks.submissions import Submission


def grade_samples(pipeline: Pipeline, item: Item, repeats: int) -> list[Result]:
    """Identical samples are graded once. Each result is stored at once, for a resumed run."""
    results = []
    for first, identical in group_by(item.samples, lambda sample: sample).items():
        outcomes = [pipeline.run(first, case=item.case, repeat=n + 1) for n in range(repeats)]
        for sample in identical:
            results += pipeline.conclude([_for_sample(outcome, sample) for outcome in outcomes])
    return sorted(results, key=lambda result: result.sample or 0)


def _for_sample(outcome: Outcome, sample: Submission) -> Outcome:
    if outcome.request.submission is sample:
        return outcome
    return replace(outcome, request=replace(outcome.request, submission=sample), duration_s=0.0)
