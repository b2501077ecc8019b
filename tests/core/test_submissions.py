"""How a submission's faults are reported, and how close its process is to a new Python."""

import pytest

from pytest_coral import grade, open_task
from tests.project import processes_marked

CHECKED = "done = self.run_program('solution.py')\ndone.check_returncode()\nreturn float(done.stdout.split()[-1])"
CALLED = "return self.call('solution.py', 'run')"


def grade_all(project, body, sources, **grader):
    with open_task(project.task(body, **grader)) as task:
        return [task.grade(project.write("candidate.py", source)) for source in sources]


@pytest.mark.parametrize("body", [CHECKED, CALLED])
def test_an_exception_ends_the_feedback(project, body):
    source = """
        import sys
        def inner(): raise ValueError("the cause")
        def run():
            print("noise " * 9000, file=sys.stderr)
            inner()
        if __name__ == "__main__": run()
    """
    (result,) = grade_all(project, body, [source])
    assert (result.verdict, result.reason) == ("failed", "crashed")
    assert result.feedback.endswith("ValueError: the cause")
    assert 'File "solution.py", line 3, in inner' in result.feedback
    assert "coral" not in result.feedback
    assert " cut ...]" in result.feedback + result.output


@pytest.mark.parametrize("body", [CHECKED, CALLED])
def test_long_feedback_is_cut_in_the_middle(project, body):
    (result,) = grade_all(project, body, ["raise ValueError('first' + 'x' * 90_000 + 'last')"])
    head, _, tail = result.feedback.partition(" cut ...]")
    assert "ValueError: firstxxx" in head
    assert tail.endswith("xxxlast")
    assert len(result.feedback) < 10_000


@pytest.mark.parametrize("body", [CHECKED, CALLED])
def test_a_signal_is_named_and_stdin_is_empty(project, body):
    crashed, waiting = grade_all(project, body, ["import ctypes; ctypes.string_at(0)", "input()"])
    assert (crashed.reason, waiting.reason) == ("crashed", "crashed")
    assert "SIGSEGV" in crashed.feedback
    assert "EOFError" in waiting.feedback


def test_a_loop_that_ignores_sigterm(project, tmp_path):
    source = f"""
        import signal, subprocess
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        subprocess.Popen(["sh", "-c", "sleep 600; : {tmp_path}/mark"], start_new_session=True)
        while True: pass
    """
    with open_task(project.task(CHECKED, seed=source, timeout=1)) as task:
        assert task.grade().reason == "timeout"
        assert not processes_marked(tmp_path / "mark")


@pytest.mark.parametrize("sandbox", ["namespaces", "landlock", "off"])
def test_a_detached_child_that_holds_stdout(project, tmp_path, usable, sandbox):
    source = f"""
        import subprocess
        subprocess.Popen(["sh", "-c", "sleep 600; : {tmp_path}/mark"], start_new_session=True)
        print(5)
    """
    with open_task(project.task(CHECKED, seed=source, timeout=60), sandbox=usable(sandbox)) as task:
        assert task.grade().score == 5
        assert not processes_marked(tmp_path / "mark")


def test_bytes_that_are_not_utf8(project):
    body = "return self.score(1, self.run_program('solution.py').stdout)"
    (result,) = grade_all(project, body, ["import os; os.write(1, b'a\\xff\\xfeb')"])
    assert result.feedback == "a\ufffd\ufffdb"


def test_call_takes_only_a_returned_plain_value(project):
    results = grade_all(
        project,
        CALLED,
        [
            "import os\nprint('{\"score\": 9.99}', flush=True)\nos._exit(0)",
            "raise SystemExit(0)",
            "def run(): return object()",
            "def other(): return 1",
            "import os\nos.write(3, b'\\x04' + bytes(7) + b'junk')\ndef run(): return 1",
            "def run(:",
        ],
    )
    assert {(r.verdict, r.reason, r.score) for r in results} == {("failed", "crashed", None)}
    said = [
        "status 0",
        "status 0",
        "not plain data",
        "no function run()",
        "cannot be read",
        "SyntaxError",
    ]
    assert [text in r.feedback for text, r in zip(said, results, strict=True)] == [True] * 6


def test_call_passes_arguments_and_its_error_can_be_caught(project):
    body = """
        from coral.grader import SubmissionError
        try:
            self.call("solution.py", "divide", 1, by=0)
        except SubmissionError:
            return self.call("solution.py", "divide", 6, by=4)
    """
    assert grade(project.task(body, seed="def divide(n, *, by): return n / by")).score == 1.5


