"""Gates, history and reports through pytest and `coral grade`, with real gradings."""

import json
import re
import shlex
import signal
import sqlite3
import subprocess
import sys
import time
import xml.etree.ElementTree as ElementTree
from collections import Counter
from contextlib import closing

import pytest

from pytest_coral.results.history import History
from tests.results.samples import NASTY, validate

READ_THE_NUMBER = """
text = open("solution.py").read()
with open(self.args["tally"], "a") as tally:
    tally.write(text + "\\n")
if text == "100" and os.path.exists(self.args["tally"] + ".hang"):
    import time
    time.sleep(60)
if text == "fail":
    return self.fail("bad", feedback="hint")
return float(text)
"""


def numbers(project, evaluate=READ_THE_NUMBER, *, files=(), **grader):
    """A task whose submissions are their own scores, and whose grader notes each in `tally`."""
    for name, text in dict(files).items():
        project.write(f"s/{name}.py", str(text))
    args = {"tally": str(project.root / "tally")}
    return project.task(evaluate, seed="1", args=args, **grader)


def graded(project):
    tally = project.root / "tally"
    return tally.read_text().split() if tally.exists() else []


def outcomes(project):
    return {name: (r["verdict"], r["reason"], r["score"]) for name, r in project.results().items()}


@pytest.mark.parametrize(("direction", "better", "worse"), [("maximize", 3, 1), ("minimize", 1, 3)])
def test_better_equal_and_worse_against_a_baseline(project, coral, direction, better, worse):
    files = {"base": 2, "better": better, "equal": 2, "worse": worse}
    numbers(project, files=files, direction=direction)
    assert coral("grade", "t", "s/base.py", "--json=base.json").status == 0
    runs = [coral("grade", "t", f"s/{name}.py", "--baseline=base.json") for name in list(files)[1:]]
    assert [done.status for done in runs] == [0, 0, 1]
    assert "worse than the baseline 2.0 by 1" in runs[-1].stdout
    assert outcomes(project) == {"s/worse.py": ("failed", "regressed", worse)}
    assert coral("grade", "t", "s/worse.py", "--baseline=base.json", "--tolerance=50%").status == 0


def test_under_pytest_a_regression_fails_its_own_item_and_a_lost_entry_the_run(project, coral):
    numbers(project, files={"a": 2, "b": 2, "c": 2})
    coral("grade", "t", "s/*.py", "--json=base.json")
    (project.root / "s/c.py").rename(project.root / "s/d.py")
    options = "--coral-task=t", "--coral-submission=s/*.py", "--coral-baseline=base.json"
    done = project.pytest(*options)
    assert (done.status, project.report()["summary"]["passed"]) == (1, 3)
    assert "s/c.py" in done.stdout and "s/c.py" in project.report()["problems"][0]
    assert project.results()["s/d.py"]["baseline"]["status"] == "new"
    assert project.pytest(*options, "-k", "a.py").status == 0
    assert coral("grade", "t", "s/*.py", "--baseline=base.json", "--shard=1/2").status == 0

    project.write("s/b.py", "1")
    done = project.pytest(*options, "--junitxml=junit.xml")
    assert "1 failed, 2 passed" in done.stdout
    cases = ElementTree.parse("junit.xml").iter("testcase")
    (failed,) = (case for case in cases if case.find("failure") is not None)
    properties = {entry.get("name"): entry.get("value") for entry in failed.iter("property")}
    assert (properties["score"], properties["reason"]) == ("1.0", "regressed")


