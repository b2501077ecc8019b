"""A worker takes another job only where no grading could then see what another left in memory."""

import os
import textwrap

import pytest

from pytest_coral import open_task

GRADER = """
from coral.grader import TaskGrader
{top}

class Grader(TaskGrader):
    def evaluate(self):
{body}
        done = self.run_program("solution.py")
        done.check_returncode()
        with open("/proc/self/stat") as stat:
            return self.score(value + float(done.stdout), metadata={{"pid": stat.read().split()[0]}})
"""
pytestmark = pytest.mark.skipif(not os.path.exists("/proc/self/stat"), reason="needs /proc")


def write_task(project, top="", body="value = 0", **grader):
    folder = project.task(seed="print(0)", **grader)
    body = textwrap.indent(body, " " * 8)
    project.write("t/eval/grader.py", GRADER.format(top=top, body=body))
    return folder


def grade_three_times(folder):
    """The scores, and how many workers gave them."""
    with open_task(folder) as task:
        results = [task.grade() for _ in range(3)]
    assert [result.verdict for result in results] == ["passed"] * 3, results[-1].feedback
    return [result.score for result in results], len({r.metadata["pid"] for r in results})


OWN_STATE = {
    "a global list": ("seen = []", "seen.append(1); value = len(seen)"),
    "a default argument": ("def add(to=[]): to.append(1); return len(to)", "value = add()"),
    "a counter": ("import itertools; counter = itertools.count(1)", "value = next(counter)"),
    "a sibling module": ("import helper", "helper.seen.append(1); value = len(helper.seen)"),
    "a package": ("from pkg.inner import seen", "seen.append(1); value = len(seen)"),
    "a sibling with a standard name": (
        "from glob import seen",
        "seen.append(1); value = len(seen)",
    ),
    "a seed that was set on import": (
        "import random; random.seed(1); first = random.random(); random.seed(1)",
        "value = int(random.random() == first)",
    ),
    "a temp folder that was looked up": (
        "import os, tempfile",
        "value = int(tempfile.gettempdir() == os.getenv('TMPDIR'))",
    ),
    "the path of its own file": (
        "import helper, os",
        "value = int(os.path.isfile(helper.__file__))",
    ),
}


@pytest.mark.parametrize(("top", "body"), OWN_STATE.values(), ids=OWN_STATE)
def test_one_worker_loads_the_grader_anew_for_each_grading(project, top, body):
    folder = write_task(project, top, body)
    for name in ("helper.py", "glob.py", "pkg/inner.py"):
        project.write(f"t/eval/{name}", "seen = []")
    assert grade_three_times(folder) == ([1, 1, 1], 1)


SHARED_STATE = {
    "an attribute of a module": ("import math", "math.n = value = getattr(math, 'n', 0) + 1"),
    "the base class": ("", "TaskGrader.n = value = getattr(TaskGrader, 'n', 0) + 1"),
    "setattr": ("import re", "setattr(re, 'n', getattr(re, 'n', 0) + 1); value = re.n"),
    "vars": ("import re", "value = vars(re)['n'] = vars(re).get('n', 0) + 1"),
    "a __dict__": ("import re", "value = re.__dict__['n'] = re.__dict__.get('n', 0) + 1"),
    "a variable": ("import os", "os.environ['N'] = os.getenv('N', '') + '.'; value = len(os.getenv('N'))"),
    "a variable, by name": ("from os import environ as e", "e['N'] = e.get('N', '') + '.'; value = len(e['N'])"),
    "an alias of os": ("import os as o", "value = int(o.umask(0o123) != 0o123)"),
    "os, through a sibling": ("from helper import os", "value = int(os.umask(0o123) != 0o123)"),
    "os, through a library": ("import tempfile", "value = int(tempfile._os.umask(0o123) != 0o123)"),
    "os, as a value": ("import os", "value = int(getattr(os, 'umask')(0o123) != 0o123)"),
    "the recursion limit": ("import sys", "value = int(sys.getrecursionlimit() != 999); sys.setrecursionlimit(999)"),
    "a library with settings": ("import csv", "value = int(csv.field_size_limit(7) != 7)"),
    "an import in a function": ("", "import csv; value = int(csv.field_size_limit(7) != 7)"),
    "a registry": ("import shutil", "value = 1; shutil.register_unpack_format('n', ['.n'], len)"),
    "a module's set": ("import hashlib", "value = int('n' not in hashlib.algorithms_available); hashlib.algorithms_available.add('n')"),
    "a module's dict": ("from copy import dispatch_table as table", "value = table[Grader.__name__] = table.get('Grader', 0) + 1"),
    "an odd module": ("import sys", "value = 1; sys.modules['this'] = type('M', (), {'__file__': 1})"),
    "a long file": ("#" * 2**17, "value = 1"),
    "a CPU clock": ("import time", "value = int(time.process_time() > 0)"),
    "a CPU clock, by name": ("from time import thread_time as now", "value = int(now() > 0)"),
    "exec": ("import re", "exec('re.n = getattr(re, \"n\", 0) + 1'); value = re.n"),
    "a sibling's doing": ("import patching, math", "value = math.n"),
    "an installed package": ("import yaml", "value = int('!n' not in yaml.Loader.yaml_constructors); yaml.add_constructor('!n', len)"),
}  # fmt: skip


