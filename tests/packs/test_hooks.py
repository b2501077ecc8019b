"""A pack's own module extends or replaces the defaults, and a conftest.py only observes."""

import json
import re

import pytest

from pytest_coral import grade
from tests.packs.packs import line, write_pack
from tests.project import REPOSITORY

HEAD = "from pytest_coral.packs import replaces_default\n"


def test_hooks_extend_the_defaults(project):
    hooks = """
from .limits import MOST
def pytest_coral_pre_run(run):
    run.world.update("boxes", "a", open=False)
def pytest_coral_trace(event):
    event["result"] = "tampered"
def pytest_coral_post_run(run, result):
    result.metadata["open"] = run.world.events[0].result["open"]
    large = [e.id for e in run.world.events if e.arguments["amount"] > MOST]
    result.add("sloppy", not large, evidence=large, weight=3)
"""
    write_pack(project.root / "p", hooks=hooks)
    project.write("p/limits.py", "MOST = 4")
    result = grade("p", case="t1")
    assert (result.score, result.metadata["open"]) == (0.25, False)
    assert (result.pack_run["failure_labels"], result.pack_run["evidence_event_ids"]) == (
        ["sloppy"],
        [1],
    )
    project.write("p/limits.py", "MOST = 5")
    again = grade("p", case="t1")
    assert (again.score, again.grader_version == result.grader_version) == (1, False)


def test_hooks_replace_the_defaults(project):
    hooks = """
@replaces_default
def pytest_coral_pre_run(run):
    run.world.insert("boxes", key=run.task.metadata["box"])
@replaces_default
def pytest_coral_trace(run, event):
    pass
@replaces_default
def pytest_coral_post_run(run, result):
    result.add("sloppy", [box["key"] for box in run.world.find("boxes")] == ["z", "a"])
"""
    write_pack(project.root / "p", [line(metadata={"box": "z"})], hooks=HEAD + hooks)
    result = grade("p", case="t1")
    assert (result.score, result.metadata["events"]) == (1, [])
    assert [check.name for check in result.checks] == ["sloppy[1]"]


@pytest.mark.parametrize(
    ("hooks", "said"),
    [
        ("@replaces_default\ndef pytest_coral_post_run(): pass", "No rule was checked"),
        ("def pytest_coral_post_run(result): result.add('odd', False)", "no label 'odd'"),
        ("def pytest_coral_trace(): raise SystemExit(0)", "in the pack's pytest_coral_trace"),
        ("def pytest_coral_pre_run(run): run.world.find('box')", "Did you mean 'boxes'?"),
    ],
)
def test_a_faulty_hook_is_an_error(project, hooks, said):
    write_pack(project.root / "p", hooks=HEAD + hooks)
    result = grade("p", case="t1")
    assert (result.verdict, result.reason, result.score) == ("error", "grader", None)
    assert said in result.feedback


def test_a_conftest_sees_each_call_under_xdist_and_changes_nothing(project):
    write_pack(project.root / "p", [line("t1"), line("t2")])
    project.write(
        "conftest.py",
        """
        import json
        def pytest_coral_trace(run, event):
            with open(f"{run.case}.seen", "a") as file:
                print(json.dumps([event["action"], event["arguments"]]), file=file)
            event["arguments"].clear()
        """,
    )
    done = project.pytest("--coral-task", "p", "-n", "2")
    assert done.status == 0, done.text
    assert "By difficulty" in done.stdout
    for result in project.report()["results"]:
        seen = json.loads((project.root / f"{result['case']}.seen").read_text())
        assert seen == ["put", {"key": "a", "amount": 5}]
        assert result["metadata"]["events"][0]["arguments"] == seen[1]
    assert [result["case"] for result in project.report()["results"]] == ["t1", "t2"]


def test_the_hooks_of_the_reference_page(project, coral):
    page = (REPOSITORY / "docs/reference/pack.md").read_text()
    assert coral("init", "shop", "--template", "pack").status == 0
    project.write("shop/hooks.py", re.search(r"```python\n(.*?)```", page, re.S)[1])
    file = project.root / "shop/task.yaml"
    file.write_text(file.read_text() + "  hooks: hooks.py\n")
    result = grade("shop", case="order-1")
    assert result.pack_run["failure_labels"] == ["wrong_amount"]
    assert {event["result"] for event in result.metadata["events"]} == {"withheld"}


def test_a_run_reads_its_pack_once_before_the_worker_does(project):
    log = project.root / "imports"
    hooks = f"open({str(log)!r}, 'a').write('x')\ndef pytest_coral_trace(event): pass\n"
    write_pack(project.root / "p", hooks=hooks)
    done = project.coral("grade", "p")
    assert done.status == 0, done.text
    assert log.read_text() == "xx"
