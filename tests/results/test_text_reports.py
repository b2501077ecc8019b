"""The terminal, Markdown, JUnit and GitHub reports."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pytest_coral.reports import github, junit, markdown
from pytest_coral.reports.terminal import describe, details, summary_lines
from pytest_coral.reports.text import plain
from pytest_coral.results.gates import Gate
from pytest_coral.results.model import Check
from tests.results.samples import (
    NASTY,
    OTHER_VERSION,
    broken,
    checks,
    pack,
    repeats,
    report,
    result,
)


def ranking(run):
    """The first two cells of each row of the terminal's tables."""
    rows = (line.split() for line in summary_lines(run) if re.match(r" +(\d+|-)  ", line))
    return [f"{rank} {name}" for rank, name, *_ in rows]


def nasty_report(text=NASTY):
    failed = result(
        None, text, task=text, feedback=text, warnings=[text], checks=[Check(text, "failed")]
    )
    audit = [{"task": text, "probe": "forge", "outcome": "finding", "detail": "x " * 45 + text}]
    return report(failed, result(1.0, task=text, feedback=text), audit=audit, problems=[text])


def assert_inert(text):
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]|##\[", text)
    assert not any(line.strip().startswith("::") for line in text.splitlines())
    text.encode()


def test_ties_share_a_rank_and_a_mean_with_gaps_has_none():
    run = report(
        broken("error"),
        *repeats([9.0, None], "flaky"),
        result(None, "rejected"),
        *(result(score, name) for name, score in (("c", 0.0), ("a", 2.0), ("b", 2.0))),
    )
    assert ranking(run) == ["1 a", "1 b", "3 c", "- flaky", "- rejected", "- error"]


def test_a_packs_mean_counts_a_rejected_run_as_zero_and_leaves_out_an_error():
    rejected = result(None, "hasty", case="p4", pack_run={"passed": False, "score": 0.0})
    run = report(*pack(), rejected, broken("hasty", case="p5"))
    text = " ".join(" ".join(summary_lines(run, width=140)).split())
    assert "1 hasty 0.5 4 of 5 1 of 4 1 1" in text
    assert "- careful 1.0 3 of 3 3 of 3 passed not run on 1 task that others were" in text
    assert run.rollup["hasty"]["mean"] == 0.5


def test_results_of_two_graders_are_not_ranked_together():
    run = report(result(1.0, "a"), result(2.0, "b", grader_version=OTHER_VERSION))
    assert ranking(run) == ["1 a", "1 b"]
    assert "grader bbbbbbbbbbbb" in "\n".join(summary_lines(run))


def test_ten_thousand_results_fit_a_screen_and_keep_the_winner_and_the_error():
    many = [result(float(n), f"{'deep/' * 30}c{n}.py", feedback="words " * 40) for n in range(9999)]
    lines = summary_lines(report(broken("unlucky"), *many), width=80)
    assert len(lines) < 30
    assert max(map(len, lines)) <= 80
    assert "c9998.py" in lines[2]
    for words in ("unlucky", "9,980 more submissions", "9,999 of 10,000 scored"):
        assert words in "\n".join(lines)


def test_the_summary_says_what_a_score_does_not():
    text = "\n".join(summary_lines(report(result(1.0, isolation="shared"), complete=False)))
    for words in ("No gate is set", "Not sealed", "incomplete"):
        assert words in text
    text = "\n".join(summary_lines(report(*Gate().judge([result(1.0)], 0.5))))
    assert "Gate: 1.0 is at least 0.5." in text
    assert "No gate" not in text and "Not sealed" not in text


def test_verbose_lists_each_check():
    run = report(result(0.5, checks=checks(test_a="passed", test_b="failed")))
    assert {"  passed  test_a", "  failed  test_b"} <= set(summary_lines(run, verbose=1))


