"""Whose fault a missing score is, and what that does to means, ranks, pass rates and gates."""

import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_coral.reports import github, markdown
from pytest_coral.reports.terminal import summary_lines
from pytest_coral.results.gates import Gate
from pytest_coral.results.history import History
from pytest_coral.results.items import Missing
from pytest_coral.results.ranking import leaderboards
from pytest_coral.results.report import Report
from pytest_coral.results.scoring import UNCLEAR_WARNING
from tests.results.samples import (
    CONDITIONS,
    against,
    checks,
    repeats,
    report,
    result,
    save,
    validate,
)

FAULTS = {
    "submission": {"verdict": "failed", "reason": "crashed"},
    "unclear": {"verdict": "error", "reason": "grader", "fault": "unclear"},
    "grader": {"verdict": "error", "reason": "grader"},
    "machine": {"verdict": "error", "reason": "setup"},
}


def item(outcomes, name="s", **fields):
    """Repeats from scores and the names of faults."""
    return [
        result(None, name, repeat=n, **FAULTS[each], **fields)
        if each in FAULTS
        else result(each, name, repeat=n, **fields)
        for n, each in enumerate(outcomes, 1)
    ]


def pack_item(outcomes, name, case):
    """As the engine gives them: a run that ends in an error has no `pack_run`."""
    runs = []
    for run in item(outcomes, name, case=case, conditions=CONDITIONS | {"case": case}):
        if run.verdict != "error":
            passed = run.score == 1
            summary = {"passed": passed, "score": run.score or 0.0, "difficulty": "easy"}
            run = replace(run, pack_run=summary, checks=checks(a="passed" if passed else "failed"))
        runs.append(run)
    return Gate().judge(runs, None)


def text_of(run):
    return " ".join(" ".join(summary_lines(run, width=200)).split())


def figures(agents, kind, missing=()):
    """Every figure of the first agent, turned so that more is better."""
    results = []
    for number, cases in enumerate(agents):
        if kind == "pack":
            for case, outcomes in enumerate(cases):
                results += pack_item(outcomes, f"a{number}", str(case))
        else:
            results += Gate().judge(item(cases[0], f"a{number}", direction=kind), 0.5)
    run = report(*results, missing=missing)
    (board,) = leaderboards(run.items, run.missing)
    (row,) = (row for row in board.rows if row.worst.submission == "a0")
    found = {
        "place": -sum(other.sort_key() < row.sort_key() for other in board.rows),
        "passed": row.passed / row.tasks if row.tasks else None,
    }
    for entry in run.stats:
        if (entry["submission"], entry["case"]) == ("a0", None):
            found |= {f"pass@{k}": rate for k, rate in entry["pass_at_k"].items()}
            found |= {f"pass^{k}": rate for k, rate in entry["pass_hat_k"].items()}
    if kind == "pack":
        found |= {"mean": row.score, "rollup": run.rollup["a0"]["mean"]}
    return found


OUTCOMES = st.sampled_from([0.0, 0.25, 1.0, 1.0, *FAULTS])
CASES = st.lists(st.lists(OUTCOMES, min_size=2, max_size=3), min_size=2, max_size=2)
AGENTS = st.lists(CASES, min_size=2, max_size=3)
EVERY_KIND = pytest.mark.parametrize("kind", ["pack", "maximize", "minimize"])


def with_first(agents, outcome):
    (first, *others), *rivals = agents
    return [[[outcome, *first[1:]], *others], *rivals]


@EVERY_KIND
@given(agents=AGENTS)
def test_an_error_that_the_submission_causes_counts_exactly_as_a_crash(kind, agents):
    crash, error = (figures(with_first(agents, fault), kind) for fault in ("submission", "unclear"))
    assert error == crash


@EVERY_KIND
@given(agents=AGENTS, score=st.sampled_from([0.0, 0.25, 1.0]))
def test_losing_a_score_however_bad_raises_no_figure(kind, agents, score):
    honest, lost = (figures(with_first(agents, each), kind) for each in (score, "unclear"))
    assert {name: value for name, value in lost.items() if value > honest[name]} == {}


@EVERY_KIND
@given(agents=AGENTS, fault=st.sampled_from(["grader", "machine"]))
def test_a_fault_of_the_grader_or_the_machine_moves_no_figure(kind, agents, fault):
    (first, *others), *rivals = agents
    assert figures([[[*first, fault], *others], *rivals], kind) == figures(agents, kind)


@given(AGENTS)
def test_a_task_with_no_run_counts_exactly_as_one_that_was_lost(agents):
    (first, _), *rivals = agents
    if set(first) <= {"grader", "machine"}:
        first = [*first, 1.0]
    left_out = figures([[first], *rivals], "pack", [Missing("t", "t", "1", "a0", "easy")])
    assert left_out == figures([[first, ["submission"] * len(first)], *rivals], "pack")


