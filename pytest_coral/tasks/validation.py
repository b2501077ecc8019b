"""Check parsed YAML or JSON against a record's declaration.

A declaration is a class that msgspec understands: a `Struct`, a dataclass or a `TypedDict`.
msgspec checks the data and builds the record. This module adds what a person needs: other
spellings of a value (`2m` for 120), and the keys that lead to a fault, which give its line.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

import msgspec
from msgspec import inspect

from pytest_coral.errors import nearest
from pytest_coral.tasks.document import Keys

T = TypeVar("T")

_WORDS: dict[type, str] = {
    inspect.StrType: "text",
    inspect.IntType: "a whole number",
    inspect.FloatType: "a number",
    inspect.BoolType: "true or false",
    inspect.ListType: "a list",
    inspect.NoneType: "null",
}
_RECORDS = (inspect.StructType, inspect.DataclassType, inspect.TypedDictType)
_PATH_IN_MESSAGE = re.compile(r"`\$([^`]*)`$")  # msgspec ends with "at `$.results[3].score`".
_STEP = re.compile(r"\.(\w+)|\[(\d+)\]")


class Record(msgspec.Struct, forbid_unknown_fields=True):
    """The base of a record that people write, in which an unknown key is a mistake."""


def accepts(
    expected: str, parse: Callable[[object], object] | None = None, **schema: object
) -> msgspec.Meta:
    """An annotation that says what a value must be, in words that complete "must be ...".

    `parse` turns what was written into the annotated type, or raises ValueError. The keywords
    go into the JSON Schema.
    """
    extra = {"expected": expected, "schema": schema}
    return msgspec.Meta(extra={**extra, "parse": parse} if parse else extra)


class Expected(ValueError):
    """A `parse` function raises this to give more exact words than its annotation has."""


@dataclass
class Mismatch(Exception):
    """Where data departs from its declaration. Each reader words this for its own kind of file."""

    problem: Literal["wrong", "missing", "unknown"]
    keys: Keys
    found: object = None
    expected: str = ""
    names: Sequence[str] = ()
    """For an unknown key, the valid ones."""

    @property
    def hint(self) -> str:
        """The valid key that is nearest to an unknown one, else all of them."""
        close = nearest(str(self.keys[-1]).lower(), self.names)
        return close or f" The keys here are: {', '.join(self.names)}."


def dotted(keys: Keys) -> str:
    """Keys as one name, such as `results[3].score`."""
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")


def read(data: object, record: type[T], keys: Keys = ()) -> T:
    """Build a record from what a person wrote under `keys`, or raise Mismatch."""
    return convert(Respeller().respell(data, record, keys), record, keys)


def convert(data: object, record: type[T], keys: Keys = ()) -> T:
    """Build a record from data that is in its standard spelling, or raise Mismatch."""
    try:
        return msgspec.convert(data, record)
    except msgspec.ValidationError as error:
        path = _PATH_IN_MESSAGE.search(str(error))
        found = _STEP.findall(path[1]) if path else []
        steps = [name or int(index) for name, index in found]
        raise _mismatch(data, record, keys, steps) from None
    except UnicodeEncodeError as error:  # Text with a lone surrogate, for which it gives no path.
        text = error.object
        raise _mismatch(data, record, keys, find(data, lambda value: value is text) or ()) from None


def find(data: object, wanted: Callable[[object], bool]) -> Keys | None:
    """The keys that lead to the first such value."""
    if wanted(data):
        return ()
    if isinstance(data, dict | list):
        for key, part in data.items() if isinstance(data, dict) else enumerate(data):
            if (below := find(part, wanted)) is not None:
                return (key, *below)
    return None


@dataclass
class Respeller:
    """Puts data into its standard spelling. A key with no value counts as not written."""

    spellings: Mapping[Keys, str] = field(default_factory=dict)
    """Text to parse in place of YAML's guesses, by which `1.10` is 1.1 and `060` is 48."""
    ignored: list[Mismatch] = field(default_factory=list)
    """The unknown keys that were dropped from records that allow them."""

    def respell(self, data: object, record: type, keys: Keys = ()) -> object:
        return self._value(data, shape_of(record), keys)

    def _value(self, value: object, shape: Shape, keys: Keys) -> object:
        if shape.parse:
            try:
                return shape.parse(self._as_typed(value, keys) if self.spellings else value)
            except Expected as error:
                raise Mismatch("wrong", keys, value, str(error)) from None
            except ValueError:
                raise Mismatch("wrong", keys, value, shape.expected) from None
        if shape.fields and isinstance(value, dict):
            return dict(self._entries(value, shape, keys))
        if shape.item and isinstance(value, list):
            return [self._value(item, shape.item, (*keys, n)) for n, item in enumerate(value)]
        return value

    def _entries(
        self, data: dict[str, object], shape: Shape, keys: Keys
    ) -> Iterator[tuple[str, object]]:
        for name, value in data.items():
            if name not in shape.fields:
                unknown = Mismatch("unknown", (*keys, name), value, names=list(shape.fields))
                if shape.forbids_unknown:
                    raise unknown
                self.ignored.append(unknown)
            elif value is not None:
                yield name, self._value(value, shape.fields[name], (*keys, name))

    def _as_typed(self, value: object, keys: Keys) -> object:
        if isinstance(value, list):
            return [self._as_typed(item, (*keys, n)) for n, item in enumerate(value)]
        return self.spellings.get(keys, value)


