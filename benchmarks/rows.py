"""The rows. Each returns our samples and the baseline's, taken in turn."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cached_property, partial
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from benchmarks import datasets, harbor, packs, projects, scaling
from pytest_coral import open_task

CORAL = [sys.executable, "-m", "pytest_coral"]
PYTEST = [sys.executable, "-m", "pytest", "-q"]
TASKS = Path(__file__).parent / "tasks"


def timed(*argv, cwd=".", statuses=(0,)):
    began = time.perf_counter()
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True)
    if done.returncode not in statuses:
        raise SystemExit(f"{' '.join(argv)} failed:\n{done.stdout[-3000:]}{done.stderr}")
    return time.perf_counter() - began


def clock(function, times=1):
    began = time.perf_counter()
    for _ in range(times):
        function()
    return (time.perf_counter() - began) / times


def interleave(ours, baseline, rounds, warm_up=True):
    pairs = [(ours(), baseline()) for _ in range(rounds + warm_up)][warm_up:]
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


class Bench:
    """Works in the current folder, which is empty."""

    def __init__(self, sandbox, count):
        self.sandbox, self.count = sandbox, count
        shutil.copytree(TASKS, ".", dirs_exist_ok=True)
        Path("empty").mkdir()
        timed(*CORAL, "init", "scaffold")

    def empty_session(self, *more):
        return timed(*PYTEST, *more, cwd="empty", statuses=(5,))

    def bare(self, task, times=30):
        argv = [sys.executable, f"{task}/seed/solution.py"]
        return clock(lambda: subprocess.run(argv, stdout=subprocess.DEVNULL, check=True), times)

    def command(self, task, count):
        """pytest on this many different copies of a task's seed."""
        folder = Path(f"{task}-{count}")
        if not folder.exists():
            folder.mkdir()
            seed = Path(task, "seed/solution.py").read_text()
            for number in range(count):
                (folder / f"{number}.py").write_text(f"{seed}# {number}\n")
        sandbox = f"--coral-sandbox={self.sandbox}"
        return [*PYTEST, f"--coral-task={task}", f"--coral-submission={folder}/*.py", sandbox]

    def one_more(self, task, count):
        """What each further item adds to a pytest run."""
        few, many = (timed(*self.command(task, n)) for n in (10, 10 + count))
        return (many - few) / count

    @cached_property
    def full_load(self):
        return scaling.full_load("scaffold", self.sandbox)

    @cached_property
    def full_load_with_new_workers(self):
        timed(*CORAL, "init", "stateful")
        with open("stateful/grader/src/stateful_grader/grader.py", "a") as grader:
            grader.write("import sys\nsys.setrecursionlimit(2000)\n")
        return scaling.full_load("stateful", self.sandbox)

    @cached_property
    def growth(self):
        return scaling.growth(self.sandbox, self.count)

    @cached_property
    def large_runs(self):
        """The seconds a grading, and the host's peak memory in MB, by the number of submissions."""
        found = {1000: [], 10_000: []}
        for count in (1000, 10_000, 1000):
            shutil.rmtree(".coral", ignore_errors=True)
            argv, began = self.command("scaffold", count), time.perf_counter()
            process = subprocess.Popen(argv, stdout=subprocess.DEVNULL)
            _, _, usage = os.wait4(process.pid, 0)
            found[count].append(((time.perf_counter() - began) / count, usage.ru_maxrss / 1024))
            assert json.loads(Path(".coral/report.json").read_text())["summary"]["passed"] == count
        return found

    @cached_property
    def project_runs(self):
        return {name: projects.measure(name, self.sandbox) for name in projects.VERSIONS}


def validate(bench):
    argv = [*CORAL, "validate", "scaffold", f"--sandbox={bench.sandbox}"]
    return interleave(lambda: timed(*argv), bench.empty_session, 15)


def plugin(bench):
    argv = [*PYTEST, "--coral-task=scaffold", f"--coral-sandbox={bench.sandbox}"]
    return interleave(lambda: timed(*argv), bench.empty_session, 15)


def one_more(bench):
    return interleave(lambda: bench.one_more("scaffold", 200), lambda: bench.bare("scaffold"), 5)


def api(bench):
    with open_task("scaffold", sandbox=bench.sandbox) as task:

        def once():
            assert task.grade("scaffold/seed/solution.py").score == 1

        return interleave(lambda: clock(once, 30), lambda: bench.bare("scaffold"), 15)


def preload(bench):
    return interleave(lambda: bench.one_more("preload", 100), lambda: bench.bare("preload", 5), 5)


def suite(bench):
    plain = [*PYTEST, "-p", "no:cacheprovider", "plain_checks.py"]
    return interleave(lambda: bench.one_more("suite", 20), lambda: timed(*plain, cwd="suite"), 5)


def project_suites(bench, clock="wall", names=projects.VERSIONS):
    rounds = list(zip(*(bench.project_runs[name] for name in names), strict=True))
    return tuple([sum(run[way][clock] for run in runs) for runs in rounds] for way in (0, 1))


