"""An action's arguments are checked as JSON Schema does, and arrive as the hints say."""

import json

import pytest

from pytest_coral.formats.packs.load import open_pack
from pytest_coral.formats.packs.model import Call
from pytest_coral.packs.run import Run
from tests.packs.packs import ACTIONS, line, rule, write_lines, write_pack


@pytest.mark.parametrize(
    ("hint", "sent", "received"),
    [
        ("int", "40.0", "40"),
        ("int", "4e1", "40"),
        ("int | None", "40.0", "40"),
        ("list[int]", "[1.0, 2]", "[1, 2]"),
        ("dict[str, list[int] | str]", '{"a": [1.0]}', "{'a': [1]}"),
        ("Literal[1, 2]", "2.0", "2"),
        ("float", "40.0", "40.0"),
        ("int | float", "40.0", "40.0"),
        ("Any", "40.0", "40.0"),
        ("int", "40.5", None),
        ("int", "true", None),
        ("int", "1e300", None),
        ("bool", "1.0", None),
        ("Literal[1, 2]", "3.0", None),
    ],
)
def test_a_whole_number_fits_an_integer(project, hint, sent, received):
    folder = write_pack(project.root / "p", [line(allowed_actions=["echo"])])
    project.write("p/actions.py", f"{ACTIONS}@action\ndef echo(world, x: {hint}): return repr(x)")
    pack = open_pack(folder)
    with Run(pack, pack.tasks["t1"]) as run:
        event = run.step(Call("echo", f'{{"x": {sent}}}'))
    assert event.arguments == {"x": json.loads(sent)}
    if received:
        assert (event.ok, event.result) == (True, received)
    else:
        assert not event.ok
        assert "must fit the schema" in event.result


def test_an_integer_column_takes_a_whole_number(project):
    wanted = rule("row_exists", table="notes", where={"number": 40.0})
    folder = write_pack(project.root / "p", [line("t1", wanted)])
    snapshot = {"snapshot_id": "s", "tables": {"notes": [{"number": 40.0}]}}
    write_lines(folder / "snapshots.jsonl", [snapshot])
    pack = open_pack(folder)
    with Run(pack, pack.tasks["t1"]) as run:
        assert repr(run.world.find("notes")) == "[{'number': 40, 'text': None}]"
        assert run.assess().score == 1
