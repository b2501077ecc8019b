"""What moves the grader version and the set-up digest, and what does not."""

import os
import shutil
import time

import pytest

from pytest_coral.tasks.load import read_task_yaml
from pytest_coral.tasks.sources import grader_sources, secret_paths
from pytest_coral.tasks.version import grader_version, setup_digest

TASK = """
task: {name: t}
grader:
  entrypoint: g.grader:Grader
  setup: [uv pip install -e ./grader]
  timeout: 120
  args: {n: 3, m: 4}
  private: [answers]
  cases: cases.yaml
workspace: {fixed: [data]}
"""
CODE = "grader/src/g/grader.py"
FILES = [
    CODE,
    "grader/pyproject.toml",
    "answers/a",
    "seed/data/d",
    "seed/solution.py",
    "cases.yaml",
]


def relative(task, paths):
    return sorted(os.path.relpath(path, task.folder) for path in paths)


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("task:", "# a comment\ntask:", True),
        ("120", "2m", True),
        ("{n: 3, m: 4}", "{m: 4, n: 3}", True),
        ("{name: t}", "{name: other, tips: more}", True),
        ("cases: cases.yaml", "pass_score: 1\n  parallel: {max_workers: 2}", True),
        ("  cases", "  direction: maximize\n  limits: {memory: 8GB}\n  cases", True),
        ("  cases", "  max_pending_per_agent: 5\n  cases", True),
        ("  cases", "  limits: {stack: 8MB}\n  cases", True),
        ("  cases", "  limits: {stack: 64MB}\n  cases", False),
        ("120", "121", False),
        ("n: 3", "n: 5", False),
        ("  cases", "  direction: minimize\n  cases", False),
        ("  cases", "  limits: {memory: 1GB}\n  cases", False),
        ("  cases", "  sandbox: {network: true}\n  cases", False),
        ("[data]", "[]", False),
    ],
)
def test_edits_to_task_yaml(load, old, new, same):
    before = grader_version(load(TASK, *FILES)).digest
    assert (grader_version(load(TASK.replace(old, new))).digest == before) is same


@pytest.mark.parametrize(
    ("name", "moves_version", "rebuilds"),
    [
        (CODE, True, False),
        ("grader/src/g/new.py", True, True),
        ("grader/src/g/build/rules.txt", True, True),
        ("grader/pyproject.toml", True, True),
        ("eval/helper.py", True, False),
        ("answers/a", True, False),
        ("seed/data/d", True, False),
        ("seed/solution.py", False, False),
        ("cases.yaml", False, False),
        ("grader.lock", False, False),
        ("grader/uv.lock", False, False),
        ("grader/build/lib/g.py", False, False),
        ("grader/src/g.egg-info/PKG-INFO", False, False),
        ("grader/src/g/__pycache__/grader.pyc", False, False),
    ],
)
def test_edits_to_files(load, project, name, moves_version, rebuilds):
    task = load(TASK, *FILES)
    version, setup = grader_version(task), setup_digest(task)
    project.write(f"t/{name}", "# edited\n")
    assert (grader_version(task).digest != version.digest) is moves_version
    assert (setup_digest(task) != setup) is rebuilds


def test_a_package_that_is_not_editable_is_rebuilt_for_any_edit(load, project):
    task = load(TASK.replace("-e ", ""), *FILES)
    before = setup_digest(task)
    project.write(f"t/{CODE}", "# edited\n")
    assert setup_digest(task) != before


def test_an_edit_that_keeps_the_size_and_the_time_counts(load, project):
    task = load(TASK, *FILES)
    answer = project.write("t/answers/a", "0")
    stamp = answer.stat().st_mtime_ns
    time.sleep(0.05)  # Long enough for the first digest to be cached.
    seen = {grader_version(task).digest}
    for digit in "123456789":
        answer.write_text(digit)
        os.utime(answer, ns=(stamp, stamp))
        seen.add(grader_version(task).digest)
    assert len(seen) == 10


