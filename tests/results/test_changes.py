"""What the reports say has changed since a baseline."""

import json
from dataclasses import replace

import pytest

from pytest_coral.reports import markdown
from pytest_coral.reports.terminal import summary_lines
from pytest_coral.results.report import Report
from tests.project import Project
from tests.results.page import column, panel
from tests.results.samples import (
    NASTY,
    OTHER_VERSION,
    against,
    broken,
    checks,
    pack,
    repeats,
    report,
    result,
    validate,
)

SUMMARY = "Against the baseline: 1 better, 2 worse, 1 same"
SUITE = """
@pytest.mark.mandatory
def test_runs(submission):
    submission.call("solution.py", "level")

def test_one(submission):
    assert submission.call("solution.py", "level") >= 1

def test_two(submission):
    assert submission.call("solution.py", "level") >= 2

def test_three(submission):
    assert submission.call("solution.py", "level") >= 3
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Four submissions, graded again after one got better, one got worse and one crashes."""
    project = Project(tmp_path_factory.mktemp("changes"))
    project.suite(SUITE, pass_score=0.1)

    def grade(levels, *options):
        for name, level in levels.items():
            project.write(f"s/{name}.py", f"def level():\n    return {level}\n")
        return project.pytest("--coral-task=t", "--coral-submission=s/*.py", *options)

    before = grade(dict.fromkeys(("up", "down", "crash", "same"), 2), "--coral-json=old.json")
    assert before.status == 0, before.text
    options = "--coral-baseline=old.json", "--coral-html=r.html", "--coral-markdown=r.md"
    after = grade({"up": 3, "down": 1, "crash": "1 / 0"}, *options)
    assert after.status == 1, after.text
    return project, after.stdout


def rows(text):
    """The words of each line of a terminal's or Markdown's tables."""
    return [" ".join(line.replace("|", " ").split()) for line in text.splitlines()]


def test_the_terminal_and_markdown_say_what_changed(run):
    project, terminal = run
    page = (project.root / "r.md").read_text()
    assert page.splitlines()[2] == f"**{SUMMARY}**"
    assert terminal.index(SUMMARY) < terminal.index("higher is better")
    for text in (terminal, page):
        assert "Against the baseline: regressed, was 0.75." in text
        assert any(row.startswith("- s/crash.py - regressed, was 0.75") for row in rows(text))
        changed = [row for row in rows(text.replace("checks.py::", "")) if " test_" in row]
        assert "s/down.py test_two passed failed" in changed
        assert "s/up.py test_three failed passed" in changed
        assert not any(row.startswith("s/same.py") for row in changed)


def test_the_json_report_keeps_what_changed_for_coral_report(run):
    project, _ = run
    validate(project.report())
    crash, down = (project.results()[f"s/{name}.py"]["baseline"] for name in ("crash", "down"))
    assert (crash["status"], crash["trend"], crash["score"]) == ("no_score", "worse", 0.75)
    assert down["checks"] == [{"name": "test_two", "before": "passed", "after": "failed"}]
    assert project.coral("report", ".coral/report.json").stdout.startswith(SUMMARY)


def test_a_report_of_release_0_1_gets_its_summary_from_the_statuses(run, tmp_path):
    data = run[0].report()
    for each in data["results"]:
        del each["baseline"]["trend"], each["baseline"]["checks"]
    validate(data)
    (tmp_path / "old.json").write_text(json.dumps(data))
    assert summary_lines(Report.load(tmp_path / "old.json"))[0] == SUMMARY


@pytest.mark.parametrize(
    ("old", "new", "summary"),
    [
        ([None], [1.0], "1 better, 0 worse, 0 same"),
        ([None], [None], "0 better, 0 worse, 1 same"),
        ([0.0], [None], "0 better, 1 worse, 0 same"),
        ([1.0, 1.0], [9.0, None], "0 better, 1 worse, 0 same"),
        ([1.0, None], [None, None], "0 better, 1 worse, 0 same"),
        ([1.0], [0.95], "0 better, 0 worse, 0 same, 1 tolerated"),
    ],
)
def test_a_lost_score_is_worse_and_an_item_counts_once(old, new, summary):
    judged = against(repeats(old), repeats(new), tolerance="0.1")
    assert summary_lines(report(*judged))[0] == f"Against the baseline: {summary}"


