"""`coral report` and `coral compare`."""

import json

import pytest

from tests.results.samples import (
    OTHER_VERSION,
    broken,
    checks,
    repeats,
    result,
    save,
    validate,
)

ITEMS = [repeats([float(n), n + 0.5], f"s{n}") for n in range(7)]


@pytest.fixture
def shards(project):
    for k in (1, 2, 3):
        results = [result for item in ITEMS[k - 1 :: 3] for result in item]
        save(project.root / f"{k}.json", *results, shard=(k, 3))


def test_shards_merge_in_the_order_of_the_whole_run(coral, shards):
    done = coral("report", "3.json", "1.json", "2.json", "--json")
    merged = json.loads(done.stdout)
    validate(merged)
    assert (done.status, merged["complete"], merged["shard"]) == (0, True, None)
    assert merged["results"] == [result.to_dict() for item in ITEMS for result in item]
    assert len(merged["stats"]) == 7


def test_a_missing_shard_is_named_and_the_merge_is_incomplete(project, coral, shards):
    done = coral("report", "1.json", "3.json", "--json=all.json")
    assert done.status == 3
    assert "Shard 2/3 is missing" in done.stdout
    assert project.report("all.json")["complete"] is False
    assert "Shards 1/3, 3/3 are missing" in coral("report", "2.json").stdout


def test_a_duplicated_shard_is_named_and_counted_once(project, coral, shards):
    project.write("again.json", (project.root / "2.json").read_bytes())
    done = coral("report", "1.json", "2.json", "3.json", "again.json")
    assert done.status == 1
    assert "Shard 2/3 is duplicated: it is in 2.json and again.json" in done.stdout
    assert "14 passed" in done.stdout


@pytest.mark.parametrize(
    ("stray", "shard", "message"),
    [
        (result(1.0, "x"), (3, 4), "split 3 and 4 ways"),
        (result(1.0, "s0"), (3, 3), "More than one shard graded s0 on t"),
        (result(1.0, "x", grader_version=OTHER_VERSION), (3, 3), "another version of the grader"),
    ],
)
def test_a_shard_of_another_run_is_named(project, coral, shards, stray, shard, message):
    save(project.root / "3.json", stray, shard=shard)
    done = coral("report", "1.json", "2.json", "3.json")
    assert done.status != 0
    assert message in done.stdout


def test_two_runs_of_one_submission_are_not_taken_for_repeats(project, coral):
    save(project.root / "monday.json", result(1.0))
    save(project.root / "tuesday.json", result(2.0))
    merged = json.loads(
        coral("report", "monday.json", "tuesday.json", "monday.json", "--json").stdout
    )
    assert [result["score"] for result in merged["results"]] == [1, 2]
    assert merged["stats"] == []


def test_an_input_is_never_overwritten(project, coral, shards):
    before = (project.root / "1.json").read_bytes()
    done = coral("report", "1.json", "2.json", "--json=./1.json")
    assert done.status == 2
    assert (project.root / "1.json").read_bytes() == before


def test_logs_follow_a_moved_report_but_no_other_folder_is_read(project, coral):
    project.write("download/eval_logs/one/note.txt", "MOVED ALONG")
    project.write("download/secrets/key.txt", "CANARY")
    project.write("home/eval_logs/diary/key.txt", "CANARY")
    (project.root / "download/eval_logs/link").symlink_to("../secrets")
    claims = [
        ".coral/eval_logs/one",
        "download/secrets",
        "eval_logs/../secrets",
        "eval_logs/link",
        "home/eval_logs/diary",
    ]
    save(project.root / "download/r.json", *(result(1.0, logs, logs=logs) for logs in claims))
    assert coral("report", "download/r.json", "--html=r.html").status == 0
    page = (project.root / "r.html").read_text()
    assert "MOVED ALONG" in page
    assert "CANARY" not in page


def test_compare_shows_each_item_and_each_check_that_changed(project, coral):
    old_checks = checks(test_same="passed", test_broke="passed", test_mended="failed")
    new_checks = checks(test_same="passed", test_broke="failed", test_mended="passed")
    save(
        project.root / "a.json",
        result(0.75, "down", checks=old_checks, scores={"speed": 1.0, "size": 2.0}),
        result(1.0, "up"),
        result(1.0, "gone"),
    )
    save(
        project.root / "b.json",
        result(0.5, "down", checks=new_checks, scores={"speed": 3.0, "size": 2.0}),
        result(2.0, "up"),
        result(1.0, "fresh"),
    )
    done = coral("compare", "a.json", "b.json")
    text = " ".join(done.stdout.split())
    assert done.status == 1
    for row in (
        "down 0.75 0.5 -0.25 regressed",
        "Checks that changed submission check in A in B",
        "down test_broke passed failed",
        "down test_mended failed passed",
        "down score speed 1.0 3.0",
        "1 regressed, 1 missing, 1 better, 1 new",
    ):
        assert row in text
    assert "test_same" not in text
    item = json.loads(coral("compare", "a.json", "b.json", "--json").stdout)["items"][0]
    assert item["checks"][0] == {"name": "test_broke", "before": "passed", "after": "failed"}


def test_compare_does_not_take_a_shards_one_submission_for_a_renamed_one(project, coral):
    whole = save(project.root / "a.json", result(9.0, "old"))
    done = coral("compare", whole, save(project.root / "b.json", result(4.0, "b"), shard=(2, 2)))
    assert done.status == 2 and "nothing in common" in done.text


@pytest.mark.parametrize(
    ("old", "new", "status", "words"),
    [
        (result(1.0), result(0.95, "renamed"), 0, "1 tolerated"),
        (result(1.0), result(0.85), 1, "1 regressed"),
        (result(1.0), result(None), 1, "B has no score (rejected)"),
        (result(None), result(None), 0, "no score in either"),
        (result(1.0), broken(), 3, "1 error"),
        (result(1.0), result(2.0, grader_version=OTHER_VERSION), 3, "1 incomparable"),
        (result(1.0), result(1.0, task="other"), 2, "nothing in common"),
    ],
)
def test_compares_exit_status(project, coral, old, new, status, words):
    paths = save(project.root / "a.json", old), save(project.root / "b.json", new)
    done = coral("compare", *paths, "--tolerance=10%")
    assert done.status == status
    assert words in done.text


def test_compare_exits_3_for_an_error_in_an_item_that_only_b_has(project, coral):
    save(project.root / "a.json", result(1.0, "kept"))
    save(project.root / "b.json", result(1.0, "kept"), broken("fresh"))
    done = coral("compare", "a.json", "b.json")
    assert done.status == 3 and "only in B, with 1 error" in done.stdout
