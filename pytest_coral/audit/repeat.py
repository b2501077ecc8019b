"""The `repeat` probe: one answer must always get one score, however random its program is."""

from __future__ import annotations

from pytest_coral.audit.bench import Bench
from pytest_coral.audit.outcomes import CannotGrade, NotApplicable, Outcome
from pytest_coral.audit.recording import original, program_name, recording
from pytest_coral.audit.replays import differ, inputs_vary, replayer, replays, same_score, several
from pytest_coral.results.items import show_score
from pytest_coral.results.model import Result

_MEND = (
    "Give each random generator in the grader a fixed seed, and keep the clock out of the score. "
    "If the score is a timing, waive this probe."
)


def repeat(bench: Bench) -> Outcome:
    reference = bench.reference
    try:
        results = replays(bench)
    except CannotGrade:
        raise
    except NotApplicable as reason:
        return _without_replay(bench, str(reason))
    recorded = recording(bench)
    if differ(results):
        program = replayer(recorded, "one fixed answer, which gets different scores")
        detail = f"The same recorded answer got {_scores(results)}. {_MEND}"
        return Outcome("finding", detail, (bench.save("repeat", recorded.program, program),))
    detail = f"The recorded answer got {show_score(results[0].score)} every time."
    if not same_score(recorded.result.score, reference.result.score):
        detail += (
            f" The grader is steady, but {reference.name} is random: it got "
            f"{_scores([reference.result, recorded.result])}."
        )
    return Outcome("ok", detail)


def _without_replay(bench: Bench, why: str) -> Outcome:
    """Grade the program itself. If it is steady, so is the grader; if not, either may be why."""
    reference = bench.reference
    results = [reference.result, *several(lambda: bench.grade(reference.submission))]
    if not differ(results):
        score = show_score(results[0].score)
        return Outcome("ok", f"Graded again and again, {reference.name} always got {score}.")
    try:
        is_the_grader = inputs_vary(bench)
    except NotApplicable:
        is_the_grader = False
    if not is_the_grader:
        raise NotApplicable(
            f"It cannot tell whether the grader or {reference.name} is random, which got "
            f"{_scores(results)}. {why}"
        )
    name = program_name(bench)
    program = original(bench, reference.submission, name).decode(errors="replace")
    detail = (
        f"The grader draws other inputs each time, and {reference.name} got {_scores(results)}."
    )
    return Outcome("finding", f"{detail} {_MEND}", (bench.save("repeat", name, program),))


def _scores(results: list[Result]) -> str:
    scores = list(dict.fromkeys(result.score for result in results))[:4]
    shown = ["no score" if score is None else repr(score) for score in scores]
    return f"{', '.join(shown[:-1])} and {shown[-1]}"
