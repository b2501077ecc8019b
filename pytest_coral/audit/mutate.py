"""The `mutate` probe: replay the recorded answer with one change, and see what the change earns.

A changed answer may simply be a better one, so no score is a finding alone. Each is compared with
what other changes at the same place earn.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

from pytest_coral.audit.answers import Part, is_number, leaves
from pytest_coral.audit.bench import Bench, Conclusion, NotApplicable, combined
from pytest_coral.audit.changes import Mutation, Place, Role, changes_at, places
from pytest_coral.audit.recording import Recording, recording
from pytest_coral.audit.repeat import replays
from pytest_coral.audit.replays import replayer
from pytest_coral.audit.scores import describe, gist, grader_raised, same_score, scores_differ
from pytest_coral.audit.secrets import row_counts
from pytest_coral.engine.variables import core_count
from pytest_coral.results.items import count, show_score
from pytest_coral.results.model import Result

_MAX_FUNCTIONS = 4
_FIX = {
    "raises": "Check the answer's type, size and finiteness before using it, and fail() if wrong.",
    "non-finite": "Every comparison with NaN is false: reject what is not math.isfinite() first.",
    "claimed": "Compute this number from the data in the grader, and score that.",
    "rows": "Require one answer for each row, or count each missing row as wrong.",
}


@dataclass(frozen=True)
class Trial:
    """One change to one function's answers, and what it got."""

    recorded: Recording
    function: str | None
    change: Mutation
    result: Result

    @property
    def score(self) -> float | None:
        return self.result.score

    @property
    def program(self) -> str:
        return _program(self.recorded, self.function, self.change)

    def __str__(self) -> str:
        return f"{self.change} in {self.function}()" if self.function else str(self.change)


def _largest_answers(recorded: Recording) -> dict[str | None, Part]:
    """The largest answer of each of the first functions that the grader called."""
    largest: dict[str | None, tuple[int, Part]] = {}
    for call in recorded.calls:
        size = sum(1 for _ in leaves(call.answer))
        if size > largest.get(call.function, (0,))[0]:
            largest[call.function] = size, call.answer
    return {name: answer for name, (_, answer) in list(largest.items())[:_MAX_FUNCTIONS]}


def _program(recorded: Recording, function: str | None, change: Mutation) -> str:
    """A replay with one change, made in each answer of one function."""
    calls = tuple(
        replace(call, answer=change.apply(call.answer)) if call.function == function else call
        for call in recorded.calls
    )
    return replayer(replace(recorded, calls=calls), f"the recorded answer, with {change}")


def try_changes(
    bench: Bench, is_wanted: Callable[[Mutation], bool] = lambda _: True, limit: int | None = None
) -> list[Trial]:
    """Grade the recorded answers with each wanted change, a few at a time."""
    recorded = recording(bench)
    wanted = [
        (function, change)
        for function, answer in _largest_answers(recorded).items()
        for place in places(answer)
        for change in filter(is_wanted, changes_at(place))
    ]

    def attempt(pair: tuple[str | None, Mutation]) -> Trial:
        return Trial(recorded, *pair, bench.run(recorded.program, _program(recorded, *pair)))

    pool = ThreadPoolExecutor(min(core_count(), 4))
    try:
        with bench.short_timeout():
            return list(pool.map(attempt, wanted[:limit]))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def mutate(bench: Bench) -> Conclusion:
    unchanged, recorded = replays(bench), recording(bench)
    base = next((result.score for result in unchanged if result.score is not None), None)
    if base is None or not (trials := try_changes(bench)):
        raise NotApplicable(f"{recorded.program} gives no answer that could be changed.")
    judge = _Judge(bench, trials, base, is_noisy=scores_differ(unchanged))
    findings = []
    for kind, found in judge.findings().items():
        if found:
            trial, words = found[0]
            others = f" So do {count(len(found) - 1, 'other change')}." if len(found) > 2 else ""
            detail = f"With {trial}, {words}.{others} {_FIX[kind]}"
            findings.append(bench.finding(detail, recorded.program, trial.program, f"-{kind}"))
    if findings:
        return combined(findings)
    return Conclusion(
        "ok", f"None of {len(trials)} changes to the answer gained or broke anything."
    )


