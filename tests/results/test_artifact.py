"""The JSON artifact: its schema, reading it back, and files that are not whole."""

import json
from dataclasses import fields

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_coral.errors import UnavailableError, UsageError
from pytest_coral.reports import html, junit, markdown, terminal
from pytest_coral.reports.write import Targets
from pytest_coral.results.items import Missing
from pytest_coral.results.model import Check, Result
from pytest_coral.results.report import Report
from tests.results.samples import (
    against,
    broken,
    checks,
    pack,
    repeats,
    report,
    result,
    schema,
    validate,
)

FINDING = {"task": "t", "probe": "forge", "outcome": "finding", "detail": "It was believed."}
RICH = report(
    *against(repeats([1.0, 2.0]), repeats([1.0, 1.5], task="t", checks=checks(a="passed"))),
    *pack()[:2],
    audit=[FINDING],
    shard=(1, 2),
    problems=["Something is lacking."],
    missing=[Missing("t", "t", "p3", "hasty", "hard")],
)


def test_the_schema_describes_every_field_and_no_other():
    jsonschema.Draft202012Validator.check_schema(schema())
    data, shapes = RICH.to_dict(), schema()["$defs"]
    validate(data)
    assert set(schema()["properties"]) == set(data)
    for name, record in (("result", Result), ("check", Check)):
        assert set(shapes[name]["properties"]) == {field.name for field in fields(record)}
    assert set(shapes["stats"]["properties"]) == set(data["stats"][0])
    assert set(shapes["rollup"]["properties"]) == set(data["rollup"]["hasty"])


@pytest.mark.parametrize(
    "wrong",
    [result(None, verdict="passed", reason=None), result(1.0, verdict="error", reason="grader")],
)
def test_the_schema_refuses_a_verdict_that_contradicts_the_score(wrong):
    with pytest.raises(jsonschema.ValidationError):
        validate(report(wrong).to_dict())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_report_reads_back_as_it_was_however_it_is_saved(tmp_path, encoding):
    odd = report(
        *RICH.results,
        result(
            0.0,
            "Erdős \udc80 ##[x]",
            scores={"\udc80": 1},
            case="\udc80",
            metadata={"\udc80": "\udc80"},
        ),
        audit=[FINDING],
        shard=(2, 3),
    )
    (tmp_path / "r.json").write_text(odd.to_json(), encoding=encoding, newline="\r\n")
    assert Report.load(tmp_path / "r.json") == odd


def test_fields_from_a_later_release_are_skipped(tmp_path):
    data = RICH.to_dict()
    data["later"] = data["results"][0]["later"] = data["results"][0]["checks"][0]["later"] = 1
    (tmp_path / "r.json").write_text(json.dumps(data))
    assert Report.load(tmp_path / "r.json") == RICH


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"schema": 1', '"schema": 2', "newer pytest-coral"),
        ('"schema": 1', '"version": 1', "not ours"),
        ('"score": 1.0', '"score": NaN', "results[0].score must be a finite number"),
        ('"score": 1.0', '"score": 1e999', "results[0].score must be a finite number"),
        ('"score": 1.0', '"score": "1.0"', "results[0].score must be a number or null"),
        ('"score": 1.0', '"score": true', "results[0].score must be a number or null"),
        ('"score": 1.0', '"score": null', "the verdict passed and no score"),
        ('"metadata": {}', '"metadata": {"x": NaN}', "NaN"),
        ('"verdict": "passed"', '"verdict": "ok"', "must be one of error, failed, passed"),
        ('"score": 1.0,', "", "results[0].score is missing"),
        ('"score": 1.0', r'"score": "\ud800"', "results[0].score must be a number or null"),
        ('"scores": {}', '"scores": {"a": "1"}', "each value is a number or null"),
        ('"task": "t",', "", "results[0].task is missing"),
        ('"shard": null', '"shard": {"index": 4, "count": 3}', "shard 4/3"),
        ('"audit": []\n}', '"audit": [', "is cut short"),
    ],
)
def test_a_damaged_report_is_refused_with_the_place(tmp_path, old, new, message):
    (tmp_path / "r.json").write_text(report(result(1.0)).to_json().replace(old, new))
    with pytest.raises(UsageError, match=r"r\.json") as raised:
        Report.load(tmp_path / "r.json")
    assert message in str(raised.value)


def places(data):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield data, key
        if isinstance(value, dict | list):
            yield from places(value)


@given(st.data())
def test_an_edited_report_is_refused_or_renders(tmp_path_factory, data):
    edited = json.loads(RICH.to_json())
    del edited["stats"], edited["rollup"]
    holder, key = data.draw(st.sampled_from(list(places(edited))))
    holder[key] = data.draw(st.sampled_from([None, True, -1, 1e308, "x", [], [[]], {}, {"a": {}}]))
    path = tmp_path_factory.getbasetemp() / "edited.json"
    path.write_text(json.dumps(edited))
    try:
        loaded = Report.load(path)
    except UsageError as error:
        assert str(path) in str(error)
    else:
        assert terminal.summary_lines(loaded, verbose=1) and junit.properties(loaded.results)
        assert markdown.render(loaded) and html.render(loaded) and loaded.to_json()


@pytest.mark.parametrize(
    ("run", "status"),
    [
        (report(result(0.0)), 0),
        (report(result(1.0), result(None, "b")), 1),
        (report(result(None), broken("b")), 3),
        (report(result(1.0), complete=False), 3),
        (report(result(None), complete=False), 1),
        (report(result(1.0), problems=["x"]), 1),
        (report(audit=[FINDING]), 1),
        (report(audit=[FINDING | {"outcome": "not_applicable"}]), 0),
        (report(audit=[FINDING | {"outcome": "not_applicable", "verdict": "error"}]), 3),
    ],
)
def test_exit_status(run, status):
    assert run.exit_status == status


def test_the_rollup_counts_labels_difficulties_and_runs_that_were_not_judged():
    hasty = report(*pack(), broken("hasty", case="p4")).rollup["hasty"]
    assert (hasty["runs"], hasty["passed"], hasty["unjudged"]) == (4, 1, 1)
    assert hasty["by_label"] == {"released_early": 2, "wrong_role": 1}
    none = {"lost": 0, "left_out": 0, "missing": 0}
    assert hasty["by_difficulty"] == {
        "easy": {"runs": 1, "passed": 1, "scored": 1, "mean": 1.0, **none},
        "hard": {"runs": 2, "passed": 0, "scored": 2, "mean": 0.5, **none},
    }


def test_a_full_disk_is_named_and_the_other_reports_are_still_written(tmp_path):
    targets = Targets(json="/dev/full", markdown=tmp_path / "new" / "r.md")
    targets.check()
    with pytest.raises(UnavailableError, match=r"/dev/full.*No space left on device"):
        targets.write(RICH)
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["r.md"]


def test_two_reports_cannot_share_a_file(tmp_path):
    with pytest.raises(UsageError, match="a file each"):
        Targets(json=tmp_path / "r", html=tmp_path / "." / "r").check()
