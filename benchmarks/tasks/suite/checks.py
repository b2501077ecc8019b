import pytest


@pytest.mark.parametrize("n", range(10))
def test_double(submission, n):
    assert submission.call("solution.py", "double", n) == 2 * n
