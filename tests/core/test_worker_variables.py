"""The grader's working folder is the workspace, and it loads nothing from there by accident."""

import os

import pytest

from pytest_coral import grade


def test_search_paths_lose_their_relative_entries(project):
    names = ["LD_LIBRARY_PATH", "CLASSPATH", "NODE_PATH", "CPATH", "LIBRARY_PATH", "PERL5LIB"]
    env = dict.fromkeys(names, ":/absent:.:lib:")
    env |= {"RUBYLIB": ".", "LD_PRELOAD": "./a.so libm.so.6:lib/b.so", "DATA_PATH": "data"}
    env |= {name: f".:{os.environ.get(name, '')}::bin" for name in ("PATH", "PYTHONPATH")}
    project.task(f"return self.score(1, metadata={{n: os.environ.get(n) for n in {list(env)}}})")
    project.coral("grade", "t", env=env)
    seen = project.results()["seed"]["metadata"]
    assert all(map(os.path.isabs, f"{seen.pop('PATH')}:{seen.pop('PYTHONPATH')}".split(":")))
    rest = {"RUBYLIB": None, "LD_PRELOAD": "libm.so.6", "DATA_PATH": "data"}
    assert seen == dict.fromkeys(names, "/absent") | rest


def test_a_python_that_the_grader_starts_imports_the_submission_only_on_purpose(project):
    for name in ("json", "msvcrt", "yaml", "runpy", "linecache", "sitecustomize", "optional"):
        project.write(f"t/seed/{name}.py", f"print('the submission ran as {name}')")
    project.write("t/seed/helper.py", "N = 7")
    project.write("site-packages/library.py", "try: import optional\nexcept ImportError: print(7)")
    project.write("site-packages/sitecustomize.py", "import os; os.environ['N'] = '7'")
    commands = [
        "-c 'import json, subprocess, yaml; print(7)'",
        "-m library",
        "-c 'import os; print(os.environ[\"N\"])'",
        "-c 'import solution'",
        "-m solution",
        "solution.py",
    ]
    first = "-c 'import sys; sys.path.insert(0, \".\"); import json'"
    body = f"""
        import subprocess
        return self.score(1, metadata={{
            words: subprocess.getoutput(sys.executable + " " + words) for words in {[*commands, first]}
        }})
    """
    project.task(body, seed="import helper; print(helper.N)")
    project.coral("grade", "t", env={"PYTHONPATH": str(project.root / "site-packages")})
    expected = dict.fromkeys(commands, "7") | {first: "the submission ran as json"}
    assert project.results()["seed"]["metadata"] == expected


def test_an_installed_copy_does_not_answer_for_a_module_of_the_seed(project):
    for name in ("mine", "added"):
        project.write(f"site-packages/{name}.py", "WHOSE = 'installed'")
        project.write(f"sent/{name}.py", "WHOSE = 'submitted'")
    project.write("t/seed/mine.py")
    project.write("sent/check.py", "import added, mine; print(mine.WHOSE, added.WHOSE)")
    run = "__import__('subprocess').getoutput(sys.executable + ' -m check')"
    project.task(f"return self.score(1, {run})")
    project.coral("grade", "t", "sent", env={"PYTHONPATH": str(project.root / "site-packages")})
    assert project.results()["sent"]["feedback"] == "submitted installed"


@pytest.mark.parametrize(("harbor", "reason"), [(False, "unavailable"), (True, None)])
def test_only_harbor_can_do_without_docker(project, monkeypatch, harbor, reason):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{project.root}/absent.sock")
    body = "from coral.harbor import HarborGrader\n" * harbor + "return 1"
    task = project.task(body, requires=["docker"], args={"environment": "staging"})
    assert grade(task).reason == reason
