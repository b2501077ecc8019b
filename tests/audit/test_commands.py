"""`coral audit`, `--coral-audit`, the lock and `coral regrade`, as a user runs them."""

import json
import shutil

import pytest

from pytest_coral.audit import lock
from pytest_coral.audit.cases import PROBES, read_cases
from pytest_coral.errors import InvalidTaskError
from pytest_coral.loading import find_tasks, load_task
from tests.audit.helpers import audit, trouble
from tests.audit.planted import PLANTED
from tests.docs import run_page
from tests.examples.test_every_example import HEAVY, LIGHT
from tests.project import EXAMPLES, REPOSITORY, SCORE_THE_PRINTED_NUMBER

STORED = REPOSITORY / "tests/stored/v0.1/lock"


@pytest.mark.parametrize("workers", ["0", pytest.param("2", marks=pytest.mark.peers)])
def test_each_probe_is_a_pytest_item_and_a_finding_fails_the_run(project, workers):
    PLANTED["ignores the exit status"].write(project)
    done = project.pytest("--coral-task", "t", "--coral-audit", "-n", workers)
    assert done.status == 1
    assert "1 failed, 6 passed, 9 skipped" in done.stdout
    assert "No known case passes" in done.stdout
    entries = project.report()["audit"]
    assert [entry["probe"] for entry in entries] == ["known_case", *PROBES]
    assert [entry["probe"] for entry in entries if entry["outcome"] == "finding"] == ["crash"]
    assert not (project.root / ".coral/history.db").exists()


def test_only_a_clean_audit_is_approved_and_the_lock_then_holds(project):
    planted = PLANTED["ignores the exit status"]
    planted.write(project)
    assert project.coral("audit", "t", "--approve").status == 1
    assert not (project.root / "t/grader.lock").exists()
    planted.write(project, mended=True)
    assert project.coral("audit", "t", "--approve").status == 0
    assert project.coral("grade", "t", "--locked").status == 0
    planted.write(project)
    assert project.coral("grade", "t", "--locked").status == 3
    result = project.results()["seed"]
    assert (result["reason"], result["score"]) == ("invalid_task", None)
    assert "eval/grader.py was changed" in result["feedback"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"requires": ["no-such-program"]}, "cannot run it"), ({"cases": "task.yaml"}, "not a list")],
)
def test_an_audit_that_could_not_be_made_approves_nothing(project, settings, words):
    project.task(**settings)
    done = project.coral("audit", "t", "--approve")
    assert done.status == 3
    assert words in " ".join(done.text.split())
    assert not (project.root / "t/grader.lock").exists()


def test_a_grader_that_rejects_everything_is_not_approved(project):
    project.task("return self.fail('no')", cases="cases.yaml")
    project.write("t/cases.yaml", "- {submission: seed, verdict: failed}")
    done = project.coral("audit", "t", "--approve")
    assert done.status == 3
    assert "no submission was seen to get a score" in done.stderr
    assert not (project.root / "t/grader.lock").exists()


@pytest.fixture
def locked(project):
    """A copy of a task that the first release approved."""
    return shutil.copytree(STORED, project.root / "ma tâche")


def test_a_stored_lock_holds_after_a_move_a_comment_and_windows_line_ends(locked):
    (locked / "task.yaml").write_text("# a comment\n" + (locked / "task.yaml").read_text())
    path = locked / "grader.lock"
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    lock.verify(load_task(locked))


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("answer.txt", "42", "43", "answer.txt was changed"),
        ("task.yaml", "scale: 1", "scale: 2", "the setting grader.args.scale was changed"),
        ("task.yaml", "[answer.txt]", "[]", "answer.txt was removed"),
        ("grader.lock", '"files"', '<<<<<<< HEAD\n"files"', "grader.lock:5: the lock is not valid"),
        ("grader.lock", '"files"', '"filez"', "no valid `files`"),
        ("grader.lock", '"schema": 1', '"schema": 2', "Upgrade"),
    ],
)
def test_the_lock_names_what_is_wrong(locked, name, old, new, words):
    (locked / name).write_text((locked / name).read_text().replace(old, new))
    with pytest.raises(InvalidTaskError, match=words):
        lock.verify(load_task(locked))


def test_no_lock_is_no_approval(project):
    with pytest.raises(InvalidTaskError, match="coral audit t --approve"):
        lock.verify(load_task(project.task()))


