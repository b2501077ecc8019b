"""A samples file as a whole: pass@k, gates, shards, resuming and the reports."""

import json
from urllib.parse import parse_qs
from xml.etree import ElementTree

import jsonschema
import pytest

from pytest_coral import Report
from pytest_coral.results.pass_rates import compare
from tests.datasets.files import DOUBLE, RIGHT, WRONG, grade, samples, write
from tests.docs import run_page
from tests.project import REPOSITORY
from tests.results.conftest import browser, show  # noqa: F401

PROBLEMS = [DOUBLE | {"task_id": name} for name in "abcd"]
SAMPLES = [
    *samples("a", RIGHT, WRONG),
    *samples("b", RIGHT, RIGHT),
    *samples("c", WRONG, WRONG),
    *samples("a", WRONG),
]
PASS_AT = {"1": pytest.approx((1 / 3 + 1) / 4), "2": pytest.approx((2 / 3 + 1) / 4)}


def test_figures_and_results(project, coral):
    outcome, results = grade(project, coral, PROBLEMS, SAMPLES, "--k=1,2,3", "--markdown=r.md")
    assert outcome.status == 0, outcome.text
    report = project.report()
    (entry,) = report["datasets"]
    assert [entry[n] for n in ("problems", "samples", "missing", "errors")] == [4, 7, 1, 0]
    assert entry["pass_at"] == PASS_AT
    assert entry["ci95"][0] < entry["pass_at"]["1"] < entry["ci95"][1]
    assert [(r["sample"], r["score"]) for r in results["a"]] == [(0, 1), (1, 0), (2, 0)]
    assert [r["duration_s"] > 0 for r in results["a"]] == [True, True, False]  # graded once
    assert "only 2 samples: pass@3" in outcome.stdout
    assert "| 0.3333 | 0.4167 |" in (project.root / "r.md").read_text()
    schema = json.loads((REPOSITORY / "docs/schemas/report.schema.json").read_text())
    jsonschema.validate(report, schema)

    assert coral("grade", "problems.jsonl", "samples.jsonl", "--resume", "--k=1,2").status == 0
    assert all(result["cached"] for result in project.report()["results"])
    assert project.report()["datasets"][0]["pass_at"] == PASS_AT


def test_under_pytest_an_item_is_a_problem(project):
    write(project, "p.jsonl", PROBLEMS)
    write(project, "s.jsonl", SAMPLES)
    words = ["--coral-task", "p.jsonl", "--coral-submission=s.jsonl", "--coral-k", "1,2", "-n2"]
    outcome = project.pytest(*words, "--coral-min-score=0.5", "--junitxml=j.xml")
    assert outcome.status == 1 and "1 failed, 3 passed" in outcome.stdout, outcome.text
    assert "below the minimum of 0.5" in outcome.stdout
    assert project.report()["datasets"][0]["pass_at"] == PASS_AT
    (failed,) = ElementTree.parse("j.xml").findall(".//testcase[failure]")
    assert failed.get("name") == "s.jsonl[pass@1]"


def test_a_part_of_a_file_passes_no_gate_and_is_no_baseline(project, coral):
    write(project, "p.jsonl", PROBLEMS)
    write(project, "s.jsonl", SAMPLES)
    words = ["--coral-task=p.jsonl", "--coral-submission=s.jsonl", "--coral-json=part.json"]
    outcome = project.pytest(*words, "--coral-min-score=0.9", "-k", "[b]", "--junitxml=j.xml")
    assert outcome.status == 1 and "the gate was not applied" in outcome.stdout, outcome.text
    assert len(ElementTree.parse("j.xml").findall(".//testcase[error]")) == 1
    (entry,) = project.report("part.json")["datasets"]
    assert (entry["pass_at"], entry["verdict"]) == ({"1": 1}, "error")
    assert coral("grade", "p.jsonl", "s.jsonl", "--baseline=part.json").status == 3
    assert coral("compare", ".coral/report.json", "part.json").status == 3


def test_shards_are_gated_when_merged(project, coral):
    for k in (1, 2):
        options = [f"--shard={k}/2", "--min-score=0.4", "--k=1,2"]
        assert grade(project, coral, PROBLEMS, SAMPLES, *options)[0].status == 0
        (project.root / ".coral/report.json").rename(f"{k}.json")
    assert coral("report", "1.json").status == 3
    assert coral("report", "1.json", "2.json", "--json=all.json").status == 1
    (entry,) = project.report("all.json")["datasets"]
    assert (entry["pass_at"], entry["samples"], entry["verdict"]) == (PASS_AT, 7, "failed")


