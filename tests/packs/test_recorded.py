"""`coral pack grade`: runs from other harnesses, whole or not."""

import contextlib
import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_coral.cli import main
from pytest_coral.formats.packs.load import open_pack
from pytest_coral.formats.packs.recorded import read_runs
from tests.packs.packs import call, line, write_lines, write_pack
from tests.project import Project
from tests.results.samples import validate

PUT = call("put", key="a", amount=5)
LOOK = call("look", key="a")


def asks(*calls, content=None):
    functions = [{"name": c["action"], "arguments": json.dumps(c["arguments"])} for c in calls]
    made = [{"id": f"c{n}", "type": "function", "function": f} for n, f in enumerate(functions)]
    return {"role": "assistant", "content": content, "tool_calls": made}


def answer(number=0):
    return {"role": "tool", "tool_call_id": f"c{number}", "content": "made up"}


USER = {"role": "user", "content": "Go."}
DONE = {"role": "assistant", "content": [{"type": "text", "text": "Done."}]}
GARBLED = {
    "role": "assistant",
    "tool_calls": [{"id": "c0", "function": {"name": "put", "arguments": "{oops"}}],
}
NAMELESS = {"role": "assistant", "tool_calls": [{"id": "c0", "function": {"arguments": "{}"}}]}
MISPLACED = {
    "role": "assistant",
    "tool_calls": [{"id": "c0", "function": {"name": "put"}, "arguments": PUT["arguments"]}],
}

