"""Agents in the sandbox: what they see, and what becomes of those that misbehave."""

import json
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import pytest

from pytest_coral import grade, open_task
from tests.packs.packs import A_IS_FIVE, ACTIONS, ALLOWED, line, rule, write_lines, write_pack
from tests.project import TIME_LIMITS

SECRET = rule("row_exists", table="boxes", where={"key": "CANARY"})


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("live")
    (root / "policy.md").write_text("Be kind.")
    lines = [line("t1"), line("t2", SECRET, expected_outcome="CANARY", metadata={"a": "CANARY"})]
    write_pack(root / "p", lines, policy="../policy.md")
    return root


@pytest.fixture(scope="module")
def act(root):
    """Grade an agent whose `run` has this body."""
    with open_task(root / "p", coral_dir=root / ".coral") as task:

        def run(body, case="t1", head="def"):
            text = textwrap.indent(textwrap.dedent(body), "    ")
            (root / "mine.py").write_text(f"import json, os\n{head} run(task, tools):\n{text}\n")
            return task.grade(root / "mine.py", case=case)

        yield run


def events(result):
    return result.metadata["events"]


@pytest.mark.needs("sandbox")
def test_a_run_leaves_its_file_and_its_trace(act):
    result = act("tools.put(key='a', amount=5); print('chatter'); return 'Done.'")
    assert (result.verdict, result.score, result.isolation) == ("passed", 1, "sealed")
    assert result.pack_run == {
        "run_id": result.pack_run["run_id"],
        "task_id": "t1",
        "passed": True,
        "score": 1,
        "failure_labels": [],
        "evidence_event_ids": [],
        "difficulty": "easy",
    }
    assert [(e["id"], e["action"], e["ok"]) for e in events(result)] == [
        (1, "put", True),
        (2, "respond", True),
    ]
    assert json.loads(Path(result.logs, "run.json").read_text()) == result.pack_run
    assert json.loads(Path(result.logs, "trace.jsonl").read_text())["events"] == events(result)
    assert "chatter" in result.output


@pytest.mark.needs("sandbox")
def test_the_agent_sees_its_instruction_and_schemas_and_no_answers(act, root):
    result = act(
        f"""
        try:
            answers = open({str(root / "p" / "tasks.jsonl")!r}).read()
        except OSError:
            answers = None
        return json.dumps([task, tools.schemas, answers, os.listdir()])
        """,
        case="t2",
    )
    task, schemas, answers, files = json.loads(events(result)[0]["arguments"]["content"])
    assert task == {
        "task_id": "t2",
        "instruction": "Put five in a.",
        "policy": "Be kind.",
        "allowed_actions": [*ALLOWED, "respond"],
    }
    assert (answers, files) == (None, ["agent.py"])
    assert [schema["function"]["name"] for schema in schemas] == task["allowed_actions"]
    look, put = (schema["function"] for schema in schemas[:2])
    assert look["description"] == "Look at a box."
    assert look["parameters"]["properties"] == {
        "key": {"type": "string", "description": "Which box."}
    }
    jsonschema.validate({"key": "a", "amount": 1, "tags": ["x"]}, put["parameters"])
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"key": "a", "amount": 1, "tags": [1]}, put["parameters"])
    assert result.verdict == "failed"
    assert "CANARY" not in json.dumps(result.to_dict())


@pytest.mark.parametrize(
    ("bad", "said", "refused"),
    [
        ("tools.secret()", "'secret' is not allowed", True),
        ("tools.lok('a')", "Did you mean 'look'?", True),
        ("tools.put('a', True)", "'amount' must fit", False),
        ("tools.put('a')", "'amount' is missing", False),
        ("tools.look('a', 'b')", "no argument '#1'", False),
        ("tools.call('put', '{\"key\": ')", "must be a JSON object", False),
        ("tools.note('x' * 10**6)", "over 65,536 characters", False),
        ("tools.half_done()", "It cannot be finished.", False),
    ],
)
def test_a_bad_call_is_logged_and_the_run_goes_on(act, bad, said, refused):
    result = act(
        f"""
        try:
            {bad}
        except tools.Error as error:
            tools["put"]("a", 5)
            return str(error)
        """
    )
    first, _, last = events(result)
    assert (result.verdict, first["ok"], first.get("refused", False)) == ("passed", False, refused)
    assert said in first["result"] == last["arguments"]["content"]
    assert len(json.dumps(first)) < 2000


@pytest.mark.parametrize(
    ("ending", "reason", "label", "said"),
    [
        ("raise KeyError('oops')", "crashed", "agent_crashed", "KeyError: 'oops'"),
        ("os._exit(0)", "crashed", "agent_crashed", "agent.py exited"),
        ("tools.secret()", "crashed", "agent_crashed", "is not allowed"),
        (
            "while True:\n try: tools.look('a')\n except BaseException: pass",
            "limit",
            "step_limit",
            "6 steps",
        ),
        (
            "__import__('coral.sandbox.callee').sandbox.callee.ask(7)",
            "crashed",
            "agent_crashed",
            "not a tool call",
        ),
    ],
)
def test_an_agent_that_does_not_finish_fails_with_the_right_state(act, ending, reason, label, said):
    result = act(f"tools.put('a', 5)\n{ending}")
    assert (result.verdict, result.reason, result.score) == ("failed", reason, None)
    run = result.pack_run
    assert (run["passed"], run["score"], run["failure_labels"]) == (False, 0, [label])
    assert run["evidence_event_ids"] == [len(events(result))]
    assert said in result.feedback
    assert json.loads(Path(result.logs, "trace.jsonl").read_text())["complete"] is False


