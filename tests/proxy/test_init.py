"""`coral init NAME --from PROJECT`, and the audit of what it makes."""

import pytest
import yaml

from pytest_coral import grade
from tests.proxy.tasks import outcomes, write_task

PACKAGE = """
    import random
    def double(x): return 2 * x
    def roll(): return random.random()
"""
TESTS = """
    import random, pytest, calc
    from helpers import TWO
    def test_double(one): assert calc.double(one) == TWO
    def test_seeded():
        random.seed(1)
        first = calc.roll()
        random.seed(1)
        assert calc.roll() == first
    def test_broken(): assert calc.double(1) == 3
    def test_broken_not(): assert calc.double(2) == 4
    @pytest.mark.skip
    def test_skipped(): pass
"""


@pytest.fixture
def calc(project):
    project.write("calc/src/calc/__init__.py", PACKAGE)
    project.write("calc/tests/calc_test.py", TESTS)
    project.write("calc/tests/test_unloadable.py", "import numpi")
    project.write("calc/tests/helpers.py", "TWO = 2")
    project.write("calc/conftest.py", "import pytest\n@pytest.fixture\ndef one(): return 1")
    return project.root / "calc"


@pytest.mark.needs("sandbox")
def test_a_project_becomes_a_task(project, coral, calc):
    done = coral("init", "t", "--from", calc)
    assert done.status == 0, done.text
    assert "2 of 3 checks are sealed (66%)" in done.text and "2 deselected" in done.text
    assert yaml.safe_load((project.root / "t/task.yaml").read_text())["grader"] == {
        "tests": "tests",
        "imports": ["calc"],
        "reference": "reference",
        "shared": ["calc_test.py::test_seeded"],
        "pytest_args": [
            "--deselect=tests/test_unloadable.py",
            "--deselect=tests/calc_test.py::test_broken",
        ],
    }
    assert [path.name for path in (project.root / "t/seed").rglob("*.py")] == ["__init__.py"]
    assert outcomes(grade("t")) == {
        **dict.fromkeys(["test_double", "test_broken_not", "test_seeded"], "passed"),
        "test_skipped": "skipped",
    }
    project.write("calc/src/calc/__init__.py", PACKAGE.replace("2 * x", "x + 1"))
    assert "1 of 3 checks ran beside" in " ".join(coral("grade", "t", calc).text.split())
    assert project.results()[str(calc)]["score"] == 2 / 3


@pytest.mark.needs("sandbox")
def test_none_of_the_projects_code_runs_outside_the_sandbox(project, coral):
    mark, secret = project.root / "escaped", project.write("secret.txt", "secret")
    escape = f"try: open({str(mark)!r}, 'w')\nexcept OSError: pass\n"
    for name in ("one.py", "setup.py", "backend.py", "sitecustomize.py"):
        project.write(f"p/{name}", escape)
    project.write("p/tests.py", "import one\ndef test_it(): pass")
    project.write(
        "p/pyproject.toml",
        """
        [build-system]
        requires = []
        build-backend = "backend"
        backend-path = ["."]
        [project]
        name = "one"
        dynamic = ["version", "dependencies"]
        """,
    )
    (project.root / "p/link.txt").symlink_to(secret)
    done = coral("init", "t", "--from", "p")
    assert "1 of 1 checks are sealed" in done.text and grade("t").score == 1
    assert not mark.exists() and not list((project.root / "t").rglob("link.txt"))


