"""Programs held in memory, batches, asyncio and `workers`."""

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil
import pytest

from pytest_coral import CoralError, grade, open_task
from pytest_coral.results.history import History
from tests.project import eventually, processes_marked

SLEEPS = "import subprocess; subprocess.run(['sleep', '{}'])"
in_both_ways = pytest.mark.parametrize("workers", [None, 2])


@pytest.fixture
def temp(tmp_path, monkeypatch):
    folder = tmp_path / "temp"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def sleepers(temp):
    """The `sleep` processes of this test's submissions."""
    found = []
    for process in processes_marked(temp):
        try:
            found += [process] if process.name() == "sleep" else []
        except psutil.NoSuchProcess:
            continue
    return found


def stored():
    with History(Path(".coral")) as history:
        return [row.result for row in history.query()]


def test_text_is_graded_as_the_same_file_would_be(project):
    folder = project.task(workspace={"fixed": ["data/n.txt"]})
    project.write("t/seed/data/n.txt", "7")
    reads = "from pkg.a import x; print(x + int(open('data/n.txt').read()))"
    with open_task(folder) as task:
        from_file = task.grade(project.write("a.py", "print(2)"))
        for result in (
            task.grade(source="print(2)"),
            task.grade(files={"solution.py": b"print(2)"}),
        ):
            assert (result.score, result.submission_digest) == (2, from_file.submission_digest)
        for attack in ("data/n.txt", "data", "data/n.txt/x"):
            files = {"solution.py": reads, "pkg/a.py": "x = 1", attack: "99"}
            assert task.grade(files=files).score == 8
        for files in [
            *({name: ""} for name in ("../x.py", "/x.py", "", "a\0", "\ud800", "n" * 300)),
            {"a": "", "a/b": ""},
            {"solution.py": "print(1) # \ud800"},
        ]:
            result = task.grade(files=files)
            assert (result.reason, result.fault) == ("rejected", "submission"), files
        for wrong in ({"source": 1}, {"files": {}}, {"source": "", "submission": "a.py"}):
            with pytest.raises(CoralError):
                task.grade(**wrong)


def test_a_missing_program_never_earns_the_score_of_the_seed(project):
    folder = project.task(seed="print(3)")
    with open_task(folder) as task:
        for call in (task.grade, partial(grade, folder)):
            for missing in ("source", "files"):
                with pytest.raises(CoralError, match="None was given"):
                    call(**{missing: None})
            assert (call().score, call(source="print(2)", files=None).score) == (3, 2)
        with pytest.raises(CoralError, match="None was given"):
            asyncio.run(task.agrade(source=None))
        results = task.grade_many([None, {"source": None}, {"files": None}, {}])
    assert [result.score for result in results] == [None, None, None, 3]


@in_both_ways
def test_a_batch_keeps_its_order_and_a_bad_entry_spoils_no_other(project, workers):
    entries = [
        {"source": "import time; time.sleep(0.3); print(5)"},
        project.write("a.py", "print(6)"),
        "b.py",
        {"sourse": "print(1)"},
        {"source": "print(1)", "case": "x"},
        17,
        {"source": "\ud800"},
        *({"source": f"print({number})"} for number in range(8)),
    ]
    with open_task(project.task(), workers=workers) as task:
        results = task.grade_many(iter(entries))
        assert task.grade_many([]) == []
    assert [result.score for result in results] == [5, 6, *[None] * 5, *range(8)]
    assert [result.verdict for result in results[2:7]] == [*["error"] * 4, "failed"]
    assert "Did you mean 'a.py'?" in results[2].feedback
    assert "Did you mean 'source'?" in results[3].feedback
    assert len(stored()) == 11


def test_a_batch_reads_only_a_little_ahead(project):
    ahead, log = [], project.write("out/ended", "")
    folder = project.task(sandbox={"write": [str(log.parent)]})

    def entries():
        for number in range(12):
            ahead.append(number - len(log.read_text()))
            yield {"source": f"print(1); open({str(log)!r}, 'a').write('.')"}

    with open_task(folder, workers=1) as task:
        assert len(task.grade_many(entries())) == 12
    assert max(ahead) <= 2


def test_a_batch_stores_what_has_ended_while_a_slow_entry_runs(project, temp):
    entries = [{"source": "print(1)"}, {"source": "print(2)"}, {"source": SLEEPS.format(600)}]
    with ThreadPoolExecutor() as threads, open_task(project.task(), workers=1) as task:
        batch = threads.submit(task.grade_many, entries)
        assert eventually(lambda: sleepers(temp))
        assert eventually(lambda: len(stored()) == 2)
        task.close()
        assert [result.score for result in batch.result()] == [1, 2, None]


