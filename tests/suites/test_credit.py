"""Checks that must not pass for nothing, and names of ours that a suite may use for itself."""

import pytest

from pytest_coral import grade, open_task
from tests.project import warm_grading

COMPARISONS = """
    import numpy as np
    from numpy.testing import assert_allclose, assert_array_equal, assert_almost_equal
    @pytest.fixture(scope="module")
    def got(submission): return submission.call("solution.py", "f")
    def test_approx(got): assert got == pytest.approx(3)
    def test_approx_reversed(got): assert np.float64(3) == pytest.approx(np.asarray(got).squeeze())
    def test_approx_in_a_list(got): assert [got] == pytest.approx([3])
    def test_approx_in_a_dict(got): assert not {"a": got} != pytest.approx({"a": 3})
    def test_allclose(got): assert np.allclose(got, 3)
    def test_allclose_broadcast(got): assert np.allclose(a=got, b=[3, 3])
    def test_isclose(got): assert np.isclose(got, 3).all()
    def test_all_of_isclose(got): assert np.all(np.isclose(3, got))
    def test_equiv(got): assert np.array_equiv(got, 3)
    def test_assert_allclose(got): assert_allclose(got, 3)
    def test_assert_array_equal(got): assert_array_equal(got, 3)
    def test_assert_almost_equal(got): assert_almost_equal(got, 3)
    def test_nested(got): np.testing.assert_equal({"a": [1, got]}, {"a": [1, 3]})
    def test_nulp(got): np.testing.assert_array_almost_equal_nulp(np.asarray(got), 3.0)
    def test_max_ulp(got): np.testing.assert_array_max_ulp(got, 3.0)
"""


@pytest.mark.parametrize("preload", [[], ["numpy"]])
def test_a_comparison_with_nothing_is_false(project, preload):
    with open_task(project.suite(COMPARISONS, seed="def f(): return 3.0", preload=preload)) as task:
        assert task.grade().score == 1
        for empty in ("[]", "numpy.array([])", "numpy.zeros((0, 1))"):
            result = task.grade(project.write("c.py", f"import numpy\ndef f(): return {empty}"))
            assert [check.name for check in result.checks if check.outcome != "failed"] == []
            assert result.score == 0


def test_an_empty_answer_still_equals_an_empty_one(project):
    checks = """
        import numpy as np
        def test_a():
            empty = np.array([])
            assert empty == pytest.approx([]) and [] == pytest.approx(empty) and {} == pytest.approx({})
            assert np.allclose(empty, []) and np.isclose(empty, []).all()
            assert empty[np.isclose(empty, 0)].size == 0 and not np.isclose(empty, 0).any()
            np.testing.assert_allclose(empty, [])
    """
    result = grade(project.suite(checks))
    assert result.score == 1, result.feedback


def test_a_class_graders_comparison_with_nothing_is_false(project):
    body = "import numpy, pytest\nreturn int(numpy.allclose([], 3)) + (numpy.array([]) == pytest.approx(3))"
    assert grade(project.task(body)).score == 0


def test_call_copies_its_arguments(project):
    checks = "def test_a(submission):\n given = [1]\n submission.call('solution.py', 'f', given)\n assert given == [1]"
    assert grade(project.suite(checks, seed="f = list.clear")).score == 1


def test_a_suite_may_use_our_fixtures_names_for_its_own(project):
    names = ["score", "credit", "tune", "private_dir", "task_args", "eval_logs_dir", "submission"]
    own = [f"@pytest.fixture\ndef {name}(): return 1\n" for name in names]
    project.write("t/conftest.py", "".join(["import pytest\n", *own[::2]]))
    checks = (
        "".join(own[1::2]) + f"def test_a({', '.join(names)}): assert {' == '.join(names)} == 1\n"
    )
    checks += "def test_b(score): assert 0\n@pytest.mark.parametrize('score', [2])\ndef test_c(score): pass"
    result = grade(project.suite(checks))
    assert [check.outcome for check in result.checks] == ["passed", "failed", "passed"]
    assert result.score == pytest.approx(2 / 3)


def test_a_suites_score_fixture_may_wrap_ours(project):
    checks = "@pytest.fixture\ndef score(score): return lambda n: score(2 * n)\ndef test_a(score): score(4)"
    assert grade(project.suite(checks)).score == 8


COMMANDS = {
    "submission.run(['python', '-I', '-m', 'unittest', 'absent'])": "shared",
    "submission.run(['sh', '-c', 'cd absent && X=1 pytest -q'])": "shared",
    "submission.run(['./gradlew', 'test'])": "shared",
    "submission.run(['python', '-c', 'import unittest; unittest.main()'])": "shared",
    "submission.run_program('driver.py')": "shared",
    "submission.run_program('test_it.py')": "shared",
    "subprocess.run([sys.executable, '-I', '-m', 'unittest', '-h'])": "none",
    "submission.run(['cat', 'test_it.py'])": "sealed",
    "submission.run_program('solution.py', 'pytest')": "sealed",
    "submission.call('solution.py', 'abs', 1)": "sealed",
}  # fmt: skip


def test_a_grader_that_runs_a_test_runner_in_the_workspace_is_not_sealed(project, usable):
    project.write("t/seed/driver.py", "import unittest; unittest.main()")
    project.write("t/seed/test_it.py")
    checks = "import subprocess, sys\ndef test_a(submission, task_args): exec(task_args['line'])"
    seed = "from builtins import abs  # a submission's own unittest.main() changes nothing"
    task = project.suite(checks, seed=seed, args={"line": ""}, workspace={"fixed": ["driver.py"]})
    with warm_grading(task, sandbox=usable("require")) as grade_with:
        results = {line: grade_with(args={"line": line}) for line in COMMANDS}
    assert {line: result.isolation for line, result in results.items()} == COMMANDS
    assert {result.score for result in results.values()} == {1}
