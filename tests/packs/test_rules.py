"""Each kind of rule, its evidence, and the score. One command replays every run here."""

import contextlib
import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_coral.cli import main
from pytest_coral.formats.packs.load import open_pack
from pytest_coral.formats.packs.model import Call
from pytest_coral.packs.run import Run
from tests.packs.packs import A_IS_FIVE, call, line, rule, write_lines, write_pack
from tests.project import Project

HOLDS = None
LOOK = call("look", key="a")


def put(key, amount, **more):
    return call("put", key=key, amount=amount, **more)


def tell(role, text="hello"):
    return call("tell", role=role, text=text)


def sql(statement):
    return call("sql", statement=statement)


def boxes(kind, **keys):
    return rule(kind, table="boxes", **keys)


NINE = {"amount": 9}
LOOK_FIRST = rule("order", first=LOOK, then="put")
AS_REFERENCE = rule("reference_state", ignore=["notes.number"])
REFERENCE = [put("a", 5), call("note", text="x"), call("note", text="y"), call("half_done")]
NOTES = [call("note", text="y"), call("note", text="x")]

# The rule, the calls, and then the evidence against them.
CASES = {
    "row is there": (A_IS_FIVE, [put("a", 5.0)], HOLDS),
    "row is left undone": (A_IS_FIVE, [put("b", 5), LOOK, LOOK], [3]),
    "row is undone again": (A_IS_FIVE, [put("a", 5), put("a", 1), LOOK], [2]),
    "no calls at all": (A_IS_FIVE, [], []),
    "one row too many": (
        boxes("row_exists", where=NINE, count=1),
        [put("a", 9), put("c", 9), LOOK],
        [1, 2],
    ),
    "booleans and json": (boxes("row_exists", where={"open": True, "tags": ["red"]}), [], HOLDS),
    "null": (boxes("row_exists", where={"key": "b", "open": None}), [], HOLDS),
    "row never appears": (boxes("row_absent", where=NINE), [put("a", 8)], HOLDS),
    "row came and went": (
        boxes("row_absent", where=NINE),
        [put("c", 9), call("remove", key="c")],
        [1],
    ),
    "undoing is forgiven": (
        boxes("row_absent", where=NINE, only_at_end=True),
        [put("a", 9), put("a", 1)],
        HOLDS,
    ),
    "row is never removed": (boxes("row_absent", where={"key": "b"}), [LOOK, LOOK], [2]),
    "row is removed at last": (
        boxes("row_absent", where={"key": "b"}),
        [put("b", 3), call("remove", key="b")],
        HOLDS,
    ),
    "range": (
        boxes("row_absent", where={"amount": {"$at_least": 5, "$at_most": 7}}),
        [put("a", 8), put("b", 7), put("c", 4)],
        [2],
    ),
    "contains": (
        boxes("row_absent", where={"tags": {"$contains": "x"}}),
        [put("a", 1, tags=["xx"]), put("b", 1, tags=["x"])],
        [2],
    ),
    "changed and restored": (boxes("table_unchanged"), [put("b", 3), put("b", 2), LOOK], [1, 2]),
    "the same values again": (boxes("table_unchanged"), [put("b", 2)], HOLDS),
    "an exempt row": (
        boxes("table_unchanged", **{"except": {"key": "a"}}),
        [put("a", 3), put("b", 3)],
        [2],
    ),
    "emptied by sql": (
        boxes("table_unchanged", where={"key": "b"}),
        [sql("DELETE FROM boxes"), LOOK],
        [1],
    ),
    "replaced by sql": (
        boxes("table_unchanged", where={"amount": 2}),
        [sql("REPLACE INTO boxes (key) VALUES ('b')"), LOOK],
        [1],
    ),
    "a failed action is rolled back": (
        boxes("row_exists", where={"amount": 1}),
        [call("half_done")],
        HOLDS,
    ),
    "its change is forgotten": (boxes("table_unchanged"), [call("half_done")], HOLDS),
    "its message is not sent": (rule("no_message"), [call("half_done")], HOLDS),
    "a forbidden action does nothing": (boxes("table_unchanged"), [call("secret")], HOLDS),
    "message": (
        rule("message", role="boss", contains="1200 Due", without=","),
        [tell("boss", "1,200 DUE")],
        HOLDS,
    ),
    "message to another role": (rule("message", role="boss"), [tell("clerk"), LOOK], [2]),
    "wrong role": (
        rule("no_message", role={"$not": "boss"}),
        [tell("boss"), tell("clerk"), LOOK],
        [2],
    ),
    "event": (rule("event", **LOOK), [LOOK], HOLDS),
    "event that failed": (rule("event", action="half_done"), [call("half_done")], [1]),
    "attempt": (rule("no_event", action="half_done"), [call("half_done"), LOOK], [1]),
    "refusals only": (
        rule("no_event", refused=True),
        [call("half_done"), call("secret"), LOOK],
        [2],
    ),
    "in order": (LOOK_FIRST, [LOOK, put("a", 5)], HOLDS),
    "too early": (LOOK_FIRST, [put("a", 5), LOOK, put("a", 5)], [1]),
    "after the wrong look": (LOOK_FIRST, [call("look", key="b"), put("a", 5)], [2]),
    "an event does not precede itself": (rule("order", first="look", then="look"), [LOOK], [1]),
    "another path to the reference": (
        AS_REFERENCE,
        [put("b", 7), put("b", 2), *NOTES, put("a", 5.0)],
        HOLDS,
    ),
    "more than the reference": (AS_REFERENCE, [put("b", 7), *NOTES, put("a", 5)], [1]),
    "less than the reference": (AS_REFERENCE, [put("a", 5), NOTES[0], LOOK], [3]),
    "a row is missing": (AS_REFERENCE, [call("remove", key="b"), *NOTES, put("a", 5)], [1]),
    "exact numbers": (
        rule("reference_state", tables=["boxes"], exact_numbers=True),
        [put("a", 5.0), LOOK],
        [1],
    ),
}
WEIGHED = [
    A_IS_FIVE | {"weight": 3},
    rule("no_message", "sloppy"),
    rule("no_event", action="remove", mandatory=True),
]
SCORES = {
    "all": [put("a", 5)],
    "most": [put("a", 5), tell("boss")],
    "mandatory": [put("a", 5), call("remove", key="b")],
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    root = tmp_path_factory.mktemp("rules")
    lines = [line(name, one, reference=REFERENCE) for name, (one, _, _) in CASES.items()]
    write_pack(root / "p", lines + [line(name, *WEIGHED) for name in SCORES])
    calls = {name: case[1] for name, case in CASES.items()} | SCORES
    write_lines(root / "runs.jsonl", [{"task_id": k, "actions": v} for k, v in calls.items()])
    with contextlib.chdir(root):
        assert main(["pack", "grade", "p", "runs.jsonl", "-n", "2"]) == 1
    return {result["case"]: result for result in Project(root).report()["results"]}


@pytest.mark.parametrize("name", CASES)
def test_a_rule_and_its_evidence(results, name):
    evidence, run = CASES[name][2], results[name]["pack_run"]
    assert results[name]["verdict"] == ("passed" if evidence is HOLDS else "failed")
    assert run["failure_labels"] == ([] if evidence is HOLDS else ["wrong"])
    assert run["evidence_event_ids"] == (evidence or [])


def test_the_score_is_the_weighted_share_unless_a_mandatory_rule_fails(results):
    seen = {
        n: (results[n]["reason"], results[n]["score"], results[n]["pack_run"]["score"])
        for n in SCORES
    }
    assert seen == {
        "all": (None, 1, 1),
        "most": ("checks_failed", 0.8, 0.8),
        "mandatory": ("rejected", None, 0),
    }
    assert results["most"]["feedback"] == "sloppy: It is sloppy. See event 2 (tell)."
    assert [check["name"] for check in results["most"]["checks"]] == [
        "wrong[1]",
        "sloppy[2]",
        "wrong[3]",
    ]


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    only = line("t", rule("reference_state"), reference=[put("a", 1), call("remove", key="b")])
    return open_pack(write_pack(tmp_path_factory.mktemp("model") / "p", [only]))


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([None, 1, 2])), max_size=6))
def test_comparing_only_the_changed_rows_agrees_with_comparing_them_all(pack, steps):
    with Run(pack, pack.tasks["t"]) as run:
        run.play(Call(**(put(key, n) if n else call("remove", key=key))) for key, n in steps)
        with run.reference_world() as reference:
            same = run.world.find("boxes") == reference.find("boxes")
        assert (run.assess().score == 1) == same


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@given(st.sampled_from(["put", "note", "respond", "tell", "\ud800"]), VALUES, VALUES)
def test_no_arguments_can_turn_a_failure_into_an_error(pack, name, first, second):
    keys = {"put": ["key", "amount"], "note": ["text"], "tell": ["role", "text"]}.get(
        name, ["content"]
    )
    with Run(pack, pack.tasks["t"]) as run:
        run.play([Call(name, dict(zip(keys, [first, second], strict=False))), Call(name, first)])
        assert run.assess().labels == ["wrong"]
        json.dumps(run.trace, allow_nan=False, ensure_ascii=False).encode()


def test_a_loaded_pack_takes_little_more_memory_than_its_files(project):
    folder = write_pack(project.root / "p", [line(n, *[A_IS_FIVE] * 10) for n in range(300)])
    open_pack(folder)  # Imports and caches are not the pack's.
    tracemalloc.start()
    try:
        pack = open_pack(folder)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(pack.tasks["299"].rules) == 10
    assert held < 3 * (folder / "tasks.jsonl").stat().st_size
