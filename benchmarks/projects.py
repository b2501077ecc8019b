"""Published projects that are graded with their own tests. The slow tests use these too."""

import os
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import psutil

from pytest_coral import open_task

VERSIONS = {
    "inflection": "0.6.1",
    "parse": "1.22.4",
    "tinydb": "4.9.0",
    "semver": "3.2.2",
    "cachetools": "8.0.5",
}


def download(name, archives, folder):
    """Unpack a source distribution into a folder. `archives` keeps it for the next time."""
    release = f"{name}-{VERSIONS[name]}"
    if not (archives / f"{release}.tar.gz").exists():
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--no-binary", name]
        subprocess.run([*pip, "--dest", archives, f"{name}=={VERSIONS[name]}"], check=True)
    with tarfile.open(archives / f"{release}.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder / release


def plain_pytest(project, *options):
    """The project's tests as they are, with no plugin, coverage or doctest to slow them."""
    tests = "tests" if (project / "tests").is_dir() else next(project.glob("test_*.py")).name
    env = {**os.environ, "PYTHONPATH": "src:.", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    argv = [sys.executable, "-m", "pytest", "-q", "-c", os.devnull, "--rootdir=.", tests]
    argv += ["-p", "no:cacheprovider", *options]
    return subprocess.run(argv, cwd=project, env=env, capture_output=True, text=True)


def cpu_seconds():
    """Of this process and all below it, the ones that have ended too."""
    total = 0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        try:
            total += sum(process.cpu_times()[:4])
        except psutil.NoSuchProcess:
            continue
    return total


def cost(succeeds):
    wall, cpu = time.perf_counter(), cpu_seconds()
    assert succeeds()
    wall = time.perf_counter() - wall
    time.sleep(0.1)  # for the grading's last processes to be reaped
    return {"wall": wall, "cpu": cpu_seconds() - cpu}


def measure(name, sandbox, rounds=5):
    """A warm grading's cost and plain pytest's, for each round."""
    project = download(name, Path("archives").absolute(), Path("projects").absolute())
    init = [sys.executable, "-m", "pytest_coral", "init", name, "--from", project]
    subprocess.run(init, check=True, capture_output=True)
    with open_task(name, sandbox=sandbox) as task:
        ways = (lambda: task.grade().score == 1, lambda: plain_pytest(project).returncode == 0)
        return [tuple(map(cost, ways)) for _ in range(rounds + 1)][1:]
