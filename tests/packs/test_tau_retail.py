"""τ-bench's retail tools and scoring, on the generated sample and on the published data."""

import json
import shutil
import sys

import pytest

from pytest_coral.formats.packs.load import open_pack
from pytest_coral.formats.packs.model import Call
from pytest_coral.packs.run import Run
from tests.packs.packs import TAU, read_lines
from tests.project import Project

PENDING, DELIVERED = "#W0000001", "#W0000004"
CARD, GIFT = "credit_card_0", "gift_card_0"


@pytest.fixture(scope="module")
def pack():
    return open_pack(TAU)


@pytest.fixture
def run(pack):
    with Run(pack, pack.tasks["0"]) as run:
        yield run


def do(run, action, **arguments):
    return run.step(Call(action, arguments))


def balance(run, number=0, set_to=None):
    methods = run.world.get("users", f"sample_user_{number}")["payment_methods"]
    if set_to is not None:
        methods[f"gift_card_{number}"]["balance"] = set_to
        run.world.update("users", f"sample_user_{number}", payment_methods=methods)
    return methods[f"gift_card_{number}"]["balance"]


def swap(order_id, old, new, method):
    return {"order_id": order_id, "item_ids": old, "new_item_ids": new, "payment_method_id": method}


def pay(order_id, method, **more):
    return {"order_id": order_id, "payment_method_id": method, **more}


@pytest.mark.parametrize(
    ("action", "arguments", "error"),
    [
        ("cancel_pending_order", {"order_id": "W1", "reason": "x"}, "order not found"),
        (
            "cancel_pending_order",
            {"order_id": DELIVERED, "reason": "x"},
            "non-pending order cannot be cancelled",
        ),
        ("cancel_pending_order", {"order_id": PENDING, "reason": "x"}, "invalid reason"),
        ("modify_pending_order_payment", pay(PENDING, "gift_card_3"), "payment method not found"),
        (
            "modify_pending_order_payment",
            pay(PENDING, CARD),
            "the new payment method should be different from the current one",
        ),
        (
            "modify_pending_order_payment",
            pay(PENDING, GIFT),
            "insufficient gift card balance to pay for the order",
        ),
        ("modify_pending_order_items", swap(PENDING, ["100", "100"], [], "x"), "100 not found"),
        (
            "modify_pending_order_items",
            swap(PENDING, ["100"], [], "x"),
            "the number of items to be exchanged should match",
        ),
        (
            "modify_pending_order_items",
            swap(PENDING, ["100"], ["201"], "x"),
            "new item 201 not found or available",
        ),
        (
            "modify_pending_order_items",
            swap(PENDING, ["100"], ["101"], GIFT),
            "insufficient gift card balance to pay for the new item",
        ),
        ("modify_pending_order_items", swap(PENDING, 7, [], CARD), "'int' object is not iterable"),
        (
            "exchange_delivered_order_items",
            swap(PENDING, [], [], CARD),
            "non-delivered order cannot be exchanged",
        ),
        (
            "exchange_delivered_order_items",
            swap(DELIVERED, ["100"], ["101"], "gift_card_3"),
            "insufficient gift card balance to pay for the price difference",
        ),
        (
            "return_delivered_order_items",
            pay(DELIVERED, "gift_card_3", item_ids=["101"]),
            "some item not found",
        ),
        ("calculate", {"expression": "__import__('os')"}, "invalid characters in expression"),
        ("calculate", {"expression": "1/0"}, "float division by zero"),
        (
            "find_user_id_by_name_zip",
            {"first_name": "sample", "last_name": "user0", "zip": 43001},
            "user not found",
        ),
    ],
)
def test_a_tool_turns_down_what_tau_bench_does(run, action, arguments, error):
    for number in (0, 3):
        balance(run, number, set_to=-1000)
    event = do(run, action, **arguments)
    assert (event.ok, event.result, run.world.changes) == (False, error, ())


def test_cancelling_refunds_even_an_earlier_refund(run):
    price = do(run, "modify_pending_order_payment", **pay(PENDING, GIFT)).result["items"][0][
        "price"
    ]
    assert balance(run) == round(2000 - price, 2)
    again = do(run, "modify_pending_order_payment", **pay(PENDING, CARD))
    assert again.result == "there should be exactly one payment for a pending order"
    order = do(run, "cancel_pending_order", order_id=PENDING, reason="no longer needed").result
    refunds = [
        (e["transaction_type"], e["payment_method_id"]) for e in order["payment_history"][3:]
    ]
    assert refunds == [("refund", CARD), ("refund", GIFT), ("refund", CARD)]
    assert repr(balance(run)) == "2000.0"