def test_scores_from_before_an_edit_to_a_case_are_ranked_apart():
    def run(name, score, digests, day):
        return [
            result(
                score,
                name,
                case=case,
                conditions=CONDITIONS | {"case": digest},
                started_at=f"2026-01-0{day}T00:00:00Z",
            )
            for case, digest in digests.items()
        ]

    results = run("new", 0.1, {"a": "1", "b": "3"}, 2) + run("old", 0.9, {"a": "1", "b": "2"}, 1)
    now, before = leaderboards(report(*results).items)
    assert [(row.worst.submission, row.rank) for row in now.rows] == [("new", 1), ("old", None)]
    assert [(r.submission, r.case) for row in before.rows for r in row.results] == [("old", "b")]
    assert "cases whose data has changed since" in text_of(report(*results))


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_a_mean_over_fewer_cases_than_anothers_has_no_rank(direction):
    scores = {("whole", "a"): 5.0, ("whole", "b"): 5.0, ("part", "a"): 5.0}
    results = [
        result(score, name, case=case, direction=direction)
        for (name, case), score in scores.items()
    ]
    (board,) = leaderboards(report(*results).items)
    assert [(row.worst.submission, row.rank) for row in board.rows] == [
        ("whole", 1),
        ("part", None),
    ]


@pytest.mark.parametrize(("direction", "best"), [("maximize", 9.0), ("minimize", 0.0)])
@pytest.mark.parametrize("loss", ["submission", "unclear"])
def test_one_good_score_and_nine_losses_rank_below_ten_honest_scores(direction, best, loss):
    entrants = {
        "lucky": [best, *[loss] * 9],
        "flaky": [*[5.0] * 9, loss],
        "honest": [*[5.0] * 9, "machine"],
    }
    run = report(*(r for n, each in entrants.items() for r in item(each, n, direction=direction)))
    text = text_of(run)
    rows = re.findall(r"(\S+) (lucky|flaky|honest) \S+ (?:0 )?(\d+ of 10)", text)
    assert rows == [
        ("1", "honest", "9 of 10"),
        ("-", "flaky", "9 of 10"),
        ("-", "lucky", "1 of 10"),
    ]
    assert "or the machine's fault: 1 result" in text
    assert [(e["lost"], e["left_out"]) for e in run.stats] == [(9, 0), (1, 0), (0, 1)]


def test_a_run_that_the_pack_passed_but_a_limit_ended_is_a_loss():
    (good,) = pack_item([1.0], "a", "1")
    entry = report(replace(good, score=None, verdict="failed", reason="limit")).rollup["a"]
    assert (entry["mean"], entry["passed"], entry["lost"]) == (0, 0, 1)


def test_an_unjudged_loss_takes_its_difficulty_from_another_run_of_the_task():
    runs = [("a", "1", "unclear"), ("a", "2", "unclear"), ("b", "1", 1.0)]
    run = report(*(pack_item([outcome], name, case)[0] for name, case, outcome in runs))
    levels = run.rollup["a"]["by_difficulty"]
    assert {name: level["mean"] for name, level in levels.items()} == {"easy": 0, "unknown": 0}


def test_with_nothing_to_pass_there_is_no_pass_rate():
    ungated = Gate().judge(repeats([0.0, 0.0, None]), None)
    as_first_stored = [replace(each, success=each.score is not None) for each in ungated]
    for results in (ungated, as_first_stored, against(repeats([0.0]), repeats([0.0, 0.0]))):
        run = report(*results)
        validate(run.to_dict())
        (entry,) = run.stats
        assert (entry["successes"], entry["pass_at_k"], entry["pass_hat_k"]) == (None, {}, {})
        assert "pass@" not in text_of(run) + markdown.render(run)
    checked = Gate().judge(repeats([0.0, 0.0], checks=checks(a="failed")), None)
    assert report(*checked).stats[0]["pass_at_k"] == {"1": 0, "2": 0}


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [("submission", "failed"), ("unclear", "failed"), ("grader", "passed"), ("machine", "passed")],
)
def test_a_gate_fails_on_a_loss_and_leaves_other_faults_out(fault, verdict):
    new = item([2.0, fault, 2.0])
    for judged in (Gate().judge(new, 1), against(repeats([1.0] * 3), new)):
        assert [each.verdict for each in judged] == [verdict, new[1].verdict, verdict]
        assert ("1 left out" in judged[0].gate) == (verdict == "passed")
        assert judged[1].fault == fault
        assert report(*judged).exit_status != 0


