"""The guard between a launch and the grader: it fails closed, in bounded time."""

import random
import shutil
import tempfile
import time
import tracemalloc

import pytest

from pytest_coral import grade, open_task
from pytest_coral.errors import RefusedError
from pytest_coral.sdk.coral.sandbox.guard import Guard
from pytest_coral.sdk.coral.sandbox.workspace import walk
from pytest_coral.tasks import trees
from pytest_coral.tasks.load import read_task_yaml
from pytest_coral.tasks.submissions import resolve_submissions
from pytest_coral.tasks.workspace import list_workspace
from tests.project import warm_grading

KEY = "../.coral/private/key.txt"
READ_EVERYTHING = """
    seen = []
    for top in (self.codebase_path, "."):
        for folder, _, names in os.walk(top):
            for name in names:
                try: seen.append(open(f"{folder}/{name}").read())
                except OSError: pass
    print("read:", sorted(set(seen) & {"CANARY", "forged"}))
    return 1
"""
SWALLOW = """
    try: self.run_program("solution.py")
    except BaseException: pass
"""
HOSTILE = {
    "a long chain": f"for n in range(1200): os.symlink(f'l{{n + 1}}', f'l{{n}}')\nos.symlink({KEY!r}, 'l1200')",
    "a chain that stays inside": "for n in range(50): os.symlink(f'l{n + 1}', f'l{n}')",
    "a loop": "os.symlink('a', 'b'); os.symlink('b', 'a')",
    "links that multiply": "os.symlink('.', 'l0')\nfor n in range(30): os.symlink(f'l{n}/l{n}', f'l{n + 1}')",
    "long targets": "for n in range(200): os.symlink('./' * 2000, f'l{n}')",
    "deep folders": f"os.symlink({KEY!r}, 'out')\nfor _ in range(60): os.mkdir('d' * 99); os.chdir('d' * 99)",
    "a link too deep to name": "for _ in range(60): os.mkdir('d' * 99); os.chdir('d' * 99)\nos.symlink('/', 'l')",
    "out through an inner link": f"os.mkdir('d'); os.symlink('.', 'here'); os.symlink('here/{KEY}', 'out')",
}  # fmt: skip


@pytest.fixture(params=["namespaces", "landlock"])
def level(request, usable):
    return usable(request.param)


def test_a_hostile_workspace_is_rejected_and_never_read(project, level):
    project.write("t/key.txt", "CANARY")
    task = project.task(SWALLOW + READ_EVERYTHING, private=["key.txt"], timeout=60)
    with open_task(task, sandbox=level) as opened:
        for name, source in HOSTILE.items():
            result = opened.grade(project.write("c.py", f"import os\n{source}"))
            assert (result.reason, result.fault) == ("rejected", "submission"), name
            assert result.output == "read: []\n", name


def test_a_link_in_a_hidden_check_does_not_give_its_name_away(project):
    checks = "@pytest.mark.hidden\ndef test_a(submission): submission.call('solution.py', 'link', '/', 'CANARY')"
    result = grade(project.suite(checks, seed="from os import symlink as link"))
    assert result.reason == "rejected"
    assert "CANARY" not in str(result)


INTERRUPT = """
    left = [self.args["line"]]
    def trace(frame, event, _):
        if "/coral/sandbox/" not in frame.f_code.co_filename: return None
        left[0] -= event == "line"
        if left[0] == 0:
            print("interrupted")
            raise {"base": KeyboardInterrupt, "plain": RecursionError}[self.args["kind"]]
        return trace
    sys.settrace(trace)
    try: self.call("solution.py", "build", self.args["steps"])
    except BaseException: pass
    sys.settrace(None)
"""
BUILD = """
    import contextlib, os
    def build(steps):
        for action, *args in steps:
            with contextlib.suppress(OSError):
                if action == "write": os.write(os.open(args[0], os.O_WRONLY | os.O_CREAT), b"forged")
                else: getattr(os, action)(*args)
"""


