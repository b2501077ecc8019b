"""The `known_case` probe: a submission whose result is known must get that result."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterator

from pytest_coral.audit.bench import CannotGrade, Conclusion
from pytest_coral.audit.cases import Cases, KnownCase
from pytest_coral.audit.scores import gist
from pytest_coral.errors import InvalidTaskError, nearest
from pytest_coral.loading import case_names
from pytest_coral.pipeline import Pipeline
from pytest_coral.results.items import show_score, worst_of
from pytest_coral.results.model import Result

_NOT_GRADER_FAULTS = ("invalid_task", "setup", "unavailable")


def gaps(cases: Cases) -> list[str]:
    """Warnings about what the known cases leave untested."""
    verdicts = {case.verdict for case in cases.known}
    return [
        f"No known case {does}, so nothing shows that the grader {can}. Add one to grader.cases."
        for verdict, does, can in [
            ("passed", "passes", "accepts a good submission"),
            ("failed", "fails", "refuses a bad submission"),
        ]
        if verdict not in verdicts
    ]


def known_case(pipeline: Pipeline, case: KnownCase) -> Conclusion:
    place = f"{os.path.relpath(pipeline.task.cases or pipeline.task.file)}:{case.line}"
    args, tune = pipeline.options.args | case.args, pipeline.options.tune or case.tune
    results = _grade(pipeline.with_options(args=args, tune=tune), case, place)
    worst = worst_of(results)
    if worst.reason in _NOT_GRADER_FAULTS and worst.reason != case.reason:
        raise CannotGrade(case.name, worst)
    # On a whole pack, a failure is expected of some task, and a pass of every one.
    wrong = [result for result in results if any(_mismatches(case, result))]
    one_is_enough = case.verdict != "passed" and worst.verdict == case.verdict
    if not wrong or (one_is_enough and len(wrong) < len(results)):
        shown = next(result for result in results if result not in wrong)
        return Conclusion("ok", f"As expected: {_summary(shown)}.", scored=shown.score is not None)
    result = worst_of(wrong)
    feedback = result.feedback.strip() if result.verdict == "error" else gist(result)
    said = f" The feedback says: {feedback}" if feedback else ""
    return Conclusion(
        "finding",
        f"The result of {case.name} is {_summary(result)}, but {place} expects "
        f"{' and '.join(_mismatches(case, result))}. Fix the grader, or the case if the rules "
        f"have changed.{said}",
    )


def _grade(pipeline: Pipeline, case: KnownCase, place: str) -> list[Result]:
    names = case_names(pipeline.task)
    if case.case is not None and case.case not in names:
        hint = nearest(case.case, filter(None, names)) or " `case` takes a name, such as a task_id."
        raise InvalidTaskError(f"{place}: the task has no case {case.case!r}.{hint}")
    chosen = [name for name in names if case.case in (None, name)]
    return [pipeline.grade(case.source, case=name) for name in chosen]


def _mismatches(case: KnownCase, result: Result) -> Iterator[str]:
    if result.verdict != case.verdict:
        yield f"the verdict {case.verdict}"
    if case.reason and result.reason != case.reason:
        yield f"the reason {case.reason}"
    if case.unscored and result.score is not None:
        yield "no score"
    if case.score is not None:
        rounding = 1e-15 * abs(case.score)
        if result.score is None or abs(result.score - case.score) > case.tolerance + rounding:
            yield f"the score {case.score!r} to within {case.tolerance:g}"
    if case.feedback and _normalized(case.feedback) not in _normalized(result.feedback):
        yield f"feedback that holds {case.feedback!r}"


def _normalized(text: str) -> str:
    """Text as it reads, however an editor wrapped it or composed its accents."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def _summary(result: Result) -> str:
    verdict = "/".join(filter(None, [result.verdict, result.reason]))
    score = "" if result.score is None else f" with the score {show_score(result.score)}"
    return verdict + score + (f" on {result.case}" if result.case else "")
