"""The history, and `coral history`."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from pytest_coral.errors import MissingEvidenceError, UsageError
from pytest_coral.results.history import History
from pytest_coral.tasks.load import read_task_yaml
from pytest_coral.tasks.submissions import resolve_submissions
from pytest_coral.tasks.workspace import list_workspace
from tests.results.samples import CONDITIONS, NASTY, OTHER_VERSION, broken, result, validate

FILE = Path(".coral/history.db")


@pytest.fixture
def history(project):
    with History(FILE.parent) as opened:
        yield opened


def store(project, history, name, **fields):
    (submission,) = resolve_submissions([name], project.root)
    listing = list_workspace(read_task_yaml(project.root / "t"), submission, None)
    history.add(result(1.0, name, submission_digest=listing.digest, **fields), listing)
    return listing.digest


def rows(table):
    with closing(sqlite3.connect(FILE)) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


@pytest.mark.parametrize(
    "change",
    [
        {"task": "other"},
        {"case": "p1"},
        {"repeat": 2},
        {"submission_digest": OTHER_VERSION},
        {"submission_digest": None},
        {"grader_version": OTHER_VERSION},
        {"sandbox": None},
        *({"conditions": CONDITIONS | {name: "other"}} for name in CONDITIONS),
    ],
    ids=str,
)
def test_only_the_very_same_grading_is_reused(history, change):
    history.add(result(1.0))
    history.add(result(1.0, submission_digest=None))
    assert history.find(result(None, **change)) is None
    assert history.find(result(None, "renamed")) == result(1.0, "renamed", cached=True)


def test_an_error_is_kept_but_never_reused(history):
    history.add(broken())
    assert history.find(broken()) is None
    assert [stored.result for stored in history.query()] == [broken()]


def test_files_are_stored_once_and_come_back_as_they_were(project, history):
    task = project.task(workspace={"fixed": ["data.bin"]})
    project.write("t/seed/data.bin", b"fixed")
    for name in ("a", "b"):
        project.write(f"{name}/solution.py", f"print({name!r})")
        project.write(f"{name}/lib/run.sh", b"\0shared").chmod(0o755)
        (project.root / name / "lib/link").symlink_to("../solution.py")
        (project.root / name / "empty").mkdir()
    digest = store(project, history, "a")
    store(project, history, "a")
    store(project, history, "b")
    assert (rows("results"), rows("submissions"), rows("contents")) == (3, 2, 3)

    history.restore(digest, project.root / "again", task / "seed")
    assert (project.root / "again/data.bin").read_bytes() == b"fixed"
    assert store(project, history, "again") == digest
    with pytest.raises(MissingEvidenceError):
        history.restore(OTHER_VERSION, project.root / "none", None)


def test_writers_that_start_at_once_lose_nothing(project):
    def write(name):
        with History(FILE.parent) as own:
            for n in range(25):
                own.add(result(float(n), f"{name}\udc80"))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(8)))
    assert rows("results") == 200


def cut_short(path):
    path.write_bytes(path.read_bytes()[:6000])


def scribble(path):
    data = path.read_bytes()
    path.write_bytes(data[:4096] + b"\xff" * 4096 + data[8192:])


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path: path.write_text("not a database, but precious\n" * 9), "is damaged"),
        (lambda path: path.write_text("x"), "is damaged"),
        (cut_short, "is damaged"),
        (scribble, "is damaged"),
        (lambda path: run_sql(path, "PRAGMA application_id = 0"), "other program's database"),
        (lambda path: run_sql(path, "PRAGMA user_version = 2"), "newer pytest-coral"),
    ],
)
def test_a_damaged_history_is_named_and_left_as_it_is(project, harm, message):
    with History(FILE.parent) as history:
        history.add(result(1.0))
    harm(FILE)
    before = FILE.read_bytes()
    with pytest.raises(UsageError, match=rf"history\.db.*{message}"):
        History(FILE.parent)
    assert FILE.read_bytes() == before


def test_a_folder_of_the_users_own_is_not_hidden_from_git(project):
    project.write("mine/notes.txt")
    for name in ("mine", "fresh"):
        History(project.root / name).close()
    assert not (project.root / "mine/.gitignore").exists()
    assert "*" in (project.root / "fresh/.gitignore").read_text()


def numbers(done):
    return [int(line.split()[0]) for line in done.stdout.splitlines() if line[:5].strip().isdigit()]


def test_listing_filters_and_ranks(project, history, coral):
    project.task()
    for made in (
        result(5.0, "a[1].py", direction="minimize"),
        result(None, "b.py", direction="minimize"),
        result(-1.0, "c.py", direction="minimize"),
        result(9.0, "c.py", direction="minimize", grader_version=OTHER_VERSION),
        broken("d", task="other", task_path="o", case="p1"),
    ):
        history.add(made)
    for words, wanted in {
        "": [5, 4, 3, 2, 1],
        "--limit 2": [5, 4],
        "--task other": [5],
        "--task ./t/task.yaml --verdict passed": [4, 3, 1],
        "--submission *.py --grader aaaa": [3, 2, 1],
        "--submission a[1].py": [1],
        "--case p1 --since 1h": [5],
        "--before 2001-01-01": [],
        "--task t --best --limit 2": [3, 1, 4],
    }.items():
        done = coral("history", *words.split())
        assert (done.status, numbers(done)) == (0, wanted), words
    exported = json.loads(coral("history", "--json", "--verdict=passed").stdout)
    validate(exported)
    assert [(r["number"], r["score"]) for r in exported["results"]] == [(1, 5), (3, -1), (4, 9)]


def test_show_and_restore(project, history, coral):
    project.task()
    project.write("mine.py", "print(7)")
    store(project, history, "mine.py", feedback=NASTY, output="it printed this")
    shown = coral("history", "show", "1").stdout
    assert "mine.py: passed, score 1.0" in shown and "it printed this" in shown
    assert "\x1b" not in shown
    assert coral("history", "restore", "1", "out").status == 0
    assert (project.root / "out/solution.py").read_text() == "print(7)"
    assert "not an empty folder" in coral("history", "restore", "1", "out").stderr


def test_prune_takes_files_and_logs_that_nothing_else_needs(project, history, coral):
    project.task()
    for name, logs in (
        ("a", "elsewhere/eval_logs/a"),
        ("b", ".coral/eval_logs/b"),
        ("c", ".coral/eval_logs/c"),
    ):
        project.write(f"{name}.py", f"print({name!r})")
        project.write(f"{logs}/plot.txt")
        digest = store(project, history, f"{name}.py", logs=logs)
    project.write(".coral/eval_logs/shared/plot.txt")
    history.add(result(1.0, task="other", logs=".coral/eval_logs/shared"))
    history.add(result(1.0, task="other", logs=".coral/eval_logs/shared"))
    assert "Would delete 3 results" in coral("history", "prune", "--keep=1", "--dry-run").stdout
    assert rows("results") == 5
    assert "Deleted 3 results" in coral("history", "prune", "--keep=1").stdout
    assert (numbers(coral("history")), rows("submissions"), rows("contents")) == ([5, 3], 1, 1)
    left = {str(path.parent.relative_to(project.root)) for path in project.root.rglob("plot.txt")}
    assert left == {"elsewhere/eval_logs/a", ".coral/eval_logs/c", ".coral/eval_logs/shared"}
    history.restore(digest, project.root / "out", None)
    assert (project.root / "out/solution.py").read_text() == "print('c')"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("prune", "Say what to prune"),
        ("prune --verdict=passed --limit=1", "use --keep N"),
        ("prune --keep=-1", "not a whole number"),
        ("prune --before=yesterday", "not an age"),
        ("show", "coral history show N"),
        ("show 99", "There is no result 99"),
        ("--dir=nowhere", "there is no history"),
    ],
)
def test_mistakes_delete_nothing(history, coral, words, message):
    history.add(result(1.0))
    done = coral("history", *words.split())
    assert (done.status, rows("results")) == (2, 1)
    assert message in done.stderr


@pytest.mark.parametrize("gate", ["--min-score=0.9", "--max-score=0.1"])
def test_the_history_holds_the_verdict_that_the_run_gave(project, coral, gate):
    project.task(seed="print(0.5)")
    assert coral("grade", "t", gate, "--repeat=2").status == 1
    stored = json.loads(coral("history", "--json").stdout)["results"]
    assert [(each["verdict"], each["reason"]) for each in stored] == [
        ("failed", "below_threshold")
    ] * 2
