"""The rules of an expected state. Each kind reads its keys and returns its test of a run.

A test returns None where the rule holds. Otherwise it returns the ids of the events at fault,
which are none where something was left undone.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pytest_coral.errors import nearest
from pytest_coral.packs.actions import Action
from pytest_coral.packs.fields import Field
from pytest_coral.packs.jsonl import canonical
from pytest_coral.packs.matching import EVENT_KEYS, Pattern, parse_event, parse_test, parse_where
from pytest_coral.packs.tables import Row, Table
from pytest_coral.packs.world import Change, Event, World

if TYPE_CHECKING:
    from pytest_coral.packs.run import Run

Fault = list[int] | None
RunTest = Callable[["Run"], Fault]


@dataclass(frozen=True)
class Vocabulary:
    """The names that a pack declares, against which its tasks and rules are checked."""

    tables: dict[str, Table]
    actions: dict[str, Action]
    labels: dict[str, str]
    roles: Collection[str]


@dataclass(frozen=True)
class Rule:
    kind: str
    label: str
    weight: float
    mandatory: bool
    test: RunTest


def parse_rule(field: Field, names: Vocabulary) -> Rule:
    field.mapping()
    kind = field["kind"].one_of("kind of rule", _KINDS)
    parse, keys = _KINDS[kind]
    field.mapping(("kind", "label", "weight", "mandatory", *keys))
    label = field["label"].one_of("label", names.labels)
    return Rule(
        kind, label, field["weight"].weight(), field["mandatory"].flag(), parse(field, names)
    )


def _rows(field: Field, names: Vocabulary) -> tuple[Table, Pattern]:
    table = names.tables[field["table"].one_of("table", names.tables)]
    return table, parse_where(field["where"], table)


def _changes(world: World, table: Table) -> list[Change]:
    return [c for c in world.changes if c.table == table.name and c.before != c.after]


def _row_exists(field: Field, names: Vocabulary) -> RunTest:
    table, where = _rows(field, names)
    count = field["count"].count(default=0)

    def test(run: Run) -> Fault:
        found = sum(map(where, run.world.find(table.name)))
        changes = _changes(run.world, table)
        if count and found > count:
            return [c.event_id for c in changes if where(c.after) and not where(c.before)]
        if found < (count or 1):
            return [c.event_id for c in changes if where(c.before) and not where(c.after)]
        return None

    return test


def _row_absent(field: Field, names: Vocabulary) -> RunTest:
    table, where = _rows(field, names)
    only_at_end = field["only_at_end"].flag()

    def test(run: Run) -> Fault:
        changes = _changes(run.world, table)
        made = [c.event_id for c in changes if where(c.after) and not where(c.before)]
        present = any(map(where, run.world.find(table.name)))
        return made if present or (made and not only_at_end) else None

    return test


def _table_unchanged(field: Field, names: Vocabulary) -> RunTest:
    table, where = _rows(field, names)
    exempt = parse_where(field["except"], table)

    def guarded(row: Row | None) -> bool:
        return where(row) and not (exempt.tests and exempt(row))

    def test(run: Run) -> Fault:
        changes = _changes(run.world, table)
        return [c.event_id for c in changes if guarded(c.before) or guarded(c.after)] or None

    return test


def _messages(field: Field, names: Vocabulary) -> Callable[[Run], list[int]]:
    def declared(name: Any) -> bool:
        if name not in names.roles:
            hint = nearest(str(name), names.roles) or " Add it to `pack.roles`."
            raise field["role"].error(f"unknown role {name!r}.{hint}")
        return True

    role = parse_test(field["role"], declared) if field["role"].given else None
    wanted = field["contains"].text("").lower()
    removed = str.maketrans("", "", field["without"].text(""))
    return lambda run: [
        message.event_id
        for message in run.world.messages
        if (not role or role(message.role)) and wanted in message.text.lower().translate(removed)
    ]


def _message(field: Field, names: Vocabulary) -> RunTest:
    sent = _messages(field, names)
    return lambda run: None if sent(run) else []


def _no_message(field: Field, names: Vocabulary) -> RunTest:
    sent = _messages(field, names)
    return lambda run: sent(run) or None


def _event(field: Field, names: Vocabulary) -> RunTest:
    matches = parse_event(field, names.actions, ok=True)
    return lambda run: None if any(map(matches, run.world.events)) else []


def _no_event(field: Field, names: Vocabulary) -> RunTest:
    matches = parse_event(field, names.actions, ok=None)
    return lambda run: [event.id for event in run.world.events if matches(event)] or None


def _order(field: Field, names: Vocabulary) -> RunTest:
    def side(key: str) -> Callable[[Event], bool]:
        if not isinstance(field[key].value, str):
            field[key].mapping(EVENT_KEYS)
        return parse_event(field[key], names.actions, ok=True)

    first, then = side("first"), side("then")

    def test(run: Run) -> Fault:
        events = run.world.events
        start = next((event.id for event in events if first(event)), len(events))
        return [event.id for event in events[:start] if then(event)] or None

    return test


def _reference_state(field: Field, names: Vocabulary) -> RunTest:
    chosen = [entry.one_of("table", names.tables) for entry in field["tables"].entries()]
    tables = [names.tables[name] for name in chosen or names.tables]
    ignored = {
        entry.one_of("column", [f"{t.name}.{column}" for t in tables for column in t.columns])
        for entry in field["ignore"].entries()
    }
    exact = field["exact_numbers"].flag()

    def spell(table: Table, row: Row | None) -> str | None:
        kept = {c: v for c, v in (row or {}).items() if f"{table.name}.{c}" not in ignored}
        return (row and canonical(kept if exact else _plain_numbers(kept))) or None

    def test(run: Run) -> Fault:
        with run.reference_world() as reference:
            faults = [_differences(table, run.world, reference, spell) for table in tables]
        if all(fault is None for fault in faults):
            return None
        return [event_id for fault in faults for event_id in fault or ()]

    return test


def _differences(
    table: Table, world: World, reference: World, spell: Callable[[Table, Row | None], str | None]
) -> Fault:
    """Both began alike, so only rows that either changed can differ: a table may be large."""
    own, wanted = _last_writers(table, world), _last_writers(table, reference)
    keys = own.keys() | wanted.keys()
    final = {key: spell(table, world.get(table.name, key)) for key in keys}
    expected = Counter(spell(table, reference.get(table.name, key)) for key in keys)
    found = Counter(final.values())
    if found == expected:
        return None
    return [event_id for key, event_id in own.items() if final[key] in found - expected]


def _last_writers(table: Table, world: World) -> dict[Any, int]:
    return {
        row[table.key]: change.event_id
        for change in world.changes
        if change.table == table.name
        for row in (change.before, change.after)
        if row
    }


def _plain_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain_numbers(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_plain_numbers(part) for part in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


_KINDS: dict[str, tuple[Callable[[Field, Vocabulary], RunTest], tuple[str, ...]]] = {
    "row_exists": (_row_exists, ("table", "where", "count")),
    "row_absent": (_row_absent, ("table", "where", "only_at_end")),
    "table_unchanged": (_table_unchanged, ("table", "where", "except")),
    "message": (_message, ("role", "contains", "without")),
    "no_message": (_no_message, ("role", "contains", "without")),
    "event": (_event, EVENT_KEYS),
    "no_event": (_no_event, EVENT_KEYS),
    "order": (_order, ("first", "then")),
    "reference_state": (_reference_state, ("tables", "ignore", "exact_numbers")),
}