def test_a_baseline(project, coral):
    write(project, "problems.jsonl", PROBLEMS)
    assert coral("grade", "problems.jsonl", "--json=old.json").status == 0
    # Wilson's interval for 4 of 4.
    assert project.report("old.json")["datasets"][0]["ci95"] == pytest.approx([0.51, 1], abs=0.001)
    given = samples("a", RIGHT, WRONG, WRONG) + samples("b", WRONG)
    outcome, _ = grade(project, coral, PROBLEMS, given, "--baseline=old.json")
    change = project.report()["datasets"][0]["baseline"]
    assert (outcome.status, change["status"], change["lost"]) == (1, "regressed", list("abcd"))
    assert "Against the baseline: 0 better, 1 worse" in outcome.stdout
    assert "Lost 4: a, b, c, d." in outcome.stdout
    assert coral("compare", "old.json", ".coral/report.json").status == 1
    assert "1 better" in coral("compare", ".coral/report.json", "old.json").stdout
    outcome, _ = grade(project, coral, PROBLEMS[:3], given[:1], "--baseline=old.json")
    assert outcome.status == 3 and "another version" in " ".join(outcome.stdout.split())


def test_compare_lists_the_problems_that_changed(project, coral):
    grade(project, coral, PROBLEMS[:2], samples("a", RIGHT) + samples("b", RIGHT))
    (project.root / ".coral/report.json").rename("old.json")
    grade(project, coral, PROBLEMS[:2], samples("a", RIGHT) + samples("b", WRONG))
    text = " ".join(coral("compare", "old.json", ".coral/report.json").stdout.split())
    assert "Problems that changed submission problem in A in B" in text
    assert " b higher lower" in text and "Checks that changed" not in text


def test_compare_exits_3_for_an_error_in_a_samples_file_that_only_b_has(project, coral):
    grade(project, coral, PROBLEMS[:1], samples("a", RIGHT))
    report = project.report()
    report["datasets"].append(report["datasets"][0] | {"submission": "fresh.jsonl", "errors": 1})
    project.write("b.json", json.dumps(report))
    done = coral("compare", ".coral/report.json", "b.json")
    assert done.status == 3 and "only in B, with 1 error" in done.stdout


def test_pairing_sees_a_drop_that_the_spread_of_problems_would_hide():
    old = {str(n): 0.1 + n / 50 for n in range(40)}
    steady = {name: rate - 0.02 for name, rate in old.items()}
    mixed = {name: rate + (0.06 if int(name) % 2 else -0.07) for name, rate in old.items()}
    statuses = [
        compare(old, new, tolerance, False, why_incomparable=None)["status"]
        for new, tolerance in [(steady, 0), (steady, 0.02), (mixed, 0), (old, 0)]
    ]
    assert statuses == ["regressed", "tolerated", "tolerated", "same"]


def test_the_guide(project):
    run_page(project, "guides/datasets.md")


@pytest.mark.peers
def test_a_problem_opens_to_its_failures(project, coral, show):  # noqa: F811
    grade(project, coral, PROBLEMS, [*SAMPLES, *samples("c", "    return '<img src=x>'")])
    page = show(Report.load(".coral/report.json"))
    assert "33.3%" in page.locator(".tile").first.inner_text()
    page.get_by_role("button", name="Unsolved").click()
    assert page.locator("tbody td.name").all_inner_texts() == ["c", "d"]
    page.locator("tbody tr").first.click()
    text = page.get_by_role("region", name="c", exact=True).inner_text()
    assert "Samples 0, 1" in text and "f(1) returned '<img src=x>'" in text


@pytest.mark.peers
def test_a_link_finds_its_problem_in_the_next_report(project, coral, show):  # noqa: F811
    grade(project, coral, PROBLEMS, SAMPLES)
    page = show(Report.load(".coral/report.json"))
    page.get_by_role("cell", name="c", exact=True).click()
    address = page.evaluate("location.hash")
    assert parse_qs(address[1:]).keys() == {"task", "case", "submission"}
    grade(project, coral, PROBLEMS[::-1], [*SAMPLES, *samples("c", "    return 'new'")])
    page = show(Report.load(".coral/report.json"), address)
    assert "returned 'new'" in page.get_by_role("region", name="c", exact=True).inner_text()
    assert page.evaluate("location.hash") == address
