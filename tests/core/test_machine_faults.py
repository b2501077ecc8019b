"""What goes wrong with the machine is an error, and what a submission does to it is a loss."""

import json
import shutil
import sys
import tempfile
import textwrap

import pytest

from pytest_coral import open_task
from tests.project import processes_marked

CHECKS = """
def test_first(submission):
    assert submission.call("solution.py", "run") == 1

@pytest.mark.hidden
def test_second(submission):
    assert submission.call("solution.py", "run") == 1
"""
HONEST = """
import tempfile
def run():
    with tempfile.TemporaryFile() as file:
        file.write(bytes(2 * 2**20))
    return 1
"""
FILL = """
import os, tempfile
def fill(file):
    try:
        while True:
            os.write(file, bytes(2**16))
    except OSError:
        return 0
"""
PRELUDE = """
import json, os, resource
from pytest_coral import open_task
def show(result):
    print(json.dumps([result.reason, result.score, result.fault, result.feedback]))
"""


def run_script(project, body, *before):
    """Run a script that calls `show` on results, and return what it showed."""
    script = project.write("script.py", PRELUDE + textwrap.dedent(body))
    done = project.run(*before, sys.executable, script)
    assert done.status == 0, done.text
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture
def small_disk(project):
    """The words that run a command with a temp folder of 32 MB and 1,000 files."""
    (disk := project.root.with_name("disk")).mkdir()
    mount = f'mount -t tmpfs -o size=32m,nr_inodes=1000 tmpfs "{disk}" && TMPDIR="{disk}" exec "$@"'
    words = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "-"]
    if not shutil.which("unshare") or project.run(*words, "true").status:
        pytest.skip("a tmpfs cannot be mounted in a user namespace here")
    return words


def test_a_full_disk_is_an_error_that_is_not_resumed(project, small_disk):
    project.suite(CHECKS, seed=HONEST)
    fill = ["sh", "-c", 'head -c 31000000 /dev/zero > "$TMPDIR/other" && exec "$@"', "-"]
    grade = [sys.executable, "-m", "pytest", "--coral-task", "t", "--coral-resume"]
    project.run(*small_disk, *fill, *grade)
    result = project.results()["seed"]
    assert (result["reason"], result["score"], result["fault"]) == ("setup", None, "machine")
    assert "No space left" in result["feedback"]
    assert "TMPDIR" in result["feedback"]
    project.run(*small_disk, *grade)
    result = project.results()["seed"]
    assert (result["score"], result["cached"]) == (1.0, False)


def test_a_submission_that_fills_the_disk_loses(project, small_disk):
    project.suite(CHECKS, seed=HONEST)
    ways = {
        "file": "return fill(os.open('big', os.O_CREAT | os.O_WRONLY))",
        "locked": "os.mkdir('d'); fill(tempfile.mkstemp(dir='d')[0]); os.chmod('d', 0)",
        "rejected": "os.symlink('/', 'out'); fill(os.open('big', os.O_CREAT | os.O_WRONLY))",
        "inodes": "[open(str(n), 'w').close() for n in range(2000)]",
        "unlinked": "file = tempfile.TemporaryFile(); return fill(file.fileno())",
    }
    for name, body in ways.items():
        project.write(f"{name}.py", f"{FILL}def run(): {body}")
    project.write("large.py", b"#" * 40 * 2**20)
    project.write("fits_once.py", HONEST.encode() + b"#" * 18 * 2**20)
    body = f"""
    with open_task("t") as task:
        for name in {["large", "fits_once", *ways]}:
            show(task.grade(name + ".py"))
        show(task.grade())
    """
    *fillers, unlinked, honest = run_script(project, body, *small_disk)
    assert [result[:3] for result in fillers] == [["limit", None, "submission"]] * 6
    assert all("filled the disk" in result[3] for result in fillers)
    assert (unlinked[1], honest[1]) == (0.0, 1.0)


@pytest.mark.parametrize("megabytes", [18, 40])
def test_a_seed_that_does_not_fit_is_the_machines_fault(project, small_disk, megabytes):
    """The smaller one fits once, but hidden checks get a second copy."""
    project.suite(CHECKS, seed=HONEST)
    project.write("t/seed/data", bytes(megabytes * 2**20))
    (result,) = run_script(project, 'with open_task("t") as t: show(t.grade())', *small_disk)
    assert result[:3] == ["setup", None, "machine"]
    assert "No space left" in result[3]