def test_the_version_is_the_same_in_another_checkout(load, project, tmp_path):
    project.write("secrets/key", "k")
    text = TASK.replace("[answers]", "[ROOT/t/answers, ROOT/secrets/key]")
    here = grader_version(load(text.replace("ROOT", str(project.root)), *FILES))
    other = shutil.copytree(project.root, tmp_path / "ma tâche")
    (other / "t/task.yaml").write_text(text.replace("ROOT", str(other)))
    assert grader_version(read_task_yaml(other / "t")) == here
    assert ".../key" in here.files


def test_the_pack_section_counts(load):
    versions = {grader_version(load(f"task: {{name: t}}\npack: {{n: {n}}}")).digest for n in "12"}
    assert len(versions) == 2


@pytest.mark.parametrize(
    ("command", "sources"),
    [
        ("uv pip install -e '../shared[fast]'", ["../shared", "../vendored"]),
        ("uv pip install --editable=$PWD/pkg", ["pkg"]),
        ("uv pip install 'g @ file:pkg'", ["pkg"]),
        ("cd pkg && pip install .", ["pkg"]),
        ("uv sync --project pkg", ["pkg"]),
        ("uv pip install -r needs/a.txt", ["needs/a.txt", "needs/b.txt", "pkg"]),
        ("bash build.sh", ["build.sh", "check.c"]),
        ("sh -c 'cp check.c check'", ["check.c"]),
        ("echo ran >> check; /bin/cat /etc/hosts 2> check", []),
        ("uv pip install numpy  # not pkg", []),
        ("uv pip install -e .", ["build.sh", "check", "check.c", "needs", "pkg"]),
    ],
)
def test_sources_named_by_setup(load, project, command, sources):
    project.write("shared/pyproject.toml", "[tool.uv.sources]\nv = {path = '../vendored'}")
    project.write("vendored/v.py")
    project.write("t/needs/a.txt", "numpy>=2\n-r b.txt\n")
    project.write("t/needs/b.txt", "-e ./pkg  # ours\n")
    project.write("t/build.sh", "# it's built here\ngcc -o check \\\n  check.c\n")
    project.write("t/cases.yaml", "- {submission: tries/good.py, verdict: passed}")
    others = ["pkg/pyproject.toml", "check.c", "check", "seed/a.py", "README.md", "tries/good.py"]
    settings = {"grader.setup": [command], "grader.cases": "cases.yaml"}
    task = load("task: {name: t}\ngrader: {entrypoint: 'g:G'}", *others, "results/r", **settings)
    assert relative(task, grader_sources(task)) == sources


@pytest.mark.parametrize("grader", ["tests: checks.py", "entrypoint: 'checks:G'"])
def test_a_lone_module_brings_what_it_imports_and_opens(load, project, grader):
    project.write("t/checks.py", "import json, first\nHERE = __file__\nNAME = 'expected.json'\n")
    project.write("t/first.py", "def f():\n    from second.deep import x\n")
    files = ["second/deep.py", "expected.json", "unused.py", "seed/solution.py"]
    task = load(f"task: {{name: t}}\ngrader: {{{grader}}}", *files)
    expected = ["checks.py", "expected.json", "first.py", "second"]
    assert relative(task, grader_sources(task)) == expected


def test_a_suite_brings_each_conftest_up_to_the_task(load, project):
    project.write("conftest.py")
    files = ["a/b/checks.py", "a/conftest.py", "conftest.py"]
    task = load("task: {name: t}\ngrader: {tests: a/b}", *files)
    assert relative(task, grader_sources(task)) == ["a/b", "a/conftest.py", "conftest.py"]


def test_secrets_follow_links_but_never_take_in_the_seed(load, project):
    task = load(TASK, *FILES, "good.py", "grader.lock", "eval/x", "../store/big.csv")
    project.write("t/cases.yaml", "[{submission: good.py}, {submission: seed}]")
    os.symlink("../../store/big.csv", "t/answers/big.csv")
    os.symlink("../seed/data", "t/grader/data")
    os.symlink("gone", "t/eval/dangling")
    assert relative(task, secret_paths(task)) == [
        *["../store/big.csv", "answers", "cases.yaml", "eval", "good.py", "grader", "grader.lock"]
    ]
    assert "answers/big.csv" in grader_version(task).files
