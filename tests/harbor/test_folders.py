"""Task folders with no engine: finding and reading them, their versions and their submissions."""

import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_coral import grade
from pytest_coral.errors import InvalidTaskError
from pytest_coral.formats.harbor.config import read_config
from pytest_coral.loading import find_tasks, load_task
from pytest_coral.tasks.version import grader_version
from tests.harbor.folders import CHECK, steps_toml, write_task


def test_a_search_finds_task_folders_and_no_other_task_toml(project):
    write_task(project, "all/single")
    write_task(project, "all/multi", steps_toml("a"), steps={"a": CHECK})
    write_task(project, "all/single/environment/inner")
    write_task(project, "all/ours")
    project.task(name="all/ours")
    project.write("all/other/task.toml", "[tasks.build]")
    found = [str(file.relative_to(project.root / "all")) for file in find_tasks(project.root)]
    assert found == ["multi/task.toml", "ours/task.yaml", "single/task.toml"]


def test_with_no_engine_it_is_unavailable_and_a_misspelt_key_is_still_reported(project):
    toml = 'version = "1.0"\n[metadata]\nany = 1\n[agent]\nuser = 1\n[verifier]\ntimeout_secs = 5'
    write_task(project, toml=toml)
    done = project.pytest("--coral-task", "t", "--coral-arg=n_concurrent=2", "--coral-arg=modle=x")
    (result,) = project.report()["results"]
    assert done.status == 1
    assert (result["reason"], result["fault"]) == ("unavailable", "machine")
    assert "t requires docker" in result["feedback"]
    key, argument = result["warnings"]
    assert key.startswith("t/task.toml:7: Harbor ignores the unknown key verifier.timeout_secs.")
    assert "Did you mean 'timeout_sec'?" in key
    assert "'modle'" in argument


def test_unknown_keys_are_found_at_any_depth(project):
    toml = 'artifact = []\n[[steps]]\nname = "a"\nartifacts = [{source = "/a", sevrice = "db"}]\n'
    toml += "[steps.verifier.environment]\nmemory = '2G'\ncpu = 2"
    _, warnings = read_config(project.write("task.toml", toml))
    assert [text.split()[6] for text in warnings] == [
        "artifact.",
        "steps.0.artifacts.0.sevrice.",
        "steps.0.verifier.environment.cpu.",
    ]
    assert [text.split(":")[1] for text in warnings] == ["1", "4", "7"]


@pytest.mark.parametrize(
    ("toml", "removed", "text"),
    [
        ("[verifier\n", None, "task.toml: this is not valid TOML"),
        (b"\xff\xfe[\0", None, "task.toml: this is not valid TOML"),
        ('\n[agent]\ntimeout_sec = "soon"', None, "task.toml:3: agent.timeout_sec is wrong"),
        (
            '[verifier]\nenvironment_mode = "seperate"',
            None,
            "task.toml:2: verifier.environment_mode",
        ),
        (steps_toml("a"), None, "has no steps/a/instruction.md"),
        ("", "tests", "has no tests/test.sh"),
        ("", "environment", "has no environment/Dockerfile"),
    ],
)
def test_a_broken_task_is_invalid(project, coral, toml, removed, text):
    task = write_task(project, toml=toml)
    if removed:
        shutil.rmtree(task / removed)
    assert coral("grade", "t").status == 3
    (result,) = project.report()["results"]
    assert (result["task"], result["reason"]) == ("t", "invalid_task")
    assert text in result["feedback"]


KEYS = st.sampled_from(["steps", "name", "agent", "verifier", "timeout_sec", "artifacts", "x"])
VALUES = st.recursive(
    st.sampled_from(["1", "-1", "nan", "inf", "true", '"a"', '""', '"../a"', "2026-01-01"]),
    lambda inner: (
        st.lists(inner, max_size=2).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(KEYS, inner, max_size=2).map(
            lambda table: "{" + ", ".join(f"{k} = {v}" for k, v in table.items()) + "}"
        )
    ),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(KEYS, VALUES, max_size=2))
def test_any_toml_loads_or_is_explained(project, table):
    task = write_task(project, toml="\n".join(f"{k} = {v}" for k, v in table.items()))
    try:
        assert load_task(task / "task.toml").timeout > 0
    except InvalidTaskError as error:
        assert "task.toml" in str(error) and "raised" not in str(error)


def test_the_version_covers_what_decides_a_reward(project):
    task = write_task(project, toml=steps_toml("a"), steps={"a": CHECK})
    for name in ("tests/data.txt", "steps/a/workdir/setup.sh"):
        project.write(f"t/{name}")

    def version(folder=task):
        return grader_version(load_task(folder / "task.toml")).digest

    def changes(name):
        before = version()
        with (task / name).open("a") as file:
            file.write("\n# edited\n")
        return version() != before

    covered = ["task.toml", "environment/Dockerfile", "tests/data.txt", "steps/a/tests/test.sh"]
    assert all(map(changes, [*covered, "steps/a/workdir/setup.sh"]))
    assert not any(map(changes, ["solution/solve.sh", "steps/a/instruction.md", "README.md"]))
    assert version(shutil.copytree(task, project.root / "elsewhere/copy")) == version()


@pytest.mark.parametrize(
    ("task", "submission", "text"),
    [
        ("plain", "nop", "The submission nop does not exist."),
        ("plain", "agent:codex", "only for a Harbor task folder"),
        ("t", "agent:solve:Agent", "use HarborGrader"),
    ],
)
def test_an_agent_that_cannot_be_meant_is_a_usage_error(project, coral, task, submission, text):
    project.task(name="plain")
    write_task(project)
    done = coral("grade", task, submission)
    assert done.status == 2
    assert text in done.text


def test_the_arguments_of_harbor_grader_are_known(project):
    project.write(
        "t/task.yaml", "task: {name: t}\ngrader:\n  entrypoint: coral.harbor:HarborGrader"
    )
    args = {"n_concurrent": 2, "environment": "modal", "model": "a/b", "dataset": "d@1", "typo": 1}
    (warning,) = grade("t", args=args, sandbox="off").warnings
    assert "'typo'" in warning
