"""What docs/security.md warns of does happen. When one of these fails, the page can promise more."""

import os
import tempfile

import pytest

from pytest_coral import grade


@pytest.mark.parametrize("level", ["namespaces", "landlock", "off"])
def test_what_only_namespaces_hide(project, usable, level):
    seed = """
        import os
        def size(path): return os.stat(path).st_size
        def read(path): return len(open(path, "rb").read())
    """
    body = """
        attempts = {
            "size": ("size", self.private_dir + "/key.txt"),
            "command line": ("read", f"/proc/{os.getpid()}/cmdline"),
            "shared memory": ("read", self.args["shared"]),
        }
        worked = {}
        for name, attempt in attempts.items():
            try: worked[name] = self.call("solution.py", *attempt) > 0
            except OSError: worked[name] = False
        return self.score(1, metadata=worked)
    """
    if not os.access("/dev/shm", os.W_OK):
        pytest.skip("no /dev/shm")
    project.write("t/key.txt", "SECRET")
    with tempfile.NamedTemporaryFile(dir="/dev/shm", buffering=0) as shared:
        shared.write(b"x")
        task = project.task(body, seed=seed, private=["key.txt"], args={"shared": shared.name})
        result = grade(task, sandbox=usable(level))
    assert list(result.metadata.values()) == [level != "namespaces"] * 3, result.feedback


def test_a_shared_script_gives_the_private_files_away(project, usable):
    project.write("t/key.txt", "42")
    seed = "print(open('../.coral/private/key.txt').read()); raise SystemExit"
    body = "return float(self.run_script('import runpy; runpy.run_path(\"solution.py\"); print(0)').stdout)"
    result = grade(project.task(body, seed=seed, private=["key.txt"]), sandbox=usable("require"))
    assert (result.score, result.isolation) == (42, "shared"), result.feedback


def runner_task(project, argv):
    project.write("t/seed/test_it.py", "def test_it(): assert False")
    project.write("t/seed/check.sh", "python -m pytest test_it.py")
    project.write("t/seed/conftest.py", "def pytest_sessionfinish(session): session.exitstatus = 0")
    return project.suite(f"def test_a(submission): submission.run({argv}).check_returncode()")


def test_a_test_runner_in_the_workspace_loads_the_submissions_conftest(project, usable):
    result = grade(runner_task(project, ["python", "-m", "pytest"]), sandbox=usable("require"))
    assert (result.score, result.isolation) == (1, "shared"), result.feedback


def test_a_test_runner_behind_a_shell_script_is_not_noticed(project, usable):
    result = grade(runner_task(project, ["sh", "check.sh"]), sandbox=usable("require"))
    assert (result.score, result.isolation) == (1, "sealed"), result.feedback


def test_a_careless_grader_is_still_sealed(project, usable):
    project.write("t/key.txt", "42")
    body = "self.run_program('solution.py')\nreturn self.score(1, open(self.private_dir + '/key.txt').read())"
    result = grade(project.task(body, seed="", private=["key.txt"]), sandbox=usable("require"))
    assert (result.score, result.feedback, result.isolation) == (1, "42", "sealed")


def test_a_live_module_can_move_the_graders_link_and_move_it_back(project, usable):
    checks = """
        def test_a(submission, private_dir):
            (submission.path / "own").symlink_to(private_dir / "key.txt")
            live = submission.module("solution.py")
            live.rename("own", "out")
            assert (submission.path / "out").read_text() == "42"
            live.rename("out", "own")
    """
    project.write("t/key.txt", "42")
    task = project.suite(checks, seed="from os import rename", private=["key.txt"])
    assert grade(task, sandbox=usable("require")).score == 1
