"""task.yaml as people write it, and what they are told when it is wrong."""

import json
import os
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pytest_coral import grade
from pytest_coral.errors import InvalidTaskError, UsageError
from pytest_coral.loading import find_tasks
from pytest_coral.tasks.document import parse_yaml, read_yaml
from pytest_coral.tasks.load import read_task_yaml
from pytest_coral.tasks.model import Limits
from pytest_coral.tasks.schema import task_schema
from pytest_coral.tasks.task_yaml import TaskYaml
from pytest_coral.tasks.validation import shape_of
from tests.project import EXAMPLES, REPOSITORY

_ALL_KEYS = list(shape_of(TaskYaml).dotted_keys())
KEYS = [key for key in _ALL_KEYS if not any(other.startswith(f"{key}.") for other in _ALL_KEYS)]
HEAD = "task:\n  name: Erdős\ngrader:\n  entrypoint: g.grader:Grader\n"
CLEAN = HEAD + "  direction: minimize\n  timeout: 120\n  setup:\n    - uv pip install numpy\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-32"),
        f"---\n{CLEAN}---\n",
        CLEAN.replace("minimize", "Minimize"),
        CLEAN.replace("minimize", "“minimise”"),
        CLEAN.replace("\n    - uv", " uv"),
        *(CLEAN.replace("120", t) for t in ['"120"', "120s", "2m", "1m 60s", "0120", "2:00"]),
    ],
)
def test_every_spelling_gives_the_clean_task(load, saved):
    assert load(saved) == load(CLEAN)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 1, "the file is empty"),
        ("- a\n", 1, "needs a `task:` section"),
        ("task:\n\tname: t\n", 2, "Use spaces"),
        (HEAD + "\u00a0\u00a0timeout: 1\n", 5, "U+00A0"),
        (HEAD + "  timeout:\u00a01\n  tests: x\n", 5, "U+00A0"),
        (f"```yaml\n{HEAD}```\n", 1, "Markdown fence"),
        (HEAD + "  timeout: 1\n  timeout: 2\n", 6, "repeated; it is on line 5"),
        (HEAD + "  timout: 1\n", 5, "Did you mean 'timeout'?"),
        (HEAD + "timeout: 1\n", 5, "belongs under `grader:`"),
        (HEAD + "  limits: {memory: 512}\n", 5, "16MB or more"),
        (HEAD + "  limits: {memroy: 1GB}\n", 5, "Did you mean 'memory'?"),
        (HEAD + "  direction: up\n", 5, "maximize or minimize, not 'up'"),
        (HEAD + "  timeout: -1\n", 5, "0 for no limit, not -1"),
        (HEAD + "  timeout: 1,100\n", 5, "such as 300"),
        (HEAD + "  timeout: yes\n", 5, "not yes"),
        (HEAD + "  pass_score: .nan\n", 5, "a finite number"),
        (HEAD + "  pass_score: 0,5\n", 5, "such as 0.75"),
        (HEAD + "  args: {a: .inf}\n", 5, "in quotes"),
        (HEAD + "  args: !!python/object/apply:os.getcwd []\n", 5, "not plain data"),
        (HEAD + "  setup:\n    - echo a: b\n", 5, "put one in quotes"),
        (HEAD + "  parallel: 4\n", 5, "max_workers"),
        (HEAD + "  tests: seed\n", 5, "Keep one"),
        (HEAD + "  cases: case.yaml\n", 5, "does not exist"),
        (HEAD + "  private:\n    - a/key\n    - a/kye\n", 7, "Did you mean 'key'?"),
        (HEAD + "  private: [seed/solution.py]\n", 5, "inside the seed"),
        (HEAD + "  private: [a/key, b/key]\n", 5, "same last name as a/key"),
        (HEAD + "  private: [.]\n", 5, "holds the whole task"),
        (HEAD + "workspace:\n  fixed: [../a]\n", 6, "inside the seed"),
        (HEAD + "workspace:\n  fixed: [data]\n", 6, "relative to the seed"),
        (HEAD + "preset: base\n", 5, "write base.yaml"),
        (HEAD + "preset: base.yaml\n", 5, "does not exist"),
        (HEAD + "---\ntask: {}\n", 6, "second document"),
        (HEAD.replace(":Grader", ".Grader"), 4, "package.module:Class"),
        ("task:\n  name: t\n", 1, "has no grader"),
        ("task:\n  tips: t\n", 1, "task.name is missing"),
        ("task:\n  name: Erdös\n".encode("cp1252"), 2, "Save the file with the UTF-8"),
        pytest.param(HEAD + "  args: " + "[" * 101 + "]" * 101, 5, "nested over 100", id="deep"),
    ],
)
def test_a_fault_is_named_with_its_line_and_fix(project, text, line, words):
    for name in ("a/key", "b/key", "seed/solution.py"):
        project.write(f"t/{name}")
    result = grade(project.write("t/task.yaml", text))
    assert (result.verdict, result.reason) == ("error", "invalid_task")
    assert f"task.yaml:{line}: " in result.feedback
    assert words in result.feedback


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEAD + "#" * 2**20, "over 1 MB"),
        ("[" * 500_000, "nest"),
        ("a: &a [*a]", "no anchor that is complete"),
        (
            "a0: &a0 [x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30)),
            "aliases expand",
        ),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(150)),
            "nested over 100",
        ),
    ],
    ids=["large", "deep", "cyclic", "wide-aliases", "deep-aliases"],
)
def test_unbounded_files_are_refused(load, text, words):
    with pytest.raises(InvalidTaskError, match=words):
        load(text)


