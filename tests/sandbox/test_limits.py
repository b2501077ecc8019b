"""Submissions that run wild. Each test bounds its own damage, should a limit fail."""

import os
import random
import signal
import subprocess
import sys

import psutil
import pytest

from pytest_coral import grade, open_task
from tests.project import eventually, processes_marked

LIMITS = {"memory": "150MB", "output": "1MB", "file_size": "1MB", "processes": 8}
SWALLOWING = "try: self.run_program('solution.py')\nexcept Exception: pass\nreturn 1"
SHARED = "import subprocess\nsubprocess.run([*self.get_python_command(), 'solution.py'], capture_output=True)\nreturn 1"
WILD = [
    ("output", "while True: print('x' * 999)"),
    ("memory", "import time\nheld = [b'x' * 2**20 for _ in range(400)]\ntime.sleep(20)"),
    ("memory", "b'x' * (200 * 2**20)"),
    ("memory", "import os, time\nos.fork(); os.fork()\nheld = b'x' * (60 * 2**20)\ntime.sleep(20)"),
    ("processes", "import os, time\nfor _ in range(5): os.fork()\ntime.sleep(20)"),
    ("file_size", "with open('f', 'w') as f:\n for _ in range(9999): f.write('x' * 999)"),
    (
        "file_size",
        "import time\nfor n in range(40): open(f'f{n}', 'w').write('x' * 500_000)",
    ),
]


@pytest.mark.parametrize("sandbox", ["namespaces", "landlock", "off"])
@pytest.mark.parametrize("body", [SWALLOWING, SHARED], ids=["sealed", "shared"])
def test_a_limit_overrides_the_grader_and_is_named(project, usable, sandbox, body):
    with open_task(project.task(body, limits=LIMITS, timeout=60), sandbox=usable(sandbox)) as task:
        assert task.grade().score == 1
        before = psutil.Process().memory_info().rss
        for key, source in WILD:
            result = task.grade(project.write("c.py", source))
            assert (result.verdict, result.reason, result.score) == ("failed", "limit", None), (
                source
            )
            assert f"grader.limits.{key}" in result.feedback
        assert psutil.Process().memory_info().rss - before < 20 * 2**20


def test_memory_that_forks_share_counts_once(project):
    seed = "import os, time\nheld = b'x' * (70 * 2**20)\nfirst = os.fork() and os.fork()\ntime.sleep(0.3)\nif first: print(1)"
    assert grade(project.task(seed=seed, limits=LIMITS)).score == 1


def test_a_returned_value_has_a_limit(project):
    seed = "import os, time\nos.write(3, (2**40).to_bytes(8, 'little'))\ntime.sleep(20)"
    result = grade(project.task("return self.call('solution.py', 'run')", seed=seed))
    assert (result.reason, "512MB" in result.feedback) == ("limit", True)


@pytest.fixture
def temp(tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temp"))
    return tmp_path / "temp"


@pytest.mark.parametrize("sandbox", ["namespaces", "landlock"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_however_pytest_ends_nothing_is_left(project, temp, usable, sandbox, number):
    seed = """
        import os, signal, time
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if os.fork() == 0: os.setsid()
        open("running", "w")
        time.sleep(120)
    """
    project.task(seed=seed)
    project.write(".coral/report.json", '{"complete": true}')
    argv = [
        sys.executable,
        "-m",
        "pytest",
        "--coral-task",
        "t",
        f"--coral-sandbox={usable(sandbox)}",
    ]
    host = subprocess.Popen(argv, start_new_session=True)
    assert eventually(lambda: list(temp.glob("*/*/workspace/running")))
    family = psutil.Process(host.pid).children(recursive=True)
    os.killpg(host.pid, number)
    assert host.wait() != 0
    assert project.report()["complete"] is False
    assert len(family) >= 6
    assert eventually(lambda: not any(map(alive, family)), 60)
    assert project.coral("grade", "t", project.write("c.py", "print(1)")).status == 0
    assert list(temp.glob("coral-*")) == []


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


MISBEHAVING = [source for _, source in WILD] + [
    "import ctypes; ctypes.string_at(0)",
    "import os; os.kill(0, 9)",
    "import os, time\nend = time.time() + 20\nwhile time.time() < end and os.fork() == 0: os.setsid()",
    "import subprocess; subprocess.Popen(['sleep', '60'], start_new_session=True); exit(1)",
    "import os; os.makedirs('a/b'); os.chmod('a/b', 0); os.chmod('a', 0); os.chmod('.', 0); exit(1)",
    "import os\nfor _ in range(300): os.mkdir('d' * 99); os.chdir('d' * 99)\nexit(1)",
    "import os; os.symlink('/', 'root')",
    "import os; os.mkfifo('pipe'); os.close(1); os.close(2); os._exit(3)",
    "import shutil; shutil.rmtree('.', ignore_errors=True); exit(1)",
]
CAREFUL = "done = self.run_program('solution.py')\ndone.check_returncode()\nassert done.stdout\nreturn int(done.stdout)"


@pytest.mark.peers
@pytest.mark.parametrize("sandbox", ["namespaces", "landlock"])
def test_two_hundred_misbehaving_submissions_among_honest_ones(project, temp, usable, sandbox):
    project.task(CAREFUL, limits=LIMITS, timeout=10)
    sources = (
        [MISBEHAVING[n % len(MISBEHAVING)] for n in range(198)]
        + ["while True: pass"] * 2
        + [None] * 50
    )
    random.Random(0).shuffle(sources)
    for number, source in enumerate(sources):
        project.write(f"c/{number:03}.py", source or f"print({number})")
    project.pytest(
        "--coral-task",
        "t",
        "--coral-submission=c/*",
        "-n",
        "2",
        f"--coral-sandbox={usable(sandbox)}",
    )
    results = project.report()["results"]
    assert [r["score"] for r in results] == [None if s else n for n, s in enumerate(sources)]
    assert [r["feedback"] for r in results if r["verdict"] == "error"] == []
    assert (processes_marked(temp), list(temp.glob("coral-*"))) == ([], [])


@pytest.mark.peers
def test_the_usual_libraries_work_under_the_defaults(project, usable):
    seed = """
        import jax, numpy, scipy.linalg
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.model_selection import cross_val_score
        x = numpy.arange(40.0).reshape(20, 2)
        cross_val_score(RandomForestClassifier(5), x, [0, 1] * 10, cv=2, n_jobs=2)
        print(float(jax.grad(lambda v: v**2)(3.0)) + scipy.linalg.det(numpy.eye(2)))
    """
    for level in ("landlock", "namespaces"):
        result = grade(project.task(seed=seed), sandbox=usable(level))
        assert result.score == 7, result.feedback
