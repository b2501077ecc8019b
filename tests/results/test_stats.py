"""Intervals, pass@k and the noisy gate, against published values and by simulation."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_coral.reports.terminal import summary_lines
from pytest_coral.results import stats
from pytest_coral.results.gates import Gate
from tests.results.false_alarms import alarm_rate, coin, long_low_tail, normal
from tests.results.samples import repeats, report


@pytest.mark.parametrize(
    ("freedom", "t"), [(1, 12.7062), (2, 4.3027), (3, 3.1824), (10, 2.2281), (99, 1.9842)]
)
def test_students_t_matches_the_tables(freedom, t):
    assert stats.critical_t(freedom) == pytest.approx(t, abs=1e-4)


def test_an_items_statistics():
    (entry,) = report(*Gate().judge(repeats([2.0, 4.0, None, 6.0]), 3)).stats
    assert (entry["n"], entry["scored"], entry["successes"]) == (4, 3, 2)
    assert (entry["mean"], entry["stdev"]) == (4, pytest.approx(2))
    assert entry["ci95"] == pytest.approx([-0.9683, 8.9683], abs=1e-4)
    assert entry["pass_at_k"] == pytest.approx({"1": 1 / 2, "2": 5 / 6, "3": 1, "4": 1})
    assert entry["pass_hat_k"] == pytest.approx({"1": 1 / 2, "2": 1 / 6, "3": 0, "4": 0})


@given(st.lists(st.booleans(), min_size=1, max_size=7), st.data())
def test_pass_rates_are_the_share_of_all_draws(trials, data):
    k = data.draw(st.integers(1, len(trials)))
    draws = list(itertools.combinations(trials, k))
    for rate, test in ((stats.pass_at_k, any), (stats.pass_hat_k, all)):
        assert rate(len(trials), sum(trials), k) == pytest.approx(
            sum(map(test, draws)) / len(draws)
        )


def test_the_published_airline_rewards_give_the_published_pass_hat_k(shared_data):
    rewards = json.loads(shared_data("tau/airline_gpt4o_rewards.json").read_text())
    items = [Gate().judge(repeats(trials, case=case), 1) for case, trials in rewards.items()]
    whole = report(*itertools.chain(*items))
    assert whole.stats[-1]["cases"] == 50
    published = {"1": 0.420, "2": 0.273, "3": 0.220, "4": 0.200}
    assert whole.stats[-1]["pass_hat_k"] == pytest.approx(published, abs=5e-4)
    assert "0.420   0.273   0.220   0.200" in "\n".join(summary_lines(whole))


@pytest.mark.parametrize(
    ("draw", "sizes"),
    [
        (normal, (2, 2)),
        (normal, (5, 5)),
        (normal, (1, 5)),
        (normal, (2, 10)),
        (long_low_tail, (5, 5)),
        (coin, (5, 5)),
    ],
)
def test_an_unchanged_submission_raises_a_false_alarm_at_most_5_percent_of_the_time(draw, sizes):
    assert alarm_rate(draw, sizes) <= 0.05


def test_a_real_regression_is_still_caught():
    assert alarm_rate(normal, (5, 5), loss=0.15, runs=200) > 0.9
