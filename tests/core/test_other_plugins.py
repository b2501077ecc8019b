"""The plugin beside other pytest plugins. Each test skips where its plugin is not installed."""

import html
import json
import re
from xml.etree import ElementTree

import pytest

from tests.project import without_other_plugins

# Each submission starts with a comment: a list of what its first, second and later gradings give.
SCRIPTED = """
    import pathlib
    from coral.errors import GraderUnavailable
    steps = open("solution.py").readline().split()[1:]
    log = pathlib.Path({root!r}, "graded", "-".join(steps))
    with log.open("a") as file:
        file.write("x")
    step = steps[min(len(log.read_text()), len(steps)) - 1]
    if step == "fail":
        return self.fail("the answer is wrong")
    if step == "unclear":
        return float(self.run_program("solution.py").stdout)
    if step == "raise":
        raise GraderUnavailable("the grader broke")
    return float(step)
"""
KILL_THE_WORKER = """
    import os
    def pytest_coral_pre_run(run):
        if "killed" in run.submission:
            os.kill(os.getpid(), 9)
"""
WORKERS = pytest.mark.parametrize("workers", ["-n0", "-n1"])


@pytest.fixture
def run(project):
    """Grade scripted submissions with these plugins on."""
    project.task(SCRIPTED.format(root=str(project.root)), pass_score=0.5)
    (project.root / "graded").mkdir()

    def with_plugins(plugins, submissions, *arguments):
        for name in plugins:
            pytest.importorskip(f"pytest_{name}")
        for name, steps in submissions.items():
            project.write(f"c/{name}.py", f"# {steps}\nprint('no number')")
        extra = ["pytest_cov", "metadata", "html_fixtures"] * ("html" in plugins)
        env = {"PYTEST_ADDOPTS": without_other_plugins(*plugins, *extra)}
        return project.pytest("--coral-task=t", "--coral-submission=c/*.py", *arguments, env=env)

    return with_plugins


def gradings(project):
    return {log.name: len(log.read_text()) for log in (project.root / "graded").iterdir()}


def junit_outcomes(project):
    cases = ElementTree.parse(project.root / "j.xml").iter("testcase")
    return sorted((case.get("name"), [child.tag for child in case]) for case in cases)


@WORKERS
@pytest.mark.peers
def test_errors_stay_errors_beside_randomly_html_sugar_and_cov(project, run, workers):
    submissions = {"good": "1", "wrong": "fail", "broken": "raise"}
    expected = {"good": "Passed", "wrong": "Failed", "broken": "Error"}
    project.write("conftest.py", KILL_THE_WORKER)
    if workers == "-n1":
        submissions["killed"], expected["killed"] = "1.0", "Error"
    options = "--html=r.html", "--force-sugar", "--cov=.", "--junitxml=j.xml", workers
    done = run(["randomly", "html", "sugar", "cov"], submissions, *options)

    errors = len(submissions) - 2
    assert done.status == 1
    assert "Using --randomly-seed" in done.stdout and "coverage:" in done.stdout
    counts = re.findall(r"(\d+) (passed|failed|error)", done.stdout.rpartition("Results (")[2])
    assert counts == [("1", "passed"), ("1", "failed"), (str(errors), "error")]
    assert "the grader broke" in done.stdout
    assert project.report()["summary"] == {"passed": 1, "failed": 1, "error": errors}

    blob = re.search(r'data-jsonblob="([^"]*)"', (project.root / "r.html").read_text())[1]
    rows = json.loads(html.unescape(blob))["tests"]
    assert {name: [row["result"] for row in rows[name]] for name in rows} == {
        f"t/task.yaml::c/{name}.py": [result] for name, result in expected.items()
    }
    suite = ElementTree.parse(project.root / "j.xml").find("testsuite")
    totals = [int(suite.get(name)) for name in ("tests", "failures", "errors")]
    assert totals == [len(submissions), 1, errors]


@pytest.mark.parametrize("asked", ["option", "ini", "mark", "forced"])
@pytest.mark.peers
def test_only_an_error_that_the_submission_had_no_part_in_is_run_again(project, run, asked):
    options = {
        "option": ["--reruns=2", "-n1"],
        "ini": ["-o", "reruns=2"],
        "mark": [],
        "forced": ["--force-reruns=2", "--only-rerun=the grader broke|below_threshold|no number"],
    }[asked]
    if asked == "mark":
        mark = "item.add_marker(pytest.mark.flaky(reruns=2))"
        project.write("conftest.py", f"import pytest\ndef pytest_itemcollected(item): {mark}")
    scripts = ["0.1 1", "fail 1", "raise 1", "raise 0.1 1", "raise", "unclear 1"]
    done = run(["rerunfailures"], dict(enumerate(scripts)), *options, "--junitxml=j.xml")

    assert gradings(project) == {
        "0.1-1": 1,
        "fail-1": 1,
        "raise-1": 2,
        "raise-0.1-1": 2,
        "raise": 3,
        "unclear-1": 1,
    }
    assert done.status == 1
    assert "3 failed, 1 passed, 2 errors, 4 rerun" in done.stdout
    verdicts = [result["verdict"] for result in project.report()["results"]]
    assert verdicts == ["failed", "failed", "passed", "failed", "error", "error"]
    for case in ElementTree.parse(project.root / "j.xml").iter("testcase"):
        assert len(case.findall("*/property[@name='verdict']")) == 1


@pytest.mark.peers
def test_an_error_in_one_repeat_does_not_give_the_others_a_second_chance(project, run):
    done = run(["rerunfailures"], {"a": "0.1 raise 1"}, "--reruns=2", "--coral-repeat=2")
    assert (done.status, gradings(project)) == (1, {"0.1-raise-1": 2})


@pytest.mark.peers
def test_a_run_passes_once_its_only_error_has_gone(project, run):
    done = run(["rerunfailures"], {"a": "raise 1"}, "--reruns=1")
    assert (done.status, [result["score"] for result in project.report()["results"]]) == (0, [1])


@pytest.mark.parametrize("options", [["-o", "junit_family=xunit2", "-n1"], ["-c", "strict.ini"]])
def test_strict_junit_has_its_properties_on_the_suite(project, run, options):
    project.write("strict.ini", "[pytest]\njunit_family = xunit2")
    submissions = {"good": "1", "low": "0.25", "broken": "raise"}
    done = run([], submissions, "--junitxml=j.xml", "-Werror::pytest.PytestWarning", *options)
    assert "1 failed, 1 passed, 1 error in" in done.stdout
    assert junit_outcomes(project) == [
        ("c/broken.py", ["error"]),
        ("c/good.py", []),
        ("c/low.py", ["failure"]),
    ]
    entries = ElementTree.parse(project.root / "j.xml").findall("testsuite/properties/property")
    properties = {entry.get("name"): entry.get("value") for entry in entries}
    assert properties["t/task.yaml::c/low.py::score"] == "0.25"
    assert properties["t/task.yaml::c/broken.py::verdict"] == "error"
    assert "t/task.yaml::c/broken.py::score" not in properties


def test_an_xfail_mark_cannot_make_a_failed_run_pass(project, run):
    mark = "item.add_marker(pytest.mark.xfail)"
    project.write("conftest.py", f"import pytest\ndef pytest_itemcollected(item): {mark}")
    done = run([], {"wrong": "fail"})
    assert (done.status, "1 xfailed" in done.stdout) == (1, True)
