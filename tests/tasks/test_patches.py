"""A `.patch` or `.diff` submission is applied to the seed."""

import base64
import shutil
import zlib

import pytest

from pytest_coral import grade, open_task
from pytest_coral.errors import RefusedError
from pytest_coral.loading import load_task
from pytest_coral.tasks.submissions import SEED, Submission
from pytest_coral.tasks.workspace import list_workspace

pytestmark = pytest.mark.needs("git")


def change(name, old, new):
    return f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-{old}\n+{new}\n"


def create(name, line="x", mode="100644"):
    text = f"diff --git a/{name} b/{name}\nnew file mode {mode}\n--- /dev/null\n+++ b/{name}\n"
    return f"{text}@@ -0,0 +1 @@\n+{line}\n\\ No newline at end of file\n"


def move(verb, old, new):
    return f"diff --git a/{old} b/{new}\n{verb} from {old}\n{verb} to {new}\n"


def listing(folder, path):
    submission = Submission(path.name, "folder" if path.is_dir() else "file", path)
    return list_workspace(load_task(folder / "task.yaml"), submission, None)


def test_a_patch_gives_the_workspace_that_its_folder_gives(project):
    task = project.task(seed="print(1.0)\n")
    for name in ("gone/deep/a", "stays/a", "stays/b", "old name é", "on", "off", "kind", "dir/a"):
        project.write(f"t/seed/{name}", f"{name}\n" * 9)
    project.write("t/seed/dos.txt", b"one\r\ntwo\r\n")
    project.write("t/seed/data.bin", bytes(range(256)) * 40)
    (task / "seed/off").chmod(0o755)
    (task / "seed/stays/link").symlink_to("../on")
    work = shutil.copytree(task / "seed", project.root / "work", symlinks=True)
    for words in (["init"], ["add", "."], ["commit", "-m", "seed"]):
        project.git("-C", "work", *words)
    for name in ("gone", "dir"):
        shutil.rmtree(work / name)
    for name in ("stays/a", "kind"):
        (work / name).unlink()
    (work / "old name é").rename(work / "stays/new\tname")
    (work / "on").chmod(0o755)
    (work / "off").chmod(0o644)
    project.write("work/dos.txt", b"one\r\n2 \r\n")
    project.write("work/data.bin", bytes(range(256)) * 39 + b"\0")
    for name in ("new/empty", "kind/now_a_folder", "dir"):
        project.write(f"work/{name}")
    project.write("work/large.bin", bytes(5 * 2**20))
    project.git("-C", "work", "add", "-A")
    project.git("-C", "work", "diff", "--cached", "--binary", "-M", "--output=../all.patch")
    assert b"rename from" in (project.root / "all.patch").read_bytes()
    patched = listing(task, project.root / "all.patch")
    assert patched.entries == listing(task, work).entries
    patched.write(project.root / "written")
    assert (project.root / "written/large.bin").stat().st_size == 5 * 2**20
    links = move("rename", "stays/link", "dir/link") + create("new", "on", "120000")
    entries = listing(task, project.write("links.patch", links)).entries
    assert {e.name: e.link for e in entries if e.link} == {"dir/link": "../on", "new": "on"}


def test_patches_through_globs_workers_history_and_regrading(project, coral):
    project.task(seed="print(1.0)\n")
    project.write("p/git.patch", change("solution.py", "print(1.0)", "print(2.0)"))
    plain = "--- solution.py.orig\t2020-01-01 00:00:00\n+++ solution.py\t2020-01-02 00:00:00\n"
    project.write("p/plain.diff", plain + "@@ -1 +1 @@\n-print(1.0)\n+print(3.0)\n")
    project.write("p/stale.patch", change("solution.py", "print(0)", "print(4.0)"))
    for more in ([], ["--resume"]):
        assert coral("grade", "t", "p/*", "-n", "2", *more).status == 1
        git, plain, stale = (result for _, result in sorted(project.results().items()))
        assert (git["score"], plain["score"]) == (2, 3)
        assert (stale["verdict"], stale["reason"]) == ("failed", "rejected")
        assert "stale.patch" in stale["feedback"] and "solution.py:1" in stale["feedback"]
    assert git["cached"]
    shutil.rmtree(project.root / "p")
    project.task('return 10 * float(self.run_program("solution.py").stdout)', seed="print(1.0)\n")
    shown = coral("regrade", "t").text
    assert "20" in shown and "30" in shown, shown


