"""Published projects, graded with their own tests and no file edited."""

import os
import re
import shutil
from pathlib import Path

import pytest

from benchmarks.projects import download, plain_pytest
from pytest_coral import open_task

pytestmark = [pytest.mark.peers, pytest.mark.needs("index", "sandbox")]

# The tests that pass, the least share that is sealed, and a bug: a file, its text and other text.
PROJECTS = {
    "inflection": (517, 0.97, "inflection/__init__.py", "(11, 12, 13)", "(11, 12)"),
    "parse": (109, 0.95, "parse/__init__.py", "sign = -1", "sign = 1"),
    "tinydb": (219, 0.95, "tinydb/queries.py", "value <= rhs", "value < rhs"),
    "semver": (692, 0.90, "src/semver/version.py", "self._minor + 1", "self._minor + 2"),
    "cachetools": (500, 0.75, "src/cachetools/__init__.py", "maxsize < 0", "maxsize <= 0"),
}


def functions(names):
    return sorted(re.findall(r"::(\w+)(?:\[|$| )", f"::{name}")[-1] for name in names)


@pytest.mark.parametrize("name", PROJECTS)
def test_a_project_is_graded_as_plain_pytest_grades_it(project, coral, name):
    tests, sealed, file, right, wrong = PROJECTS[name]
    source = download(name, Path(os.environ["CORAL_CACHE_DIR"], "sdists"), project.root)
    assert f"{tests} passed" in plain_pytest(source).stdout
    done = coral("init", "t", "--from", source)
    assert done.status == 0 and "deselected" not in done.text, done.text

    buggy = shutil.copytree(source, project.root / "buggy", ignore=shutil.ignore_patterns("*.pyc"))
    assert right in (buggy / file).read_text()
    (buggy / file).write_text((buggy / file).read_text().replace(right, wrong))
    failures = re.findall(
        r"(?m)^(?:SUB)?FAILED.*? (\S+\.py::.+?)(?: - .*)?$", plain_pytest(buggy).stdout
    )

    with open_task("t") as task:
        result = task.grade(source)
        passed = [check for check in result.checks if check.outcome == "passed"]
        assert (result.score, result.verdict, len(passed)) == (1, "passed", tests)
        assert sum(check.isolation == "sealed" for check in passed) >= sealed * tests
        result = task.grade(buggy)
    failed = [check.name for check in result.checks if check.outcome == "failed"]
    assert failed and result.score == (tests - len(failed)) / tests
    assert functions(failed) == functions(set(failures))