@pytest.mark.parametrize(("top", "body"), SHARED_STATE.values(), ids=SHARED_STATE)
def test_a_grader_that_may_change_more_than_itself_gets_a_new_worker(project, top, body):
    folder = write_task(project, top, body)
    project.write("t/eval/helper.py", "import os")
    project.write("t/eval/patching.py", "import math; math.n = getattr(math, 'n', 0) + 1")
    assert grade_three_times(folder) == ([1, 1, 1], 3)


def test_a_seed_that_one_grading_sets_does_not_reach_the_next(project):
    folder = write_task(project, "import random", "value = random.random(); random.seed(1)")
    scores, workers = grade_three_times(folder)
    assert (len(set(scores)), workers) == (3, 1)


def test_only_an_ordinary_ending_keeps_the_worker(project):
    folder = write_task(project, limits={"output": "1KB"}, timeout=3)
    endings = {
        "raise ValueError": ("crashed", True),
        "print('.' * 5000)": ("limit", False),
        "print('words')": ("grader", False),
        "while True: pass": ("timeout", False),
    }
    with open_task(folder) as task:
        for source, (reason, is_kept) in endings.items():
            before, result, after = task.grade(), task.grade(source=source), task.grade()
            assert (result.reason, before.metadata == after.metadata) == (reason, is_kept)
            assert (after.score, after.output, after.isolation) == (0, "", before.isolation)


def test_what_a_grading_prints_as_it_is_finalized_reaches_no_output(project):
    top = "def rows():\n    try: yield 1\n    finally: print('closing')\nR = rows()"
    with open_task(write_task(project, top, "value = next(R); print('own')")) as task:
        results = [task.grade() for _ in range(4)]
    assert {(result.output, result.metadata["pid"]) for result in results} == {
        ("own\n", results[0].metadata["pid"])
    }


def test_a_preloaded_grader_gets_a_new_worker(project, monkeypatch):
    body = textwrap.indent("import lazy; seen.append(1); value = len(seen)", " " * 8)
    project.write("site/mine.py", GRADER.format(top="seen = []", body=body))
    project.write("site/lazy.py")
    monkeypatch.setenv("PYTHONPATH", str(project.root / "site"))
    folder = project.task(seed="print(0)", entrypoint="mine:Grader", preload=["mine"])
    assert grade_three_times(folder) == ([1, 1, 1], 3)


def test_a_worker_that_has_run_a_submission_itself_is_not_kept(project):
    copies = "shutil.copy('solution.py', self.read_eval_path('')); import solution; value = 1"
    assert grade_three_times(write_task(project, "import shutil", copies)) == ([1, 1, 1], 3)


def test_each_grading_of_one_worker_has_its_own_output_and_warnings(project):
    project.write("t/beside.txt", "5")
    reads = f"value = int(open({str(project.root / 't/beside.txt')!r}).read()); print('read')"
    with open_task(write_task(project, body=reads)) as task:
        first, second = task.grade(), task.grade()
    assert first.metadata == second.metadata
    assert first.output == second.output == "read\n"
    assert first.warnings == second.warnings
    assert "The grader read beside.txt" in second.warnings[-1]


