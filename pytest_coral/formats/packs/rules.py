"""The rules of an expected state. The class of each kind declares its keys and tests a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from msgspec import field

from pytest_coral.errors import nearest
from pytest_coral.formats.packs.actions import Action
from pytest_coral.formats.packs.fields import (
    Count,
    Field,
    Identifier,
    Object,
    Text,
    Weight,
    identifier,
    whole,
)
from pytest_coral.formats.packs.jsonl import canonical
from pytest_coral.formats.packs.matching import (
    EventPattern,
    all_match,
    check_columns,
    check_event,
    check_pattern,
    matches,
)
from pytest_coral.formats.packs.tables import Row, TableSchema
from pytest_coral.formats.packs.world import RowChange, ToolEvent, World
from pytest_coral.tasks.validation import Record, read


class RunState(Protocol):
    """A run, as far as the rules look at it."""

    world: World
    names: Vocabulary

    def reference_world(self) -> AbstractContextManager[World]: ...


Violation = list[int] | None
"""None where a rule holds. Otherwise the ids of the events at fault, which are none where
something was left undone."""


@dataclass(frozen=True)
class Vocabulary:
    """The names that a pack declares, against which its tasks and rules are checked."""

    tables: dict[str, TableSchema]
    actions: dict[str, Action]
    labels: dict[str, str]
    roles: Collection[str]


class Rule(Record, kw_only=True):
    kind: Identifier
    label: Identifier
    weight: Weight = 1
    mandatory: bool = False

    def check(self, place: Field, names: Vocabulary) -> None:
        """Raise InvalidTaskError where the rule names something that the pack lacks."""
        raise NotImplementedError

    def test(self, run: RunState) -> Violation:
        raise NotImplementedError


def parse_rule(place: Field, names: Vocabulary) -> Rule:
    place.mapping()
    rule = place.read(_KINDS[place["kind"].one_of("kind of rule", _KINDS)])
    place["label"].one_of("label", names.labels)
    rule.check(place, names)
    return rule


def rebuild_rule(data: dict[str, object]) -> Rule:
    """The rule that `parse_rule` has already accepted."""
    return read(data, _KINDS[identifier(data["kind"])])


class _RowRule(Rule):
    table: Identifier
    where: Object = field(default_factory=dict)

    def check(self, place: Field, names: Vocabulary) -> None:
        table = names.tables[place["table"].one_of("table", names.tables)]
        check_columns(place["where"], table)
        check_columns(place["except"], table)

    def _wanted(self, row: Row | None) -> bool:
        return all_match(row, self.where)

    def _found(self, run: RunState) -> int:
        return sum(map(self._wanted, run.world.find(self.table)))

    def _changes(self, run: RunState) -> list[RowChange]:
        return [c for c in run.world.changes if c.table == self.table and c.before != c.after]

    def _events(self, run: RunState, *, before: bool, after: bool) -> list[int]:
        """The events that took a row into the pattern, or out of it."""
        return [
            change.event_id
            for change in self._changes(run)
            if (self._wanted(change.before), self._wanted(change.after)) == (before, after)
        ]


class _RowExists(_RowRule):
    count: Count | None = None

    def test(self, run: RunState) -> Violation:
        found = self._found(run)
        if self.count and found > self.count:
            return self._events(run, before=False, after=True)
        if found < (self.count or 1):
            return self._events(run, before=True, after=False)
        return None


class _RowAbsent(_RowRule):
    only_at_end: bool = False

    def test(self, run: RunState) -> Violation:
        made = self._events(run, before=False, after=True)
        if self._found(run) or (made and not self.only_at_end):
            return made
        return None


class _TableUnchanged(_RowRule):
    exempt: Object = field(default_factory=dict, name="except")

    def test(self, run: RunState) -> Violation:
        def guarded(row: Row | None) -> bool:
            return self._wanted(row) and not (self.exempt and all_match(row, self.exempt))

        changes = self._changes(run)
        return [c.event_id for c in changes if guarded(c.before) or guarded(c.after)] or None


class _Message(Rule):
    role: object = None
    contains: Text = ""
    without: Text = ""

    def check(self, place: Field, names: Vocabulary) -> None:
        def declared(name: object) -> bool:
            if name not in names.roles:
                hint = nearest(str(name), names.roles) or " Add it to `pack.roles`."
                raise place["role"].error(f"unknown role {name!r}.{hint}")
            return True

        if self.role is not None:
            check_pattern(place["role"], declared)

    def test(self, run: RunState) -> Violation:
        return None if self._sent(run) else []

    def _sent(self, run: RunState) -> list[int]:
        removed = str.maketrans("", "", self.without)
        return [
            message.event_id
            for message in run.world.messages
            if (self.role is None or matches(message.role, self.role))
            and self.contains.lower() in message.text.lower().translate(removed)
        ]


class _NoMessage(_Message):
    def test(self, run: RunState) -> Violation:
        return self._sent(run) or None


class _Event(Rule):
    action: Identifier | None = None
    arguments: Object = field(default_factory=dict)
    ok: bool | None = None
    refused: bool | None = None

    def check(self, place: Field, names: Vocabulary) -> None:
        check_event(place, names.actions)

    def test(self, run: RunState) -> Violation:
        return None if self._calls(run, must_succeed=True) else []

    def _calls(self, run: RunState, *, must_succeed: bool) -> list[int]:
        pattern = EventPattern(self.action, self.arguments, self.ok, self.refused)
        return [e.id for e in run.world.events if pattern.matches(e, must_succeed=must_succeed)]


class _NoEvent(_Event):
    def test(self, run: RunState) -> Violation:
        return self._calls(run, must_succeed=False) or None


class _Order(Rule):
    first: str | EventPattern = field(default_factory=EventPattern)
    then: str | EventPattern = field(default_factory=EventPattern)

    def check(self, place: Field, names: Vocabulary) -> None:
        check_event(place["first"], names.actions)
        check_event(place["then"], names.actions)

    def test(self, run: RunState) -> Violation:
        def succeeded(event: ToolEvent, side: str | EventPattern) -> bool:
            pattern = EventPattern(side.strip()) if isinstance(side, str) else side
            return pattern.matches(event, must_succeed=True)

        events = run.world.events
        start = next((event.id for event in events if succeeded(event, self.first)), len(events))
        return [event.id for event in events[:start] if succeeded(event, self.then)] or None


class _ReferenceState(Rule):
    tables: list[Identifier] = field(default_factory=list)
    ignore: list[Identifier] = field(default_factory=list)
    exact_numbers: bool = False

    def check(self, place: Field, names: Vocabulary) -> None:
        for entry in place["tables"].entries():
            entry.one_of("table", names.tables)
        columns = [f"{t.name}.{column}" for t in self._tables(names) for column in t.columns]
        for entry in place["ignore"].entries():
            entry.one_of("column", columns)

    def test(self, run: RunState) -> Violation:
        with run.reference_world() as reference:
            tables = self._tables(run.names)
            found = [self._differences(table, run.world, reference) for table in tables]
        if all(violation is None for violation in found):
            return None
        return [event_id for violation in found for event_id in violation or ()]

    def _tables(self, names: Vocabulary) -> list[TableSchema]:
        return [names.tables[name] for name in self.tables or names.tables]

    def _differences(self, table: TableSchema, world: World, reference: World) -> Violation:
        """Both began alike, so only rows that either changed can differ: a table may be large."""
        own, wanted = _last_writers(table, world), _last_writers(table, reference)
        keys = own.keys() | wanted.keys()
        final = {key: self._as_text(table, world.get(table.name, key)) for key in keys}
        expected = Counter(self._as_text(table, reference.get(table.name, key)) for key in keys)
        found = Counter(final.values())
        if found == expected:
            return None
        return [event_id for key, event_id in own.items() if final[key] in found - expected]

    def _as_text(self, table: TableSchema, row: Row | None) -> str | None:
        if not row:
            return None
        kept = {c: value for c, value in row.items() if f"{table.name}.{c}" not in self.ignore}
        return canonical(kept if self.exact_numbers else _plain_numbers(kept))


def _last_writers(table: TableSchema, world: World) -> dict[object, int]:
    return {
        row[table.key]: change.event_id
        for change in world.changes
        if change.table == table.name
        for row in (change.before, change.after)
        if row
    }


def _plain_numbers(value: object) -> object:
    if isinstance(value, dict):
        return {key: _plain_numbers(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_plain_numbers(part) for part in value]
    return whole(value)


_KINDS: dict[str, type[Rule]] = {
    "row_exists": _RowExists,
    "row_absent": _RowAbsent,
    "table_unchanged": _TableUnchanged,
    "message": _Message,
    "no_message": _NoMessage,
    "event": _Event,
    "no_event": _NoEvent,
    "order": _Order,
    "reference_state": _ReferenceState,
}