def test_a_file_with_every_key_of_corals_loads(load):
    task = load(
        """
        preset: docker-opencode
        task: {name: 1.10, description: "costs ${x}", tips: }
        grader:
          args: {tolerance: 1e-6, day: 2026-01-01, on: yes, 3: x}
          private: [eval/, a/b/key.json]
          parallel: {max_workers: 2}
          max_pending_per_agent: 0
          limits: {memory: 1.5 GB, output: 10kb}
        workspace: {repo_path: ./examples/t/seed, setup: [uv sync], base_dir: "", run_dir: r}
        agents: {count: 2, next_release: {a: 1}}
        run: {stop: {score_threshold: 1}}
        sharing: {notes: false}
        islands: [anything]
        """,
        *["eval/grader.py", "a/b/key.json", "seed/x.py"],
    )
    assert (task.name, task.description, task.kind) == ("1.10", "costs ${x}", "class")
    assert task.args == {"tolerance": 1e-6, "day": "2026-01-01", "on": True, "3": "x"}
    assert [path.name for path in task.private] == ["eval", "key.json"]
    assert (task.timeout, task.max_workers, task.max_pending_per_agent) == (300, 2, 0)
    assert task.limits == Limits(memory=3 * 2**29, output=10240)
    assert task.seed == task.folder / "seed"
    assert task.document["agents"]["next_release"] == {"a": 1}


def test_the_task_wins_over_its_preset_and_overrides_win_over_both(load, project):
    project.write("t/base.yaml", "grader:\n  timeout: 7\n  args: {a: 1, b: 1, c: 1}\n")
    task = load(HEAD + "  args: {b: 2, c: 2}\npreset: base.yaml\n", **{"grader.args.c": 3})
    assert (task.timeout, task.args) == (7, {"a": 1, "b": 2, "c": 3})
    with pytest.raises(UsageError, match="Did you mean 'timeout'"):
        load(HEAD, **{"grader.timout": 3})


def test_a_fault_in_a_preset_names_the_preset(load, project):
    project.write("t/base.yaml", "grader:\n  private:\n    - gone\n")
    with pytest.raises(InvalidTaskError, match=r"base\.yaml:3: "):
        load(HEAD + "preset: base.yaml\n")


@pytest.mark.parametrize(
    ("workspace", "files", "seed"),
    [
        ("{}", [], None),
        ("{}", ["solution.py"], "."),
        ("{repo_path: ./examples/gone/seed}", [], None),
        ("{repo_path: start}", ["start/a.py"], "start"),
        ("{repo_path: ./t/start}", ["start/a.py"], "start"),
        ("{repo_path: start}", ["start/a.py", "seed/a.py"], "seed"),
    ],
)
def test_where_the_seed_is(load, workspace, files, seed):
    task = load(f"{HEAD}workspace: {workspace}\n", *files)
    assert task.seed == (seed and task.folder / seed)


def test_a_private_link_keeps_its_written_name(load, project):
    project.write("elsewhere/v2.json")
    project.write("t/seed/a.py")
    os.symlink("../elsewhere/v2.json", "t/key.json")
    assert load(HEAD + "  private: key.json\n").private == (project.root / "t/key.json",)


def test_tasks_are_found_once_and_not_inside_other_tasks(project):
    for name in ["all/b", "all/ma tâche", "all/b/seed", "all/.venv/x", "all/deep/c"]:
        project.write(f"{name}/task.yaml")
    os.symlink("deep", "all/again")
    os.symlink("..", "all/deep/loop")
    found = [str(path.parent) for path in find_tasks(Path("all"))]
    assert found == ["all/b", "all/deep/c", "all/ma tâche"]
    with pytest.raises(UsageError, match="Did you mean 'all'"):
        find_tasks(Path("al"))


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
VALUES = st.recursive(
    SCALARS, lambda v: st.lists(v, max_size=3) | st.dictionaries(st.text(max_size=4), v, max_size=3)
)


@given(VALUES)
def test_the_parser_reads_what_pyyaml_wrote(value):
    text = yaml.safe_dump(value, sort_keys=False)
    assert repr(parse_yaml(text, Path("x")).data) == repr(value)


@given(st.sampled_from(sorted(KEYS)), VALUES)
def test_any_value_under_any_key_loads_or_is_explained(tmp_path_factory, key, value):
    document = yaml.safe_load(HEAD)
    *sections, name = key.split(".")
    section = document
    for part in sections:
        section = section.setdefault(part, {})
    section[name] = value
    file = tmp_path_factory.mktemp("task") / "task.yaml"
    file.write_text(yaml.safe_dump(document))
    try:
        json.dumps(read_task_yaml(file).args, allow_nan=False)
    except InvalidTaskError as error:
        assert str(error).startswith(f"{file}:")


@pytest.mark.parametrize("name", ["task", "report"])
def test_the_committed_schema_is_current(coral, name):
    committed = json.loads((REPOSITORY / f"docs/schemas/{name}.schema.json").read_text())
    assert json.loads(coral("schema", name).stdout) == committed, f"run: coral schema {name} > it"


def test_the_default_schema_is_the_tasks(coral):
    assert json.loads(coral("schema").stdout) == task_schema()


def test_the_schema_takes_the_examples_and_finds_typos():
    jsonschema.Draft202012Validator.check_schema(task_schema())
    validator = jsonschema.Draft202012Validator(task_schema())
    for file in EXAMPLES.glob("*/task.yaml"):
        validator.validate(read_yaml(file).data)
    for wrong in [HEAD + "  timout: 1", HEAD + "  timeout: -1", HEAD + "  direction: up", "{}"]:
        assert not validator.is_valid(yaml.safe_load(wrong))


def test_the_reference_names_every_key():
    page = (REPOSITORY / "docs/reference/task-yaml.md").read_text()
    assert [key for key in KEYS if f"`{key}`" not in page] == []