def array(bench):
    import numpy

    def save_and_load():
        numpy.save("array.npy", values)
        return numpy.load("array.npy")

    values = numpy.ones(100 * 2**20 // 8)
    with open_task("array", sandbox=bench.sandbox) as task:
        return interleave(lambda: task.grade().score, lambda: clock(save_and_load), 9)


def parallel(bench):
    argv = bench.command("busy", 40)
    return interleave(lambda: timed(*argv, "-n", "2"), lambda: timed(*argv), 2, warm_up=False)


def scale(bench):
    return tuple([run[0] for run in bench.large_runs[count]] for count in (10_000, 1000))


def memory(bench):
    return [run[1] for run in bench.large_runs[10_000]], []


def dataset(bench):
    ours, official = datasets.commands(bench.sandbox)
    return interleave(lambda: timed(*ours), lambda: timed(*official), 5, warm_up=False)


def samples(bench):
    return tuple([datasets.large_run(count, bench.sandbox).seconds] for count in (50_000, 5000))


def samples_memory(bench):
    return [datasets.large_run(50_000, bench.sandbox).megabytes], []


def idle(bench):
    return interleave(bench.empty_session, lambda: bench.empty_session("-p", "no:coral"), 60)


class Row(NamedTuple):
    title: str
    measure: Callable
    target: float
    combine: Callable = lambda ours, baseline: ours / baseline
    unit: str = "s"
    suffix: str = ""
    at_least: bool = False


ROWS = {
    "validate": Row("`coral validate` on the scaffold ÷ an empty pytest session", validate, 1.0),
    "plugin": Row("`pytest --coral-task` on the scaffold ÷ an empty pytest session", plugin, 1.6),
    "more": Row("one more grading of a one-line program ÷ the bare run", one_more, 1.5),
    "api": Row("the same through `open_task()`", api, 1.0),
    "preload": Row("the same for a NumPy program, with `preload`", preload, 0.25),
    "suite": Row("one more grading by a 10-check suite ÷ pytest on 10 such tests", suite, 0.5),
    "projects": Row("a warm grading of five projects' own suites ÷ pytest", project_suites, 3),
    "projects-cpu": Row("the same in CPU time", partial(project_suites, clock="cpu"), 3),
    "cachetools": Row(
        "the same for cachetools alone, which makes the most calls",
        partial(project_suites, names=["cachetools"]), 3,
    ),
    "array": Row("`call()` returning a 100 MB array ÷ `numpy.save` and `numpy.load`", array, 2),
    "parallel": Row(
        "speed-up of `-n 2` on 40 CPU-bound gradings of 1 s", parallel, 1.8,
        combine=lambda ours, baseline: baseline / ours, at_least=True,
    ),
    "full-load": Row(
        "a grading with every core busy ÷ `python -c pass` on the same cores",
        lambda bench: (bench.full_load["wall"], bench.full_load["bare wall"]), 1.25,
    ),
    "full-load-cpu": Row(
        "the same in CPU time, of all processes",
        lambda bench: (bench.full_load["cpu"], bench.full_load["bare cpu"]), 1.25,
    ),
    "coordinator": Row(
        "CPU time of the calling process for each of those ÷ that of `python -c pass`",
        lambda bench: (bench.full_load["own cpu"], bench.full_load["bare cpu"]), 0.06,
    ),
    "full-load-stateful": Row(
        "as the first, for a grader that needs a new worker each time",
        lambda bench: itemgetter("wall", "bare wall")(bench.full_load_with_new_workers), 1.25,
    ),
    "workers": Row(
        "speed-up of `workers=` one a core over `workers=1`", scaling.api_speed_up,
        scaling.SPEED_UP, combine=lambda ours, baseline: baseline / ours, at_least=True,
    ),
    "workers-command": Row(
        "the same for `coral grade -n`", scaling.command_speed_up,
        scaling.SPEED_UP, combine=lambda ours, baseline: baseline / ours, at_least=True,
    ),
    "growth-memory": Row(
        "memory of all processes after `--count` gradings by one `Reward` ÷ after a fifth of them",
        lambda bench: bench.growth["memory"], 1.05, unit="MB",
    ),
    "growth-descriptors": Row(
        "the same for open descriptors", lambda bench: bench.growth["descriptors"], 1.05, unit="",
    ),
    "growth-files": Row(
        "the same for names in the temp folder", lambda bench: bench.growth["files"], 1.05, unit="",
    ),
    "scale": Row("time per grading at 10,000 submissions ÷ at 1,000", scale, 1.15),
    "memory": Row(
        "host memory at 10,000 submissions", memory, 300,
        combine=lambda ours, _: ours, unit="MB", suffix=" MB",
    ),
    "idle": Row(
        "time added to a pytest run with no tasks", idle, 10,
        combine=lambda ours, baseline: (ours - baseline) * 1000, suffix=" ms",
    ),
    "packs": Row(
        "1,000 pack tasks with a scripted agent ÷ 1,000 bare launches",
        lambda _: packs.measure(Path("packs").absolute()), 3,
    ),
    "harbor": Row(
        "ten small Harbor tasks, two at a time ÷ `harbor run`",
        lambda _: harbor.measure(Path("harbor").absolute()), 1.1,
    ),
    "dataset": Row("820 HumanEval samples on 2 workers ÷ the `human-eval` package", dataset, 1.0),
    "samples": Row("time per sample at 50,000 different samples ÷ at 5,000", samples, 1.15),
    "samples-memory": Row(
        "host memory at 50,000 different samples", samples_memory, 500,
        combine=lambda ours, _: ours, unit="MB", suffix=" MB",
    ),
}  # fmt: skip