def test_a_disk_that_something_else_fills_meanwhile_is_an_error(project, small_disk):
    other = project.root.with_name("disk") / "other"
    fill = f"fill(os.open('{other}', os.O_CREAT | os.O_WRONLY))"
    project.suite(f"{FILL}def test_fill(): {fill}\n{CHECKS}", seed=HONEST)
    (result,) = run_script(project, 'with open_task("t") as t: show(t.grade())', *small_disk)
    assert result[:3] == ["setup", None, "machine"]
    assert "something other than the submission" in result[3]


def test_a_disk_that_the_grader_fills_with_the_submissions_output_is_a_loss(project, small_disk):
    copy = "submission.call('solution.py', 'run'); fill(tempfile.mkstemp()[0])"
    project.suite(f"{FILL}def test_copy(submission): {copy}", seed=HONEST)
    (result,) = run_script(project, 'with open_task("t") as t: show(t.grade())', *small_disk)
    assert result[:3] == ["setup", None, "unclear"]


def test_a_grading_beside_one_that_filled_the_disk_is_an_error(project, small_disk):
    """By the time that it ends, the other's files are gone and the disk has room again."""
    project.suite(CHECKS, name="filler", seed=f"{FILL}def run(): fill(tempfile.mkstemp()[0])")
    evaluate = f"""
    import subprocess
    env = {{**os.environ, "TMPDIR": "{project.root.with_name("disk")}"}}
    command = [sys.executable, "-m", "pytest_coral", "grade", "filler"]
    subprocess.run(command, cwd="{project.root}", env=env)
    return 0.5
    """
    project.task(evaluate)
    (result,) = run_script(project, 'with open_task("t") as t: show(t.grade())', *small_disk)
    assert result[:3] == ["setup", None, "machine"]


def test_too_many_open_files(project):
    seed = "def run(): return len([open('solution.py') for _ in range(200)]) // 200"
    project.suite(CHECKS, seed=seed)
    body = """
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 300))
    with open_task("t") as task:
        show(task.grade())
        for spare in range(26):
            held = []
            try:
                while True:
                    held.append(os.open(os.devnull, os.O_RDONLY))
            except OSError:
                pass
            for _ in range(spare):
                os.close(held.pop())
            result = task.grade()
            for fd in held:
                os.close(fd)
            show(result)
        show(task.grade())
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        show(task.grade())
    """
    low_soft_limit, *short, recovered, low_hard_limit = run_script(project, body)
    assert (low_soft_limit[1], recovered[1]) == (1.0, 1.0)
    for result in [*(result for result in short if result[1] != 1.0), short[0], low_hard_limit]:
        assert result[:3] == ["setup", None, "machine"], result
        assert "Too many open files" in result[3]
        assert "ulimit -n" in result[3]


@pytest.mark.parametrize("level", ["namespaces", "landlock"])
def test_a_warm_task_recovers_from_deleted_folders(project, tmp_path, monkeypatch, usable, level):
    (temp := tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temp))
    evaluate = """
    (self.eval_logs_dir / "log.txt").write_text("kept")
    return self.call("solution.py", "run")
    """
    project.task(evaluate, seed=HONEST)
    with open_task("t", sandbox=usable(level)) as task:
        assert task.grade().score == 1.0
        for pattern in ("temp/*/root", "temp/*", "temp", "project/.coral"):
            for folder in list(tmp_path.glob(pattern)):
                shutil.rmtree(folder)
            result = task.grade()
            assert (result.score, result.isolation) == (1.0, "sealed"), result.feedback
            assert (project.root / result.logs / "log.txt").read_text() == "kept"
    assert not list(temp.iterdir())


def test_a_temp_folder_that_is_deleted_during_a_grading_gives_no_score(project):
    project.task("import shutil\nshutil.rmtree(os.path.abspath('../..'))\nreturn 0.5")
    with open_task("t") as task:
        result = task.grade()
    assert (result.score, result.fault) == (None, "machine")
    assert "was deleted during the grading" in result.feedback


@pytest.mark.parametrize("server", ["coral.sandbox.server", "coral.worker.server"])
def test_a_server_that_never_starts_is_an_error(project, monkeypatch, server):
    python = project.write(
        "python",
        f"""\
        #!/bin/sh
        case "$*" in *{server}*) cd "{project.root}"; exec sleep 600;; esac
        exec "{sys.executable}" "$@"
        """,
    )
    python.chmod(0o755)
    project.task()
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setenv("CORAL_START_TIMEOUT", "2")
    with open_task("t", sandbox="off") as task:
        result = task.grade()
    assert (result.reason, result.fault) == ("setup", "machine")
    assert "did not answer within 2 s" in result.feedback
    assert not [p for p in processes_marked(project.root) if p.name() == "sleep"]
