"""The checks in behaviour/ pass under plain pytest, and must pass through the proxy too."""

import shutil
from pathlib import Path

import pytest

from pytest_coral import grade
from tests.proxy.tasks import messages, outcomes, plain_pytest, write_task

TASK = Path(__file__).with_name("behaviour")


def test_the_checks_pass_under_plain_pytest(project):
    options = ["-o", "python_files=checks_*.py"]
    done = plain_pytest(project, TASK / "tests", TASK / "seed/src", options=options)
    assert done.status == 0, done.text


@pytest.mark.parametrize(
    "level, keys",
    [("namespaces", ""), ("landlock", "  reference: seed\n  hidden: [checks_objects.py]\n")],
)
def test_they_pass_through_the_proxy(project, usable, level, keys):
    task = shutil.copytree(TASK, project.root / "t")
    (task / "task.yaml").write_text((TASK / "task.yaml").read_text() + keys)
    result = grade(task, sandbox=usable(level))
    assert result.score == 1, result.feedback
    assert len(result.checks) > 70 and not result.warnings
    assert {result.isolation, *(check.isolation for check in result.checks)} == {"sealed"}


def test_import_module_gives_the_same_proxy_to_a_suite_of_our_own(project):
    seed = """
        class Stack(list):
            def top(self): return self[-1]
        def fill(items): items.append(1)
        def save(path): path.write_text("saved")
    """
    checks = """
        def test_objects(submission, tmp_path):
            solution, items = submission.import_module("solution"), []
            solution.fill(items)
            solution.save(tmp_path / "a")
            assert solution.Stack(items).top() == 1 and (tmp_path / "a").read_text() == "saved"
        def test_call_still_copies(submission):
            submission.call("solution.py", "fill", items := [])
            assert items == []
        def test_raises(submission): submission.import_module("solution").Stack().top()
        def test_missing(submission): submission.import_module("absent")
        def test_no_file(submission, tmp_path): (tmp_path / "never written").read_text()
    """
    result = grade(project.suite(checks, seed=seed))
    assert result.score == 0.4, result.feedback
    assert 'File "solution.py", line 3, in top' in messages(result)["test_raises"]
    assert "No module named 'absent'" in messages(result)["test_missing"]


def test_feedback_reads_as_pytests_does_and_goes_into_the_submission(project):
    tests = """
        import unittest
        from solution import half, inner
        def test_wrong(): assert half(4) == 3
        def test_raises(): half(None)
        class TestCases(unittest.TestCase):
            def test_one_of_many(self):
                for number in (2, 3, 4):
                    with self.subTest(number):
                        self.assertEqual(half(number) * 2, number)
    """
    seed = "def inner(n):\n    return n // 2\ndef half(n):\n    return inner(n)\n"
    said = messages(grade(write_task(project, tests, seed)))
    assert "assert 2 == 3\n +  where 2 = half(4)" in said["test_wrong"]
    assert "AssertionError: 2 != 3" in said["TestCases::test_one_of_many"]
    assert said["test_raises"].splitlines() == [
        "Traceback (most recent call last):",
        '  File "tests/test_it.py", line 5, in test_raises',
        "    def test_raises(): half(None)",
        '  File "solution.py", line 4, in half',
        "    return inner(n)",
        '  File "solution.py", line 2, in inner',
        "    return n // 2",
        "TypeError: unsupported operand type(s) for //: 'NoneType' and 'int'",
    ]


def test_a_crash_fails_one_check_and_the_next_gets_a_new_process(project):
    tests = """
        import pytest
        from solution import Box, crash, stall
        SHARED = Box()
        SHARED.items.append("from collection")
        class Labelled(Box):
            def label(self): return "mine"
        @pytest.fixture(scope="module")
        def box(): return Box()
        def works(box):
            import helper
            assert (box.items, SHARED.items) == ([], ["from collection"])
            assert Labelled().show() == "mine" and helper.BOX.items == []
        def test_before(box): works(box)
        def test_crash(box): crash()
        def test_after(box): works(box)
        def test_caught(box):
            with pytest.raises(BaseException): crash()
        @pytest.mark.timeout(0.2)
        def test_stall(box): stall()
        def test_last(box): works(box)
    """
    seed = """
        import os, sys, time
        class Box:
            def __init__(self): self.items = []
            def show(self): return self.label()
        def crash(): print("last words", file=sys.stderr); os._exit(0)
        def stall(): time.sleep(1000)
    """
    files = {"test_it.py": tests, "helper.py": "import solution\nBOX = solution.Box()"}
    result = grade(write_task(project, files, seed))
    assert list(outcomes(result).values()) == [
        "passed",
        "failed",
        "passed",
        "failed",
        "failed",
        "passed",
    ]
    assert "status 0 during this check.\nlast words" in messages(result)["test_crash"]
    assert "timed out" in messages(result)["test_stall"]


def test_a_failure_that_may_be_the_proxys_says_so(project):
    tests = """
        from unittest import mock
        import solution
        def test_patch():
            with mock.patch("os.getpid", return_value=0): assert solution.pid() == 0
        def test_loose_equality(): assert solution.Caseless("A") == "a"
        def test_wrong(): assert solution.pid() == 0
    """
    seed = """
        import os
        def pid(): return os.getpid()
        class Caseless(str):
            def __eq__(self, other): return self.lower() == other.lower()
    """
    said = messages(grade(write_task(project, tests, seed)))
    assert ["grader.shared" in text for text in said.values()] == [True, True, False]
