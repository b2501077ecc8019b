import pytest
from seed.solution import double


@pytest.mark.parametrize("n", range(10))
def test_double(n):
    assert double(n) == 2 * n
