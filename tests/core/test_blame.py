"""Whose fault a missing score is, what is hinted, and which results may be reused."""

import py_compile
import sys
import threading

import pytest

from pytest_coral import grade, open_task
from pytest_coral.engine import locks
from pytest_coral.tasks.load import read_task_yaml
from pytest_coral.tasks.submissions import resolve_submissions
from pytest_coral.tasks.version import grader_version
from pytest_coral.tasks.workspace import Listing
from tests.packs.packs import ACTIONS, write_pack
from tests.project import REPOSITORY, warm_grading

CALL = "self.call('solution.py', 'f')"
OUTAGE = "raise __import__('urllib.error').error.URLError('down')"
CLASS_GRADERS = {
    "raise KeyError": "grader",
    "os.abort()": "grader",
    "return float('nan')": "grader",
    "self.call('solution.py', 'f', object())": "grader",
    "raise MissingEvidence": "grader",
    OUTAGE: "machine",
    f"{CALL}; raise GraderUnavailable": "machine",
    f"{CALL}['key']": "unclear",
    f"{CALL}; os.kill(os.getpid(), 9)": "unclear",
    f"{CALL}; raise MemoryError": "unclear",
    f"{CALL}; raise MissingEvidence": "unclear",
    f"{CALL}; {OUTAGE}": "unclear",
    f"return {CALL}": "unclear",
    "self.call('solution.py', 'f', self.call('solution.py', 'deep'))": "unclear",
    "self.run_script('pass'); raise KeyError": "unclear",
    "float(open('solution.py').read())": "unclear",
    "os.stat('answer.txt')": "unclear",
    "os.listdir()[5]": "unclear",
    "1 / os.path.exists(f'{self.codebase_path}/answer.txt')": "unclear",
    "self.call('solution.py', 'absent')": "submission",
    "return 0": None,
}
SEED = """
    def f(*_): return float("nan")
    def deep(value=0):
        for _ in range(99): value = [value]
        return value
    def refuse(): raise ConnectionRefusedError
"""


def test_a_class_graders_error_is_unclear_once_it_has_the_submissions_output(project):
    lines = [f"if self.args['n'] == {n}: {line}" for n, line in enumerate(CLASS_GRADERS)]
    head = "from coral.grader import GraderUnavailable, MissingEvidence"
    folder = project.task("\n".join([head, *lines]), seed=SEED, args={"n": 0})
    with warm_grading(folder) as grade_with:
        found = {line: grade_with(args={"n": n}).fault for n, line in enumerate(CLASS_GRADERS)}
    assert found == CLASS_GRADERS


