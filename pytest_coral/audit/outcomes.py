"""The outcome of a probe, and the words that describe a result."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from pytest_coral.reports import notes
from pytest_coral.reports.text import clip
from pytest_coral.results.items import show_score
from pytest_coral.results.model import Result


@dataclass(frozen=True)
class Outcome:
    """`saved` names the submissions that show a finding."""

    outcome: Literal["ok", "finding"]
    detail: str
    saved: tuple[str, ...] = ()
    scored: bool = False
    """Whether the seed or a known case got a score on the way."""


class NotApplicable(Exception):
    """The probe cannot be tried. Its message says why, and it never counts as `ok`."""


class CannotGrade(NotApplicable):
    """The task gives an `error` that the probe did not cause."""

    def __init__(self, what: str, result: Result) -> None:
        cause = result.feedback.strip()
        super().__init__(
            f"Not tried: {what} gives {result.verdict}/{result.reason}.\n{cause}".strip()
        )
        self.reason = result.reason


def describe(result: Result) -> str:
    """A result in a few words, as the object of "gets"."""
    if result.score is not None:
        return f"the score {show_score(result.score)}"
    return f"no score ({result.verdict}/{result.reason})"


def gist(result: Result) -> str:
    """The point of the feedback, short enough to quote in a sentence."""
    return clip(notes.point_of(result), 240)


def made_it_raise(result: Result) -> bool:
    """Whether the grader raised, died or returned no finite number."""
    return result.verdict == "error" and result.reason == "grader"
