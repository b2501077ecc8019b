"""Helpers that write small packs, and that change the lines of one."""

import json
import shutil

import yaml

from tests.project import EXAMPLES

GATED = EXAMPLES / "gated_release"
TAU = EXAMPLES / "tau_retail"

ACTIONS = '''
from typing import Annotated, Any, Literal
from pytest_coral.packs import ActionError, action

@action
def look(world, key: Annotated[str, "Which box."]):
    """Look at a box."""
    return world.get("boxes", key)

@action
def put(world, key: str, amount: float, tags: list[str] | None = None):
    if world.get("boxes", key) is None:
        return world.insert("boxes", key=key, amount=amount, tags=tags)
    return world.update("boxes", key, amount=amount, tags=tags)

@action
def remove(world, key: str):
    world.delete("boxes", key)

@action
def sql(world, statement: str):
    return world.sql(statement)

@action
def note(world, text: Any):
    return world.insert("notes", text=text)

@action
def tell(world, role: Literal["boss", "clerk"], text: str):
    world.send(role, text)

@action
def half_done(world):
    world.update("boxes", "a", amount=99)
    world.send("boss", "half")
    raise ActionError("It cannot be finished.")

@action
def broken(world):
    return 1 / 0

@action
def secret(world):
    world.update("boxes", "a", amount=666)

@action(ends_run=True)
def leave(world):
    return "bye"
'''
ALLOWED = ["look", "put", "remove", "sql", "note", "tell", "half_done", "broken", "leave"]
BOXES = [{"key": "a", "amount": 1, "open": True, "tags": ["red"]}, {"key": "b", "amount": 2}]


def rule(kind, label="wrong", **keys):
    return {"kind": kind, "label": label, **keys}


def call(action, **arguments):
    return {"action": action, "arguments": arguments}


A_IS_FIVE = rule("row_exists", table="boxes", where={"key": "a", "amount": 5})


def line(task_id="t1", *rules, **keys):
    return {
        "task_id": task_id,
        "snapshot_id": "s",
        "instruction": "Put five in a.",
        "allowed_actions": ALLOWED,
        "difficulty": "easy",
        "expected_outcome": "done",
        "expected_state": list(rules or [A_IS_FIVE]),
        **keys,
    }


def write_lines(path, lines):
    path.write_text("".join((x if isinstance(x, str) else json.dumps(x)) + "\n" for x in lines))
    return path


def read_lines(path):
    return [json.loads(text) for text in path.read_text().splitlines()]


def write_pack(folder, lines=None, *, hooks=None, grader=None, **settings):
    """A pack of boxes. Keywords go under `pack:`."""
    (folder / "seed").mkdir(parents=True)
    (folder / "seed" / "agent.py").write_text("def run(task, tools):\n    tools.put('a', 5)\n")
    (folder / "actions.py").write_text(ACTIONS)
    write_lines(folder / "tasks.jsonl", lines or [line()])
    write_lines(folder / "snapshots.jsonl", [{"snapshot_id": "s", "tables": {"boxes": BOXES}}])
    pack = {
        "tasks": "tasks.jsonl",
        "snapshots": "snapshots.jsonl",
        "actions": "actions.py",
        "max_steps": 6,
        "roles": ["boss", "clerk"],
        "labels": {"wrong": "It is wrong.", "sloppy": "It is sloppy."},
        "tables": {
            "boxes": {"key": "text", "amount": "number", "open": "boolean", "tags": "json"},
            "notes": {"number": "integer", "text": "json"},
        },
        **settings,
    }
    if hooks:
        (folder / "hooks.py").write_text(hooks)
        pack["hooks"] = "hooks.py"
    document = {"task": {"name": "boxes"}, "grader": grader or {"timeout": 60}, "pack": pack}
    (folder / "task.yaml").write_text(yaml.safe_dump(document, sort_keys=False))
    return folder


def copy_gated(folder, edit=lambda lines: lines):
    shutil.copytree(GATED, folder)
    write_lines(folder / "tasks.jsonl", edit(read_lines(folder / "tasks.jsonl")))
    return folder