@pytest.mark.parametrize(
    ("old", "status"),
    [
        (["unclear"], "better"),
        (["machine"], "incomparable"),
        ([1.0, *["submission"] * 9], "better"),
        ([*[1.0] * 9, "submission"], "regressed"),
        ([1.0, *["machine"] * 9], "regressed"),
    ],
)
def test_a_baseline_that_mostly_lost_is_no_mark(old, status):
    assert against(item(old), item([0.5] * 10))[0].baseline["status"] == status


@pytest.mark.parametrize(
    ("new", "status", "shown", "exit_status"),
    [
        ([1.0, "submission"], "regressed", "- (1 of 2 scored)", 1),
        ([1.0, "unclear"], "regressed", "- (1 of 2 scored)", 3),
        ([1.0, "machine"], "same", "1.0 (1 of 2 scored, 1 left out)", 3),
        (["machine", "grader"], "error", "- (0 of 2 scored, 2 left out)", 3),
    ],
)
def test_compare(project, coral, new, status, shown, exit_status):
    save(project.root / "a.json", *item([1.0, 1.0]))
    save(project.root / "b.json", *item(new))
    done = coral("compare", "a.json", "b.json")
    assert (done.status, shown in done.stdout) == (exit_status, True)
    assert ("fault is unclear" in done.stdout) == ("unclear" in new)
    (entry,) = json.loads(coral("compare", "a.json", "b.json", "--json").stdout)["items"]
    assert (entry["status"], entry["before_counts"]["scored"]) == (status, 2)


def test_the_tasks_author_is_warned_of_an_unclear_fault_once(monkeypatch):
    judged = Gate().judge(Gate().judge(item(["unclear"]), None), None)
    assert len(judged[0].warnings) == 1
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    for run in (report(*judged), report(*item(["unclear"]))):
        for text in (text_of(run), markdown.render(run), " ".join(github.publish(run))):
            assert text.count("the fault is unclear") == 1


def test_stored_results_keep_their_fault_or_get_it_from_the_verdict(project, coral):
    results = item([1.0, *FAULTS])
    with History(project.root / ".coral") as history:
        for each in results:
            history.add(each)
    data = json.loads(coral("history", "--json").stdout)
    assert [each.pop("fault") for each in data["results"]] == [None, *FAULTS]
    assert re.search(r"error/grader +unclear", coral("history").stdout)
    loaded = Report.load(project.write("old.json", json.dumps(data)))
    assert [r.fault for r in loaded.results] == [None, "submission", "grader", "grader", "machine"]


@pytest.mark.parametrize("new", [0.0, 1.0, "submission"])
@pytest.mark.parametrize("old", [1.0, "submission"])
def test_a_baseline_from_another_sandbox_level_is_named_with_the_remedy(project, coral, old, new):
    before, now = item([old]), item([new], sandbox="landlock")
    judged = against(before, against(before, now))
    (warning,) = judged[0].warnings
    assert "namespaces then, landlock now" in warning and "--sandbox=landlock" in warning
    assert against(before, item([new]))[0].warnings == []
    save(project.root / "a.json", *before)
    save(project.root / "b.json", *now)
    assert warning in coral("compare", "a.json", "b.json").stdout


def test_one_leaderboard_of_two_sandbox_levels_is_a_warning():
    never_ran = result(None, "c", sandbox=None)
    assert "sandbox levels" not in text_of(report(result(1.0), never_ran))
    mixed = report(result(1.0), result(1.0, "b", sandbox=None))
    assert "different sandbox levels (namespaces, off)" in text_of(mixed)


def test_real_gradings_at_two_levels(project, coral, usable):
    project.task()
    coral("grade", "t", "--sandbox=off", "--json=old.json")
    assert "off then, landlock now" in coral("regrade", "t", "--sandbox", usable("landlock")).stdout
    done = coral("grade", "t", "--sandbox=landlock", "--baseline=old.json", "--repeat=2")
    assert "off then, landlock now" in " ".join(done.stdout.split())
    assert (done.status, project.report()["stats"][0]["pass_at_k"]) == (0, {})


@pytest.mark.needs("sandbox")
def test_a_program_that_makes_the_grader_raise_gains_nothing(project, coral):
    project.task(pass_score=0.5)
    project.write("honest.py", "print(0.1)")
    project.write("breaker.py", "print('not a number')")
    done = coral("grade", "t", "breaker.py", "honest.py", "--repeat=2")
    assert re.findall(r"^  ([-12])  (\w+)\.py", done.stdout, re.MULTILINE) == [
        ("1", "honest"),
        ("-", "breaker"),
    ]
    breaker = project.report()["stats"][0]
    assert (breaker["lost"], breaker["pass_at_k"]) == (2, {"1": 0, "2": 0})
    assert project.results()["breaker.py"]["warnings"] == [UNCLEAR_WARNING]
