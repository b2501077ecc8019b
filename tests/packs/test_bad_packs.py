"""A mistake in a pack is reported with its file and line, before anything runs."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_coral.errors import InvalidTaskError
from pytest_coral.formats.packs.load import open_pack
from tests.packs.packs import ACTIONS, call, line, rule, write_lines, write_pack

BAD_LINES = {
    "not valid JSON: expecting value at column 12": '{"task_id":',
    "the key 'a' is repeated": '{"a": 1, "a": 2}',
    "NaN is not a finite number": '{"task_id": NaN}',
    "nested too deeply": "[" * 100_000,
    "expected an object": "[1]",
    "'t1' is repeated; it is on line 1 too": line("t1"),
    "unknown snapshot 'ss'. Did you mean 's'?": line("t2", snapshot_id="ss"),
    "allowed_actions[1]: unknown action 'putt'": line("t2", allowed_actions=["look", "putt"]),
    "allowed_actions: expected a list": line("t2", allowed_actions=None),
    "instruction: expected text, found nothing": line("t2", instruction=None),
    "Did you mean 'expected_state'?": line("t2", expected_stat=[]),
    "any agent would pass": line("t2", expected_state=[]),
    "unknown outcome 'dome'": line("t2", expected_outcome="dome"),
    "unknown label 'wrung'": line("t2", rule("event", "wrung", action="put")),
    "unknown table 'box'": line("t2", rule("table_unchanged", table="box")),
    "unknown column 'amont'": line("t2", rule("row_absent", table="boxes", where={"amont": 1})),
    "unknown kind of rule": line("t2", rule("row_exist", table="boxes")),
    "Did you mean 'mandatory'?": line("t2", rule("event", action="put", mandatry=True)),
    "expected a number above 0": line("t2", rule("event", action="put", weight=0)),
    "expected true or false": line("t2", rule("event", action="put", mandatory="false")),
    "can never be '5'": line("t2", rule("row_absent", table="boxes", where={"amount": "5"})),
    "unknown role 'bos'. Did you mean 'boss'?": line(
        "t2", rule("no_message", role={"$in": ["bos"]})
    ),
    "can never be 'chief'": line("t2", rule("no_event", **call("tell", role="chief"))),
    "unknown key '$nott'": line("t2", rule("no_message", role={"$nott": "boss"})),
    "unknown argument 'kee'": line("t2", rule("no_event", **call("put", kee="a"))),
    "then: unknown action 'putt'": line("t2", rule("order", first="look", then="putt")),
    "first.action: expected the name of an action": line("t2", rule("order", then="put")),
    "needs these actions": line("t2", rule("reference_state")),
    "unknown column 'notes.numbr'": line("t2", rule("reference_state", ignore=["notes.numbr"])),
    "reference[0].action: unknown action": line("t2", reference=[call("fly")]),
    "The argument 'amount' is missing": line("t2", reference=[call("put", key="a")]),
    "surrogate": line("t2", instruction="\ud800"),
}


@pytest.mark.parametrize("message", BAD_LINES)
def test_a_bad_task_line(project, coral, message):
    write_pack(project.root / "p", [line("t1"), "", BAD_LINES[message]], outcomes=["done"])
    done = coral("pack", "check", "p")
    assert done.status == 3
    assert "tasks.jsonl:3: " in done.stderr
    assert message in done.stderr


def places(data):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield data, key
        if isinstance(value, dict | list):
            yield from places(value)


@given(st.data())
def test_any_value_anywhere_in_a_task_loads_or_is_explained(tmp_path_factory, data):
    rules = [
        rule("row_exists", table="boxes", where={"amount": {"$at_least": 1}}, count=1, weight=2),
        rule("order", first=call("look", key="a"), then="put"),
        rule("message", role={"$in": ["boss"]}, contains="a"),
    ]
    edited = json.loads(json.dumps(line("t1", *rules, reference=[call("look", key="a")])))
    holder, key = data.draw(st.sampled_from(list(places(edited))))
    holder[key] = data.draw(st.sampled_from([None, True, 0, 2.5, "", "\ud800", [[]], {"$x": 1}]))
    folder = write_pack(tmp_path_factory.mktemp("edited") / "p", [edited])
    try:
        (task,) = open_pack(folder).tasks.values()
    except InvalidTaskError as error:
        assert "tasks.jsonl:1: " in str(error)
    else:
        assert (task.data, len(task.rules)) == (edited, 3)


BAD_TABLES = {
    "expected tables, each with its rows": None,
    "unknown table 'box'": {"box": []},
    "boxes[0].amont: unknown column": {"boxes": [{"key": "a", "amont": 1}]},
    'expected a value of the type number, found "1"': {"boxes": [{"key": "a", "amount": "1"}]},
    "the key 'key' is missing": {"boxes": [{"amount": 1}]},
    "the key 'a' is repeated": {"boxes": [{"key": "a"}, {"key": "a"}]},
    "beyond 64 bits": {"boxes": [{"key": "a", "amount": 2**64}]},
}


@pytest.mark.parametrize("message", BAD_TABLES)
def test_a_bad_snapshot(project, coral, message):
    pack = write_pack(project.root / "p")
    bad = {"snapshot_id": "unused", "tables": BAD_TABLES[message]}
    write_lines(pack / "snapshots.jsonl", [{"snapshot_id": "s", "tables": {}}, bad])
    done = coral("pack", "check", "p")
    assert done.status == 3
    assert "snapshots.jsonl:2: " in done.stderr
    assert message in done.stderr


def test_a_snapshot_in_a_folder_is_reported_at_its_row(project, coral):
    write_pack(project.root / "p", snapshots="shots")
    project.write("p/shots/s.json", json.dumps({"boxes": [{"key": "a", "amont": 1}]}, indent="\t"))
    assert "s.json:5: boxes[0].amont: unknown column" in coral("pack", "check", "p").stderr


@pytest.mark.parametrize(
    ("settings", "on_line", "message"),
    [
        ({"max_step": 3}, "max_step:", "Did you mean 'max_steps'?"),
        ({"max_steps": 0}, "max_steps:", "a whole number above 0"),
        ({"tasks": "gone.jsonl"}, "tasks:", "does not exist"),
        ({"policy": "seed/agent.py"}, "policy:", "is in the seed"),
        ({"tables": {"t": {"id": "txt"}}}, "id: txt", "Did you mean 'text'?"),
        ({"tables": {"a b": {"id": "text"}}}, "a b:", "use letters, digits"),
        ({"rules": [rule("event", "odd", action="put")]}, "label: odd", "unknown label"),
        ({"grader": {"direction": "minimize"}}, "direction:", "best score is 1"),
    ],
)
def test_a_bad_setting(project, coral, settings, on_line, message):
    text = (write_pack(project.root / "p", **settings) / "task.yaml").read_text()
    number = text[: text.index(on_line)].count("\n") + 1
    done = coral("pack", "check", "p")
    assert done.status == 3
    assert f"task.yaml:{number}: " in done.stderr
    assert message in done.stderr


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def (", "SyntaxError"),
        ("raise SystemExit(0)", "SystemExit"),
        ("import helper", "Write `from . import helper`"),
        ("@action\ndef odd(key: str): ...", "takes `world`"),
        ("@action\nasync def odd(world): ...", "a plain function"),
        ("@action\ndef odd(world, key: bytes): ...", "JSON has no type"),
    ],
)
def test_bad_actions(project, coral, code, message):
    write_pack(project.root / "p")
    project.write("p/helper.py")
    project.write("p/actions.py", ACTIONS + code)
    done = coral("pack", "check", "p")
    assert done.status == 3
    assert f"actions.py:{len(ACTIONS.splitlines()) + 1}: " in done.stderr
    assert message in done.stderr


@pytest.mark.parametrize(
    ("hooks", "message"),
    [
        ("def pytest_coral_postrun(run): ...", "Did you mean 'pytest_coral_post_run'?"),
        ("def pytest_coral_post_run(run, results): ...", "pytest_coral_post_run(run, result)"),
        ("def pytest_coral_post_run(run): yield", "a plain `def"),
        ("async def pytest_coral_post_run(run): yield", "a plain `def"),
        ("x = 1", "no hooks here"),
    ],
)
def test_a_hook_that_would_never_run(project, coral, hooks, message):
    write_pack(project.root / "p", hooks=hooks)
    done = coral("pack", "check", "p")
    assert (done.status, "hooks.py:1: " in done.stderr) == (3, True)
    assert message in done.stderr


def test_several_bad_lines_are_reported_at_once(project, coral):
    write_pack(project.root / "p", ["oops"] * 12)
    errors = coral("pack", "check", "p").stderr
    assert "tasks.jsonl:10: " in errors
    assert "2 more lines are wrong" in errors


def test_a_json_list_of_tasks_is_one_mistake(project, coral):
    write_pack(project.root / "p", [json.dumps([line()], indent=2)])
    (message,) = coral("pack", "check", "p").stderr.splitlines()
    assert "tasks.jsonl:1: this is JSON, not JSONL" in message


def test_what_is_not_a_pack_is_a_usage_error(project, coral):
    assert coral("pack", "check", "nowhere").status == 2
    done = coral("pack", "check", project.task())
    assert (done.status, "no `pack` section" in done.stderr) == (2, True)