def test_a_baseline_from_another_grader_is_an_error_and_the_advice_fixes_it(project, coral):
    numbers(project, files={"old": 1, "new": 2})
    coral("grade", "t", "s/old.py", "--json=baseline.json")
    numbers(project, READ_THE_NUMBER.replace("float(text)", "10 * float(text)"))
    done = coral("grade", "t", "s/new.py", "--baseline=baseline.json")
    assert done.status == 3
    assert outcomes(project) == {"s/new.py": ("error", "missing_evidence", None)}
    advice = re.search(r"coral (grade .*)", done.stdout)[1].replace("OLD_SUBMISSION", "s/old.py")
    assert coral(*advice.split()).status == 0
    assert coral("grade", "t", "s/new.py", "--baseline=baseline.json", "--resume").status == 0
    assert graded(project) == ["1", "2", "1"]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--baseline=nowhere.json", "the baseline does not exist"),
        ("--baseline=cut.json", "is cut short"),
        ("--baseline=unfinished.json", "a run that was cut short"),
        ("--baseline=newer.json", "newer pytest-coral"),
        ("--baseline=other.json", "matches nothing"),
        ("--tolerance=1", "baseline"),
        ("--html=s", "this is a folder"),
        ("--json=s/a.py/r.json", "cannot be written"),
        ("--markdown=/proc/r.md", "cannot be written"),
        ("--repeat=0", "repeat"),
        ("--shard=3/2", "shard"),
        ("nothing/*.py", "No submission matches"),
    ],
)
def test_what_can_be_checked_is_checked_before_grading(project, coral, option, message):
    numbers(project, files={"a": 1})
    entry = {
        "id": "",
        "task": "u",
        "task_path": "u",
        "submission": "x",
        "verdict": "passed",
        "score": 1,
    }
    other = {"schema": 1, "started_at": "", "duration_s": 0, "complete": True, "results": [entry]}
    project.write("other.json", json.dumps(other))
    project.write("cut.json", json.dumps(other)[:60])
    project.write("newer.json", json.dumps(other | {"schema": 2}))
    project.write("unfinished.json", json.dumps(other | {"complete": False}))
    done = coral("grade", "t", option)
    assert (done.status, graded(project)) == (2, [])
    assert message in done.stderr


@pytest.mark.parametrize(
    "option", ["--coral-submission=no/*.py", "--coral-task=nowhere", "--coral-baseline=no.json"]
)
def test_under_pytest_those_are_usage_errors(project, option):
    numbers(project)
    done = project.pytest("--coral-task=t", option)
    assert (done.status, graded(project)) == (4, [])
    assert "Traceback" not in done.text


def test_a_damaged_history_stops_the_run_and_is_kept(project, coral):
    numbers(project)
    history = project.write(".coral/history.db", "precious " * 100)
    for done, status in ((coral("grade", "t"), 2), (project.pytest("--coral-task=t"), 4)):
        assert (done.status, graded(project)) == (status, [])
        assert "history is damaged" in done.text
    assert history.read_text() == "precious " * 100


def test_a_full_disk_is_never_a_green_run(project, coral):
    numbers(project)
    for done in (
        coral("grade", "t", "--json=/dev/full"),
        project.pytest("--coral-task=t", "--coral-html=/dev/full"),
    ):
        assert done.status != 0
        assert "No space left on device" in done.text and "Traceback" not in done.text


def test_minimizing_ranks_the_lowest_first_and_the_failure_last(project, coral):
    files = {"five": 5, "two": 2, "minus": -1, "bad": "fail"}
    numbers(project, files=files, direction="minimize", pass_score=3)
    done = coral("grade", "t", "s/*.py")
    rows = re.findall(r"^ +(\S) +s/(\w+)\.py +\S+ +(\w+)", done.stdout, re.MULTILINE)
    assert done.status == 1
    assert rows == [
        ("1", "minus", "passed"),
        ("2", "two", "passed"),
        ("3", "five", "failed"),
        ("-", "bad", "failed"),
    ]


def test_one_zero_a_failure_and_an_error_are_four_outcomes(project, coral):
    numbers(project, files={"one": 1, "zero": 0, "bad": "fail", "odd": "oops"})
    done = coral("grade", "t", "s/*.py", "--markdown=r.md")
    assert done.status == 3
    assert outcomes(project) == {
        "s/one.py": ("passed", None, 1),
        "s/zero.py": ("passed", None, 0),
        "s/bad.py": ("failed", "rejected", None),
        "s/odd.py": ("error", "grader", None),
    }
    for text in (done.stdout, (project.root / "r.md").read_text()):
        assert "Mean 0.5 (2 of 4 scored)" in text
    validate(project.report())


def test_repeats_are_one_item_whose_mean_is_judged(project):
    count_the_gradings = READ_THE_NUMBER.replace(
        "float(text)", 'len(open(self.args["tally"]).readlines())'
    )
    numbers(project, count_the_gradings, pass_score=2.5)
    done = project.pytest("--coral-task=t", "--coral-repeat=4")
    assert done.status == 0 and "1 passed in" in done.stdout
    found = project.report()
    validate(found)
    assert [(r["repeat"], r["score"]) for r in found["results"]] == [(n, n) for n in (1, 2, 3, 4)]
    assert (found["stats"][0]["mean"], found["stats"][0]["pass_at_k"]["1"]) == (2.5, 0.5)