RUNS = "def test_runs(submission): submission.call('solution.py', 'f')\n"
SUITES = {
    "a typo before any output": ("def test_a(): undefined\n" + RUNS, "grader"),
    "a typo after it": (RUNS + "def test_a(): undefined", "unclear"),
    "a fixture that reads a file": ("@pytest.fixture\ndef n(submission): int(submission.read('solution.py'))\ndef test_a(n): pass", "unclear"),
    "a skip mark": (RUNS + "@pytest.mark.skipif(True, reason='')\ndef test_a(): pass", "grader"),
    "unittest's mark": (RUNS + "import unittest\nclass TestA(unittest.TestCase):\n @unittest.skip('')\n def test_a(self): pass", "grader"),
    "no parameters": (RUNS + "@pytest.mark.parametrize('n', [])\ndef test_a(n): pass", "grader"),
    "a mark that reads the submission": ("@pytest.mark.skipif('f' in open('solution.py').read(), reason='')\ndef test_a(): pass", "unclear"),
    "a skip before any output": ("def test_a(): pytest.skip()\n" + RUNS, "grader"),
    "a skip after it": (RUNS + "def test_a(): pytest.skip()", "unclear"),
    "a skip, and then a mark": (RUNS + "def test_a(): pytest.skip()\n@pytest.mark.skip\ndef test_b(): pass", "unclear"),
    "an xfail that the output decides": (RUNS + "@pytest.mark.xfail\ndef test_a(): assert 0", "unclear"),
    "a score that is no number": ("def test_a(submission, score): score(submission.call('solution.py', 'f'))", "unclear"),
    "an unavailable machine": (RUNS + "from coral.grader import GraderUnavailable\ndef test_a(): raise GraderUnavailable", "machine"),
    "an outage": (f"def test_a(): {OUTAGE}", "machine"),
    "an outage after output": (RUNS + "def test_a():\n try: raise ConnectionResetError\n except OSError: raise RuntimeError", "unclear"),
    "the submission's own outage": ("def test_a(submission): submission.call('solution.py', 'refuse')", None),
    "a program that is not installed": ("def test_a(): __import__('subprocess').run(['no-such-linter'])", "grader"),
    "a program that the submission lacks": ("def test_a(): __import__('subprocess').run(['./main'])", None),
    "a full disk": ("def test_a(): open('/dev/full', 'wb', 0).write(b'0')", "grader"),
    "a failing disk": ("def test_a(submission): submission.call('solution.py', 'f'); raise OSError(5, '')", "unclear"),
    "no memory": ("def test_a(submission): submission.call('solution.py', 'f'); raise MemoryError", "unclear"),
    "a bug before any output": ("def test_a(): {}['key']\n" + RUNS, "unclear"),
    "a bug in a check that gets no output": (RUNS + "import json\ndef load(): json.loads('')\ndef test_a(submission, private_dir): load()", "unclear"),
    "a helper that fails": (RUNS + "import subprocess, sys\ndef test_a(): subprocess.run([sys.executable, '-c', '1/0'], check=True)", "unclear"),
    "a tool that searches the workspace": ("import subprocess\ndef test_a(): subprocess.run(['grep', '-r', 'absent', '.'], check=True)", None),
    "a file that the submission lacks": ("import os\ndef test_a(): os.stat('answer.txt')", None),
    "a wrong answer": (RUNS + "def test_a(submission): submission.call('solution.py', 'f')['key']", None),
    "a wrong answer from a shared fixture": ("@pytest.fixture(scope='module')\ndef got(submission): return submission.call('solution.py', 'f')\ndef test_a(got): pass\ndef test_b(got): got['key']", None),
    "a wrong answer from a fixture": ("@pytest.fixture\ndef got(submission): return submission.call('solution.py', 'f')\ndef test_a(got): got['key']", None),
    "a wrong answer from an earlier check": ("got = {}\ndef last(): return got['f']\ndef test_a(submission): got['f'] = submission.call('solution.py', 'f')\ndef test_b(): last()['key']", None),
    "a global that was never set": ("def test_a(submission):\n global got\n got = submission.call('solution.py', 'refuse')\nclass TestB:\n def test_b(self): self.got", None),
    "a future that times out": ("from concurrent.futures import Future\ndef test_a(): Future().result(0)", None),
}  # fmt: skip


def test_a_suites_error_is_unclear_once_it_has_the_submissions_output(project):
    found = {}
    for number, (checks, _) in enumerate(SUITES.values()):
        project.write(f"t/all/test_{number}.py", f"import pytest\n{checks}")
    # One warm task serves all the suites: its conftest.py collects the one that is named.
    project.write(
        "t/all/conftest.py",
        "def pytest_ignore_collect(collection_path):\n"
        f"    return collection_path.name != open({str(project.root / 'chosen')!r}).read()",
    )
    with open_task(project.suite("", seed=SEED, tests="all")) as task:
        for number, name in enumerate(SUITES):
            project.write("chosen", f"test_{number}.py")
            found[name] = task.grade().fault
    assert found == {name: fault for name, (_, fault) in SUITES.items()}


@pytest.mark.parametrize("level", ["namespaces", "landlock"])
def test_a_submission_gains_nothing_by_spoiling_its_folders(project, usable, level):
    ways = [
        "os.chmod('.', 0)",
        "os.chmod(os.environ['TMPDIR'], 0)",
        "os.system('chmod -R 644 . $TMPDIR')",
        "os.system('rm -rf $PWD $TMPDIR/')",
        "os.system('mv $PWD $TMPDIR/; mv $TMPDIR/ $PWD')",
    ]
    project.task(f"{CALL}\nreturn {CALL}")
    with open_task("t", sandbox=usable(level)) as task:
        for way in ways:
            result = task.grade(project.write("s.py", f"import os\ndef f(): {way}; return 1"))
            assert result.fault in (None, "submission"), (way, result.feedback)


