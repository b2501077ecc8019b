"""The types of value in a pack's files, and a value's place, for checks against other files."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Annotated, TypeVar

from msgspec import Meta

from pytest_coral.errors import InvalidTaskError, nearest
from pytest_coral.formats.packs.jsonl import why_unstorable
from pytest_coral.tasks import validation
from pytest_coral.tasks.document import Document, Keys
from pytest_coral.tasks.validation import Expected, Mismatch, accepts

T = TypeVar("T")


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(value)
    if not value.isascii() and (problem := why_unstorable(value)):
        raise Expected(f"something other than {problem}")
    return value


def whole(value: object) -> object:
    """Data frames write 3 as 3.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def identifier(value: object) -> str:
    """Text, or a whole number as text: other harnesses number their tasks."""
    value = whole(value)
    return str(value) if type(value) is int else _text(value).strip()


def _weight(value: object) -> object:
    if not isinstance(value, int | float) or not 0 < value < math.inf or why_unstorable(value):
        raise ValueError(value)
    return value


Text = Annotated[str, accepts("text", _text)]
Identifier = Annotated[str, accepts("text", identifier)]
Count = Annotated[int, Meta(ge=1), accepts("a whole number above 0", whole)]
Weight = Annotated[int | float, accepts("a number above 0", _weight)]
Object = Annotated[dict[str, object], accepts("an object with named values")]


@dataclass(slots=True)
class Field:
    """`value` is None where the key is absent, so a null and a missing key mean the same."""

    document: Document
    value: object
    keys: Keys = ()

    @classmethod
    def root(cls, document: Document) -> Field:
        return cls(document, document.data)

    def __getitem__(self, key: str) -> Field:
        value = self.value.get(key) if isinstance(self.value, dict) else None
        return Field(self.document, value, (*self.keys, key))

    @property
    def given(self) -> bool:
        return self.value is not None

    def read(self, record: type[T]) -> T:
        """This object as the record that declares it."""
        if not isinstance(self.value, dict):
            raise self.expected("an object with named values")
        try:
            return validation.read(self.value, record, self.keys)
        except Mismatch as mismatch:
            place = Field(self.document, mismatch.found, mismatch.keys)
            if mismatch.problem == "unknown":
                raise place.unknown("key", str(place.keys[-1]), mismatch.names) from None
            raise place.expected(mismatch.expected) from None

    def mapping(self) -> dict[str, Field]:
        """The entries of an object, which may be absent."""
        if not isinstance(self.value, dict | None):
            raise self.expected("an object with named values")
        for key in self.value or ():
            if not isinstance(key, str):
                raise self.error(f"the key {key!r} is not text. Put it in quotes.")
        return {key: self[key] for key in self.value or ()}

    def entries(self) -> list[Field]:
        """The entries of a list, which may be absent."""
        if not isinstance(self.value, list | None):
            raise self.expected("a list")
        items = enumerate(self.value or ())
        return [Field(self.document, item, (*self.keys, index)) for index, item in items]

    def check_storable(self) -> None:
        """Raise unless a table and a report can hold the value."""
        if problem := why_unstorable(self.value):
            raise self.error(f"this holds {problem}, which cannot be stored. Change that value.")

    def text(self, parse: Callable[[object], str] = _text) -> str:
        try:
            return parse(self.value)
        except ValueError:
            raise self.expected("text") from None

    def identifier(self) -> str:
        return self.text(identifier)

    def one_of(self, what: str, known: Collection[str]) -> str:
        if (name := self.identifier()) not in known:
            raise self.unknown(what, name, known)
        return name

    def error(self, message: str) -> InvalidTaskError:
        """An error to raise, as "path:line: keys: message"."""
        name = validation.dotted(self.keys)
        return self.document.error(self.keys, f"{name}: {message}" if name else message)

    def expected(self, what: str) -> InvalidTaskError:
        found = json.dumps(self.value, default=str) if self.given else "nothing"
        return self.error(f"expected {what}, found {found[:60]}.")

    def unknown(self, what: str, name: str, known: Collection[str]) -> InvalidTaskError:
        choices = ", ".join(list(known)[:12])
        if len(known) > 12:
            choices += ", ..."
        advice = f" Use one of: {choices}." if known else " Declare it."
        hint = nearest(name, known) or advice
        return self.error(f"unknown {what} {name!r}.{hint}")
