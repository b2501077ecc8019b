"""Many gradings on every core: their cost, the speed-up, and whether anything grows."""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import psutil

from pytest_coral import Reward, open_task
from pytest_coral.engine.variables import core_count

CORES = core_count()
SPEED_UP = CORES * 10 / 16
_numbers = itertools.count()


def programs(count):
    """Each is new, so the history has to store it."""
    return [f"print(1.0)  # {next(_numbers)}" for _ in range(count)]


def grade_batch(task, count):
    """The seconds for each grading."""
    began = time.perf_counter()
    results = task.grade_many({"source": text} for text in programs(count))
    assert [result.score for result in results] == [1] * count
    return (time.perf_counter() - began) / count


def start_bare(count):
    def start(_):
        subprocess.run([sys.executable, "-c", "pass"], check=True)

    with ThreadPoolExecutor(CORES) as threads:
        list(threads.map(start, range(count)))


def descendants_cpu():
    """The CPU seconds of all processes below this one, living or ended."""
    time.sleep(0.3)  # until the next workers and sandboxes are ready, and none comes or goes
    ended = os.times()
    living = [process.cpu_times()[:4] for process in psutil.Process().children(recursive=True)]
    return ended.children_user + ended.children_system + sum(map(sum, living))


def cost(work, count):
    """Wall time, this process's CPU time and the others' CPU time, for each of `count`."""
    others = descendants_cpu()
    wall, own = time.perf_counter(), time.process_time()
    work(count)
    wall, own = time.perf_counter() - wall, time.process_time() - own
    return wall / count, own / count, (descendants_cpu() - others) / count


def full_load(folder, sandbox, rounds=15):
    found, count = defaultdict(list), 100 * CORES
    with open_task(folder, sandbox=sandbox, workers=CORES) as task:
        grade_batch(task, 10 * CORES)
        for _ in range(rounds):
            wall, own, others = cost(lambda count: grade_batch(task, count), count)
            bare_wall, _, bare_cpu = cost(start_bare, count)
            figures = {"wall": wall, "own cpu": own, "cpu": own + others}
            for name, value in (figures | {"bare wall": bare_wall, "bare cpu": bare_cpu}).items():
                found[name].append(value)
    return found


def api_speed_up(bench):
    times = {CORES: [], 1: []}
    for workers in [CORES, 1] * 3:
        with open_task("scaffold", sandbox=bench.sandbox, workers=workers) as task:
            grade_batch(task, 10 * workers)
            times[workers].append(grade_batch(task, 200 * workers))
    return times[CORES], times[1]


def command_speed_up(bench):
    """What each further submission adds to a run, so that the start-up does not count."""

    def seconds(workers, count):
        folder = Path(tempfile.mkdtemp(dir="."))
        for number, text in enumerate(programs(count)):
            (folder / f"{number}.py").write_text(text)
        argv = [sys.executable, "-m", "pytest_coral", "grade", "scaffold", f"{folder}/*.py"]
        began = time.perf_counter()
        argv += [f"-n{workers}", f"--sandbox={bench.sandbox}"]
        subprocess.run(argv, check=True, capture_output=True)
        return time.perf_counter() - began

    times = {CORES: [], 1: []}
    for workers in [CORES, 1] * 3:
        few, many = (seconds(workers, count * workers) for count in (10, 310))
        times[workers].append((many - few) / (300 * workers))
    return times[CORES], times[1]


def growth(sandbox, count):
    """Each measure after `count` gradings, and after a fifth of them."""

    def measure_after(count):
        for done in range(0, count, 100):
            batch = programs(min(100, count - done))
            assert reward(batch) == [1] * len(batch)
        time.sleep(1)  # until the next workers and sandboxes are ready
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return {
            "memory": sum(process.memory_info().rss for process in processes) / 2**20,
            "descriptors": sum(process.num_fds() for process in processes),
            "files": len([*Path(temp).glob("*"), *Path(temp).glob("*/*")]),
        }

    with (
        tempfile.TemporaryDirectory() as temp,
        mock.patch("tempfile.tempdir", temp),
        Reward("scaffold", sandbox=sandbox) as reward,
    ):
        early, late = measure_after(count // 5), measure_after(count - count // 5)
    return {name: ([late[name]], [early[name]]) for name in late}