@pytest.mark.parametrize("level", ["namespaces", "landlock"])
def test_a_launch_that_fails_is_unclear_unless_it_is_the_first(project, usable, level):
    body = """
    if self.args["earlier"]:
        self.call("solution.py", "f")
    self._coral_runner.paths["temp"] += "/absent"
    self._coral_runner.paths["workspace"] += "/absent"
    self._coral_runner.run(["true"])
    """
    folder = project.task(body, seed=SEED, args={"earlier": False})
    with warm_grading(folder, sandbox=usable(level)) as grade_with:
        results = [grade_with(args={"earlier": earlier}) for earlier in (False, True)]
    assert [result.reason for result in results] == ["unavailable"] * 2
    assert [result.fault for result in results] == ["machine", "unclear"]


def test_an_error_of_the_host_is_unclear_once_the_submission_has_run(project):
    project.write(".coral/eval_logs", "a file, where the logs need a folder")
    body = f"(self.eval_logs_dir / 'log').touch()\nif self.args['runs']: {CALL}\nreturn 1"
    with warm_grading(project.task(body, seed=SEED, args={"runs": False})) as grade_with:
        faults = [grade_with(args={"runs": runs}).fault for runs in (False, True)]
    assert faults == ["machine", "unclear"]


def test_a_path_that_is_too_long_for_the_workspace_is_no_fault_of_the_machine(project):
    project.task()
    folder = project.write("s/solution.py", "print(1)").parent
    while len(str(folder)) < 4085:
        (folder := folder / ("d" * min(200, 4090 - len(str(folder))))).mkdir()
    assert grade("t", "s").fault in (None, "submission")


def test_a_large_file_that_changes_before_it_is_copied_is_no_fault_of_the_machine(
    project, monkeypatch
):
    weights = project.write("s/weights", b"0" * 5 * 2**20)
    project.task()
    original = Listing.write

    def change_then_write(listing, target):
        weights.write_bytes(b"1" * 5 * 2**20)
        original(listing, target)

    monkeypatch.setattr(Listing, "write", change_then_write)
    result = grade("t", "s")
    assert (result.verdict, result.fault) == ("error", "unclear")


def test_no_hint_installs_a_name_that_the_task_or_the_submission_has(project):
    project.write("t/seed/src/shapes/area.py")
    project.write("t/tools/reference.py")
    project.write("s/Mine.py")
    body = "raise ModuleNotFoundError(f\"No module named {self.args['name']!r}\")"
    (mine,) = resolve_submissions(["s"], project.root)
    with warm_grading(project.task(body, args={"name": ""})) as grade_with:
        for name in ("solution", "shapes.area", "reference", "mine", "coral", "tkinter"):
            assert "--coral-with" not in grade_with(mine, args={"name": name}).feedback, name
        assert "--coral-with scipy" in grade_with(mine, args={"name": "scipy"}).feedback