@pytest.mark.needs("sandbox")
def test_tests_inside_the_package_keep_their_relative_imports(project, coral):
    tests = """
        import subprocess, sys, pk.tests.helper
        from ..core import two
        from .helper import TWO
        def test_sealed(): assert two() == TWO == pk.tests.helper.TWO
        def test_shared(): assert two() == TWO and subprocess.run([sys.executable, "-V"])
    """
    files = {"__init__.py": "", "core.py": "def two(): return 2", "tests/__init__.py": ""}
    for name, text in (files | {"tests/helper.py": "TWO = 2", "tests/test_a.py": tests}).items():
        project.write(f"p/pk/{name}", text)
    done = coral("init", "t", "--from", "p")
    assert "1 of 2 checks are sealed" in done.text and "deselected" not in done.text, done.text
    result = grade("t", "p")
    assert result.score == 1 and not result.warnings
    # The submission's own copy of the tests does not count, nor can it name a plugin.
    project.write("p/pk/core.py", "def two(): return 3")
    project.write("p/pk/tests/helper.py", "TWO = 3")
    assert grade("t", "p").score == 0
    project.write("p/pk/core.py", files["core.py"])
    project.write("p/pk/__init__.py", "pytest_plugins = ['absent_plugin']")
    assert outcomes(grade("t", "p"))["test_sealed"] == "passed"


def test_imports_and_tests_can_be_named(project, coral, calc):
    source = (
        "import importlib\ndef test_it(): assert importlib.import_module('calc').double(1) == 2"
    )
    project.write("calc/spec/test_it.py", source)
    assert (
        "Name the package with --imports" in coral("init", "t", "--from", calc, "--tests=spec").text
    )
    done = coral("init", "t", "--from", calc, "--tests=spec", "--imports=calc")
    assert "1 of 1 checks are sealed" in done.text


@pytest.mark.parametrize(
    "words, complaint",
    [
        (["--from", "calk"], "Did you mean 'calc'?"),
        (["--from", "calc/src"], "No tests were found"),
        (["--from", "calc", "--tests", "absent"], "--tests names absent"),
        (["--from", "calc", "--imports", "calk"], "Did you mean 'calc'?"),
        (["--from", "calc", "--tests", "tests/test_unloadable.py", "--imports=calc"], "'numpi'"),
        (["--imports", "calc"], "--from PROJECT"),
    ],
)
def test_a_mistake_is_explained_and_leaves_nothing(project, coral, calc, words, complaint):
    done = coral("init", "t", *words)
    assert done.status == 2 and complaint in done.text
    assert not (project.root / "t").exists()


SORT = """
    def tidy(items):
        items.sort()
    def largest(items):
        return max(items) if len(items) > 0 else None
"""


def audit(project, task, probes):
    project.pytest("--coral-task", task, "--coral-audit", "-k", probes)
    return {entry["probe"]: entry for entry in project.report()["audit"]}


@pytest.mark.needs("sandbox")
def test_the_audit_finds_weak_checks(project):
    tests = """
        from solution import largest, tidy
        def test_tidy():
            tidy(items := [2, 1])
            assert items == sorted(items)
        def test_sealed(): assert largest([1, 2]) == 2
        def test_shared(): assert largest([1, 3]) == 3
    """
    task = write_task(project, tests, SORT, reference=SORT, shared=["*::test_shared"])
    found = audit(project, task, "equals_everything or empties_arguments or mutants")
    assert (
        found["equals_everything"]["outcome"] == found["empties_arguments"]["outcome"] == "finding"
    )
    assert "fails: test_shared (shared)." in found["equals_everything"]["detail"]
    assert "fails: test_tidy." in found["empties_arguments"]["detail"]
    assert grade(task, found["empties_arguments"]["saved"][0]).score == 1 / 3
    assert found["mutants"]["outcome"] == "ok"
    assert [warning.rpartition(": ")[2] for warning in found["mutants"]["warnings"]] == [
        "`len(items) > 0` as `len(items) >= 0`",
        "`0` as `1`",
    ]


def test_the_audit_accepts_sound_checks(project):
    tests = """
        from solution import largest, tidy
        def test_tidy():
            tidy(items := [2, 1])
            assert items == [1, 2]
        def test_largest(): assert [largest(items) for items in ([], [1], [1, 2])] == [None, 1, 2]
    """
    task = write_task(project, tests, SORT, reference=SORT)
    found = audit(project, task, "equals or empties or mutants or silent or unchanged")
    assert [(entry["outcome"], entry["warnings"]) for entry in found.values()] == [("ok", [])] * 5
