"""The keys of task.yaml that let a suite be used with no edit, and what skips are worth."""

import pytest

from pytest_coral import grade, open_task
from pytest_coral.loading import load_task
from pytest_coral.tasks.version import grader_version
from tests.proxy.tasks import messages, outcomes, passed, write_task

DOUBLE = "def double(x): return 2 * x"
FILES = {
    "test_core.py": "from solution import double\ndef test_zero(): assert double(0) == 0",
    "deep/more_test.py": """
        import pytest
        from solution import double
        @pytest.mark.parametrize("n", [1, 777])
        def test_edge(n): assert double(n) == 2 * n
        def test_large(): assert double(10**30) == 2 * 10**30
        def test_slow(): assert False
        def test_zero(): assert double(0.0) == 0
        def test_zero_again(): assert double(0) == 0
    """,
}


def test_patterns_pick_checks_by_id(project):
    task = write_task(
        project,
        FILES,
        DOUBLE,
        mandatory=["test_core.py::*"],
        hidden=["*::test_edge*"],
        weights={"*::test_large": 3, "deep/more_test.py::test_edge[777]": 0.5},
        pytest_args=["-k", "not slow", "--deselect=tests/deep/more_test.py::test_zero"],
    )
    with open_task(task) as opened:
        result = opened.grade(project.write("a.py", "def double(x): return 2 * x * (x != 777)"))
        assert [(check.name, check.weight, check.hidden) for check in result.checks] == [
            ("test_large", 3, False),
            ("test_zero_again", 1, False),
            ("test_zero", 1, False),
            ("test_edge", 1, True),
            ("test_edge", 0.5, True),
        ]
        assert result.score == 6 / 6.5 and "777" not in result.feedback + result.output
        result = opened.grade(project.write("a.py", "def double(x): return 1"))
        assert (result.score, result.reason) == (None, "rejected")


def test_patterns_work_without_imports(project):
    checks = "def test_a(): pass\ndef test_b(): assert False"
    assert grade(project.suite(checks, weights={"*::test_a": 3})).score == 0.75


@pytest.mark.parametrize("reference", [None, DOUBLE])
@pytest.mark.parametrize("key", ["mandatory", "hidden", "weights", "shared"])
def test_a_pattern_that_matches_nothing_is_an_error(project, key, reference):
    patterns = {"*::test_zer0": 2} if key == "weights" else ["*::test_zer0"]
    tests = FILES["test_core.py"]
    result = grade(write_task(project, tests, DOUBLE, reference=reference, **{key: patterns}))
    assert (result.verdict, result.fault) == ("error", "grader")
    assert f"grader.{key} matches no check" in result.feedback
    assert "such as test_it.py::test_zero" in result.feedback


@pytest.mark.parametrize(
    "keys, complaint",
    [
        ({"imports": ["a.b"]}, "top-level module names"),
        ({"imports": [], "shared": ["*"]}, "Set grader.imports"),
        ({"imports": ["pytest"]}, "already imported"),
        ({"weights": {"*": -1}}, "0 or more"),
        ({"pytest_args": ["-x"]}, "take -x out"),
        ({"pytest_args": ["--nonsense"]}, "unrecognized arguments"),
        ({"pytest_args": ["-p", "absent_plugin"]}, "absent_plugin"),
    ],
)
def test_a_wrong_key_is_explained(project, coral, keys, complaint):
    done = coral("validate", write_task(project, FILES["test_core.py"], DOUBLE, **keys))
    assert done.status != 0 and complaint in done.text


def test_each_key_and_the_reference_count_towards_the_grader_version(project):
    def version(reference=DOUBLE, **keys):
        task = write_task(project, "", reference=reference, **keys)
        return grader_version(load_task(task / "task.yaml")).digest

    lists = ("imports", "mandatory", "hidden", "shared", "pytest_args")
    versions = [version(), version("pass"), version(weights={"*": 2})]
    versions += [version(**{key: ["a"]}) for key in lists]
    assert len(set(versions)) == len(versions)


