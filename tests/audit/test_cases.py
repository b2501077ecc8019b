"""The cases file: known cases, waivers, and what a mistake in it is told."""

import pytest

from tests.audit.helpers import audit

GOOD = "- {submission: seed, verdict: passed}\n"


def write(project, cases, evaluate=None, **grader):
    project.task(*filter(None, [evaluate]), cases="cases.yaml", **grader)
    project.write("t/two.py", "print(2)")
    project.write("t/bad.py", "raise SystemExit('no good')")
    project.write("t/cases.yaml", cases)


@pytest.mark.parametrize(
    ("case", "expects"),
    [
        ("two.py, verdict: Passed, score: '2.0'", None),
        ("two.py, verdict: passed, score: 2.1, tolerance: 0.1", None),
        ("bad.py, verdict: failed, reason: rejected, feedback: no\u00a0good, score: null", None),
        ("seed, verdict: failed, reason: below_threshold, score: 1", None),
        ("two.py, verdict: failed", "the verdict failed"),
        ("two.py, verdict: passed, score: 2.000001", "the score 2.000001 to within 1e-09"),
        ("bad.py, verdict: failed, score: 0", "the score 0.0"),
        ("seed, verdict: failed, score: null", "no score"),
        ("bad.py, verdict: failed, reason: timeout", "the reason timeout"),
        ("bad.py, verdict: failed, feedback: slow", "feedback that holds 'slow'"),
    ],
)
def test_a_case_is_held_to_all_that_it_states(project, case, expects):
    write(project, f"{GOOD}- {{name: it, submission: {case}}}", pass_score=1.5)
    entry = audit("t", "known_case[it]")["known_case[it]"]
    assert entry["outcome"] == ("finding" if expects else "ok")
    assert not expects or f"t/cases.yaml:2 expects {expects}" in entry["detail"]


def test_cases_and_probes_take_arguments_and_tune_mode(project):
    cases = """
    - {submission: seed, verdict: passed, score: 1}
    - {submission: seed, verdict: passed, score: 15, args: {n: 5}, tune: true}
    - {probe_args: {n: 7}, probe_tune: true}
    """
    write(project, cases, "return self.args['n'] + 10 * self.tune", args={"n": 1})
    entries = audit("t", "known_case[seed]", "known_case[seed#2]", "empty")
    assert [entry["outcome"] for entry in entries.values()] == ["ok", "ok", "finding"]
    assert "gets the score 17.0" in entries["empty"]["detail"]
    (warning,) = entries["known_case[seed]"]["warnings"]
    assert "No known case fails" in warning


def test_a_waived_probe_says_why_and_is_not_ok(project):
    write(project, "- {waive: [empty, crash], because: any file will do}", "return 1")
    entries = audit("t", "empty", "silent")
    assert entries["empty"]["outcome"] == "not_applicable"
    assert entries["empty"]["detail"] == "Waived: any file will do"
    assert entries["silent"]["outcome"] == "finding"


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("- {submission: tow.py, verdict: passed}", "does not exist. Did you mean 'two.py'?"),
        ("- {submission: two.py}", "no `verdict`"),
        ("- {submission: two.py, verdict: pass}", "Did you mean 'passed'?"),
        ("- {submission: two.py, verdict: passed, scor: 1}", "Did you mean 'score'?"),
        ("- {submission: two.py, verdict: passed, score: high}", "a finite number"),
        ("- {submission: two.py, verdict: passed, tolerance: 1}", "needs a `score`"),
        ("- {submission: two.py, verdict: failed, reason: grader}", "It must be one of"),
        ("- {waive: forge}", "no `because`"),
        ("- {waive: forged, because: x}", "Did you mean 'forge'?"),
        ("- two.py", "must be a mapping"),
        ("\t- x", "tab"),
    ],
)
def test_a_mistake_is_an_error_with_its_line(project, entry, words):
    write(project, GOOD + entry)
    entries = audit("t")
    assert {(e["outcome"], e["verdict"]) for e in entries.values()} == {("not_applicable", "error")}
    assert "cases.yaml:2: " in entries["known_case"]["detail"]
    assert words in entries["known_case"]["detail"]


def test_a_task_that_this_machine_cannot_run_is_never_ok(project):
    write(project, GOOD, requires=["no-such-program"], private=["two.py"])
    entries = audit("t").values()
    assert {(e["outcome"], e["verdict"]) for e in entries} == {("not_applicable", "error")}
    assert all("no-such-program" in entry["detail"] for entry in entries)
    assert project.coral("audit", "t").status == 3


def test_a_grader_that_always_raises_is_an_error(project):
    project.task("raise KeyError('oops')")
    for entry in audit("t", "empty", "mutate").values():
        assert entry["verdict"] == "error"
        assert "KeyError: 'oops'" in entry["detail"]
