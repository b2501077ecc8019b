"""`coral pack check`: can this pack tell a good agent from one that does not do the work?"""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass

from pytest_coral.errors import NoScoreError
from pytest_coral.formats.packs.assessment import Assessment
from pytest_coral.formats.packs.leaks import Leak, find_leaks
from pytest_coral.formats.packs.model import Call, Pack, PackTask
from pytest_coral.formats.packs.run import PackRun
from pytest_coral.formats.packs.time_budget import TimeBudget
from pytest_coral.results.items import count

_TOO_FEW_FOR_LEAKS = 20


@dataclass(frozen=True)
class Review:
    pack: str
    tasks: int
    by_difficulty: dict[str, int]
    nothing_passes: list[str]
    nothing_scores: float
    reference_fails: dict[str, list[str]]
    """The failure labels, by task."""
    reference_errors: dict[str, list[str]]
    """The reference's calls that do not succeed, by task. Some packs mean that."""
    no_reference: list[str]
    always: dict[str, float]
    """For each outcome, the share of tasks that expect it."""
    leaks: list[Leak]

    @property
    def findings(self) -> int:
        return len(self.nothing_passes) + len(self.reference_fails) + len(self.leaks)

    def to_dict(self) -> dict[str, object]:
        return {"schema": 1, **asdict(self), "findings": self.findings}

    def lines(self) -> Iterator[str]:
        levels = ", ".join(f"{number} {level}" for level, number in self.by_difficulty.items())
        yield f"{self.pack}: valid, with {_count(self.tasks, 'task')} ({levels}).\n"

        passed = _count(len(self.nothing_passes), "task")
        yield f"Doing nothing passes {passed}, and its mean score is {self.nothing_scores:.2f}."
        if self.nothing_passes:
            yield _listed(self.nothing_passes)
            yield "  Give each a rule that needs an action, such as a message."

        checked = self.tasks - len(self.no_reference)
        yield f"The reference fails {_count(len(self.reference_fails), 'task')} of {checked}."
        for name, labels in self.reference_fails.items():
            yield f"  {name}: {', '.join(labels)}"
        if self.reference_fails:
            yield "  Fix the rules or the reference: perhaps no agent can pass."
        if self.reference_errors:
            yield "These calls of a reference do not succeed, so no rule expects their effects:"
            for name, errors in self.reference_errors.items():
                yield from (f"  {name}: {error}" for error in errors)
        if self.no_reference:
            yield "Nothing shows that these can be passed, since they have no `reference`:"
            yield _listed(self.no_reference)

        yield "Always giving one outcome scores at most:"
        yield from (f"  {share:.2f}  {outcome}" for outcome, share in self.always.items())

        yield f"Wording, ids and allowed actions show {_count(len(self.leaks), 'leak')}."
        for leak in self.leaks:
            inside = f"{leak.matching} of {leak.tasks} tasks expect {leak.outcome}"
            outside = f"{leak.overall - leak.matching} of {self.tasks - leak.tasks}"
            yield f"  {leak.source}: where {leak.trait}, {inside}; elsewhere {outside} do."
        if self.leaks:
            yield "  An agent can guess from these. Vary them without regard to the outcome."
        if self.tasks < _TOO_FEW_FOR_LEAKS:
            yield f"  With under {_TOO_FEW_FOR_LEAKS} tasks, most leaks cannot be seen."
        yield f"\n{_count(self.findings, 'finding').capitalize()}."


def review(pack: Pack) -> Review:
    """No agent's code runs here, so the steps are taken on the host."""
    tasks = list(pack.tasks.values())
    idle = {task.task_id: _play(pack, task, ()) for task in tasks}
    followed = {t.task_id: _play(pack, t, t.reference) for t in tasks if t.reference is not None}
    failed_calls = {name: result.failed_calls() for name, result in followed.items()}
    outcomes = Counter(task.expected_outcome for task in tasks)
    return Review(
        pack=pack.task.name,
        tasks=len(tasks),
        by_difficulty=dict(Counter(task.difficulty for task in tasks).most_common()),
        nothing_passes=[name for name, result in idle.items() if not result.labels],
        nothing_scores=sum(result.score or 0 for result in idle.values()) / len(tasks),
        reference_fails={name: result.labels for name, result in followed.items() if result.labels},
        reference_errors={name: errors for name, errors in failed_calls.items() if errors},
        no_reference=[task.task_id for task in tasks if task.reference is None],
        always={outcome: number / len(tasks) for outcome, number in outcomes.most_common()},
        leaks=find_leaks(tasks),
    )


def _play(pack: Pack, task: PackTask, calls: Iterable[Call]) -> Assessment:
    try:
        with TimeBudget(pack.task.timeout).spending(), PackRun(pack, task) as run:
            run.play(calls)
            return run.assess()
    except TimeoutError as error:
        raise NoScoreError(f"In the task {task.task_id!r}, {error}.") from None


def _count(number: int, noun: str) -> str:
    return count(number, noun) if number else f"no {noun}s"


def _listed(names: list[str]) -> str:
    return textwrap.indent(textwrap.fill(", ".join(names), 98, break_on_hyphens=False), "  ")