@pytest.mark.parametrize("render", [lambda run: "\n".join(summary_lines(run)), markdown.render])
def test_the_rollup_and_the_whole_of_a_finding_are_shown(render):
    finding = {"task": "t", "probe": "forge", "outcome": "finding", "detail": "so " * 90 + "mend"}
    text = re.sub(r"[ |]+", " ", render(report(*pack(), audit=[finding])))
    for words in ("1 careful 1.0 3 of 3", "hasty hard 0 of 2", "hasty released_early 2", "so mend"):
        assert words in text


def test_an_audit_error_keeps_its_lines_and_is_shown_once():
    error = {"task": "t", "outcome": "not_applicable", "verdict": "error", "detail": "One\nTwo"}
    lines = summary_lines(report(audit=[error | {"probe": name} for name in "ab"]))
    shown = [" ".join(line.split()) for line in lines[2:6]]
    assert shown == ["a error", "One", "Two", "b error As above."]


@given(st.just(NASTY) | st.text(st.sampled_from(":#[ \t\r\n\x1b\x85\xa0\u2028\udc80a"), min_size=1))
def test_no_text_becomes_an_escape_or_a_workflow_command(text):
    run = nasty_report(text)
    assert plain(plain(text)) == plain(text)
    assert_inert("\n".join(summary_lines(run, verbose=1)))
    assert_inert(describe(run.results[0]) + "\n" + details(run.results[0]))


@given(st.just(NASTY) | st.text(st.sampled_from("`*_[]()<>|~&!#-+=\\\n a1."), min_size=1))
def test_no_text_becomes_markdown(text):
    def shape(run):
        tokens = (
            MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown.render(run))
        )
        inner = [child for token in tokens for child in token.children or ()]
        return [token.type for token in tokens + inner if token.type != "text"]

    assert shape(nasty_report(f"{text}x")) == shape(nasty_report("x"))


def test_junit_gives_no_score_to_an_item_with_a_gap():
    assert dict(junit.properties(repeats([1.0, 2.0])))["score"] == "1.5"
    found = dict(junit.properties(repeats([1.0, None], checks=checks(test_a="failed"))))
    assert "score" not in found
    assert (found["verdict"], found["check:test_a"]) == ("failed", "failed")


@pytest.fixture
def summary(project, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(project.root / "summary.md"))
    return project.root / "summary.md"


def test_nothing_is_published_outside_actions(summary, monkeypatch):
    monkeypatch.delenv("GITHUB_ACTIONS")
    assert github.publish(nasty_report()) == []
    assert not summary.exists()


def test_an_annotation_is_one_encoded_line_on_the_submitted_file(project, summary):
    project.write("a,b:c.py")
    (line,) = github.publish(report(result(None, "a,b:c.py", feedback="100%\r\n::error::x")))
    assert line == (
        "::error file=a%2Cb%3Ac.py,title=a%2Cb%3Ac.py on t%3A failed/rejected"
        "::a,b:c.py: failed/rejected%0A100%25%0A: :error::x"
    )


def test_the_runners_limits_are_kept(summary):
    summary.write_text("x" * (2**20 - 50_000))
    failures = [result(None, f"s{n}", feedback="😀" * 9000, warnings=[f"w{n}"]) for n in range(40)]
    lines = github.publish(report(*failures))
    errors = [line for line in lines if line.startswith("::error")]
    assert (len(errors), len(lines)) == (10, 20)
    assert "31 more did not pass" in errors[-1]
    assert all(len(line.split("::", 2)[2].encode("utf-16-le")) <= 2 * 4096 for line in errors)
    assert summary.stat().st_size <= 2**20
    assert "40 failed" in summary.read_text()
    assert summary.read_text().endswith("The JSON report has everything.*\n")


def test_a_summary_that_cannot_be_written_is_a_warning(summary):
    summary.mkdir()
    (line,) = github.publish(report(result(1.0)))
    assert line.startswith("::warning") and "Is a directory" in line