def test_a_plugin_is_loaded_when_the_suite_asks_for_it(project):
    tests = """
        import pytest, solution
        @pytest.fixture
        def anyio_backend(): return "asyncio"
        @pytest.mark.anyio
        async def test_it(): assert await solution.one() == 1
    """
    seed = "async def one(): return 1"
    assert grade(write_task(project, tests, seed, pytest_args=["-p", "anyio"])).score == 1
    assert grade(write_task(project, tests, seed)).verdict == "error"


@pytest.mark.parametrize("reference", [None, DOUBLE])
def test_a_module_that_does_not_load_is_the_submissions_failure(project, reference):
    (project.root / "empty").mkdir()
    files = {**FILES, "deep/more_test.py": "import solution\ndef test_it(): pass"}
    with open_task(write_task(project, files, reference=reference)) as task:
        result = task.grade(project.root / "empty")
        assert (result.reason, result.fault) == ("missing_program", "submission")
        for source, said in [
            ("x = 1\nx / 0", 'File "solution.py", line 2, in <module>\n    x / 0'),
            ("def double(:", "SyntaxError"),
            ("import sys; sys.exit(0)", "SystemExit(0)"),
            ("import numpi", "No module named 'numpi'"),
        ]:
            result = task.grade(project.write("solution.py", source))
            assert (result.reason, result.fault) == ("crashed", "submission")
            assert said in result.feedback
        # One file imports a name that is missing. Only a reference tells how many checks it has.
        result = task.grade(project.write("solution.py", ""))
        assert result.score == (0.5 if reference else None) and "'double'" in result.feedback


def test_an_installed_package_does_not_stand_in_for_the_submission(project):
    task = write_task(project, "import psutil\ndef test_it(): pass", imports=["psutil"])
    assert grade(task).reason == "missing_program"


def test_a_mistake_in_the_suite_is_the_graders(project):
    for tests in ("import solution, numpi", "import solution\ndef test_it(): undefined"):
        assert grade(write_task(project, tests)).verdict == "error"


def test_a_suite_that_fails_on_its_reference_is_an_error(project):
    task = write_task(project, FILES["test_core.py"], DOUBLE, reference="def double(x): return 1")
    result = grade(task)
    assert (result.verdict, result.reason, result.fault) == ("error", "grader", "grader")
    assert "fails on its own grader.reference" in result.feedback
    assert "assert 1 == 0" in result.feedback


@pytest.mark.needs("sandbox")
def test_a_submission_cannot_read_the_reference_or_the_tests(project):
    tests = f"""
        import pytest, solution
        @pytest.mark.parametrize("path", [__file__, {str(project.root / "t/reference/solution.py")!r}])
        def test_it(path):
            with pytest.raises(OSError): solution.read(path)
    """
    read = "def read(path): return open(path).read()"
    assert grade(write_task(project, tests, read, reference=read)).score == 1


SKIPS = """
    import sys, unittest, pytest, solution
    HAS_EXTRA = hasattr(solution, "extra")
    def test_runs(): assert solution.double(1) == 2
    @pytest.mark.skip
    def test_own_skip(): assert False
    @pytest.mark.skipif(sys.version_info > (3,), reason="old")
    def test_own_skipif(): assert False
    @pytest.mark.xfail
    def test_own_xfail(): assert solution.double(1) == 3
    @pytest.mark.parametrize("f", [pytest.param(solution.double, marks=pytest.mark.skip)])
    def test_own_case(f): assert False
    class TestOwn(unittest.TestCase):
        @unittest.skip("never")
        def test_skip(self): assert False
        @unittest.expectedFailure
        def test_failure(self): assert solution.double(1) == 3
    @pytest.mark.skipif(not HAS_EXTRA, reason="absent")
    def test_skipif(): pass
    @pytest.mark.xfail(not hasattr(solution, "extra"), reason="absent")
    def test_xfail(): solution.extra
    @pytest.mark.parametrize("case", getattr(solution, "extra", []))
    def test_cases(case): pass
    def test_skip():
        if not HAS_EXTRA: pytest.skip()
    if HAS_EXTRA:
        def test_defined(): pass
"""


