"""Compile the submission and feed it cases. Both steps run in the sandbox."""

import random

import pytest
from coral.errors import MissingProgram

pytestmark = pytest.mark.timeout(10)

LOWEST, HIGHEST = -(2**63), 2**63 - 1
VISIBLE = {
    "overlapping": ([(1, 4), (2, 6), (8, 9)], [(1, 6), (8, 9)]),
    "unsorted": ([(8, 9), (-5, -1), (2, 3)], [(-5, -1), (2, 3), (8, 9)]),
    "touching": ([(1, 3), (3, 5), (6, 7)], [(1, 5), (6, 7)]),
    "nested": ([(1, 10), (2, 3), (4, 4)], [(1, 10)]),
}


@pytest.fixture(scope="session")
def build(submission, task_args):
    """The compiler's result. Checks judge it: an assert that failed here would blame the grader."""
    name = task_args["program_file"]
    if not (submission.path / name).is_file():
        raise MissingProgram(name)
    return submission.run(["cc", "-std=c11", "-O2", "-o", "solution", name, "-lm"])


@pytest.fixture
def merge(submission, build):
    """Run the program on some intervals, and return the lines that it prints."""

    def run(intervals):
        if build.returncode:
            pytest.fail("There is no program to run.")
        text = "".join(f"{line}\n" for line in [len(intervals), *as_lines(intervals)])
        done = submission.run(["./solution"], input=text)
        done.check_returncode()
        return [" ".join(line.split()) for line in done.stdout.strip().splitlines()]

    return run


def as_lines(intervals):
    return [f"{start} {end}" for start, end in intervals]


@pytest.mark.mandatory
@pytest.mark.weight(0)
def test_compiles(build):
    if build.returncode:
        pytest.fail(f"The program does not compile:\n{build.stderr}")


@pytest.mark.parametrize(("given", "expected"), VISIBLE.values(), ids=VISIBLE)
def test_visible(merge, given, expected):
    assert merge(given) == as_lines(expected), f"for the intervals {given}"


@pytest.mark.hidden
def test_none_or_one(merge):
    assert merge([]) == []
    assert merge([(7, 7)]) == ["7 7"]


@pytest.mark.hidden
def test_extreme_values(merge):
    expected = [(LOWEST, LOWEST + 1), (-(2**32), -(2**31)), (0, 1), (2**32, HIGHEST)]
    assert merge([(HIGHEST, HIGHEST), *reversed(expected)]) == as_lines(expected)


@pytest.mark.hidden
@pytest.mark.weight(2)
def test_many(merge):
    """The answer comes first and is cut into pieces, so no reference solution is needed."""
    rng = random.Random(20)
    points = sorted(rng.sample(range(-(10**9), 10**9), 100_000))
    expected = list(zip(points[::2], points[1::2], strict=True))
    pieces = []
    for start, end in expected:
        cut = rng.randint(start, end)
        pieces += [(start, cut), (rng.randint(start, cut), end)]
    rng.shuffle(pieces)
    same = merge(pieces) == as_lines(expected)  # Spares pytest a comparison of 50000 lines.
    assert same
