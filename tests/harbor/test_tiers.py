"""Which tier a grading gets, and what its score is worth."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_coral import grade
from pytest_coral.sdk.coral.tiers import choose_tier
from pytest_coral.sdk.coral.types import Attempt

TIERED = """
from coral.tiers import current_tier
tier = current_tier(self)
chosen = tier.take(range(40))
return tier.bundle(sum(n < 4 for n in chosen) / len(chosen), metadata={"n": len(chosen)})
"""


def attempt(raw_score, score=1.0, **metadata):
    metadata = {"raw_score": raw_score, **metadata}
    return Attempt("hash", "agent-1", "try", score, "improved", None, "", metadata=metadata)


@pytest.mark.parametrize(
    ("raw_scores", "expected"),
    [
        ([], (1, 5, 1)),
        ([1 / 5], (1, 5, 1)),
        ([2 / 5], (2, 30, 10)),
        ([9 / 30], (2, 30, 10)),
        ([20 / 30], (2, 30, 10)),
        ([21 / 30], (3, None, 100)),
        ([4 / 5, 0.0], (3, None, 100)),
    ],
)
def test_the_best_raw_score_opens_a_tier(raw_scores, expected):
    tier = choose_tier({}, map(attempt, raw_scores))
    assert (tier.number, tier.size, tier.weight) == expected


@pytest.mark.parametrize(
    "earlier",
    [
        attempt(1.0, budget_class="tune"),
        attempt(1.0, score=None),
        *map(attempt, [None, "1.0", True, math.nan, math.inf]),
    ],
)
def test_only_a_real_scored_attempt_counts(earlier):
    assert choose_tier({}, [earlier]).number == 1


def test_a_threshold_of_zero_still_needs_an_attempt():
    assert choose_tier({"tier1_threshold": 0}, []).number == 1
    assert choose_tier({"tier1_threshold": 0}, [attempt(0.0)]).number == 2


@given(st.lists(st.floats(0, 1)), st.floats(0, 1))
def test_no_attempt_demotes(raw_scores, another):
    before = choose_tier({}, map(attempt, raw_scores))
    assert choose_tier({}, map(attempt, [*raw_scores, another])).number >= before.number


@pytest.mark.parametrize(
    "args",
    [
        {"tier": 4},
        {"tier": True},
        {"tier1_size": 0},
        {"tier1_size": 31},
        {"tier2_size": 7.5},
        {"tier1_threshold": 0.8},
        {"tier2_threshold": "high"},
    ],
)
def test_a_bad_argument_is_named(args):
    with pytest.raises(ValueError, match=next(iter(args))):
        choose_tier(args, [])


@pytest.mark.parametrize(
    ("asked", "tier", "size", "score"), [("auto", 1, 5, 0.8), (2, 2, 30, 4 / 3), (3, 3, 40, 10)]
)
def test_any_grader_can_use_tiers(project, asked, tier, size, score):
    result = grade(project.task(TIERED, args={"tier": asked}))
    assert result.score == pytest.approx(score), result.feedback
    weight = 10 ** (tier - 1)
    expected = {"tier": tier, "tier_weight": weight, "raw_score": 4 / size, "n": size}
    assert result.metadata.items() >= expected.items()


def test_tiers_refuse_a_task_that_minimizes(project):
    result = grade(project.task(TIERED, direction="minimize"))
    assert (result.verdict, result.score) == ("error", None)
    assert "direction: maximize" in result.feedback
