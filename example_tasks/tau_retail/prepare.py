"""Import τ-bench's retail data into this pack, in place of the generated sample.

SOURCE is a checkout of sierra-research/tau-bench, or a folder with db.json and tasks_test.json.
`python sample.py` brings the sample back.

Example:
  python prepare.py ~/tau-bench --out ~/tau_retail
"""

import argparse
import ast
import json
import shutil
import sys
import tempfile
from pathlib import Path

from records import KEYS, database_hash

from pytest_coral.errors import CoralError
from pytest_coral.packs.load import open_pack
from pytest_coral.packs.run import Run
from pytest_coral.prepare.install import uninterrupted

HERE = Path(__file__).resolve().parent
UNTOUCHED_HASH = "5a4b2cb59f4d12dea7e4adff24a7f8fada510ead49372ea4a729a82bbb5f49b5"
"""Of the database at the commit that task.yaml records."""
TRANSFER = "transfer_to_human_agents"
WRITES = (
    *("cancel_pending_order", "exchange_delivered_order_items", "modify_pending_order_address"),
    *("modify_pending_order_items", "modify_pending_order_payment", "modify_user_address"),
    "return_delivered_order_items",
)
READS = (
    *("calculate", "find_user_id_by_email", "find_user_id_by_name_zip", "get_order_details"),
    *("get_product_details", "get_user_details", "list_all_product_types", "think"),
)


def read_json(path):
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise CoralError(f"{path} is not valid JSON: {error}. Fetch it again.") from None


def read_source(source):
    """Return the database and the test tasks."""
    if (source / "db.json").exists():
        return read_json(source / "db.json"), read_json(source / "tasks_test.json")
    retail = source / "tau_bench" / "envs" / "retail"
    if not retail.is_dir():
        raise CoralError(
            f"{source} has neither db.json nor tau_bench/envs/retail. Name a checkout of "
            "sierra-research/tau-bench, or a folder with db.json and tasks_test.json."
        )
    database = {table: read_json(retail / "data" / f"{table}.json") for table in KEYS}
    module = ast.parse((retail / "tasks_test.py").read_bytes())
    listing = next(node.value for node in module.body if isinstance(node, ast.Assign))
    return database, [{"task_id": n, **task} for n, task in enumerate(as_data(listing))]


def as_data(node):
    """Read `Task(...)` and `Action(...)` as dicts, without running the checkout's code."""
    if isinstance(node, ast.Call):
        return {keyword.arg: as_data(keyword.value) for keyword in node.keywords}
    return list(map(as_data, node.elts)) if isinstance(node, ast.List) else ast.literal_eval(node)


def pack_task(task, snapshot_id):
    steps = [{"action": step["name"], "arguments": step["kwargs"]} for step in task["actions"]]
    if task["outputs"]:
        steps.append({"action": "respond", "arguments": {"content": " ".join(task["outputs"])}})
    writes = sum(step["action"] in WRITES for step in steps)
    return {
        "task_id": str(task["task_id"]),
        "snapshot_id": snapshot_id,
        "instruction": task["instruction"],
        "allowed_actions": [*READS, *WRITES, TRANSFER],
        # τ-bench has no difficulties or outcomes. These two count the reference's writes.
        "difficulty": "easy" if writes < 2 else "medium" if writes == 2 else "hard",
        "expected_outcome": "change_records" if writes else "leave_records",
        "expected_state": [
            {
                "kind": "message",
                "role": "user",
                "contains": output,
                "without": ",",
                "label": "missing_output",
            }
            for output in task["outputs"]
        ],
        "reference": sorted(steps, key=lambda step: step["action"] == TRANSFER),
        "metadata": {key: task[key] for key in ("gt_db_hash", "generated") if key in task},
    }


def write_data(folder, snapshot_id, database, tasks):
    tables = {
        table: [{key: name, **row} for name, row in database[table].items()]
        for table, key in KEYS.items()
    }
    files = {
        "snapshots.jsonl": [{"snapshot_id": snapshot_id, "tables": tables}],
        "tasks.jsonl": [pack_task(task, snapshot_id) for task in tasks],
    }
    for name, lines in files.items():
        (folder / name).write_text("".join(json.dumps(line) + "\n" for line in lines))


def verify(folder):
    """Replay each reference, and hold the database against the hash that τ-bench gave it."""
    pack = open_pack(folder)
    tasks = list(pack.tasks.values())
    with Run(pack, tasks[0]) as run:
        if database_hash(run.world) != UNTOUCHED_HASH:
            print("Warning: this is not the database of commit 59a200c.", file=sys.stderr)
    hashed = [task for task in tasks if "gt_db_hash" in task.metadata]
    for task in hashed:
        with Run(pack, task) as run:
            run.play(task.reference)
            if database_hash(run.world) != task.metadata["gt_db_hash"]:
                raise CoralError(
                    f"The reference of task {task.task_id} does not give its gt_db_hash. "
                    "Use a database and tasks of the same version."
                )
    return f"{len(tasks)} tasks; {len(hashed)} reference hashes were given, and all match"


def prepare(source, out):
    """Nothing is replaced until the whole import has been checked."""
    if out.resolve() != HERE and out.exists() and any(out.iterdir()):
        raise CoralError(f"{out} is not empty. Name a new folder.")
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, "pack")
        shutil.copytree(HERE, draft, ignore=shutil.ignore_patterns(".*", "__pycache__"))
        try:
            write_data(draft, "retail", *read_source(source))
        except (LookupError, TypeError, AttributeError, SyntaxError, ValueError) as error:
            raise CoralError(
                f"{source} is not laid out as τ-bench's retail data is ({error!r}). "
                "The data of τ²-bench cannot be used here."
            ) from None
        summary = verify(draft)
        if (source / "LICENSE").exists():
            shutil.copyfile(source / "LICENSE", draft / "LICENSE.tau-bench")
        with uninterrupted():
            shutil.copytree(draft, out, dirs_exist_ok=True)
    print(f"Imported into {out}: {summary}.")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source", metavar="SOURCE", type=Path)
    parser.add_argument("--out", type=Path, default=HERE, help="write a copy of the pack here")
    args = parser.parse_args()
    try:
        prepare(args.source, args.out)
    except (CoralError, OSError) as error:
        sys.exit(f"prepare.py: {error}")


if __name__ == "__main__":
    main()