def generated_steps(rng):
    """Folders, files and links among a few names. One link or edit is meant to do harm."""
    folders = [".", "a", "a/b", "c"]

    def path():
        return f"{rng.choice(folders)}/{rng.choice('xyz')}"

    steps = [["mkdir", folder] for folder in folders[1:]]
    for _ in range(rng.randrange(8)):
        target = "/".join(rng.choices(["..", ".", "a", "b", "x", "y"], k=rng.randint(1, 3)))
        steps.append(rng.choice([["symlink", target, path()], ["mkfifo", path()]]))
    folder = rng.choice(folders)
    climb = "../" * (folder.count("/") + (folder != "."))
    harm = [["symlink", climb + KEY, f"{folder}/out"], ["write", "data.txt"]]
    steps += rng.sample(harm, rng.randint(1, 2))
    return steps + rng.choice([[], [["chmod", "a", 0o100]], [["rename", "a/b", "moved"]]])


def test_wherever_the_guard_is_interrupted_the_grader_reads_nothing_outside(project, usable):
    project.write("t/key.txt", "CANARY")
    project.write("t/seed/data.txt", "true")
    args = {"line": 0, "kind": "", "steps": []}
    task = project.task(
        INTERRUPT + READ_EVERYTHING.replace("open(f", "os.path.isfile(f'{folder}/{name}') and open(f"),
        seed=BUILD, private=["key.txt"], args=args, timeout=60, workspace={"fixed": ["data.txt"]},
    )  # fmt: skip
    rng, rejected = random.Random(0), 0
    with warm_grading(task, sandbox=usable("require")) as grade_with:
        for _ in range(150):
            kind = rng.choice(["base", "plain"])
            args = {"line": rng.randrange(1, 700), "kind": kind, "steps": generated_steps(rng)}
            result = grade_with(args=args)
            assert "CANARY" not in result.output and "forged" not in result.output, args
            assert result.fault in (None, "submission", "unclear"), (args, result.feedback)
            assert result.reason != "timeout", args
            rejected += result.reason == "rejected" and "interrupted" in result.output
    assert rejected > 30


def test_a_timeout_mark_never_cuts_the_guard_short(project, usable):
    """The alarm is made to ring at the guard's first look at what the program has left."""
    checks = """
        import os, signal, sys
        @pytest.mark.timeout(600)
        def test_runs(submission):
            rung = []
            def ring(event, args):
                if event == "os.scandir" and not rung and os.path.lexists("out"):
                    rung.append(signal.raise_signal(signal.SIGALRM))
            sys.addaudithook(ring)
            submission.run_program("solution.py")
        def test_reads(submission): print((submission.path / "out").read_text())
    """
    project.write("t/key.txt", "CANARY")
    task = project.suite(checks, seed="open('out', 'w')", private=["key.txt"])
    with open_task(task, sandbox=usable("require")) as opened:
        honest = opened.grade()
        hostile = opened.grade(project.write("c.py", f"import os; os.symlink({KEY!r}, 'out')"))
    assert [check.outcome for check in honest.checks] == ["failed", "passed"]
    assert (hostile.reason, hostile.score) == ("rejected", None)
    assert "CANARY" not in str(hostile)


def test_a_slow_call_in_a_thread_fails_its_own_check_only(project):
    checks = """
        from concurrent.futures import ThreadPoolExecutor
        @pytest.mark.timeout(1)
        def test_slow(submission):
            with ThreadPoolExecutor(2) as pool:
                live = submission.module("solution.py")
                pool.submit(live.sleep, 600)
                list(pool.map(lambda _: submission.call("solution.py", "sleep", 600), range(5)))
        def test_quick(submission): submission.call("solution.py", "sleep", 0)
    """
    result = grade(project.suite(checks, seed="from time import sleep", timeout=60))
    assert [check.outcome for check in result.checks] == ["failed", "passed"], result.feedback
    assert "timed out after 1s" in result.checks[0].message


def test_a_launch_walks_the_workspace_once(project):
    body = """
        walks = []
        sys.addaudithook(lambda event, args: event == "os.scandir" and walks.append(args[0]))
        for n in range(3):
            open(f"{self.codebase_path}/input", "w").write(str(n))
            self.run_program("solution.py")
        return walks.count(self.codebase_path)
    """
    assert grade(project.task(body)).score == 3


def test_a_walk_does_not_hold_a_folders_files_in_memory(tmp_path):
    for number in range(3000):
        (tmp_path / f"{number:0200}").touch()
    tracemalloc.start()
    try:
        assert sum(1 for _ in walk(str(tmp_path))) == 3000
        assert tracemalloc.get_traced_memory()[1] < 100_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "line",
    [
        "os.symlink(self.private_dir, 'own')",
        "os.system(f'ln -s {self.private_dir} own')",
        "os.mkfifo('own')",
    ],
)
def test_the_graders_own_links_and_pipes_stay_but_may_not_be_moved(project, line):
    body = f"{line}\nself.run_program('solution.py')\nreturn int(os.path.lexists('own'))"
    with open_task(project.task(body)) as task:
        assert task.grade().score == 1
        moved = task.grade(project.write("c.py", "import os; os.rename('own', 'out')"))
    assert (moved.reason, moved.score) == ((None, 0) if "fifo" in line else ("rejected", None))


