"""The grader. The score is the weighted share of these checks that pass."""

import pytest


@pytest.mark.mandatory  # if this fails, there is no score
def test_one_number(submission):
    assert submission.call("solution.py", "median", [7]) == 7, "the median of [7] is 7"


@pytest.mark.parametrize(("numbers", "expected"), [([3, 1, 2], 2), ([4, 1, 3, 2], 2.5)])
def test_small_lists(submission, numbers, expected):
    assert submission.call("solution.py", "median", numbers) == pytest.approx(expected)


def test_empty_list(submission):
    with pytest.raises(ValueError):
        submission.call("solution.py", "median", [])


@pytest.mark.hidden  # the feedback gives its name and outcome, and nothing more
@pytest.mark.weight(2)
def test_long_lists(submission):
    solution = submission.module("solution.py")  # one process for all these calls
    for size in range(100, 110):
        assert solution.median(list(range(size, 0, -1))) == (size + 1) / 2