@pytest.mark.parametrize("top", ["", "import csv"], ids=["one worker", "new workers"])
def test_an_edit_takes_effect_and_a_traceback_names_the_file(project, top):
    with open_task(write_task(project, top, "value = 1")) as task:
        assert [task.grade().score, task.grade().score] == [1, 1]
        write_task(project, top, "value = 2")
        assert task.grade().score == 2
        result = task.grade(source="print('words')")
    assert 'File "eval/grader.py", line 11' in result.feedback
    assert not list(project.root.rglob("__pycache__"))


ACTIONS = """
from pytest_coral.packs import action
{top}

@action
def get_order(world, order_id: str):
    "Look up an order."
    {body}
    with open("/proc/self/stat") as stat:
        return [value, stat.read().split()[0]]

@action
def refund(world, order_id: str, amount: float):
    "Send money back."

@action
def notify(world, role: str, message: str):
    "Tell a team."
"""
SEEDED = "import random; random.seed(0); FIRST = random.Random(0).random()"
PACK_STATE = {
    "none": ("LIMITS = (1, 2)", "value = LIMITS[0]", 1),
    "a seed": (SEEDED, "value = int(random.random() == FIRST)", 1),
    "a seed, and a list": (SEEDED + "; seen = []", "value = int(random.random() == FIRST)", 3),
    "a list": ("seen = []", "seen.append(1); value = len(seen)", 3),
    "a list in a tuple": ("seen = ([],)", "seen[0].append(1); value = len(seen[0])", 3),
    "a global": ("n = 0", "global n; n += 1; value = n", 3),
    "a default": ("def add(to=[]): to.append(1); return len(to)", "value = add()", 3),
    "a counter": ("import itertools; counter = itertools.count(1)", "value = next(counter)", 3),
    "a method": ("pop = [3, 2, 1].pop", "value = pop()", 3),
    "a class": ("class C: seen = []", "C.seen.append(1); value = len(C.seen)", 3),
    "a closure": ("pop = (lambda to: lambda: to.pop())([3, 2, 1])", "value = pop()", 3),
    "a sibling": ("from . import other", "other.seen.append(1); value = len(other.seen)", 3),
}


@pytest.mark.parametrize(("top", "body", "workers"), PACK_STATE.values(), ids=PACK_STATE)
def test_the_tasks_of_a_pack_share_a_worker_only_if_it_has_no_state(project, top, body, workers):
    assert project.coral("init", "p", "--template", "pack").status == 0
    project.write("p/actions.py", ACTIONS.format(top=top, body=body))
    project.write("p/other.py", "seen = []")
    agent = "def run(task, tools): tools.get_order(order_id='1')"
    with open_task("p") as task:
        first, second = task.cases()
        results = [task.grade(source=agent, case=case) for case in (first, second, first)]
    values, pids = zip(*(r.metadata["events"][0]["result"] for r in results), strict=True)
    assert (values, len(set(pids))) == ((1, 1, 1), workers)


def test_a_grading_finds_nothing_that_an_earlier_one_left_in_its_folders(project):
    folder = project.task("""
        temp = os.environ["TMPDIR"]
        folders = [os.path.dirname(temp), temp, os.path.dirname(self.private_dir), self.private_dir]
        found = [(sorted(os.listdir(each)), os.stat(each).st_mode) for each in folders]
        for each in folders:
            open(f"{each}/left", "w").close()
        if (place := int(self.run_program("solution.py").stdout)) < 3:
            os.chmod(folders[place], 0o700)
        return self.score(1, metadata={"found": found, "root": os.path.basename(folders[0])})
    """)
    with open_task(folder) as task:
        seen = [task.grade(source=f"print({n})").metadata for n in (3, 3, 3, 0, 1, 2, 3, 3, 3)]
    assert all(each["found"] == seen[0]["found"] for each in seen)
    assert len({each["root"] for each in seen}) == len(seen)
