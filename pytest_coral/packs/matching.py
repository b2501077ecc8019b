"""Patterns, with which a rule picks out rows, messages and events."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pytest_coral.packs.actions import Action
from pytest_coral.packs.fields import Field
from pytest_coral.packs.schemas import fits
from pytest_coral.packs.tables import Table
from pytest_coral.packs.world import Event

Test = Callable[[Any], bool]

_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "$at_least": lambda value, bound: value >= bound,
    "$at_most": lambda value, bound: value <= bound,
}
_OPERATORS = ("$in", "$not", "$contains", *_ORDERINGS)


def parse_test(field: Field, possible: Test = lambda value: True) -> Test:
    """Read a value to be equal to, or an object of operators, all of which must hold.

    A value that is not `possible` is an error: a rule that forbade it could never fail.
    """
    wanted = field.data()
    if isinstance(wanted, dict) and any(key.startswith("$") for key in wanted):
        operators = field.mapping(_OPERATORS).items()
        tests = [_parse_operator(name, operand, possible) for name, operand in operators]
        return lambda value: all(test(value) for test in tests)
    if not possible(wanted):
        raise field.error(f"the value here can never be {wanted!r}. Check its type and spelling.")
    return lambda value: bool(value == wanted)


def _parse_operator(name: str, operand: Field, possible: Test) -> Test:
    if name == "$not":
        test = parse_test(operand, possible)
        return lambda value: not test(value)
    if name == "$in":
        if not (options := [parse_test(entry, possible) for entry in operand.entries()]):
            raise operand.expected("a list of values")
        return lambda value: any(option(value) for option in options)
    if name == "$contains":
        return lambda value: _contains(value, operand.value)
    if type(operand.value) not in (str, int, float) or not possible(operand.value):
        raise operand.expected("a number or text, of the type that it is compared with")
    kinds = (str,) if isinstance(operand.value, str) else (int, float)
    return lambda value: type(value) in kinds and _ORDERINGS[name](value, operand.value)


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, str):
        return str(part).lower() in whole.lower()
    return isinstance(whole, list) and part in whole


@dataclass(frozen=True)
class Pattern:
    """A test for each of some names. With none, it matches every row."""

    tests: dict[str, Test]

    def __call__(self, values: Mapping[str, Any] | None) -> bool:
        return values is not None and all(test(values.get(n)) for n, test in self.tests.items())


def parse_where(field: Field, table: Table) -> Pattern:
    def test(column: str, wanted: Field) -> Test:
        if column not in table.columns:
            raise wanted.unknown("column", column, table.columns)
        return parse_test(wanted, lambda value: table.holds(column, value))

    return Pattern({column: test(column, wanted) for column, wanted in field.mapping().items()})


EVENT_KEYS = ("action", "arguments", "ok", "refused")


def parse_event(
    field: Field, actions: dict[str, Action], ok: bool | None
) -> Callable[[Event], bool]:
    """Read `{action, arguments, ok, refused}`, or an action's name. `ok` is that key's default."""
    named = field if isinstance(field.value, str) else field["action"]
    action = actions[named.one_of("action", actions)] if named.given else None
    if named is field:
        field = Field(field.document, None, field.keys)
    if not (action or field["refused"].given or field["ok"].given):
        raise named.expected("the name of an action")
    arguments = _parse_arguments(field["arguments"], action)
    tests = {"action": action.name} if action else {}
    flags: dict[str, Any] = {} if ok is None or field["refused"].given else {"ok": ok}
    flags |= {key: field[key].flag() for key in ("ok", "refused") if field[key].given}

    def matches(event: Event) -> bool:
        values = event.arguments if isinstance(event.arguments, dict) else {}
        return all(getattr(event, k) == v for k, v in (tests | flags).items()) and arguments(values)

    return matches


def _parse_arguments(field: Field, action: Action | None) -> Pattern:
    known = action.parameters["properties"] if action else {}

    def test(name: str, wanted: Field) -> Test:
        if name not in known:
            raise wanted.unknown("argument", name, known)
        return parse_test(wanted, lambda value: value is None or fits(value, known[name]))

    return Pattern({name: test(name, wanted) for name, wanted in field.mapping().items()})