def test_an_agent_that_hangs_keeps_its_events(project):
    project.write("slow.py", "import time\ndef run(task, tools):\n tools.look('a'); time.sleep(99)")
    for seconds in TIME_LIMITS:
        write_pack(project.root / f"p{seconds}", grader={"timeout": seconds})
        result = grade(f"p{seconds}", "slow.py", case="t1")
        if result.pack_run and events(result):
            break
    assert (result.reason, len(events(result))) == ("timeout", 1)
    assert result.pack_run["failure_labels"] == ["agent_timeout", "wrong"]


def test_a_submission_with_no_agent(root, tmp_path):
    (tmp_path / "empty").mkdir()
    result = grade(root / "p", tmp_path / "empty", case="t1", coral_dir=tmp_path / ".coral")
    assert result.reason == "missing_program"
    assert "Program file not found: agent.py" in result.feedback


def test_every_step_may_be_used(act):
    result = act("for _ in range(6): tools.put('a', 5)\nreturn 'Done.'", head="async def")
    assert (result.verdict, len(events(result))) == ("passed", 6)


def test_nothing_happens_after_an_action_that_ends_the_run(act):
    result = act("tools.put('a', 5); tools.leave(); tools.put('a', 6)")
    assert (result.verdict, len(events(result))) == ("passed", 2)


def test_a_fault_in_an_action_is_an_error_that_the_agent_cannot_catch(act):
    result = act("try: tools.broken()\nexcept BaseException: tools.put('a', 5)")
    assert (result.verdict, result.reason, result.pack_run) == ("error", "grader", None)
    assert "actions.py" in result.feedback
    assert result.feedback.rstrip().endswith("ZeroDivisionError: division by zero")


def test_runs_in_threads_have_worlds_of_their_own(project):
    write_pack(project.root / "p")
    project.write("add.py", "def run(task, tools):\n tools.put('a', tools.look('a')['amount'] + 4)")
    with open_task("p") as task, ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: task.grade("add.py", case="t1"), range(8)))
    assert [result.score for result in results] == [1] * 8


def test_each_repeat_has_its_own_id_and_file_and_a_second_run_has_the_same(project, coral):
    write_pack(project.root / "p")
    names = []
    for _ in range(2):
        assert coral("grade", "p", "--repeat", 2).status == 0
        names.append([(r["pack_run"]["run_id"], r["logs"]) for r in project.report()["results"]])
    assert names[0] == names[1]
    assert all(first != second for first, second in zip(*names[0], strict=True))


def test_an_edit_takes_effect_in_a_pack_that_is_open(project):
    pack = write_pack(project.root / "p")
    with open_task("p") as task:
        first = task.grade(case="t1")
        project.write("p/actions.py", ACTIONS.replace("key, amount=amount", "key, amount=-amount"))
        second = task.grade(case="t1")
        write_lines(pack / "tasks.jsonl", [line("t1", A_IS_FIVE | {"where": {"amount": -5}})])
        third = task.grade(case="t1")
    assert [result.score for result in (first, second, third)] == [1, 0, 1]
    assert first.grader_version != second.grader_version == third.grader_version
    assert first.conditions["case"] == second.conditions["case"] != third.conditions["case"]


def test_files_as_windows_saves_them_give_the_same_result(project):
    pack = write_pack(project.root / "p", [line("t1", instruction="Five \u2028 in a."), line("t2")])
    clean = grade("p", case="t1")
    for name in ("tasks.jsonl", "snapshots.jsonl"):
        text = (pack / name).read_text().replace("\\u2028", "\u2028").replace("\n", "\r\n  \r\n")
        (pack / name).write_bytes(("\ufeff\r\n" + text).encode())
    saved = grade("p", case="t1")
    assert (saved.score, saved.conditions, saved.grader_version) == (
        1,
        clean.conditions,
        clean.grader_version,
    )


def test_added_tasks_leave_the_others_comparable_with_a_baseline(project, coral):
    pack = write_pack(project.root / "p", [line("kept"), line("edited")])
    assert coral("grade", "p", "--json=base.json").status == 0
    write_lines(pack / "tasks.jsonl", [line("new"), line("kept"), line("edited", SECRET)])
    project.write("worse.py", "def run(task, tools): pass")
    coral("grade", "p", "worse.py", "--baseline", "base.json")
    results = {result["case"]: result for result in project.report()["results"]}
    assert results["kept"]["reason"] == "regressed"
    assert results["edited"]["baseline"]["status"] == "incomparable"
    assert results["new"]["baseline"]["status"] == "new"
