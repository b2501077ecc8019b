"""A submission can recurse as deep as in plain Python, though our frames lie below its own."""

import pytest

from pytest_coral import grade

PROGRAM = """
import sys

def down(n):
    return n and down(n - 1)

def run():
    assert sys.getrecursionlimit() == 1000
    down(995)
    for limit in (12, 5000):
        sys.setrecursionlimit(limit)
        assert sys.getrecursionlimit() == limit
        down(limit - 5)
        try:
            down(limit + 50)
        except RecursionError:
            continue
        return 0
    sys.setrecursionlimit(2**31 - 1)
    return 1

if __name__ == "__main__":
    print(run())
"""


@pytest.mark.parametrize(
    "body",
    [
        "return self.call('solution.py', 'run')",
        "return int(self.run_program('solution.py').stdout)",
    ],
)
def test_a_program_has_its_whole_recursion_limit(project, body):
    result = grade(project.task(body, seed=PROGRAM))
    assert result.score == 1, result.feedback


def test_so_has_one_that_a_suite_imports(project):
    checks = "import solution\ndef test_depth(): assert solution.run() == 1"
    result = grade(project.suite(checks, seed=PROGRAM, imports=["solution"]))
    assert result.score == 1, result.feedback