@pytest.mark.parametrize("spec", [".", "git:HEAD"])
def test_the_repository_that_holds_the_task_comes_without_its_secrets(project, spec):
    body = """
        from pathlib import Path
        return self.score(1, metadata={"files": [str(p) for p in Path().rglob("*") if p.is_file()]})
    """
    project.task(body, private=["key.txt"], cases="cases.yaml")
    for name in ("t/key.txt", "t/cases.yaml", "mine.py", ".venv/x", ".coral/x", "__pycache__/x"):
        project.write(name, "[]")
    project.git("init")
    project.git("add", "--force", ".")
    project.git("commit", "-m", "start")
    assert sorted(grade("t", spec).metadata["files"]) == ["mine.py", "t/seed/solution.py"]


@pytest.mark.parametrize(
    "body", [CHECKED, CALLED, "return self.fail('oh')", "open('solution.py')", "import solution"]
)
def test_a_folder_without_the_program_does_not_get_the_seeds_score(project, body):
    project.write("other/readme.txt")
    result = grade(project.task(body, args={"program_file": "solution.py"}), "other")
    assert (result.reason, result.score) == ("missing_program", None)
    assert result.feedback.startswith("Program file not found: solution.py")


def test_a_forked_program_behaves_as_a_new_python(project):
    project.write("t/seed/json.py", "MINE = True")
    source = """
        import atexit, ctypes, json, multiprocessing, sys, threading, time
        def double(n): return 2 * n
        if __name__ == "__main__":
            assert json.MINE and sys.argv == ["solution.py", "x"] and input() == "typed"
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    assert pool.map(double, [4]) == [8]
            left_open = open("out.txt", "w")
            left_open.write("flushed")
            threading.Thread(target=lambda: (time.sleep(0.05), print("thread"))).start()
            atexit.register(print, "atexit")
            ctypes.CDLL(None).printf(b"from C")
            sys.exit("message")
    """
    body = """
        done = self.run_program("solution.py", "x", input="typed\\n")
        return self.score(done.returncode, f"{done.stdout}|{done.stderr}|{open('out.txt').read()}")
    """
    result = grade(project.task(body, seed=source))
    assert (result.score, result.feedback) == (1, "thread\natexit\nfrom C|message\n|flushed")


def test_nothing_passes_from_one_grading_to_the_next(project):
    body = """
        import json, random, numpy
        seen = [hasattr(json, "mark"), "/mark" in sys.path, "MARK" in os.environ]
        seen += [os.getcwd() != self.codebase_path, bool(os.listdir(os.environ["TMPDIR"]))]
        seen += [os.path.exists(self.private_dir + "/mark")]
        theirs, draws = self.call("solution.py", "run")
        json.mark = os.environ["MARK"] = "1"
        sys.path.append("/mark")
        for folder in (os.environ["TMPDIR"], self.private_dir):
            open(folder + "/mark", "w").close()
        os.chdir("/")
        draws += [random.random(), numpy.random.random()]
        return self.score(sum(seen + theirs), metadata={"draws": draws})
    """
    seed = """
        import os, random, sys, tempfile
        preloaded = "numpy" in sys.modules
        import numpy
        def run():
            files = ["mark", tempfile.gettempdir() + "/mark", os.path.expanduser("~/mark")]
            seen = [not preloaded, hasattr(numpy, "mark"), *map(os.path.exists, files)]
            seen.append(len(os.listdir("/proc/self/fd")) > 5 or "grader" in sys.modules)
            numpy.mark = 1
            for file in files:
                open(file, "w").close()
            return seen, [random.random(), numpy.random.random()]
    """
    with open_task(project.task(body, seed=seed, preload=["numpy", "numpy.random"])) as task:
        results = [task.grade() for _ in range(3)]
    assert [result.score for result in results] == [0, 0, 0], results[0].feedback
    assert len({draw for result in results for draw in result.metadata["draws"]}) == 12


@pytest.mark.needs("index", "sandbox")
def test_a_preload_that_starts_threads_is_given_up(project):
    task = project.task(preload=["no_such_module"])
    assert "no_such_module was not loaded" in grade(task).warnings[0]
    package = project.write("threads/pyproject.toml", THREADED).parent
    project.write("threads/threaded.py", "import threading\nthreading.Timer(99, int).start()")
    result = grade(project.task(preload=["threaded"]), with_packages=[f"{package}/"])
    assert result.score == 1, result.feedback
    assert "cannot be forked safely" in result.warnings[0]


THREADED = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "threaded"
version = "1"
[tool.hatch.build.targets.wheel]
include = ["threaded.py"]
"""