def test_resume_applies_todays_gate_and_grades_what_changed_or_erred(project, coral):
    numbers(project, files={"a": 1, "b": 2, "c": "oops", "d": "fail"})
    coral("grade", "t", "s/*.py", "--min-score=5")
    project.write("s/b.py", "3")
    coral("grade", "t", "s/*.py", "--resume", "--min-score=1")
    assert graded(project)[4:] == ["3", "oops"]
    assert [r["cached"] for r in project.report()["results"]] == [True, False, False, True]
    assert outcomes(project)["s/a.py"] == ("passed", None, 1)
    coral("grade", "t", "s/a.py", "--resume", "--tune")
    assert graded(project)[6:] == ["1"]


def test_resume_sees_what_the_sandbox_lets_in(project):
    data = project.write("data/deep/number", "1")
    seed = f"import os; print(int(open({str(data)!r}).read()) * int(os.environ['FACTOR']))"
    project.task(seed=seed, sandbox={"read": ["../data"], "env": ["FACTOR"]})

    def resume(factor, **more):
        env = {"FACTOR": factor, "NOT_PASSED_ON": str(time.time()), **more}
        project.coral("grade", "t", "--resume", env=env)
        return [(result["score"], result["cached"]) for result in project.report()["results"]]

    assert resume("2") + resume("2") + resume("3") == [(2, False), (2, True), (3, False)]
    data.write_text("5")
    assert resume("3") + resume("3") == [(15, False), (15, True)]
    assert resume("3", TZ="Antarctica/Troll") == [(15, False)]


def test_the_row_of_a_crash_names_the_exception_and_not_the_advice(project, coral):
    project.task("return self.call('solution.py', 'f')", seed="import pandsa")
    assert "failed/crashed  ModuleNotFoundError: No module" in coral("grade", "t").stdout


def test_the_row_of_a_rejected_suite_names_the_check_at_fault(project, coral):
    checks = """
        def test_style(): assert False, "untidy"
        @pytest.mark.mandatory
        def test_shape(): assert False, "return a list"
    """
    project.suite(checks)
    assert "failed/rejected  test_shape: return a list" in coral("grade", "t").stdout


def test_the_command_takes_an_option_as_messages_spell_it(project, coral):
    numbers(project)
    assert coral("grade", "t", "--coral-min-score", "2", "--coral-json=a.json").status == 1
    assert project.results("a.json")["seed"]["reason"] == "below_threshold"


@pytest.mark.parametrize("words", [("grade", "t"), ("report", ".coral/report.json"), ("history",)])
def test_each_command_takes_the_same_word_on_colour(project, coral, monkeypatch, words):
    numbers(project)
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("FORCE_COLOR", "1")
    coral("grade", "t")
    assert "\x1b[32mpassed" in coral(*words).stdout
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in coral(*words).stdout


def start(project, *words):
    command = [sys.executable, "-m", *words]
    return subprocess.Popen(command, cwd=project.root, stdout=subprocess.DEVNULL)


@pytest.mark.peers
def test_after_sigkill_resume_grades_only_what_has_no_result(project):
    numbers(project, files={f"{n:03}": n for n in range(200)})
    marker = project.write("tally.hang")
    options = "--coral-task=t", "--coral-submission=s/*.py"
    with start(project, "pytest", *options) as first:
        while "100" not in graded(project) and first.poll() is None:
            time.sleep(0.05)
        first.kill()
    assert first.returncode == -signal.SIGKILL
    marker.unlink()
    assert project.pytest(*options, "--coral-resume").status == 0
    assert Counter(graded(project)) == Counter([*map(str, range(200)), "100"])
    results = project.report()["results"]
    assert [(r["score"], r["cached"]) for r in results] == [(n, n < 100) for n in range(200)]