def test_modifying_no_items_refunds_an_integer_zero_and_locks_the_order(run):
    order = do(run, "modify_pending_order_items", **swap(PENDING, [], [], CARD)).result
    assert json.dumps(list(order["payment_history"][-1].values())) == f'["refund", 0, "{CARD}"]'
    assert not do(run, "cancel_pending_order", order_id=PENDING, reason="no longer needed").ok


def test_the_seed_passes_the_sample_which_its_script_generates(project, coral):
    shutil.copytree(TAU, "tau")
    assert project.run(sys.executable, "tau/sample.py").status == 0
    for name in ("tasks.jsonl", "snapshots.jsonl", "sample_runs.jsonl"):
        assert (project.root / "tau" / name).read_text() == (TAU / name).read_text()
    assert coral("validate", "tau").status == 0
    assert project.report()["results"][0]["metadata"]["source"]["commit"] == "59a200c"


def test_a_checkout_is_imported_and_a_wrong_one_changes_nothing(project):
    shutil.copytree(TAU, "tau")
    (snapshot,) = read_lines(TAU / "snapshots.jsonl")
    retail = "source/tau_bench/envs/retail"
    for table, rows in snapshot["tables"].items():
        records = {row[f"{table[:-1]}_id"]: row for row in rows}
        project.write(f"{retail}/data/{table}.json", json.dumps(records))
    listing = """
    import nothing_that_exists
    TASKS_TEST = [
        Task(instruction="Hi.", actions=[Action(name="think", kwargs={"thought": ""})], outputs=[])
    ]
    """
    project.write(f"{retail}/tasks_test.py", listing.replace("Task(", "Task(gt_db_hash='0', "))
    done = project.run(sys.executable, "tau/prepare.py", "source")
    assert (done.status, "does not give its gt_db_hash" in done.stderr) == (1, True)
    assert len(open_pack(project.root / "tau").tasks) == 6
    project.write(f"{retail}/tasks_test.py", listing)
    done = project.run(sys.executable, "tau/prepare.py", "source")
    assert (done.status, "not the database of commit" in done.stderr) == (0, True)
    assert open_pack(project.root / "tau").tasks["0"].instruction == "Hi."


@pytest.fixture(scope="module")
def real(tmp_path_factory, shared_data):
    project = Project(tmp_path_factory.mktemp("tau"))
    done = project.run(sys.executable, TAU / "prepare.py", shared_data("tau"), "--out", "tau")
    assert (done.status, done.stderr) == (0, "")
    assert "115 tasks; 115 reference hashes were given, and all match" in done.stdout
    return project


@pytest.mark.peers
def test_the_recorded_runs_get_their_recorded_rewards(real, shared_data):
    file = shared_data("tau/runs.jsonl")
    assert real.coral("pack", "grade", "tau", file, "-n", "2").status == 1
    runs, results = read_lines(file), real.report()["results"]
    assert len(runs) == 40
    for run, result in zip(runs, results, strict=True):
        assert result["score"] == result["pack_run"]["score"] == run["recorded"]["reward"]
        assert result["metadata"]["database_hash"] == run["replayed"]["final_db_hash"]
        labels = result["pack_run"]["failure_labels"]
        assert ("wrong_database_state" not in labels) == run["replayed"]["db_match"]
        assert ("missing_output" not in labels) == run["replayed"]["outputs_ok"]
        for step, event in zip(run["agent_actions"], result["metadata"]["events"], strict=True):
            if "503" not in (error := step.get("recorded_error", "")):
                assert error == ("" if event["ok"] else f"Error: {event['result']}")


@pytest.mark.peers
def test_doing_nothing_passes_seven_of_the_real_tasks(real):
    done = real.coral("pack", "check", "tau", "--json")
    found = json.loads(done.stdout)
    assert found["nothing_passes"] == ["10", "12", "25", "50", "57", "65", "106"]
    assert (done.status, found["reference_fails"]) == (1, {})
