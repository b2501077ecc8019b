"""What each kind of submission puts in the workspace, and what it cannot."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_coral.errors import InvalidTaskError, RefusedError, SetupError, UsageError
from pytest_coral.tasks import screening
from pytest_coral.tasks.submissions import SEED, resolve_submissions
from pytest_coral.tasks.workspace import list_workspace

TASK = """
task: {name: sorting}
grader: {tests: checks.py, private: [key.json]}
workspace: {fixed: [data/table.csv]}
"""
FILES = ["checks.py", "key.json", "eval/e.py", "seed/solution.py", "seed/data/table.csv"]
TABLE = {"data/table.csv": "# seed/data/table.csv\n"}


@pytest.fixture
def task(load):
    return load(TASK, *FILES)


def listed(task, spec, program_file=None):
    (submission,) = resolve_submissions([spec], Path.cwd())
    return list_workspace(task, submission, program_file)


def write(listing):
    target = Path(tempfile.mkdtemp(dir=Path.cwd().parent))
    listing.write(target)
    return target


def files(task, spec, program_file=None):
    target = write(listed(task, spec, program_file))
    return {str(p.relative_to(target)): p.read_text() for p in target.rglob("*") if p.is_file()}


def test_specs_become_named_submissions(project):
    for name in ["runs/b.py", "runs/a/x.py", "runs/__pycache__/c", "lr=0.1.py", "odd[1].py"]:
        project.write(name)
    specs = ["runs/*", "best=runs/b.py", "lr=0.1.py", "odd[1].py", "runs/b.py", "base=seed"]
    assert [(s.name, s.kind) for s in resolve_submissions(specs, project.root)] == [
        *[("runs/a", "folder"), ("runs/b.py", "file"), ("best", "file")],
        *[("lr=0.1.py", "file"), ("odd[1].py", "file"), ("base", "seed")],
    ]
    assert resolve_submissions([], project.root) == [SEED]


@pytest.mark.parametrize(
    ("specs", "words"),
    [
        (["*.rs"], "No submission matches"),
        (["frist.py"], "Did you mean 'first.py'"),
        (["x=*.py"], "matches 2"),
        (["x=first.py", "x=second.py"], "Two submissions are named"),
        (["x="], "is empty"),
        (["git:nowhere"], "no revision 'nowhere'"),
        (["git:--all"], "no revision"),
        (["git:HEAD:gone"], "has no gone"),
    ],
)
def test_a_wrong_spec_is_a_usage_error(project, git, specs, words):
    project.write("first.py")
    project.write("second.py")
    git("commit", "--allow-empty", "-m", "start")
    with pytest.raises(UsageError, match=words):
        resolve_submissions(specs, project.root)


def test_a_folder_gets_the_fixed_files_and_nothing_else_of_the_seed(task, project):
    for name in ["a.py", "data/table.csv/x", ".git/x", "b/__pycache__/x", "env/pyvenv.cfg"]:
        project.write(f"s/{name}", "mine")
    assert files(task, "s") == {"a.py": "mine", **TABLE}


def test_a_fixed_file_is_never_written_through_a_link(task, project):
    project.write("s/other/table.csv", "mine")
    os.symlink("other", "s/data")
    assert files(task, "s") == {"other/table.csv": "mine", **TABLE}


@pytest.mark.parametrize(
    ("seed", "program_file", "replaced"),
    [
        ([], None, "solution.py"),
        (["mine.py"], None, "mine.py"),
        (["src/mine.py"], None, "src/mine.py"),
        (["mine.py"], "new/main.py", "new/main.py"),
    ],
)
def test_which_file_a_file_replaces(load, project, seed, program_file, replaced):
    task = load(TASK, *FILES, *(f"seed/{name}" for name in seed))
    project.write("mine.py", "mine").chmod(0o444)
    assert files(task, "mine.py", program_file) == {**files(task, "seed"), replaced: "mine"}
    assert (write(listed(task, "mine.py", program_file)) / replaced).stat().st_mode & 0o200


@pytest.mark.parametrize(
    ("program_file", "words"),
    [(None, "program_file=other.py"), ("../x", "inside the"), ("data/table.csv", "fixed covers")],
)
def test_a_file_with_no_clear_place_is_an_error(load, project, program_file, words):
    project.write("mine.py")
    with pytest.raises(InvalidTaskError, match=words):
        listed(load(TASK, *FILES, "seed/other.py"), "mine.py", program_file)


def test_the_seeds_links_are_trusted_unless_they_lead_to_a_secret(task, project):
    project.write("store/big.csv", "big")
    os.symlink("../../store", "t/seed/store")
    os.symlink("gone", "t/seed/dangling")
    os.symlink("solution.py", "t/seed/main.py")
    project.write("mine.py", "mine")
    expected = {"solution.py": "mine", "main.py": "mine", "store/big.csv": "big", **TABLE}
    assert files(task, "mine.py", "solution.py") == expected
    os.symlink("../key.json", "t/seed/hint")
    with pytest.raises(InvalidTaskError, match="only the grader may read"):
        listed(task, "seed")


def test_a_task_that_is_its_own_seed_keeps_its_secrets(load):
    text = "task: {name: t}\ngrader: {private: key.json}\nworkspace: {repo_path: .}"
    task = load(text, "eval/grader.py", "key.json", "solution.py", "results/run/x")
    assert list(files(task, "seed")) == ["solution.py"]


@pytest.mark.parametrize("spec", ["s", "git:HEAD:s"])
@pytest.mark.parametrize(
    "links",
    [
        {"out": "../t/key.json"},
        {"out": "/nowhere"},
        {"here": ".", "out": "here/../t"},
        {"a": "b", "b": "a"},
    ],
)
def test_links_that_lead_out_are_refused(task, project, git, spec, links):
    project.write("s/solution.py")
    for name, target in links.items():
        os.symlink(target, f"s/{name}")
    git("add", ".")
    git("commit", "-m", "links")
    with pytest.raises(RefusedError, match=r"leads out|loop"):
        listed(task, spec)


def test_a_submission_that_is_a_link_to_a_secret_is_refused(task):
    os.symlink("t/key.json", "mine.py")
    os.symlink("t/eval", "mine")
    for spec in ["mine.py", "mine"]:
        with pytest.raises(RefusedError, match="leads out"):
            listed(task, spec)


PATHS = st.lists(st.sampled_from(["..", ".", "d", "x", "y"]), min_size=1, max_size=4).map("/".join)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(st.sampled_from(["x", "y", "d/x", "d/d/y"]), PATHS, min_size=1))
def test_no_accepted_link_leads_out_even_when_moved(task, links):
    source = Path(tempfile.mkdtemp(dir="."))
    (source / "d/d").mkdir(parents=True)
    for name, target in links.items():
        os.symlink(target, source / name)
    try:
        workspace = write(listed(task, str(source)))
    except RefusedError:
        return
    for name in links:
        if (source / name).exists():
            same = workspace / (source / name).resolve().relative_to(source.resolve())
            assert (workspace / name).resolve() == same
    for number, name in enumerate(links):
        moved = (workspace / name).rename(workspace / f"moved{number}")
        assert Path(os.path.realpath(moved)).is_relative_to(workspace)


def test_special_files_are_refused(task, project):
    project.write("s/solution.py")
    os.mkfifo("s/pipe")
    for spec in ["s", "s/pipe"]:
        with pytest.raises(RefusedError, match="a pipe"):
            listed(task, spec)


def test_the_limits_leave_aside_what_the_seed_has(load, project, monkeypatch):
    monkeypatch.setattr(screening, "MAX_FILES", 3)
    task = load(TASK, *FILES, *(f"seed/{n}.txt" for n in range(9)))
    shutil.copytree("t/seed", "s")
    assert listed(task, "s").digest == listed(task, "seed").digest
    for n in range(4):
        project.write(f"s/new{n}")
    with pytest.raises(RefusedError, match="over 3 files"):
        listed(task, "s")
    os.truncate(project.write("huge.py"), 2**30 + 1)
    with pytest.raises(RefusedError, match="over 1 GB"):
        listed(task, "huge.py")


def test_the_digest_describes_what_is_written(task, project):
    small = project.write("s/solution.py", "before")
    large = project.write("s/weights", b"0" * 5 * 2**20)
    listing = listed(task, "s")
    small.write_text("after!")
    assert listed(task, str(write(listing))).digest == listing.digest != listed(task, "s").digest
    large.write_bytes(b"1" * 5 * 2**20)
    with pytest.raises(SetupError, match="changed while"):
        write(listing)


def test_the_digest_covers_names_and_modes(task, project):
    program = project.write("s/a.py")
    digests = {listed(task, "s").digest}
    program.chmod(0o755)
    digests.add(listed(task, "s").digest)
    program.rename("s/b.py")
    assert len({*digests, listed(task, "s").digest}) == 3


def test_the_repository_that_holds_the_task_is_graded_without_it(task, project, git, tmp_path):
    project.write("eval/mine.py")
    git("add", ".")
    git("commit", "-m", "start")
    git("clone", ".", str(tmp_path / "clone"))
    (tmp_path / "clone/t/task.yaml").unlink()
    expected = ["data/table.csv", "eval/mine.py", "t/seed/data/table.csv", "t/seed/solution.py"]
    for spec in [".", "git:HEAD", str(tmp_path / "clone")]:
        assert sorted(files(task, spec)) == expected
    assert not {"key.json", "checks.py", "eval/e.py"} & set(files(task, "git:HEAD:t"))


@pytest.mark.parametrize("subpath", ["", ":0"])
def test_a_revision_with_too_many_paths_is_refused(task, git, monkeypatch, subpath):
    monkeypatch.setattr("pytest_coral.tasks.git._MAX_LISTING_BYTES", 10_000)
    tree = git("mktree")
    for _ in range(4):
        tree = git("mktree", input="".join(f"040000 tree {tree}\t{n}\n" for n in range(10)))
    (submission,) = resolve_submissions([f"git:{tree}{subpath}"], Path.cwd())
    with pytest.raises(RefusedError, match="too many paths"):
        list_workspace(task, submission, None)


def test_an_old_revision_loses_the_secrets_that_it_had_then(task, project, git):
    project.write("old/task.yaml", TASK.replace("key.json", "first_key.json"))
    for name in ["first_key.json", "checks.py", "notes.txt"]:
        project.write(f"old/{name}")
    git("add", "old")
    git("commit", "-m", "start")
    assert sorted(files(task, "git:HEAD")) == ["data/table.csv", "old/notes.txt"]


def test_a_revision_is_read_as_committed_and_pinned(task, project, git):
    project.write("s/.gitattributes", "a.py export-ignore\nb.py export-subst filter=up eol=crlf\n")
    project.write("s/a.py", "a\n").chmod(0o755)
    project.write("s/b.py", "$Format:%H$\n")
    git("add", "s")
    git("commit", "-m", "start")
    git("config", "filter.up.smudge", "tr a-z A-Z")
    assert listed(task, "git:HEAD:s").digest == listed(task, "s").digest
    assert files(task, "git:HEAD:s/a.py")["solution.py"] == "a\n"
    (pinned,) = resolve_submissions(["git:HEAD:./a.py"], project.root / "s")
    project.write("s/a.py", "later\n")
    git("commit", "-am", "later")
    assert (write(list_workspace(task, pinned, None)) / "solution.py").read_text() == "a\n"


def test_a_tree_with_a_malformed_name_is_refused(task, git):
    blob = git("hash-object", "-w", "--stdin", input="x")
    inner = git("mktree", input=f"100644 blob {blob}\tx\n")
    tree = git("mktree", input=f"040000 tree {inner}\t..\n")
    with pytest.raises(RefusedError, match="malformed"):
        listed(task, f"git:{tree}")