GRADED = {
    "plain": ({"actions": [PUT]}, None, ["put"]),
    "kwargs": ({"agent_actions": [{"name": "put", "kwargs": PUT["arguments"]}]}, None, ["put"]),
    "chat": (
        {"messages": [USER, asks(LOOK, PUT, content="Hm."), answer(0), answer(1), DONE]},
        None,
        ["look", "put", "respond"],
    ),
    "only the first ran": (
        {"traj": [asks(LOOK, PUT), answer(0), DONE]},
        "checks_failed",
        ["look", "respond"],
    ),
    "empty list beside a chat": (
        {"actions": [], "messages": [asks(PUT), answer(), DONE]},
        None,
        ["put", "respond"],
    ),
    "only a result": (
        {"actions": [{"action": "look", "result": {"key": "a"}}, PUT]},
        None,
        ["look", "put"],
    ),
    "padded role": (
        {"messages": [asks(PUT) | {"role": " assistant "}, answer(), DONE]},
        None,
        ["put", "respond"],
    ),
    "garbled": ({"messages": [GARBLED, answer(), asks(PUT), answer()]}, None, ["put", "put"]),
    "vouched for": ({"messages": [asks(PUT)], "complete": True}, None, ["put"]),
    "left": ({"messages": [asks(PUT), answer(), asks(call("leave"))]}, None, ["put", "leave"]),
    "nan": ({"actions": [call("put", key="a", amount=float("nan")), PUT]}, None, ["put", "put"]),
    "empty name": ({"messages": [asks(call(""), PUT), answer(0), answer(1)]}, None, ["", "put"]),
    "odd names": (
        {"actions": [call(None), call(7), call("\ud800"), PUT]},
        None,
        ["", "7", "?", "put"],
    ),
    "no name": ({"messages": [NAMELESS, answer(), asks(PUT), answer()]}, None, ["", "put"]),
    "too long": ({"actions": [PUT] * 9}, "limit", ["put"] * 7),
    "out of steps": ({"actions": [PUT] * 6, "ended_by": "max_steps"}, "limit", ["put"] * 6),
}
GAPS = {
    "no result": ({"messages": [asks(PUT)]}, "last tool call has no result"),
    "half the results": ({"messages": [asks(PUT, LOOK), answer()]}, "last tool call has no result"),
    "no assistant": ({"messages": [USER]}, "no message from the assistant"),
    "flagged": ({"actions": [PUT], "complete": False}, "`complete` is false"),
    "never ended": ({"actions": [PUT], "ended_by": None}, "`ended_by` is null"),
    "stalled": ({"actions": [PUT], "ended_by": "timeout"}, '`ended_by` is "timeout"'),
    "interrupted": ({"actions": [PUT], "ended_by": "interrupted"}, '`ended_by` is "interrupted"'),
    "lost its end": ({"actions": [PUT], "ended_by": "leave"}, "not among its actions"),
    "harness error": ({"traj": [DONE], "info": {"error": "boom"}}, "`info` has an error"),
    "no actions": ({"action": [PUT]}, "neither `actions` nor `messages`"),
    "nameless": ({"actions": [PUT, {"arguments": {}}]}, "actions[1].action: expected text"),
    "flat": ({"actions": [{"action": "put", "key": "a", "amount": 5}]}, "actions[0].key: arg"),
    "params": ({"actions": [{"action": "put", "params": PUT["arguments"]}]}, "[0].params: arg"),
    "as text": (
        {"actions": [{"action": "put", "arguments": {}, "action_input": '{"key": "a"}'}]},
        "[0].action_input: arg",
    ),
    "in order": ({"actions": [{"action": "put", "argv": ["a", 5]}]}, "[0].argv: arg"),
    "beside the function": ({"messages": [MISPLACED, answer(), DONE]}, "[0].arguments: arg"),
    "another api": (
        {"messages": [{"role": "assistant", "content": [{"type": "tool_use"}]}]},
        "'tool_use'",
    ),
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("recorded")
    write_pack(root / "p", [line(name) for name in [*GRADED, *GAPS, "torn"]])
    return root


@pytest.fixture(scope="module")
def results(root):
    runs = [{"task_id": name, **case[0]} for name, case in (GAPS | GRADED).items()]
    more = [
        {"task_id": "plane", "actions": []},
        "[]",
        '{"task_id": "torn", "actions": [{"action": "é',
    ]
    text = write_lines(root / "runs.jsonl", runs + more).read_text().replace("\n", "\r\n")
    (root / "runs.jsonl").write_bytes(("\ufeff" + text).encode()[:-3])
    with contextlib.chdir(root):
        assert main(["pack", "grade", "p", "runs.jsonl"]) == 3
    return {result["case"]: result for result in Project(root).report()["results"]}


@pytest.mark.parametrize("name", GRADED)
def test_a_run_is_replayed(results, name):
    _, reason, actions = GRADED[name]
    assert (results[name]["submission"], results[name]["reason"]) == ("runs", reason)
    assert [event["action"] for event in results[name]["metadata"]["events"]] == actions


@pytest.mark.parametrize(("number", "name"), list(enumerate(GAPS, 1)))
def test_a_run_with_a_gap_is_an_error_at_its_line(results, number, name):
    result = results[name]
    assert (result["verdict"], result["reason"], result["score"]) == (
        "error",
        "missing_evidence",
        None,
    )
    assert result["feedback"].startswith(f"runs.jsonl:{number}: ")
    assert GAPS[name][1] in result["feedback"]


def test_a_run_is_left_out_only_if_its_agent_cannot_be_the_cause(results):
    left_out = {name for name in GAPS if results[name]["fault"] != "unclear"}
    assert results["torn"]["fault"] == "grader"
    assert left_out == {
        "interrupted",
        "lost its end",
        "no actions",
        "nameless",
        "another api",
    }


def test_a_recorded_run_has_the_digest_that_the_first_release_gave_it(results):
    digest = "sha256:d387d6d1b54fcdc66f8de6d85f430f8cd42d461d4e04b368eca5ebbd0a44c90b"
    assert results["plain"]["submission_digest"] == digest


def test_arguments_that_python_cannot_parse_are_a_loss(project, coral):
    write_pack(project.root / "p")
    run = json.dumps({"task_id": "t1", "actions": [call("put", key="VALUE")]})
    values = ["9" * 5000, *("[" * depth + "]" * depth for depth in (900, 100_000))]
    project.write("runs.jsonl", "\n".join(run.replace('"VALUE"', value) for value in values))
    coral("pack", "grade", "p", "runs.jsonl")
    assert [r["fault"] for r in project.report()["results"]] == ["unclear", None, "unclear"]


def test_no_line_is_dropped(results):
    number = len(GAPS) + len(GRADED) + 2
    assert "unknown task 'plane'. Did you mean 'plain'?" in results["plane"]["feedback"]
    assert results[f"runs.jsonl:{number}"]["reason"] == "missing_evidence"
    assert f"runs.jsonl:{number + 1}: this line is not valid JSON" in results["torn"]["feedback"]


def test_agents_repeats_and_run_ids(project, coral):
    write_pack(project.root / "p", [line(1), line(2)])
    runs = [("x", "r1", [PUT]), ("y", "r2", [PUT]), ("x", "r3", [])]
    listed = [{"task_id": 1.0, "agent": a, "run_id": r, "actions": c} for a, r, c in runs]
    project.write("runs.json", json.dumps(listed, indent=2))
    done = coral("pack", "grade", "p", "runs.json")
    results = project.report()["results"]
    assert [
        (r["submission"], r["repeat"], r["pack_run"]["run_id"], r["score"]) for r in results
    ] == [
        ("x", 1, "r1", 1),
        ("x", 2, "r3", 0),
        ("y", 1, "r2", 1),
    ]
    for result in results:
        assert json.loads(Path(result["logs"], "run.json").read_text()) == result["pack_run"]
    assert project.report()["rollup"]["x"]["by_label"] == {"wrong": 1}
    assert "x has no run for 1 task" in done.stdout


def test_an_agent_gains_no_rank_by_leaving_tasks_out(project, coral):
    write_pack(project.root / "p", [line(1), line(2)])
    runs = [("picky", 1, [PUT]), ("thorough", 1, [PUT]), ("thorough", 2, [])]
    lines = [json.dumps({"agent": a, "task_id": task, "actions": c}) for a, task, c in runs]
    project.write("runs.jsonl", "\n".join(lines))
    done = coral("pack", "grade", "p", "runs.jsonl")
    first, second = map(str.split, re.findall(r"^  [-12]  .*", done.stdout, re.MULTILINE))
    assert (first[:3], second[:3]) == (["1", "thorough", "0.5"], ["1", "picky", "0.5"])
    assert project.report()["rollup"]["picky"]["mean"] == 0.5


def test_tasks_with_no_run_fail_the_run_until_a_merge_supplies_them(project, coral):
    write_pack(project.root / "p", [line(1), line(2), line(3)])
    for name, tasks in (("a", [1, 1]), ("b", [2, 3])):
        runs = [{"agent": "x", "task_id": task, "actions": [PUT]} for task in tasks]
        write_lines(project.root / f"{name}.jsonl", runs)
        done = coral("pack", "grade", "p", f"{name}.jsonl", f"--json={name}.json")
        assert done.status == 1
    first = project.report("a.json")
    validate(first)
    assert [each["case"] for each in first["missing"]] == ["2", "3"]
    whole = first["stats"][-1]
    assert (whole["missing"], whole["mean"], whole["pass_at_k"]["1"]) == (2, 1 / 3, 1 / 3)
    again = coral("report", "a.json")
    assert (again.status, "x has no run for 2 tasks" in again.stdout) == (1, True)
    assert re.search(r"1  x +0\.333333 +2 of 4 +1 of 3 +2 ", again.stdout)
    merged = coral("report", "a.json", "b.json")
    assert (merged.status, "no run" in merged.stdout) == (0, False)


def test_no_runs_is_a_usage_error(project, coral, root):
    project.write("empty.jsonl", "\n")
    for name in ("empty.jsonl", "absent.jsonl"):
        done = coral("pack", "grade", root / "p", name)
        assert (done.status, name in done.stderr) == (2, True)


@pytest.fixture(scope="module")
def pack(root):
    return open_pack(root / "p")


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_list_that_is_cut_short_keeps_its_whole_runs(root, pack, indent):
    runs = [{"task_id": name, "actions": [PUT]} for name in ("plain", "chat", "torn")]
    file = root / "cut.json"
    file.write_text(json.dumps(runs, indent=indent)[:-20])
    read = [(run.task_id, len(run.calls), bool(run.problem)) for run in read_runs(file, pack)]
    assert read == [("plain", 1, False), ("chat", 1, False), ("torn", 0, True)]


KEYS = st.sampled_from(
    [
        "role",
        "content",
        "tool_calls",
        "function",
        "function_call",
        "name",
        "arguments",
        "id",
        "type",
    ]
)
ODD = st.recursive(
    st.sampled_from([None, 0, True, "", "assistant", "tool", "text", "put"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)
MESSAGES = st.lists(
    st.builds(lambda m, k, v: m | {k: v}, st.sampled_from([asks(PUT), answer(), DONE]), KEYS, ODD),
    max_size=3,
)


@given(
    st.dictionaries(
        st.sampled_from(["messages", "actions", "ended_by", "info", "run_id"]), ODD | MESSAGES
    )
)
def test_a_line_of_any_shape_is_one_run(root, pack, values):
    file = write_lines(root / "odd.jsonl", [{"task_id": "plain", **values}])
    (run,) = read_runs(file, pack)
    assert run.task_id == "plain"
    assert run.problem is None or run.problem.startswith(f"{file}:1: ")


def test_a_packs_task_weighs_the_same_however_often_it_was_run(project, coral):
    coral("init", "shop", "--template", "pack")
    refund = {"action": "refund", "arguments": {"order_id": "A-101", "amount": 40}}
    runs = [{"task_id": "order-1", "actions": [refund]}] * 3 + [
        {"task_id": "order-2", "actions": []}
    ]
    project.write("runs.jsonl", "\n".join(map(json.dumps, runs)))
    done = coral("pack", "grade", "shop", "runs.jsonl")
    report = project.report()
    whole = report["stats"][-1]
    assert (whole["cases"], whole["mean"], whole["pass_at_k"]) == (2, 0.5, {"1": 0.5})
    assert report["rollup"]["runs"]["mean"] == 0.5
    assert re.search(r"1  runs +0\.5 ", done.stdout)


def test_an_agent_whose_only_run_is_cut_short_is_in_the_roll_up(project, coral):
    write_pack(project.root / "p", [line("t1"), line("t2")])
    project.write("runs.jsonl", json.dumps({"task_id": "t1", "messages": [USER, asks(PUT)]}))
    assert coral("pack", "grade", "p", "runs.jsonl").status != 0
    (entry,) = project.report()["rollup"].values()
    assert (entry["passed"], entry["mean"]) == (0, 0)