def test_regrade_shows_what_moved_and_overwrites_nothing(project):
    project.task()
    assert project.coral("regrade", "t").status == 2
    for name, number in {"low": -5, "middle": 2, "high": 3, "huge": 99}.items():
        project.write(f"tries/{name}.py", f"print({number})")
    project.coral("grade", "t", "tries/*.py")
    shutil.rmtree(project.root / "tries")
    mended = "assert int(done.stdout) < 10, 'too large'\nreturn abs(float(done.stdout))"
    project.task(SCORE_THE_PRINTED_NUMBER.replace("return float(done.stdout)", mended))
    before = {path: path.read_bytes() for path in (project.root / ".coral").iterdir()}

    done = project.coral("regrade", "t", "--json=moves.json")
    assert done.status == 0
    assert "Of 4 stored submissions, 2 scores and 2 ranks moved." in done.stdout
    moves = json.loads((project.root / "moves.json").read_text())["items"]
    sides = [[m[side][key] for key in ("score", "rank") for side in ("old", "new")] for m in moves]
    assert sides == [[-5, 5, 4, 1], [3, 3, 2, 2], [2, 2, 3, 3], [99, None, 1, None]]
    assert [move["moved"] for move in moves] == [True, False, False, True]
    assert {path: path.read_bytes() for path in (project.root / ".coral").iterdir()} == before


def test_regrade_compares_the_means_of_repeats(project):
    project.task(pass_score=4)
    by_repeat = "import os; print({}[int(os.environ['PYTHONHASHSEED'])])"
    programs = {
        "vary": by_repeat.format([1, 4, 10]),
        "lucky": by_repeat.format([9, 9]),
        "four": "print(4)",
    }
    for name, text in programs.items():
        project.write(f"tries/{name}.py", text)
    project.coral("grade", "t", "tries/*.py", "--repeat=3")
    moves = json.loads(project.coral("regrade", "t", "--json").stdout)["items"]
    assert [(m["new"]["score"], m["new"]["rank"]) for m in moves] == [(5, 1), (4, 2), (None, None)]
    assert not any(move["moved"] for move in moves)

    project.coral("grade", "t", "tries/four.py", "--min-score=5")
    assert (
        "failed -> passed; another gate"
        in project.coral("regrade", "t", env={"COLUMNS": "200"}).stdout
    )


def test_regrade_keeps_each_result_at_its_tier(project):
    evaluate = "from coral.tiers import current_tier\nreturn current_tier(self).bundle(0.5)"
    project.task(evaluate)
    project.coral("grade", "t")
    project.coral("grade", "t", "--arg", "tier=3")
    moves = json.loads(project.coral("regrade", "t", "--json").stdout)["items"]
    assert len({move["new"]["score"] for move in moves}) == 2
    assert [(move["new"]["rank"], move["moved"]) for move in moves] == [(1, False)] * 2


@pytest.mark.peers
def test_the_guide(project):
    run_page(project, "guides/audit.md")


# A data set has samples in place of cases.
WITH_CASES = sorted(set(EXAMPLES.glob("*/task.yaml")) - {EXAMPLES / "code_problems/task.yaml"})


@pytest.mark.parametrize("file", WITH_CASES, ids=lambda f: f.parent.name)
def test_every_example_has_passing_and_failing_cases(file):
    assert {"passed", "failed"} <= {case.verdict for case in read_cases(load_task(file)).known}


@pytest.mark.peers
@pytest.mark.parametrize(
    "file", find_tasks(EXAMPLES), ids=lambda file: str(file.parent.relative_to(EXAMPLES))
)
def test_every_example_audits_clean(project, file):
    if file.parent.name in LIGHT + HEAVY:
        pytest.skip("tests/examples audits it")
    if "docker" in load_task(file).requires:
        pytest.skip("tests/harbor audits it, with no Docker")
    if load_task(file).format == "tira":
        pytest.importorskip("tira", reason="the `tira` extra is not installed")
    entries = audit(file)
    assert trouble(entries) == {}
    if "repeat" in entries:
        assert entries["repeat"]["outcome"] == "ok" or entries["repeat"].get("waived")
    else:  # a data set has probes of its own
        assert {entry["outcome"] for entry in entries.values()} == {"ok"}


@pytest.mark.peers
@pytest.mark.parametrize("template", [None, "suite", "pack", "tira"])
def test_every_template_audits_clean(project, template):
    project.coral("init", "t", *(["--template", template] if template else []))
    done = project.coral("audit", "t", "--approve")
    assert done.status == 0, done.text
    assert [entry["warnings"] for entry in project.report()["audit"] if entry["warnings"]] == []