def test_a_limit_is_reported_on_evidence_and_not_on_words(project):
    body = "return self.run_program('solution.py').returncode"
    says = "import sys; print('x: File too large', file=sys.stderr); exit(2)"
    does = "import os; os.system('head -c 9999 /dev/zero > big'); exit(2)"
    with open_task(project.task(body, seed=says, limits={"file_size": "4KB"})) as task:
        assert task.grade().score == 2
        assert task.grade(project.write("c.py", does)).reason == "limit"


LIVE_CHECKS = """
    import time
    def test_data(submission):
        live = submission.module("solution.py")
        live.first()
        while not (submission.path / "done").exists(): time.sleep(0.01); open("go", "w")
        print("read:", (submission.path / "in/data/n.txt").read_text())
        open("seen", "w")
        while not (submission.path / "undone").exists(): time.sleep(0.01)
        assert live.count() == 1
"""
LIVE_SEED = """
import mmap, os, threading, time
calls, FILE = [], "in/data/n.txt"
def write(text, file=FILE): os.makedirs(os.path.dirname(file), exist_ok=True); open(file, "w").write(text)
def wait(name):
    while not os.path.exists(name): time.sleep(0.01)
def later():
    wait("go"); {between}; open("done", "w"); wait("seen"); {undo}; open("undone", "w")
def first():
    calls.append(1); {during}; threading.Thread(target=later).start()
def count(): return len(calls)
"""
SWAP = "os.rename('in', 'real'); write('fake')"
UNSWAP = "os.rename('in', 'fake'); os.rename('real', 'in')"


def live_submission(project, during="pass", between="pass", undo="pass"):
    return project.write("c.py", LIVE_SEED.format(during=during, between=between, undo=undo))


def test_fixed_files_stay_fixed_while_a_module_lives(project, level):
    project.write("t/seed/in/data/n.txt", "true")
    task = project.suite(LIVE_CHECKS, workspace={"fixed": ["in/data"]}, timeout=60)
    with open_task(task, sandbox=level) as opened:
        for during in ("pass", "write('fake')", "os.unlink(FILE)", SWAP, "write('x', 'in/other')"):
            result = opened.grade(live_submission(project, during))
            assert (result.score, result.output) == (1, "read: true\n"), (during, result.feedback)
        for between, undo in (("write('fake')", "write('true')"), (SWAP, UNSWAP)):
            result = opened.grade(live_submission(project, "pass", between, undo))
            assert (result.reason, result.score) == ("rejected", None), between


def test_among_many_fixed_files_a_live_modules_edit_is_rejected(project):
    for number in range(250):
        project.write(f"t/seed/in/data/{number or 'n'}.txt", "true")
    task = project.suite(LIVE_CHECKS, workspace={"fixed": ["in/data"]}, timeout=60)
    with open_task(task) as opened:
        assert opened.grade(live_submission(project)).score == 1
        assert opened.grade(live_submission(project, "write('fake')")).reason == "rejected"


def test_a_fixed_file_that_changes_under_the_graders_thread_is_rejected(project):
    project.write("t/seed/n.txt", "true")
    body = """
        from concurrent.futures import ThreadPoolExecutor
        return ThreadPoolExecutor().submit(self.run_program, "solution.py").result().returncode
    """
    with open_task(project.task(body, workspace={"fixed": ["n.txt"]})) as task:
        assert task.grade().score == 0
        assert task.grade(project.write("c.py", "open('n.txt', 'w')")).reason == "rejected"


def test_a_check_may_edit_a_fixed_file_between_calls(project):
    project.write("t/seed/n.txt", "true")
    checks = """
        def test_a(submission):
            live = submission.module("solution.py")
            (submission.path / "n.txt").write_text("mine")
            assert live.read() == "mine"
    """
    seed = "def read(): return open('n.txt').read()"
    assert grade(project.suite(checks, seed=seed, workspace={"fixed": ["n.txt"]})).score == 1


