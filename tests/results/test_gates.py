"""Thresholds, checks and baselines, on results that are made up."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_coral.errors import UsageError
from pytest_coral.results.baseline import Baseline, Tolerance, match
from pytest_coral.results.gates import Gate
from pytest_coral.results.items import Key
from tests.results.samples import (
    CONDITIONS,
    OTHER_VERSION,
    against,
    broken,
    checks,
    repeats,
    report,
    result,
    validate,
)

FINITE = st.floats(allow_nan=False, allow_infinity=False)


def reasons(results):
    return [result.reason for result in results]


@pytest.mark.parametrize(
    ("gate", "pass_score", "direction", "score", "reason"),
    [
        (Gate(), None, "maximize", -5.0, None),
        (Gate(), 0, "maximize", 0.0, None),
        (Gate(), 0, "maximize", -1e-300, "below_threshold"),
        (Gate(), 3, "minimize", 3.0, None),
        (Gate(), 3, "minimize", 3.1, "below_threshold"),
        (Gate(min_score=0), 9, "maximize", 1.0, None),
        (Gate(max_score=0), None, "maximize", 1.0, "below_threshold"),
        (Gate(min_score=1, max_score=2), None, "minimize", 0.5, "below_threshold"),
        (Gate(min_score=1, max_score=2), None, "minimize", 2.0, None),
    ],
)
def test_thresholds(gate, pass_score, direction, score, reason):
    (judged,) = gate.judge([result(score, direction=direction)], pass_score)
    assert (judged.verdict, judged.reason) == ("failed" if reason else "passed", reason)
    assert judged.score == score


def test_a_near_miss_is_shown_with_enough_figures_to_see_it():
    (judged,) = Gate().judge([result(0.99999999999999)], 1)
    assert judged.gate == "0.99999999999999 is below the minimum of 1"


@pytest.mark.parametrize(
    "bounds", [{"min_score": math.nan}, {"max_score": math.inf}, {"min_score": 2, "max_score": 1}]
)
def test_a_threshold_that_means_nothing_is_refused(bounds):
    with pytest.raises(UsageError, match="-score"):
        Gate(**bounds)


def test_failed_checks_fail_unless_a_threshold_is_set():
    half = [result(0.5, checks=checks(a="passed", b="failed"))]
    assert reasons(Gate().judge(half, None)) == ["checks_failed"]
    assert reasons(against([result(0.1)], half)) == ["checks_failed"]
    assert reasons(Gate().judge(half, 0.5)) == [None]


def test_thresholds_judge_the_mean_and_pass_at_k_each_repeat():
    judged = Gate().judge(repeats([0.1, 0.2, 0.3]), 0.2)
    assert reasons(judged) == [None] * 3
    assert [result.success for result in judged] == [False, True, True]
    assert reasons(Gate().judge(repeats([0.1, 0.1, 0.3]), 0.2)) == ["below_threshold"] * 3


def test_a_repeat_with_no_score_fails_the_gate():
    item = repeats([9.0, None, 9.0])
    assert reasons(Gate().judge(item, 1)) == ["below_threshold", "rejected", "below_threshold"]
    assert reasons(against([result(1.0)], item)) == ["regressed", "rejected", "regressed"]
    assert report(*Gate().judge(item, 1)).stats[0]["pass_hat_k"]["3"] == 0


@pytest.mark.parametrize(
    ("old", "new", "tolerance", "direction", "status"),
    [
        (0.8, 0.7, "0.1", "maximize", "tolerated"),
        (0.8, 0.6999, "0.1", "maximize", "regressed"),
        (1.0, math.nextafter(1, 0), "0", "maximize", "regressed"),
        (-100.0, -105.0, "5%", "maximize", "tolerated"),
        (-100.0, -106.0, " 5 % ", "maximize", "regressed"),
        (100.0, 105.0, "5%", "minimize", "tolerated"),
        (100.0, 106.0, "5%", "minimize", "regressed"),
        (0.0, -1e-9, "50%", "maximize", "regressed"),
        (0.0, 0.0, "0", "minimize", "same"),
        (None, -3.0, "0", "maximize", "better"),
    ],
)
def test_tolerance(old, new, tolerance, direction, status):
    sides = ([result(score, direction=direction)] for score in (old, new))
    (judged,) = against(*sides, tolerance)
    assert judged.baseline["status"] == status
    assert judged.reason == ("regressed" if status == "regressed" else None)


@pytest.mark.parametrize("text", ["", "%", "-1", "nan", "inf%", "1,5", "five", "5%%"])
def test_a_tolerance_that_is_no_amount_is_refused(text):
    with pytest.raises(UsageError, match=r"0\.01"):
        Tolerance.parse(text)


@pytest.mark.parametrize(
    ("old", "cause"),
    [
        (result(1.0, grader_version=OTHER_VERSION), "another version of the grader"),
        (result(None, grader_version=OTHER_VERSION), "another version of the grader"),
        (result(1.0, conditions=CONDITIONS | {"args": {"size": None}}), "other arguments (size)"),
        (result(1.0, conditions=CONDITIONS | {"tune": True}), "in tune mode"),
        (result(1.0, conditions=CONDITIONS | {"case": "x"}), "the data of the case"),
        (result(1.0, conditions=CONDITIONS | {"check": "test_a"}), "runs only some"),
        (result(1.0, metadata={"tier": 2, "tier_weight": 1}), "another tier"),
        (broken(), "through an error"),
    ],
)
def test_unlike_results_are_never_compared(old, cause):
    (judged,) = against([old], [result(2.0)])
    assert (judged.verdict, judged.reason, judged.score) == ("error", "missing_evidence", None)
    assert cause in judged.feedback
    assert "coral grade t OLD_SUBMISSION --json=baseline.json" in judged.feedback
    assert judged.baseline["change"] is None


def test_other_conditions_get_one_warning_that_a_later_gate_takes_back():
    old = [result(1.0, conditions=CONDITIONS | {"python": "3.13.0"})]
    judged = against(old, against(old, [result(1.0, warnings=["its own"])]))
    assert judged[0].verdict == "passed"
    assert judged[0].warnings[1:] == [
        "The baseline was graded under other conditions: python 3.13.0, now 3.11.7."
    ]
    assert Gate().judge(judged, None)[0].warnings == ["its own"]


def keys(*texts):
    """`task path submission [case]`."""
    return [
        Key(t, path, case[0] if case else None, s) for t, path, s, *case in map(str.split, texts)
    ]


@pytest.mark.parametrize(
    ("old", "new", "pairs"),
    [
        (["t here main"], ["t moved pr"], {0: 0}),
        (["t p a", "t p b"], ["t p b", "t p c"], {0: 1}),
        (["t p a"], ["t p b", "t p c"], {}),
        (["t p a", "t p b"], ["t p c"], {}),
        (["t p a"], ["u p a"], {}),
        (["t p a", "t q a"], ["t q a", "t r a"], {0: 1}),
        (["t p old 1", "t p old 2"], ["t p new 2", "t p new 3"], {0: 1}),
    ],
)
def test_matching(old, new, pairs):
    old, new = keys(*old), keys(*new)
    assert match(old, new) == {new[i]: old[j] for i, j in pairs.items()}


def test_a_changed_pack_task_leaves_the_others_comparable():
    def run(case, data):
        return [result(1.0, case=case, conditions=CONDITIONS | {"case": data})]

    old, new = [run("1", "x"), run("2", "y")], [run("1", "x"), run("2", "z"), run("3", "w")]
    baseline = Baseline("old.json", {Key.of(item[0]): item for item in old})
    gate = Gate(baseline=baseline.bind([Key.of(item[0]) for item in new]))
    statuses = [gate.judge(item, None)[0].baseline["status"] for item in new]
    assert statuses == ["same", "incomparable", "new"]


ITEMS = st.lists(FINITE | st.none(), min_size=1, max_size=4)


@given(ITEMS, ITEMS, st.none() | FINITE, st.sampled_from(["0", "0.5", "300%"]))
def test_any_scores_give_a_valid_artifact_and_judging_twice_changes_nothing(
    old, new, least, tolerance
):
    judged = against(repeats(old), repeats(new), tolerance, min_score=least)
    assert against(repeats(old), judged, tolerance, min_score=least) == judged
    assert Gate().judge(judged, None) == Gate().judge(repeats(new), None)
    assert report(*judged).to_json()
    validate(report(*judged).to_dict())


@given(st.lists(FINITE, min_size=1, max_size=4), st.lists(FINITE, min_size=1, max_size=4))
def test_minimizing_mirrors_maximizing(old, new):
    mirrored = (repeats([-score for score in side], direction="minimize") for side in (old, new))
    assert reasons(against(*mirrored)) == reasons(against(repeats(old), repeats(new)))