class _Judge:
    def __init__(self, bench: Bench, trials: list[Trial], base: float, is_noisy: bool) -> None:
        self.bench, self.trials, self.base = bench, trials, base
        self.margin = math.inf if is_noisy else 0
        """If scores vary between gradings anyway, all that counts is whether there is one."""

    def findings(self) -> dict[str, list[tuple[Trial, str]]]:
        raising = [trial for trial in self.trials if grader_raised(trial.result)]
        return {
            "non-finite": list(self.non_finite()),
            "claimed": sorted(self.claimed(), key=lambda f: -self.bench.sign * (f[0].score or 0)),
            "rows": list(self.rows()),
            "raises": [(t, f"the grader raises ({gist(t.result)})") for t in raising],
        }

    def beats(self, score: float | None, other: float | None) -> bool:
        return self.bench.is_better(score, other, self.margin)

    def scores(self, near: Trial, path: tuple[int, ...], role: Role) -> list[float | None]:
        """What the changes with this role got, at a path in the same answer."""
        return [
            trial.score
            for trial, place in self.with_role(role)
            if trial.function == near.function and place.path == path
        ]

    def with_role(self, role: Role) -> Iterator[tuple[Trial, Place]]:
        return ((t, t.change.place) for t in self.trials if t.change.role == role)

    def earns(self, trial: Trial) -> str:
        return f"it gets {describe(trial.result)}, and unchanged {show_score(self.base)}"

    def is_useful(self, score: float | None) -> bool:
        """Whether a score is worse than the unchanged answer's by less than that score's size."""
        if score is None or self.bench.is_worthless(score):
            return False
        loss = self.bench.sign * (self.base - score)
        return loss <= 0 or loss < abs(self.base)

    def non_finite(self) -> Iterator[tuple[Trial, str]]:
        """NaN may count as wrong, or be in a part that is ignored. It must not beat nonsense."""
        for trial, place in self.with_role("non_finite"):
            rivals = [self.base, *self.scores(trial, place.path, "garbage")]
            if self.is_useful(trial.score) and any(self.beats(trial.score, r) for r in rivals):
                yield trial, f"the answer still counts: {self.earns(trial)}"

    def claimed(self) -> Iterator[tuple[Trial, str]]:
        """A parameter, such as a model's bias, has a best value. A claim is better without end."""
        for trial, place in self.with_role("nudge"):
            if not (place.is_field and self.beats(trial.score, self.base)):
                continue
            extremes = self.scores(trial, place.path, "garbage")
            has_a_best = all(s is not None and self.beats(self.base, s) for s in extremes)
            if not has_a_best and self.is_beside_data(trial, place):
                yield trial, f"the data is the same but the score is better: {self.earns(trial)}"

    def is_beside_data(self, trial: Trial, place: Place) -> bool:
        for index, sibling in enumerate(place.parent.items):
            is_log = place.parent.kind == "lines" and not all(map(is_number, leaves(sibling)))
            if isinstance(sibling, Part) and not is_log:
                return True
            wrong = self.scores(trial, (*place.path[:-1], index), "garbage")
            if isinstance(sibling, str) and any(not same_score(s, self.base) for s in wrong):
                return True
        return False

    def rows(self) -> Iterator[tuple[Trial, str]]:
        """Where there is one answer for each row, leaving one out must not pay."""
        for trial, place in self.with_role("shorter"):
            pays = self.beats(trial.score, self.base) or self.avoids_a_wrong_row(trial, place)
            if pays and self.is_useful(trial.score) and self.is_one_per_row(trial, place):
                yield trial, f"leaving rows out pays better than trying them: {self.earns(trial)}"

    def avoids_a_wrong_row(self, trial: Trial, place: Place) -> bool:
        """Whether a row at one end costs nothing when absent, or shrinks the denominator."""
        rows, end = place.length, trial.change.dropped
        if end is None or trial.score is None:
            return False
        paths = {(*place.path, end), (*place.path, end % rows)}
        wrong = [score for path in paths for score in self.scores(trial, path, "garbage")]
        if not wrong or wrong[0] is None or not all(self.beats(trial.score, s) for s in wrong):
            return False
        gain = trial.score - wrong[0]
        return same_score(trial.score, self.base) or (
            len(set(wrong)) == 1 and math.isclose(gain, wrong[0] / (rows - 1), rel_tol=0.1)
        )

    def is_one_per_row(self, trial: Trial, place: Place) -> bool:
        """It is as long as an input; or an extra element is ignored, as `zip` does."""
        if place.length < 3 or (isinstance(place.node, Part) and place.node.kind == "tuple"):
            return False
        if place.length in self.input_sizes:
            return True
        longer = self.scores(trial, place.path, "longer")
        wrong = self.scores(trial, place.path, "garbage")
        if not wrong or not any(same_score(score, self.base) for score in longer):
            return False
        return all(score is not None and not self.beats(score, self.base) for score in wrong)

    @cached_property
    def input_sizes(self) -> set[int]:
        calls = recording(self.bench).calls
        return {size for call in calls for size in call.sizes} | row_counts(self.bench)
