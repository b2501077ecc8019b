"""Code data sets: the official harness beside ours, and a large samples file."""

import json
import os
import shutil
import subprocess
import sys
import time
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "code"
GRADE = [sys.executable, "-m", "pytest_coral", "grade", "-n", "2"]
OFFICIAL = """
import sys
from human_eval.evaluation import evaluate_functional_correctness as evaluate
evaluate(sys.argv[2], k=[1], n_workers=2, problem_file=sys.argv[1])
"""
PROBLEMS = 100


class Unavailable(Exception):
    """This machine lacks what a row needs."""


class Run(NamedTuple):
    seconds: float
    """For each sample."""
    megabytes: float
    """The peak of the largest process."""


def commands(sandbox):
    """Ours and the official one. That runs the samples unconfined, and writes beside their file."""
    if not DATA.is_dir():
        raise Unavailable("../shared/data/code is absent")
    if not find_spec("human_eval"):
        raise Unavailable("human-eval is not installed")
    shutil.copyfile(DATA / "humaneval-mutants.jsonl", "mutants.jsonl")
    files = [str(DATA / "HumanEval.jsonl.gz"), "mutants.jsonl"]
    return [*GRADE, *files, f"--sandbox={sandbox}"], [sys.executable, "-c", OFFICIAL, *files]


def write_files(count):
    """Generated problems, and samples that all differ. Every other sample is wrong."""
    with open("problems.jsonl", "w") as problems, open("samples.jsonl", "w") as samples:
        for n in range(PROBLEMS):
            test = f"def check(candidate):\n    assert candidate(1) == {n + 1}\n"
            problem = {"task_id": f"add/{n}", "prompt": "def add(x):\n", "entry_point": "add"}
            print(json.dumps(problem | {"test": test}), file=problems)
            for number in range(count // PROBLEMS):
                code = f"    # {number} {'.' * 400}\n    return x + {n + number % 2}\n"
                print(json.dumps({"task_id": f"add/{n}", "completion": code}), file=samples)


@cache
def large_run(count, sandbox):
    write_files(count)
    shutil.rmtree(".coral", ignore_errors=True)
    argv, began = [*GRADE, "problems.jsonl", "samples.jsonl"], time.perf_counter()
    process = subprocess.Popen([*argv, f"--sandbox={sandbox}"], stdout=subprocess.DEVNULL)
    _, _, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    (entry,) = json.loads(Path(".coral/report.json").read_text())["datasets"]
    assert (entry["samples"], entry["pass_at"]["1"]) == (count, 0.5)
    return Run(seconds / count, usage.ru_maxrss / 1024)