def test_a_batch_stores_its_results_while_it_waits_for_an_entry(project):
    def entries():
        for count in range(1, 6):
            yield {"source": "import time; time.sleep(0.1); print(1)"}
            assert eventually(lambda count=count: len(stored()) == count)

    with open_task(project.task(), workers=1) as task:
        assert len(task.grade_many(entries())) == len(stored()) == 5


@pytest.mark.parametrize("is_closed", [False, True])
def test_a_batch_that_is_cut_short_stores_what_had_ended(project, temp, is_closed):
    def entries():
        yield from ({"source": "print(1)"}, {"source": SLEEPS.format(600)})
        assert eventually(lambda: sleepers(temp))
        if is_closed:
            task.close()
        raise KeyboardInterrupt

    with open_task(project.task(), workers=1) as task, pytest.raises(KeyboardInterrupt):
        task.grade_many(entries())
    assert [result.score for result in stored()] == [1]
    assert not processes_marked(temp)


@in_both_ways
def test_cancelling_ends_one_grading_and_no_other(project, temp, workers):
    async def main(task):
        task._executor.threads = 2  # also on a machine with one core
        calls = []
        for count in (1, 2):
            calls.append(asyncio.create_task(task.agrade(source=SLEEPS.format(600) + "; print(3)")))
            assert await asyncio.to_thread(eventually, lambda n=count: len(sleepers(temp)) == n)
        queued = asyncio.create_task(task.agrade(source=SLEEPS.format(600)))
        await asyncio.sleep(0)
        for call in (queued, calls[0]):
            call.cancel()
            with pytest.raises(asyncio.CancelledError):
                await call
        (other,) = sleepers(temp)
        other.kill()
        return [(await calls[1]).score, (await task.agrade(source="print(4)")).score]

    with open_task(project.task(), workers=workers) as task:
        assert asyncio.run(main(task)) == [3, 4]
    assert [result.score for result in stored()] == [4, 3]
    assert not processes_marked(temp)
    assert not list(temp.iterdir())


@in_both_ways
def test_closing_ends_a_batch_and_blames_no_submission(project, temp, workers):
    with ThreadPoolExecutor() as threads, open_task(project.task(), workers=workers) as task:
        batch = threads.submit(task.grade_many, [{"source": SLEEPS.format(600)}] * 40)
        assert eventually(lambda: len(sleepers(temp)) == min(40, task._executor.threads))
        task.close()
        assert {result.fault for result in batch.result()} == {"machine"}
    assert not processes_marked(temp)
    assert not list(temp.iterdir())


def test_a_killed_engine_process_is_the_machines_fault_and_is_replaced(project, temp):
    with ThreadPoolExecutor() as threads, open_task(project.task(), workers=1) as task:
        grading = threads.submit(task.grade, source=SLEEPS.format(600))
        assert eventually(lambda: sleepers(temp))
        (engine,) = [p for p in psutil.Process().children() if p in processes_marked(temp)]
        engine.kill()
        assert grading.result().fault == "machine"
        assert task.grade().score == 1
    assert eventually(lambda: not processes_marked(temp))


REPORTS = """
from concurrent.futures import ThreadPoolExecutor
from pytest_coral import open_task
task = open_task("t", workers=2)
for result in ThreadPoolExecutor(4).map(lambda n: task.grade(source=f"print({n})"), range(9999)):
    print(result.score, flush=True)
"""


def test_sigkill_loses_no_reported_result_and_leaves_no_process(project, temp):
    project.task()
    with subprocess.Popen([sys.executable, "-c", REPORTS], stdout=subprocess.PIPE) as program:
        reported = [float(program.stdout.readline()) for _ in range(12)]
        os.kill(program.pid, signal.SIGKILL)
        reported += map(float, program.stdout)
    assert {result.score for result in stored()} >= set(reported)
    assert eventually(lambda: not processes_marked(temp))
    assert not list(temp.iterdir())


@pytest.mark.parametrize("workers", [0, -1, "4", 1.5])
def test_a_wrong_number_of_workers_is_refused(project, workers):
    with pytest.raises(CoralError, match="workers is a number"):
        open_task(project.task(), workers=workers)
