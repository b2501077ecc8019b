"""Tasks whose files share a folder keep their locks, their history and their figures apart."""

import shlex

import pytest

from tests.datasets.files import DOUBLE, RIGHT, samples, write
from tests.packs.packs import write_pack

FILES = ("data/a.jsonl", "data/b.jsonl")


@pytest.fixture
def two_data_sets(project):
    """Both have a problem of the same name, and the samples are right only for the first."""
    test = "def check(f): assert (f(1), f(2)) == (3, 6)"
    triple = {"canonical_solution": "    return 3 * x\n", "test": test}
    write(project, FILES[0], [DOUBLE])
    write(project, FILES[1], [DOUBLE | triple])
    write(project, "samples.jsonl", samples("double", RIGHT))


@pytest.mark.needs("sandbox")
def test_approving_one_keeps_the_others_lock(project, two_data_sets):
    refused = project.coral("grade", FILES[0], "samples.jsonl", "--locked")
    assert refused.status == 3 and f"coral audit {FILES[0]} --approve" in refused.text
    for file in FILES:
        assert project.coral("audit", file, "--approve").status == 0
    for file, score in zip(FILES, (1, 0), strict=True):
        assert project.coral("grade", file, "samples.jsonl", "--locked").status == 0
        assert [result["score"] for result in project.report()["results"]] == [score]


def test_a_regrading_takes_the_results_of_an_earlier_name_and_not_those_of_a_neighbour(project):
    task = project.task() / "task.yaml"
    project.write("t/other.yaml", "preset: task.yaml\ntask: {name: other}")
    for file, score in (("t", 1), ("t/other.yaml", 2)):
        project.coral("grade", file, project.write(f"s{score}.py", f"print({score})").name)
    task.write_text(task.read_text().replace("name: t", "name: renamed"))
    done = project.coral("regrade", "t")
    assert "renamed" in done.stdout and "s1.py" in done.stdout
    assert "s2.py" not in done.stdout


def test_the_command_that_a_message_suggests_grades_that_task_alone(project):
    project.task()
    project.write("t/other.yaml", "preset: task.yaml\ntask: {name: other}")
    done = project.coral("grade", "t/other.yaml", "--keep")
    _, *words = shlex.split(done.stdout.partition("To run it again:")[2].strip().splitlines()[0])
    project.coral(*words)
    assert [result["task"] for result in project.report()["results"]] == ["other"]


def test_each_pack_has_a_roll_up_of_its_own(project):
    write_pack(project.root / "p")
    project.write("p/other.yaml", "preset: task.yaml\ntask: {name: other}")
    project.write("agent.py", "def run(task, tools): pass")
    tasks = ("--coral-task=p/task.yaml", "--coral-task=p/other.yaml")
    project.pytest(*tasks, "--coral-submission=agent.py")
    rollup = project.report()["rollup"]
    runs = {name: entry["runs"] for name, entry in rollup.items()}
    assert runs == {"p::boxes::agent.py": 1, "p::other::agent.py": 1}
