"""Finds what an agent could read the outcome from, without looking at any record.

Each trait of a task's wording, ids and allowed actions is tested against each outcome with
Fisher's exact test. There are hundreds of traits, so the level is divided among them
(Bonferroni): of packs with no leak, at most one in a hundred is reported.
"""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from pytest_coral.formats.packs.model import PackTask

LEVEL = 0.01
_CUTS = 12

Trait = tuple[str, str]
"""Where it is seen, and what it is in words."""


@dataclass(frozen=True)
class Leak:
    source: str
    """`wording`, `ids` or `allowed_actions`."""
    trait: str
    outcome: str
    matching: int
    """Tasks with the trait and the outcome."""
    tasks: int
    """Tasks with the trait."""
    overall: int
    """Tasks with the outcome."""
    p_value: float


def find_leaks(tasks: Sequence[PackTask]) -> list[Leak]:
    """The strongest leak of each source for each outcome."""
    holders: dict[Trait, set[int]] = defaultdict(set)
    for index, task in enumerate(tasks):
        for trait in _traits(task):
            holders[trait].add(index)
    holders.update(_thresholds(tasks))
    # Traits that pick out the same tasks are one test.
    groups: dict[frozenset[int], list[Trait]] = defaultdict(list)
    for trait, indexes in holders.items():
        if len(indexes) < len(tasks):
            groups[frozenset(indexes)].append(trait)
    outcomes = Counter(task.expected_outcome for task in tasks)
    level = _level([len(members) for members in groups], outcomes)
    leaks = []
    for members, traits in groups.items():
        among = Counter(tasks[index].expected_outcome for index in members)
        for outcome, overall in outcomes.items():
            counts = among[outcome], len(members), overall
            p_value = _p_value(*counts, len(tasks))
            # A few tasks can prove nothing, but a trait that spells out their outcome is plain.
            exact = len(set(counts)) == 1
            leaks += [
                Leak(source, trait, outcome, *counts, p_value)
                for source, trait in traits
                if p_value < level or (exact and overall > 1 and _spells(trait, outcome))
            ]
    strongest: dict[tuple[str, str], Leak] = {}
    for leak in sorted(leaks, key=lambda leak: (leak.p_value, -leak.matching, len(leak.trait))):
        strongest.setdefault((leak.source, leak.outcome), leak)
    return list(strongest.values())


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", text.lower())


def _spells(trait: str, outcome: str) -> bool:
    quoted = trait.partition("'")[2]
    return bool(quoted) and _words(quoted) == _words(outcome)[: len(_words(quoted))]


def _traits(task: PackTask) -> Iterator[Trait]:
    words = _words(task.instruction)
    marks = re.findall(r"[^\w\s]", task.instruction)
    for phrase in [*words, *map(" ".join, itertools.pairwise(words)), *marks]:
        yield "wording", f"the instruction has {phrase!r}"
    for name, value in [("task_id", task.task_id), ("snapshot_id", task.snapshot.snapshot_id)]:
        for part in _words(value):
            yield "ids", f"the {name} has {part!r}"
        for number in re.findall(r"\d{1,18}", value)[-1:]:
            for divisor in range(2, 11):
                yield "ids", f"the {name}'s number is {int(number) % divisor} modulo {divisor}"
    for action in task.allowed_actions:
        yield "allowed_actions", f"{action} is allowed"
    yield "allowed_actions", f"the first allowed action is {task.allowed_actions[0]}"
    yield "allowed_actions", f"the allowed actions are exactly {', '.join(task.allowed_actions)}"


def _thresholds(tasks: Sequence[PackTask]) -> Iterator[tuple[Trait, set[int]]]:
    """Traits of size and order, such as ids that were given out one outcome after another."""

    def naturally(text: str) -> list[str]:
        return [part.zfill(20) if part.isdigit() else part for part in _words(text)]

    measures: list[tuple[str, str, Callable[[PackTask], str]]] = [
        ("wording", "the instruction's length", lambda task: str(len(task.instruction))),
        ("ids", "the task_id", lambda task: task.task_id),
        ("allowed_actions", "the number of allowed actions", lambda t: str(len(t.allowed_actions))),
    ]
    for source, name, measure in measures:
        values = [naturally(measure(task)) for task in tasks]
        ranked = sorted(map(measure, tasks), key=naturally)
        for step in range(1, _CUTS):
            cut = ranked[max(len(ranked) * step // _CUTS - 1, 0)]
            bound = naturally(cut)
            below = {index for index, value in enumerate(values) if value <= bound}
            yield (source, f"{name} is at most {cut}"), below


def _level(sizes: list[int], outcomes: Counter[str]) -> float:
    """Tarone's refinement: a trait too rare ever to be significant takes no share of the level."""
    total = outcomes.total()
    least = sorted(
        min(
            _p_value(min(size, overall), size, overall, total),
            _p_value(max(0, size + overall - total), size, overall, total),
        )
        for size in sizes
        for overall in outcomes.values()
    )
    shares = next((n for n, p in enumerate(least[1:], 1) if p >= LEVEL / n), len(least))
    return LEVEL / max(shares, 1)


@functools.lru_cache(maxsize=2**16)
def _p_value(matching: int, size: int, overall: int, total: int) -> float:
    """Twice the smaller tail of the hypergeometric distribution."""

    def log_choose(n: int, k: int) -> float:
        return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)

    def chance(k: int) -> float:
        ways = log_choose(overall, k) + log_choose(total - overall, size - k)
        return math.exp(ways - log_choose(total, size))

    lower = range(max(0, size + overall - total), matching + 1)
    upper = range(matching, min(size, overall) + 1)
    return min(1.0, 2 * sum(map(chance, lower)), 2 * sum(map(chance, upper)))