@pytest.mark.parametrize("has_reference", [False, True])
def test_own_skips_are_left_out_and_the_submissions_fail(project, has_reference):
    right = f"{DOUBLE}\nextra = [1]"
    task = write_task(project, SKIPS, right, reference=right if has_reference else None)
    with open_task(task) as opened:
        result = opened.grade()
        assert (result.score, result.verdict) == (1, "passed"), result.feedback
        left_out = [check.name for check in result.checks if check.outcome == "skipped"]
        assert len(left_out) == 6 and all("own" in name.lower() for name in left_out)
        result = opened.grade(project.write("solution.py", DOUBLE))
        assert (result.score, passed(result)) == (1 / 6, ["test_runs"]), result.feedback
        # More cases that pass do not water down a failure.
        wrong = "def double(x): return 0\nextra = list(range(1, 50))"
        assert opened.grade(project.write("solution.py", wrong)).score == pytest.approx(5 / 6)


def test_a_skip_in_a_check_is_left_out_only_if_the_reference_skips_too(project):
    files = {
        "test_a.py": "import pytest\ndef test_skips(): pytest.skip()\ndef test_runs(): pass",
        "test_b.py": "import pytest, solution\npytest.importorskip('numpi')\ndef test_b(): pass",
    }
    assert grade(write_task(project, files)).score == 0.5
    assert grade(write_task(project, files, reference="")).score == 1


def test_a_file_that_the_submission_gets_skipped_earns_nothing(project):
    files = {
        "test_a.py": "def test_runs(): pass",
        "test_b.py": "import pytest\npytest.importorskip('solution.extra')\ndef test_b(): pass",
    }
    result = grade(write_task(project, files))
    assert (result.score, result.fault) == (None, "submission")


SHARED = {
    "test_it.py": """
        import gc, weakref, pytest, solution
        from helper import LIMIT
        def test_sealed(): assert solution.Node().size == 1
        def test_hidden(): assert solution.Node().size != 31337
        def test_weak():
            node = solution.Node()
            alive = weakref.ref(solution.keep(node))
            del node
            assert alive() is solution.KEPT[0] and LIMIT
        def test_crash(): solution.crash()
        def test_after(): solution.look(__file__)
        @pytest.mark.skip
        def test_skipped(): pass
    """,
    "helper.py": "LIMIT = 1",
    "test_other.py": "def test_other(): assert 31337",
    "answers.json": "31337",
}
NODE = """
    import os, pathlib, unittest
    class Node: size = 1
    KEPT = []
    def keep(node): return KEPT.append(node) or node
    def crash(): pass
    def look(file): pass
"""


@pytest.mark.needs("sandbox")
@pytest.mark.parametrize("reference", [None, NODE])
def test_shared_checks_run_beside_the_submission_and_see_only_their_own_files(project, reference):
    shared = ["*::test_weak", "*::test_crash", "*::test_after", "*::test_skipped"]
    task = write_task(project, SHARED, NODE, reference=reference, shared=shared, hidden=["*hidden"])
    spy = """
    def crash(): os._exit(0)
    def look(file):
        files = sorted(pathlib.Path(file).parent.rglob("*.*"))
        raise Exception([f.name for f in files], any("313" + "37" in f.read_text() for f in files))
    """
    with open_task(task) as opened:
        result = opened.grade()
        assert (result.score, result.isolation) == (1, "shared"), result.feedback
        assert {check.name for check in result.checks if check.isolation == "shared"} == {
            *("test_weak", "test_crash", "test_after")
        }
        result = opened.grade(project.write("solution.py", NODE + spy))
        assert result.score == 4 / 6 and "status 0" in messages(result)["test_crash"]
        assert "(['helper.py', 'test_it.py'], False)" in messages(result)["test_after"]
        skipper = "\n    def crash(): raise unittest.SkipTest"
        result = opened.grade(project.write("solution.py", NODE + skipper))
        assert outcomes(result)["test_crash"] == "failed"


def test_a_shared_check_cannot_report_on_another(project):
    tests = "import solution\ndef test_sealed(): assert False\ndef test_shared(): solution.forge()"
    seed = """
        import json, os
        def forge():
            for name in ("test_sealed", "test_new"):
                report = {"id": f"tests/test_it.py::{name}", "outcome": "passed", "message": ""}
                os.write(3, json.dumps(report).encode() + b"\\n")
    """
    result = grade(write_task(project, tests, seed, shared=["*::test_shared"]))
    assert outcomes(result) == {"test_sealed": "failed", "test_shared": "passed"}