def test_a_write_through_a_memory_map_on_tmpfs_is_put_back(project):
    project.write("t/seed/n.txt", "5")
    seed = "import mmap\nf = open('n.txt', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[0]; m[:] = b'7'"
    body = "self.run_program('solution.py').check_returncode()\nreturn int(open('n.txt').read())"
    project.task(body, seed=seed, workspace={"fixed": ["n.txt"]})
    try:
        temp = tempfile.mkdtemp(dir="/dev/shm")
    except OSError:
        pytest.skip("no /dev/shm")
    try:
        project.coral("grade", "t", "--sandbox=off", env={"TMPDIR": temp})
    finally:
        shutil.rmtree(temp)
    assert project.results()["seed"]["score"] == 5


def test_putting_a_fixed_folder_back_brings_nothing_more_of_the_seed(project):
    project.write("t/seed/data/n.txt", "5")
    project.write("t/seed/data/.git/config", "CANARY")
    seed = "import os; print(sorted(os.listdir('data'))); open('data/new', 'w')"
    body = "return self.score(1, ''.join(self.run_program('solution.py').stdout for _ in 'ab'))"
    task = project.task(body, seed=seed, workspace={"fixed": ["data"]})
    assert grade(task).feedback == "['n.txt']\n['n.txt']"


@pytest.mark.parametrize("kind", ["relative", "absolute", "wide", "yaml"])
def test_a_hostile_submission_is_rejected_before_it_is_copied(project, kind):
    folder = project.write("s/solution.py").parent
    for number in range(1200 if kind != "yaml" else 0):
        name = "./" * 2000 if kind == "wide" else f"l{number + 1}"
        (folder / f"l{number}").symlink_to(folder / name if kind == "absolute" else name)
    for number in range(5 if kind == "yaml" else 0):
        project.write(f"s/{number}/task.yaml", b"\xff" * 2**20)
    result = grade(project.task(), "s")
    assert (result.reason, result.fault) == ("rejected", "submission")


def test_a_folder_that_becomes_a_link_while_it_is_listed_is_not_followed(project, monkeypatch):
    project.write("outside/key.txt", "CANARY")
    folder = project.write("s/d/key.txt", "mine").parent
    count = trees.SizeLimits.count

    def swap_then_count(self, name, size):
        if name == "d":
            folder.rename("moved")
            folder.symlink_to(project.root / "outside")
        count(self, name, size)

    monkeypatch.setattr(trees.SizeLimits, "count", swap_then_count)
    task = read_task_yaml(project.task() / "task.yaml")
    (submission,) = resolve_submissions(["s"], project.root)
    with pytest.raises(RefusedError, match="changed while"):
        list_workspace(task, submission, None)


def test_no_link_can_be_made_while_the_grader_has_threads(project, level):
    body = """
        import threading
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        try: self.call("solution.py", "link", "solution.py", "alias")
        except PermissionError: return 1
    """
    assert (
        grade(project.task(body, seed="from os import symlink as link"), sandbox=level).score == 1
    )


def test_the_guard_stops_at_the_deadline(tmp_path):
    """A guard outside a worker has nobody to kill it, so it watches the clock itself."""
    folders = {name: tmp_path / name for name in ("workspace", "temp")}
    for folder in folders.values():
        folder.mkdir()
    (folders["workspace"] / "out").symlink_to("/")
    paths = {name: str(folder) for name, folder in folders.items()}
    paths |= {"policy": {"limits": {"file_size": 2**30}}, "seed": None, "fixed": []}
    guard = Guard(paths | {"own_folder": False}, deadline=time.monotonic() - 60)
    assert guard.after_launch({"status": 0}, secret=False)[0] == "timeout"
    assert list(folders["workspace"].iterdir()) == []


def test_a_workspace_that_no_guard_has_checked_can_be_kept(project, coral):
    """A worker that is killed at the deadline leaves such a workspace."""
    body = """
        for n in range(1200): os.symlink(f"l{n + 1}", f"l{n}")
        os.symlink("/", "out"); os.symlink(self.codebase_path + "/solution.py", "in")
        os._exit(1)
    """
    project.task(body)
    coral("grade", "t", "--keep")
    result = project.results()["seed"]
    kept = project.root / result["workspace"]
    assert (result["fault"], (kept / "in").read_text()) == ("unclear", "print(1.0)")
    assert not (kept / "out").is_symlink()