class Shape:
    """What msgspec knows of a type, with its unions and annotations taken apart."""

    def __init__(self, info: inspect.Type) -> None:
        self.parse: Callable[[object], object] | None = None
        self.schema: dict[str, object] = {}
        self.record: type | None = None
        self.fields: dict[str, Shape] = {}
        self.required: list[str] = []
        self.forbids_unknown = False
        self.item: Shape | None = None
        self.expected = self._add(info)

    def _add(self, info: inspect.Type) -> str:
        """Take in one part of the type, and return the words for it."""
        if isinstance(info, inspect.Metadata):
            words, extra = self._add(info.type), info.extra or {}
            self.parse = extra.get("parse", self.parse)
            self.schema |= extra.get("schema", {})
            return str(extra.get("expected") or words)
        if isinstance(info, inspect.UnionType):
            options = dict.fromkeys(map(self._add, info.types))
            if self.parse:  # In what people write, null only means "not written".
                options.pop("null", None)
            return " or ".join(options)
        if isinstance(info, inspect.LiteralType):
            return f"one of {', '.join(map(str, info.values))}"
        if isinstance(info, inspect.ListType):
            self.item = Shape(info.item_type)
        if isinstance(info, inspect.DictType):
            self.item = Shape(info.value_type)
            if not isinstance(info.value_type, inspect.CustomType | inspect.AnyType):
                return f"a mapping in which each value is {self.item.expected}"
        if isinstance(info, _RECORDS):
            self.record = info.cls
            self.fields = {each.encode_name: Shape(each.type) for each in info.fields}
            self.required = [each.encode_name for each in info.fields if each.required]
            self.forbids_unknown = getattr(info, "forbid_unknown_fields", False)
        return _WORDS.get(type(info), "a mapping")

    def dotted_keys(self) -> Iterator[str]:
        """Every key of a record and of the records in it, such as `grader.limits.memory`."""
        for name, inner in self.fields.items():
            yield name
            yield from (f"{name}.{key}" for key in inner.dotted_keys())


@functools.cache
def shape_of(record: type) -> Shape:
    return Shape(inspect.type_info(record))


def _mismatch(value: object, record: type, keys: Keys, steps: Sequence[object]) -> Mismatch:
    """Follow the steps to the value that msgspec refused, and say what should be there."""
    shape = shape_of(record)
    for step in steps:
        if isinstance(value, dict) and isinstance(step, str) and step in shape.fields:
            value, shape = value[step], shape.fields[step]
        elif isinstance(value, list) and isinstance(step, int) and shape.item:
            value, shape = value[step], shape.item
        else:
            break
        keys = (*keys, step)
    if isinstance(value, dict):
        for name in shape.required:
            if name not in value:
                return Mismatch("missing", (*keys, name), None, shape.fields[name].expected)
    return Mismatch("wrong", keys, value, shape.expected)
