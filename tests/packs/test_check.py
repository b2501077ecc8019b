"""`coral pack check` finds the ways to pass a pack without doing its work."""

import json
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_coral.formats.packs.leaks import _p_value
from tests.packs.packs import ALLOWED, GATED, call, line, rule, write_pack

OUTCOMES = ["hold", "release", "request"]
WORDS = ["please", "check", "this", "payment", "now", "today", "supplier", "called", "late"]


def review(coral, pack):
    done = coral("pack", "check", pack, "--json")
    return done.status, json.loads(done.stdout)


def test_the_example_is_clean(coral):
    status, found = review(coral, GATED)
    assert (status, found["findings"], found["no_reference"]) == (0, 0, [])
    assert found["nothing_scores"] == 0
    assert list(found["always"].values()) == [1 / 3] * 3


def test_calls_of_a_reference_that_do_not_succeed_are_shown(project, coral):
    reference = [call("put", key="a", amount=5), call("half_done")]
    write_pack(project.root / "p", [line("t1", rule("reference_state"), reference=reference)])
    done = coral("pack", "check", "p", "--json=found.json")
    assert done.status == 0 and "t1: half_done (call 2): It cannot be finished." in done.stdout
    assert list(project.report("found.json")["reference_errors"]) == ["t1"]


def test_idle_passes_and_failed_references_are_named(project, coral):
    five = [call("put", key="a", amount=5)]
    lines = [
        line("sound", reference=five),
        line("idle", rule("table_unchanged", table="boxes"), expected_outcome="leave"),
        line("impossible", reference=[call("put", key="a", amount=6)]),
        line("forbidden", reference=five, allowed_actions=["look"]),
    ]
    write_pack(project.root / "p", lines)
    done = coral("pack", "check", "p", "--json=found.json")
    assert done.status == 1
    assert "Doing nothing passes 1 task, and its mean score is 0.25.\n  idle\n" in done.stdout
    assert (
        "The reference fails 2 tasks of 3.\n  impossible: wrong\n  forbidden: wrong" in done.stdout
    )
    assert "0.75  done\n  0.25  leave" in done.stdout
    assert project.report("found.json")["no_reference"] == ["idle"]


def innocent_lines(seed=0):
    chance = random.Random(seed)
    outcomes = chance.sample(OUTCOMES * 20, 60)
    return [
        line(
            f"t{number}",
            instruction=" ".join(chance.sample(WORDS, 6)),
            allowed_actions=chance.sample(ALLOWED, 6),
            expected_outcome=outcome,
        )
        for number, outcome in enumerate(outcomes)
    ]


def by_a_word(lines):
    for task in [task for task in lines if task["expected_outcome"] == "hold"][:14]:
        task["instruction"] += " urgent"


def by_the_id(lines):
    for task in lines:
        task["task_id"] += "-" + "xyz"[OUTCOMES.index(task["expected_outcome"])]


def by_turns(lines):
    for number, task in enumerate(lines):
        task["expected_outcome"] = OUTCOMES[number % 3]


def by_blocks(lines):
    for number, task in enumerate(lines):
        task["expected_outcome"] = OUTCOMES[number // 20]


def by_a_missing_action(lines):
    for task in lines:
        task["allowed_actions"] += ["secret"] * (task["expected_outcome"] != "hold")


@pytest.mark.parametrize(
    ("plant", "source", "trait"),
    [
        (by_a_word, "wording", "the instruction has 'urgent'"),
        (by_the_id, "ids", "the task_id has 'x'"),
        (by_turns, "ids", "the task_id's number is 0 modulo 3"),
        (by_blocks, "ids", "the task_id is at most t19"),
        (by_a_missing_action, "allowed_actions", "secret is allowed"),
    ],
)
def test_a_planted_leak_is_found(project, coral, plant, source, trait):
    plant(lines := innocent_lines())
    status, found = review(coral, write_pack(project.root / "p", lines))
    assert status == 1
    assert {leak["source"] for leak in found["leaks"]} == {source}
    assert [leak["trait"] for leak in found["leaks"] if leak["outcome"] == "hold"] == [trait]


@pytest.mark.parametrize("seed", range(3))
def test_chance_is_no_leak(project, coral, seed):
    assert review(coral, write_pack(project.root / "p", innocent_lines(seed)))[1]["leaks"] == []


def test_a_small_pack_whose_ids_spell_the_outcome(project, coral):
    lines = [line(f"{name}-{n}", expected_outcome=name) for name in OUTCOMES for n in range(2)]
    write_pack(project.root / "p", lines)
    assert "where the task_id has 'hold', 2 of 2 tasks" in coral("pack", "check", "p").stdout


@given(st.integers(0, 12), st.integers(0, 12), st.integers(0, 12), st.integers(0, 12))
def test_the_p_value_is_that_of_exact_counting(both, trait_only, outcome_only, neither):
    size, overall = both + trait_only, both + outcome_only
    total = size + outcome_only + neither
    ways = [math.comb(overall, k) * math.comb(total - overall, size - k) for k in range(size + 1)]
    tail = min(sum(ways[: both + 1]), sum(ways[both:])) / math.comb(total, size)
    assert _p_value(both, size, overall, total) == pytest.approx(min(1, 2 * tail))