def test_two_runs_at_once_lose_nothing(project):
    numbers(project, files={f"{side}{n}": n for side in "ab" for n in range(30)})
    runs = [start(project, "pytest_coral", "grade", "t", f"s/{side}*.py") for side in "ab"]
    assert [run.wait() for run in runs] == [0, 0]
    with History(project.root / ".coral") as history:
        assert len({stored.result.submission for stored in history.query()}) == 60
    with closing(sqlite3.connect(".coral/history.db")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
    assert len(project.report()["results"]) == 30


@pytest.mark.peers
def test_coral_dir_moves_the_history_for_every_command(project, coral):
    numbers(project)
    project.write("pytest.ini", "[pytest]\ncoral_dir = out/coral\n")
    assert project.pytest("--coral-task=t").status == 0
    assert coral("grade", "t").status == 0
    assert not (project.root / ".coral").exists()
    assert len(json.loads(coral("history", "--json").stdout)["results"]) == 2


def test_three_merged_shards_equal_one_run(project, coral):
    numbers(project, files={name: name % 3 for name in range(7)}, pass_score=1)
    coral("grade", "t", "s/*.py", "--json=whole.json")
    for k in (1, 2):
        coral("grade", "t", "s/*.py", f"--shard={k}/3", f"--json={k}.json")
    project.pytest(
        "--coral-task=t", "--coral-submission=s/*.py", "--coral-shard=3/3", "--coral-json=3.json"
    )
    assert coral("report", "1.json", "2.json", "3.json", "--json=merged.json").status == 1
    whole, merged = (project.report(name) for name in ("whole.json", "merged.json"))
    for result in whole["results"] + merged["results"]:
        del result["started_at"], result["duration_s"]
    assert merged["results"] == whole["results"]
    assert (merged["complete"], merged["problems"]) == (True, [])


@pytest.mark.peers
def test_a_killed_xdist_worker_costs_one_item(project):
    numbers(project, files=dict.fromkeys("abcd", 1))
    project.write(
        "conftest.py",
        """
        import os, signal

        def pytest_runtest_call(item):
            if "b.py" in item.name:
                os.kill(os.getpid(), signal.SIGKILL)
        """,
    )
    done = project.pytest("--coral-task=t", "--coral-submission=s/*.py", "-n", "2")
    assert done.status == 1
    assert [r["verdict"] for r in project.report()["results"]] == [
        "passed",
        "error",
        "passed",
        "passed",
    ]
    validate(project.report())


@pytest.mark.parametrize(
    "door", [("pytest", "--coral-task=t", "-rA"), ("pytest_coral", "grade", "t")]
)
@pytest.mark.needs("sandbox")
def test_feedback_stays_text_in_the_actions_log(project, door):
    project.task(f"print({NASTY!r})\nreturn self.fail({NASTY!r}, feedback={NASTY!r})")
    runner = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary.md", "CI": "true"}
    done = project.run(sys.executable, "-m", *door, env=runner)
    commands = [line for line in done.text.splitlines() if line.strip().startswith("::")]
    assert done.status == 1
    assert len(commands) == 1 and commands[0].startswith("::error file=t/task.yaml,title=seed on t")
    assert "\x1b" not in done.text and "##[" not in done.text
    assert "1 failed" in (project.root / "summary.md").read_text()


def test_a_history_that_cannot_grow_gives_errors_and_loses_nothing(project, coral):
    """A limit on the size of files stands in for a full disk."""
    numbers(project, files={n: n for n in range(12)})
    command = f"ulimit -f 160; exec {shlex.quote(sys.executable)} -m pytest_coral grade t 's/*.py'"
    done = project.run("bash", "-c", command)
    summary = project.report()["summary"]
    assert done.status == 3 and summary["passed"] and summary["error"]
    assert "the history cannot be used" in done.stdout and "Traceback" not in done.text
    assert coral("grade", "t", "s/*.py", "--resume").status == 0
    assert sum(result["cached"] for result in project.report()["results"]) == summary["passed"]


def test_resuming_grades_again_after_an_edit_to_the_workspaces_setup(project, coral):
    def scores(number):
        write = f"echo {number} > $VIRTUAL_ENV/number"
        seed = "import sys; print(open(sys.prefix + '/number').read())"
        project.task(seed=seed, workspace={"setup": [write]})
        coral("grade", "t", "--resume")
        return [(result["score"], result["cached"]) for result in project.report()["results"]]

    assert [scores(10), scores(10), scores(1)] == [[(10, False)], [(10, True)], [(1, False)]]


def test_a_failing_means_message_says_that_its_score_is_one_repeats(project, coral):
    project.task(seed="import os; print(9 if os.environ['PYTHONHASHSEED'] == '0' else 0)")
    done = coral("grade", "t", "--repeat=3", "--min-score=4")
    assert "seed (repeat 1): failed/below_threshold, score 9.0" in done.stdout
