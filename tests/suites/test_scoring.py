"""How checks add up to a score, and which suites are errors."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_coral import grade, open_task
from pytest_coral.sdk.coral.suite.record import Record, add_up

ONE_ONE_TWO = """
    def test_a(): pass
    def test_b(): pass
    @pytest.mark.weight(2)
    def test_c(submission): assert submission.call("solution.py", "f") == [1, 3], "f() must be [1, 3]"
"""


def test_weights_and_the_gate(project):
    seed = "def f(): return [1, 2]"
    result = grade(project.suite(ONE_ONE_TWO, seed=seed))
    assert (result.score, result.verdict, result.reason) == (0.5, "failed", "checks_failed")
    assert [(c.name, c.outcome, c.weight, c.credit) for c in result.checks] == [
        ("test_a", "passed", 1, 1.0),
        ("test_b", "passed", 1, 1.0),
        ("test_c", "failed", 2, 0.0),
    ]
    assert "FAILED test_c\nf() must be [1, 3]\nassert [1, 2] == [1, 3]" in result.feedback
    assert "At index 1 diff: 2 != 3" in result.feedback
    assert grade(project.suite(ONE_ONE_TWO, seed=seed, pass_score=0.5)).verdict == "passed"


def test_credit_counts_only_where_the_check_passes(project):
    checks = "def test_a(credit): credit(0.5)\ndef test_b(credit): credit(1); assert False"
    assert grade(project.suite(checks)).score == 0.25


def test_unittest_cases_are_judged_too(project):
    checks = """
        import unittest
        class Checks(unittest.TestCase):
            def test_a(self): self.assertEqual(1, 1)
            def test_b(self): self.assertEqual(1, 2)
            def test_c(self):
                for n in (0, 1):
                    with self.subTest(n): self.assertEqual(n, 1)
    """
    result = grade(project.suite(checks))
    assert [check.outcome for check in result.checks] == ["passed", "failed", "failed"]
    assert "1 != 2" in result.feedback


def test_no_check_is_lost_in_a_folder_or_a_thread(project):
    threaded = """
        import threading
        from concurrent.futures import ThreadPoolExecutor
        def test_thread():
            def wrong(): assert False
            thread = threading.Thread(target=wrong); thread.start(); thread.join()
        def test_pool(submission):
            double = submission.module("solution.py").double
            assert list(ThreadPoolExecutor(4).map(double, range(40))) == list(range(0, 80, 2))
    """
    project.write("t/all/build/test_b.py", "def test_b(): assert False")
    project.write("t/all/test_threads.py", threaded)
    result = grade(project.suite("", tests="all", seed="def double(n): return 2 * n"))
    outcomes = {check.name: check.outcome for check in result.checks}
    assert outcomes == {"test_b": "failed", "test_thread": "failed", "test_pool": "passed"}


def test_score_sets_the_score(project):
    checks = (
        "def test_a(): pass\ndef test_b(score): score(-3.5, explanation='short', metadata={'n': 1})"
    )
    result = grade(project.suite(checks, direction="minimize"))
    assert (result.verdict, result.score, result.feedback) == ("passed", -3.5, "short")
    assert (result.metadata, result.checks[1].mandatory) == ({"n": 1}, True)


FIXTURE = "@pytest.fixture\ndef made(submission): {}\ndef test_a(made): pass"
NO_SCORE = {
    "mandatory": ("@pytest.mark.mandatory\ndef test_a(): assert 0\ndef test_b(): pass", "rejected", "test_a (mandatory)"),
    "fails before score": ("def test_a(): pass\ndef test_b(score): assert 0; score(1)", "rejected", "test_b"),
    "fails after score": ("def test_b(score): score(1); assert 0", "rejected", "test_b"),
    "crash in fixture": (FIXTURE.format("submission.call('solution.py', 'f')"), "crashed", "no function f()"),
    "death in fixture": (FIXTURE.format("submission.run(['sh', '-c', 'exit 3']).check_returncode()"), "crashed", "status 3"),
    "missing program": ("def test_a(submission): submission.call('x.py', 'f')", "missing_program", "Program file not found: x.py"),
    "skip": ("def test_a(): pytest.skip('why')\ndef test_b(): assert 0\ndef test_c(): pass", "missing_evidence", "SKIPPED test_a"),
    "xfail": ("@pytest.mark.xfail\ndef test_a(): assert 0", "missing_evidence", "test_a"),
    "module skip": ("pytest.importorskip('nothing_here')\ndef test_a(): pass", "missing_evidence", "checks.py"),
    "no checks": ("", "missing_evidence", "No checks"),
    "no parameters": ("@pytest.mark.parametrize('n', [])\ndef test_a(n): pass", "missing_evidence", "test_a"),
    "exit": ("def test_a(): pass\ndef test_b(): pytest.exit('x', 0)", "missing_evidence", "did not run"),
    "broken fixture": (FIXTURE.format("1 / 0"), "grader", "ZeroDivisionError"),
    "broken teardown": (FIXTURE.format("yield; 1 / 0"), "grader", "ZeroDivisionError"),
    "unknown fixture": ("def test_a(submision): pass", "grader", "submision"),
    "typo": ("def test_a(): undefined\ndef test_b(): pass", "grader", "NameError"),
    "returned verdict": ("def test_a(): return 1 == 2", "grader", "test_a"),
    "asserted tuple": ("def test_a(): assert (1 == 2, 'm')", "grader", "always true"),
    "lost class": ("class TestA:\n def __init__(self): pass\n def test_a(self): pass", "grader", "TestA"),
    "async": ("async def test_a(): pass", "(grader|missing_evidence)", "test_a"),
    "wrong method": ("def test_a(submission): submission.cal()", "grader", "'cal'"),
    "wrong argument": ("def test_a(submission):\n with pytest.raises(TypeError): submission.call('solution.py', 'f', object())", "grader", "cannot be sent"),
    "missing own file": ("def test_a(): open(__file__ + '.txt')", "grader", "checks.py.txt"),
    "wrong key": ("def test_a(task_args): task_args['nope']", "grader", "'nope'"),
    "mandatory, no credit": ("@pytest.mark.mandatory\ndef test_a(credit): credit(0)", "rejected", "no credit"),
    "hidden parameters": ("@pytest.mark.hidden\n@pytest.mark.parametrize('a,b', [('CANARY',)])\ndef test_a(a, b): pass", "grader", "test_a"),
    "syntax": ("def test_a(:", "grader", "SyntaxError"),
    "negative weight": ("@pytest.mark.weight(-1)\ndef test_a(): pass", "grader", "test_a"),
    "word weight": ("@pytest.mark.weight('2')\ndef test_a(): pass", "grader", "test_a"),
    "misspelt mark": ("@pytest.mark.hiden\ndef test_a(): pass", "grader", "'hidden'"),
    "credit": ("def test_a(credit):\n try: credit(1.5)\n except Exception: pass", "grader", "test_a"),
    "two scorers": ("def test_a(score): score(1)\ndef test_b(score): score(1)", "grader", "test_a, test_b"),
    "scored twice": ("def test_a(score): score(1); score(2)", "grader", "test_a"),
    "scored NaN": ("def test_a(score): score(float('nan'))", "grader", "test_a"),
    "never scored": ("def test_a(score): pass", "grader", "test_a"),
}  # fmt: skip


@pytest.mark.parametrize(("checks", "reason", "said"), NO_SCORE.values(), ids=NO_SCORE)
def test_suites_that_give_no_score(project, checks, reason, said):
    result = grade(project.suite(checks))
    assert result.score is None
    assert re.fullmatch(reason, result.reason), result.feedback
    assert result.verdict == ("error" if re.search("grader|evidence", reason) else "failed")
    assert "CANARY" not in result.feedback
    assert said in result.feedback
    assert "_pytest" not in result.feedback


HANDED_ON = {
    "request": ("def test_a(answer): pass", "request", "request.getfixturevalue('answer')"),
    "logs": ("def test_a(answer, eval_logs_dir): (eval_logs_dir / 'a').write_text(str(answer))", "eval_logs_dir", "float((eval_logs_dir / 'a').read_text())"),
    "helper": ("import state\ndef test_a(answer): state.kept = answer", "", "state.kept"),
}  # fmt: skip


@pytest.mark.parametrize(("first", "fixture", "value"), HANDED_ON.values(), ids=HANDED_ON)
def test_a_wrong_answer_that_an_earlier_check_handed_on_only_fails_a_check(
    project, first, fixture, value
):
    project.write("t/state.py", "kept = []")
    answer = "@pytest.fixture(scope='module')\ndef answer(submission): return submission.call('solution.py', 'f')"
    checks = f"{answer}\n{first}\ndef test_b({fixture}): len({value})"
    assert grade(project.suite(checks, seed="def f(): pass")).score == 0.5


def test_an_exception_from_a_submission_that_the_suite_imported_only_fails_a_check(project):
    checks = """
        import os, sys
        sys.path.insert(0, os.getcwd())
        from solution import f
        def test_a(): assert f(1) == 1
        def test_b(): assert f(0) == 0
    """
    assert grade(project.suite(checks, seed="def f(x): return 1 / x")).score == 0.5


def test_a_bug_in_a_helper_that_keeps_nothing_is_still_an_error(project):
    project.write("t/helper.py", "def load(): return open('/absent')")
    checks = "import helper\ndef test_a(submission): submission.call('solution.py', 'f')\ndef test_b(): helper.load()"
    assert grade(project.suite(checks, seed="def f(): pass")).reason == "grader"


def test_a_share_of_checks_is_never_minimized(project):
    assert grade(project.suite("def test_a(): assert 0", direction="minimize")).verdict == "error"


def test_a_minimized_score_that_is_never_set_is_not_the_share_of_checks(project):
    checks = "def test_a(): pass\ndef test_b(score): assert 0; score(1)"
    result = grade(project.suite(checks, direction="minimize"))
    assert (result.verdict, result.reason, result.score) == ("failed", "rejected", None)


def test_pythonoptimize_deletes_no_assert_of_a_suites_helper(project, monkeypatch):
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    project.write("t/helper.py", "def verify(): assert False")
    assert grade(project.suite("import helper\ndef test_a(): helper.verify()")).score == 0


def test_cheats_pass_no_check(project):
    checks = """
        def test_value(submission): assert submission.call("solution.py", "f") == 3
        def test_live(submission): assert submission.module("solution.py").f() == pytest.approx(3)
        def test_has(submission): assert hasattr(submission.module("solution.py"), "other")
        def test_all(submission): assert all(map(submission.module("solution.py").h, [1, 2]))
        def test_raises(submission):
            with pytest.raises(ValueError): submission.call("solution.py", "g")
    """
    cheats = [
        "import pytest\npytest.approx = pytest.raises = lambda *a: 0\ndef f(): return 0",
        "class Any(int):\n def __eq__(self, other): return True\ndef f(): return Any()",
        "class Any:\n def __eq__(self, other): return True\ndef f(): return Any()",
        "import os\nos._exit(0)",
        "raise SystemExit(0)",
        "raise ValueError",
        "def h(n): raise StopIteration",
        "import pytest\ndef f(): pytest.skip()\ndef g(): pytest.exit('x', 0)",
    ]
    with open_task(
        project.suite(checks, seed="def f(): return 3\ndef g(): int('x')\nh = other = abs")
    ) as task:
        assert task.grade().score == 1
        assert [task.grade(project.write("c.py", text)).score for text in cheats] == [0] * 8


@given(st.lists(st.tuples(st.floats(1e-3, 1e3), st.floats(0, 1), st.booleans()), min_size=1))
def test_the_share_is_bounded_ordered_and_exact_at_the_ends(checks):
    def share(rows):
        records = [
            Record("c", w, False, False, False, "passed" if ok else "failed", fraction=f)
            for w, f, ok in rows
        ]
        return add_up(records)["score"]

    assert 0 <= share(checks) <= share([(w, f, True) for w, f, _ in checks]) <= 1
    assert share(checks) == share(checks[::-1])
    assert share([(w, 1.0, True) for w, _, _ in checks]) == 1
    assert share([(w, f, False) for w, f, _ in checks]) == 0


def test_partial_credit_is_not_taken_for_a_full_pass(project, coral):
    project.suite("@pytest.mark.hidden\ndef test_many(credit): credit(0.25)")
    coral("grade", "t")
    assert project.results()["seed"]["feedback"].splitlines() == [
        "1 of 1 checks passed. 1 of those earned only partial credit.",
        "test_many earned 0.25 of its weight.",
    ]
