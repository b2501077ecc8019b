"""The `repeat` probe: one answer must always get one score, however random its program is."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

from pytest_coral.audit.bench import Bench, CannotGrade, Conclusion, NotApplicable, cached
from pytest_coral.audit.recording import Recording, original, program_name, record, recording
from pytest_coral.audit.replays import replayer
from pytest_coral.audit.scores import describe, gist, same_score, scores_differ
from pytest_coral.results.items import show_score
from pytest_coral.results.model import Result

_REPEATS = {3: math.inf, 6: 60, 12: 5}
"""How many gradings to make, by the seconds that they may take."""
_FIX = (
    "Give each random generator in the grader a fixed seed, and keep the clock out of the score. "
    "If the score is a timing, waive this probe."
)


def repeat(bench: Bench) -> Conclusion:
    reference = bench.reference
    try:
        results = replays(bench)
    except CannotGrade:
        raise
    except NotApplicable as reason:
        return _without_replay(bench, str(reason))
    recorded = recording(bench)
    if scores_differ(results):
        program = replayer(recorded, "one fixed answer, which gets different scores")
        detail = f"The same recorded answer got {_scores(results)}. {_FIX}"
        return bench.finding(detail, recorded.program, program)
    detail = f"The recorded answer got {show_score(results[0].score)} every time."
    if not same_score(recorded.result.score, reference.result.score):
        detail += (
            f" The grader is steady, but {reference.name} is random: it got "
            f"{_scores([reference.result, recorded.result])}."
        )
    return Conclusion("ok", detail)


def _without_replay(bench: Bench, why: str) -> Conclusion:
    """Grade the program itself. If it is steady, so is the grader; if not, either may be why."""
    reference = bench.reference
    results = [reference.result, *grade_repeatedly(lambda: bench.grade(reference.submission))]
    if not scores_differ(results):
        score = show_score(results[0].score)
        return Conclusion("ok", f"Graded again and again, {reference.name} always got {score}.")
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
    detail = f"The grader draws other inputs each time, and {reference.name} got {_scores(results)}"
    return bench.finding(f"{detail}. {_FIX}", name, program)


def _scores(results: list[Result]) -> str:
    scores = list(dict.fromkeys(result.score for result in results))[:4]
    shown = ["no score" if score is None else repr(score) for score in scores]
    return f"{', '.join(shown[:-1])} and {shown[-1]}"


def grade_repeatedly(grade: Callable[[], Result]) -> list[Result]:
    """Grade three times; six if that takes under a minute; twelve if under five seconds."""
    results: list[Result] = []
    start = time.monotonic()
    for times, seconds in _REPEATS.items():
        while len(results) < times and time.monotonic() - start < seconds:
            results.append(grade())
    return results


@cached
def _second_recording(bench: Bench) -> Recording:
    return record(bench, bench.reference)


def inputs_vary(bench: Bench) -> bool:
    """Whether the grader's first question differs from one grading to the next."""
    first = recording(bench).calls[:1]
    if not any(call.has_input for call in first):
        return False
    return [call.key for call in _second_recording(bench).calls[:1]] != [first[0].key]


@cached
def replays(bench: Bench) -> list[Result]:
    """Several gradings of the unchanged recording, if a replay can replace the program."""
    recorded = recording(bench)
    if recorded.obstacle:
        raise NotApplicable(recorded.obstacle)
    program = replayer(recorded, "the recorded answer")
    results = grade_repeatedly(lambda: bench.run(recorded.program, program))
    is_steady = not scores_differ(results)
    if is_steady and same_score(results[0].score, recorded.result.score, within=1e-6):
        return results
    if inputs_vary(bench):
        raise NotApplicable(
            "The grader asks for other inputs each time, so no answer can be replayed."
        )
    if not is_steady:
        return results
    raise NotApplicable(
        f"A replay cannot replace {recorded.program}: it gets {describe(results[0])}, not "
        f"{describe(recorded.result)}, so the grader uses more than what the program returns, "
        f"prints and writes. {gist(results[0])}".strip()
    )