@pytest.mark.parametrize("new", [broken(), result(0.0, grader_version=OTHER_VERSION)])
def test_what_the_submission_did_not_cause_is_no_regression(new):
    lines = summary_lines(report(*against([result(1.0, checks=checks(a="passed"))], [new])))
    assert lines[0].endswith(" 0 better, 0 worse, 0 same, 1 not compared")
    assert "regressed" not in "\n".join(lines) and "Checks that changed" not in lines


def test_an_error_that_the_submission_may_have_caused_is_worse():
    judged = against([result(1.0)], [broken(fault="unclear")])
    assert summary_lines(report(*judged))[0].endswith(" 0 better, 1 worse, 0 same")


def test_with_no_baseline_there_is_no_summary():
    assert "baseline" not in markdown.render(report(result(1.0)))


def test_each_task_of_a_pack_counts_and_a_long_list_of_changes_is_cut():
    def with_checks(run, outcome):
        return replace(run, checks=checks(**{f"rule{n}": outcome for n in range(9)}))

    hasty, careful = pack()[:3], pack()[3:]
    judged = [
        against([with_checks(old, "passed")], [with_checks(new, "failed")])[0]
        for old, new in zip(careful, hasty, strict=True)
    ]
    lines = rows("\n".join(summary_lines(report(*judged))))
    assert lines[0] == "Against the baseline: 0 better, 2 worse, 1 same"
    assert "hasty [p3] rule0 passed failed" in lines
    assert "... and 7 more changes, in the JSON and HTML reports." in lines


@pytest.mark.peers
def test_the_page_starts_with_the_summary(run, show):
    page = show((run[0].root / "r.html").read_text())
    box = page.get_by_text(SUMMARY).bounding_box()
    assert box["y"] + box["height"] < page.locator(".tiles").bounding_box()["y"] < 400


@pytest.mark.peers
def test_the_page_marks_the_crash_as_a_regression_with_its_old_score(run, show):
    page = show((run[0].root / "r.html").read_text())
    assert column(page, 4) == ["+0.25", "0", "-0.25", "regressed, was 0.75"]
    page.get_by_role("button", name="Regressions (2)").click()
    assert column(page, 2) == ["s/down.py", "s/crash.py"]
    page.get_by_role("cell", name="s/crash.py").click()
    assert "regressed, was 0.75" in panel(page).locator("header").inner_text()


@pytest.mark.peers
def test_the_page_lists_the_checks_that_changed(run, show):
    page = show((run[0].root / "r.html").read_text())
    changes = panel(page).get_by_role("table", name="Checks that changed")
    assert rows(changes.inner_text())[1:] == ["test_two passed failed"]  # The first regression.
    page.get_by_role("cell", name="s/same.py").click()
    assert changes.count() == 0
    page.get_by_role("cell", name="s/up.py").click()
    assert rows(changes.inner_text())[1:] == ["test_three failed passed"]


@pytest.mark.peers
def test_the_task_that_regressed_opens_first_and_its_checks_stay_text(show):
    def judged(task, score, outcome):
        old = result(1.0, task=task, checks=checks(**{NASTY: "passed"}))
        return against([old], [result(score, task=task, checks=checks(**{NASTY: outcome}))])

    page = show(report(broken(task="a"), *judged("b", 1.0, "passed"), *judged("c", 0.0, "failed")))
    assert "<script>" in panel(page).get_by_role("table", name="Checks that changed").inner_text()
    assert page.evaluate("window.hacked") is None
    page.get_by_role("button", name="Tasks that regressed (1)").click()
    assert column(page, 1, "Tasks") == ["c"]
