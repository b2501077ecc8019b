"""Patterns, with which a rule picks out rows, messages and events.

A pattern is a value to be equal to, or an object of operators, all of which must hold.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeGuard

from msgspec import field

from pytest_coral.formats.packs.actions import Action
from pytest_coral.formats.packs.fields import Field, Identifier, Object
from pytest_coral.formats.packs.schemas import fits
from pytest_coral.formats.packs.tables import TableSchema
from pytest_coral.formats.packs.world import ToolEvent
from pytest_coral.tasks.validation import Record


def matches(value: object, pattern: object) -> bool:
    if _has_operators(pattern):
        return all(_OPERATORS[name](value, operand) for name, operand in pattern.items())
    return value == pattern


def all_match(values: Mapping[str, object] | None, patterns: Mapping[str, object]) -> bool:
    """Whether each named value fits its pattern. With no patterns, every row matches."""
    if values is None:
        return False
    return all(matches(values.get(name), pattern) for name, pattern in patterns.items())


def _has_operators(pattern: object) -> TypeGuard[dict[str, object]]:
    return isinstance(pattern, dict) and any(key.startswith("$") for key in pattern)


def _contains(whole: object, part: object) -> bool:
    if isinstance(whole, str):
        return str(part).lower() in whole.lower()
    return isinstance(whole, list) and part in whole


def _comparable(value: object, bound: object) -> bool:
    return type(value) in ((str,) if isinstance(bound, str) else (int, float))


_OPERATORS: dict[str, Callable[[object, Any], bool]] = {
    "$in": lambda value, options: any(matches(value, option) for option in options),
    "$not": lambda value, pattern: not matches(value, pattern),
    "$contains": _contains,
    "$at_least": lambda value, bound: _comparable(value, bound) and value >= bound,
    "$at_most": lambda value, bound: _comparable(value, bound) and value <= bound,
}


def check_pattern(pattern: Field, possible: Callable[[object], bool]) -> None:
    """A value that is not `possible` is an error: a rule that forbade it could never fail."""
    pattern.check_storable()
    if not _has_operators(pattern.value):
        if not possible(pattern.value):
            raise pattern.error(
                f"the value here can never be {pattern.value!r}. Check its type and spelling."
            )
        return
    for name, operand in pattern.mapping().items():
        if name not in _OPERATORS:
            raise operand.unknown("key", name, _OPERATORS)
        if name == "$not":
            check_pattern(operand, possible)
        elif name == "$in":
            if not operand.entries():
                raise operand.expected("a list of values")
            for option in operand.entries():
                check_pattern(option, possible)
        elif name != "$contains" and not (
            type(operand.value) in (str, int, float) and possible(operand.value)
        ):
            raise operand.expected("a number or text, of the type that it is compared with")


def check_columns(patterns: Field, table: TableSchema) -> None:
    for column, pattern in patterns.mapping().items():
        if column not in table.columns:
            raise pattern.unknown("column", column, table.columns)
        check_pattern(pattern, partial(table.holds, column))


class EventPattern(Record):
    action: Identifier | None = None
    arguments: Object = field(default_factory=dict)
    ok: bool | None = None
    refused: bool | None = None

    def matches(self, event: ToolEvent, *, must_succeed: bool) -> bool:
        """`must_succeed` applies where the pattern has neither `ok` nor `refused`."""
        if must_succeed and self.ok is None and self.refused is None and not event.ok:
            return False
        arguments = event.arguments if isinstance(event.arguments, dict) else {}
        return (
            self.action in (None, event.action)
            and self.ok in (None, event.ok)
            and self.refused in (None, event.refused)
            and all_match(arguments, self.arguments)
        )


def check_event(pattern: Field, actions: dict[str, Action]) -> None:
    """Check the keys of an EventPattern, or an action's name alone."""
    name = pattern if isinstance(pattern.value, str) else pattern["action"]
    if not (name.given or pattern["refused"].given or pattern["ok"].given):
        raise name.expected("the name of an action")
    known = actions[name.one_of("action", actions)].parameters["properties"] if name.given else {}
    for argument, wanted in pattern["arguments"].mapping().items():
        if argument not in known:
            raise wanted.unknown("argument", argument, known)
        check_pattern(wanted, partial(fits, schema={"anyOf": [known[argument], {"type": "null"}]}))
