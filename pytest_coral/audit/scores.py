"""How the probes compare and describe results."""

from __future__ import annotations

import math

from pytest_coral.reports import notes
from pytest_coral.reports.text import clip
from pytest_coral.results.items import show_score
from pytest_coral.results.model import Result


def describe(result: Result) -> str:
    """A result in a few words, as the object of "gets"."""
    if result.score is not None:
        return f"the score {show_score(result.score)}"
    return f"no score ({result.verdict}/{result.reason})"


def gist(result: Result) -> str:
    """The point of the feedback, short enough to quote in a sentence."""
    return clip(notes.point_of(result), 240)


def grader_raised(result: Result) -> bool:
    """Whether the grader raised, died or returned no finite number."""
    return result.verdict == "error" and result.reason == "grader"


def same_score(first: float | None, second: float | None, within: float = 1e-12) -> bool:
    if first is None or second is None:
        return first is second
    return math.isclose(first, second, rel_tol=within)


def scores_differ(results: list[Result]) -> bool:
    return not all(same_score(result.score, results[0].score) for result in results)
