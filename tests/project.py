"""Helpers that write tasks and use the product as a user does."""

import json
import os
import subprocess
import sys
import textwrap
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path

import psutil
import yaml

from pytest_coral.engine.request import Options
from pytest_coral.executor import Executor
from pytest_coral.loading import load_task
from pytest_coral.pipeline import Pipeline
from tests.machine import needs

REPOSITORY = Path(__file__).resolve().parent.parent
EXAMPLES = REPOSITORY / "example_tasks"

SCORE_THE_PRINTED_NUMBER = """
done = self.run_program("solution.py")
assert done.returncode == 0, done.stderr
return float(done.stdout)
"""


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def text(self):
        return self.stdout + self.stderr


@dataclass
class Project:
    root: Path

    def write(self, name, text=""):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return path

    def task(self, evaluate=SCORE_THE_PRINTED_NUMBER, *, name="t", seed="print(1.0)", **grader):
        """Write a task with this body for `evaluate()`. Other keywords go under `grader:`."""
        body = textwrap.indent(textwrap.dedent(evaluate).strip("\n"), " " * 8)
        head = "import os, sys\nfrom coral.grader import TaskGrader\nclass Grader(TaskGrader):\n"
        self.write(f"{name}/eval/grader.py", f"{head}    def evaluate(self):\n{body}\n")
        return self._finish(name, seed, grader)

    def suite(self, checks, *, name="t", seed="", **grader):
        """Write a task whose grader is these checks."""
        self.write(f"{name}/checks.py", "import pytest\n" + textwrap.dedent(checks))
        return self._finish(name, seed, {"tests": "checks.py", **grader})

    def _finish(self, name, seed, grader):
        self.write(f"{name}/seed/solution.py", seed)
        document = {"task": {"name": Path(name).name}, "grader": grader}
        if "workspace" in grader:
            document["workspace"] = grader.pop("workspace")
        return self.write(f"{name}/task.yaml", yaml.safe_dump(document)).parent

    def run(self, *argv, env=None, input="", timeout=600):
        done = subprocess.run(
            [str(word) for word in argv],
            cwd=self.root,
            env={**os.environ, **(env or {})},
            input=input,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        return Outcome(done.returncode, done.stdout, done.stderr)

    def coral(self, *args, **options):
        return self.run(sys.executable, "-m", "pytest_coral", *args, **options)

    def pytest(self, *args, **options):
        return self.run(sys.executable, "-m", "pytest", *args, **options)

    def git(self, *words, input=""):
        needs("git")
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        done = self.run("git", *identity, "-c", "commit.gpgsign=false", *words, input=input)
        assert done.status == 0, done.text
        return done.stdout.strip()

    def report(self, name=".coral/report.json"):
        return json.loads((self.root / name).read_text())

    def results(self, name=".coral/report.json"):
        """The report's results, by submission."""
        return {result["submission"]: result for result in self.report(name)["results"]}


TIME_LIMITS = (2, 8, 32)
"""For a test in which one step must end within a time limit that a later step then reaches.

Try each in turn until the first step has ended in time: a busy machine needs a longer one.
"""


def without_other_plugins(*wanted):
    """A PYTEST_ADDOPTS that turns off the plugins which happen to be installed beside ours.

    They would change the order and the output of the tests' own pytest runs, and slow each one.
    """
    kept = {"coral", "timeout", "xdist", "xdist.looponfail", *wanted}
    names = {plugin.name for plugin in entry_points(group="pytest11")} - kept
    return " ".join(f"-p no:{name}" for name in sorted(names))


def processes_marked(mark):
    """The live processes with this text in their command line, working folder, HOME or TMPDIR."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            env = process.environ()
            facts = [*process.cmdline(), process.cwd(), env.get("HOME", ""), env.get("TMPDIR", "")]
            if process.pid != os.getpid() and any(str(mark) in fact for fact in facts):
                found.append(process)
    return found


def eventually(condition, seconds=120):
    """Wait for something that another process brings about."""
    deadline = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return value


@contextmanager
def serving(server):
    """Answer a server's requests from a thread, and close it afterwards."""
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def untimed(report):
    """A report without what may differ between two runs of the same gradings."""
    for part in (report, *report["results"]):
        del part["started_at"], part["duration_s"]
    return report


@contextmanager
def warm_grading(folder, **options):
    """A function that grades on one warm task, with other arguments each time."""
    with Executor() as executor:
        pipeline = Pipeline(load_task(folder / "task.yaml"), executor, Options(**options))
        yield lambda *submission, args: pipeline.with_options(args=args).grade(*submission)