@pytest.mark.parametrize(
    "line",
    [
        "pytest_plugins = ['helper']",
        "pytest_plugins = 'other,helper'",
        "import importlib; importlib.import_module('helper')",
        "__import__('helper.part')",
        "pytest.importorskip('helper')",
    ],
)
def test_the_version_covers_modules_that_are_imported_by_name(project, line):
    project.write("t/helper.py", "import deeper")
    project.write("t/deeper.py")
    project.write("t/unused.py")
    task = read_task_yaml(project.suite(f"{line}\nNAME = 'unused'") / "task.yaml")
    assert list(grader_version(task).files) == ["checks.py", "deeper.py", "helper.py"]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("__import__('help' + 'er')", "helper.py"),
        ("open(os.path.dirname(__file__) + '/help' + 'er.py')", "helper.py"),
        ("subprocess.run(['cat', os.path.dirname(__file__) + '/help' + 'er.py'])", "helper.py"),
        ("__import__('helper')", None),
        ("__import__('glob').glob(os.path.dirname(__file__) + '/se' + 'ed/*.txt')", "seed"),
        ("list(__import__('pathlib').Path(__file__).with_name('se' + 'ed').iterdir())", "seed"),
        ("os.listdir(os.path.dirname(__file__) + '/ev' + 'al')", None),
    ],
)
def test_a_result_is_not_reused_if_the_grader_read_a_file_outside_its_version(
    project, coral, line, named
):
    py_compile.compile(project.write("t/helper.py"))  # so that an import opens only the bytecode
    project.write("t/eval/data.txt")
    project.suite(f"import os, subprocess\ndef test_a(): {line}")
    coral("grade", "t")
    coral("grade", "t", "--resume")
    result = project.results()["seed"]
    warnings = [text for text in result["warnings"] if "version" in text]
    assert (result["cached"], len(warnings)) == (not named, bool(named))
    assert all(named in text and "grader.private" in text for text in warnings)


@pytest.mark.parametrize(
    ("line", "files", "is_reused"),
    [
        ("(HERE / 'data/rate').read_text()", [], False),
        ("list(HERE.glob('data/*'))", [], False),
        ("[file.read_text() for file in (HERE / 'data').iterdir()]", ["data"], True),
    ],
)
def test_what_a_pack_reads_at_import_counts_for_reuse(project, coral, line, files, is_reused):
    write_pack(project.root / "p", files=files)
    project.write("p/data/rate", "1")
    head = "import pathlib\nHERE = pathlib.Path(__file__).parent"
    project.write("p/actions.py", f"{head}\n{line}\n{ACTIONS}")
    coral("grade", "p")
    coral("grade", "p", "--resume")
    result = project.results()["seed"]
    assert (result["score"], result["cached"]) == (1, is_reused)
    assert ("will not be reused" in str(result["warnings"])) != is_reused


def test_a_file_that_a_hidden_check_reads_is_not_named(project):
    project.write("t/CANARY.py")
    result = grade(project.suite("@pytest.mark.hidden\ndef test_a(): __import__('CAN' + 'ARY')"))
    assert "will not be reused" in str(result.warnings)
    assert "CANARY" not in str(result)


def test_a_grader_that_is_edited_during_the_wait_for_a_slot_gets_its_new_version(
    project, monkeypatch
):
    task = read_task_yaml(project.task("return 1", parallel={"max_workers": 1}) / "task.yaml")
    results, waiting = [], threading.Event()
    thread = threading.Thread(target=lambda: results.append(grade("t")))
    with locks.slot(task):
        take = locks.take
        monkeypatch.setattr(locks, "take", lambda *a, **k: (waiting.set(), take(*a, **k))[1])
        thread.start()
        assert waiting.wait(120)
        project.task("return 22", parallel={"max_workers": 1})
    thread.join()
    assert (results[0].score, results[0].grader_version) == (22, grader_version(task).digest)


def test_a_grader_that_is_edited_as_it_runs_is_not_reused(project, coral):
    file = project.root / "t/eval/grader.py"
    project.task(f"open({str(file)!r}, 'a').write('#')\nreturn 1")
    original = file.read_text()
    coral("grade", "t")
    file.write_text(original)
    coral("grade", "t", "--resume")
    result = project.results()["seed"]
    assert not result["cached"]
    assert "changed during this grading" in str(result["warnings"])


def test_corals_types_import_from_its_top_level(project):
    body = "from coral import Score, ScoreBundle, Task\nreturn ScoreBundle({'a': Score(2, 'a')}, 2)"
    assert grade(project.task(body)).score == 2
    folder = REPOSITORY / "pytest_coral/sdk"
    script = "import coral, sys; print([name for name in sys.modules if 'coral' in name])"
    done = project.run(sys.executable, "-c", script, env={"PYTHONPATH": str(folder)})
    assert "'coral'" in done.stdout and "coral.types" not in done.stdout