def test_a_patch_changes_neither_checks_nor_fixed_files(project):
    project.write("t/data/key", "right\n")
    project.write("t/solution.py", "old\n")
    project.write("t/checks.py", "def test_it(): assert False\n")
    document = (
        "task: {name: t}\ngrader: {tests: checks.py}\nworkspace: {repo_path: ., fixed: [data]}"
    )
    task = project.write("t/task.yaml", document).parent
    honest = change("solution.py", "old", "new")
    cheats = change("checks.py", "a guess", "pass") + create("task.yaml")
    cheats += change("data/key", "right", "wrong") + create("data/more")
    expected = listing(task, project.write("honest.patch", honest))
    assert listing(task, project.write("cheat.patch", honest + cheats)) == expected
    assert expected != list_workspace(load_task(task / "task.yaml"), SEED, None)
    with pytest.raises(RefusedError, match="No such file"):
        listing(task, project.write("copy.patch", move("copy", "checks.py", "mine")))


def test_a_patch_cannot_reach_outside_or_exhaust_the_machine(project, monkeypatch):
    task = project.task()
    outside = project.write("outside/file", "safe\n").parent
    monkeypatch.setattr("tempfile.tempdir", str(project.root))
    project.write("t/seed/folder/file", "x\n")
    project.write("t/seed/large", bytes(2**20))
    (task / "seed/link").symlink_to("folder")
    packed = zlib.compress(b"")
    huge = f"diff --git a/b b/b\nnew file mode 100644\nindex {'0' * 40}..{'1' * 40}\n"
    huge += f"GIT binary patch\nliteral {2**32}\nH{base64.b85encode(packed).decode()}\n\n"
    causes = {
        "": "patch",
        "no patch at all\n": "patch",
        change("../outside/file", "safe", "x"): "outside/file",
        create("../outside/new"): "not a plain path",
        move("copy", "../outside/file", "mine"): "outside/file",
        move("copy", outside / "file", "mine"): "outside/file",
        move("copy", "eval/../../outside/file", "mine"): "not a plain path",
        move("rename", "../outside/file", "mine"): "not a plain path",
        create(".git/config"): "invalid path",
        create("out", outside, "120000"): "leads out",
        create("out", outside, "120000") + create("out/new"): "it has links",
        move("rename", "link", "moved") + create("moved/new"): "it has links",
        create("link/new"): "beyond a symbolic link",
        create("folder"): "folder",
        create("a/" * 70 + "b"): "folders deep",
        "".join(create(f"{n}/{'a/' * 50}b") for n in range(400)): "20,000 files",
        huge: "MB of memory",
        "".join(move("copy", "large", f"copy{n}") for n in range(600)): "MB of memory",
    }
    for text, cause in causes.items():
        with pytest.raises(RefusedError, match=cause):
            listing(task, project.write("bad.patch", text.encode()))
            pytest.fail(f"This was applied: {text[:200]}")
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("file", "safe\n")]
    assert not list(project.root.glob("coral-patch-*"))


def test_the_users_git_settings_decide_nothing(project, monkeypatch):
    task = project.task(seed="a  b\n")
    settings = "[apply]\nwhitespace = error\nignoreWhitespace = change\n[core]\nautocrlf = true\n"
    project.git("init")
    for name in (".gitconfig", ".git/config"):
        project.write(name, settings)
    project.write(".gitattributes", "* text eol=crlf")
    monkeypatch.setenv("HOME", str(project.root))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(project.root / ".gitconfig"))
    monkeypatch.setattr("tempfile.tempdir", str(project.root))
    patched = listing(task, project.write("a.patch", change("solution.py", "a  b", "c ")))
    assert [entry.read() for entry in patched.entries] == [b"c \n"]
    with pytest.raises(RefusedError, match="does not apply"):
        listing(task, project.write("b.patch", change("solution.py", "a b", "c")))


def test_a_program_file_with_that_ending_is_not_applied(project):
    evaluate = "return len(open(self.codebase_path + '/answer.diff').read())"
    task = project.task(evaluate, args={"program_file": "answer.diff"})
    assert grade(task, project.write("mine.patch", "12345")).score == 5


def test_without_git_a_patch_is_the_machines_error(project, monkeypatch):
    patch = project.write("a.patch", change("solution.py", "print(1.0)", "print(2.0)"))
    with open_task(project.task(seed="print(1.0)\n")) as task:
        assert task.grade(patch).score == 2
        monkeypatch.setenv("PATH", str(project.root))
        result = task.grade(patch)
    assert (result.verdict, result.reason, result.fault) == ("error", "unavailable", "machine")
    assert "Install git" in result.feedback
