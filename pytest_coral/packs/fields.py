"""A value in one of a pack's files, which knows where it stands and so can say what is wrong."""

from __future__ import annotations

import json
import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from pytest_coral.errors import InvalidTaskError, nearest
from pytest_coral.packs.jsonl import flaw
from pytest_coral.tasks.document import Document


@dataclass(slots=True)
class Field:
    """`value` is None where the key is absent, so a null and a missing key mean the same."""

    document: Document
    value: Any
    keys: tuple[Any, ...] = ()

    @classmethod
    def root(cls, document: Document) -> Field:
        return cls(document, document.data)

    def __getitem__(self, key: Any) -> Field:
        value = self.value[key] if isinstance(self.value, list) else (self.value or {}).get(key)
        return Field(self.document, value, (*self.keys, key))

    @property
    def given(self) -> bool:
        return self.value is not None

    @property
    def _is_whole(self) -> bool:
        """Data frames write 3 as 3.0."""
        return type(self.value) is int or (type(self.value) is float and self.value.is_integer())

    def error(self, message: str) -> InvalidTaskError:
        """An error to raise, as "path:line: keys: message"."""
        name = "".join(f"[{k}]" if isinstance(k, int) else f".{k}" for k in self.keys).lstrip(".")
        return self.document.error(self.keys, f"{name}: {message}" if name else message)

    def expected(self, what: str) -> InvalidTaskError:
        found = json.dumps(self.value, default=str) if self.given else "nothing"
        return self.error(f"expected {what}, found {found[:60]}.")

    def mapping(self, known: Collection[str] | None = None) -> dict[str, Field]:
        """The entries of an object, which may be absent. Only the `known` keys are admitted."""
        if not isinstance(self.value, dict | None):
            raise self.expected("an object with named values")
        for key in self.value or ():
            if not isinstance(key, str):
                raise self.error(f"the key {key!r} is not text. Put it in quotes.")
            if known is not None and key not in known:
                raise self[key].unknown("key", key, known)
        return {key: self[key] for key in self.value or ()}

    def entries(self) -> list[Field]:
        """The entries of a list, which may be absent."""
        if not isinstance(self.value, list | None):
            raise self.expected("a list")
        return [self[index] for index in range(len(self.value or ()))]

    def data(self) -> Any:
        """The value, whatever its type, provided that a table and a report can hold it."""
        if problem := flaw(self.value):
            raise self.error(f"this holds {problem}, which cannot be stored. Change that value.")
        return self.value

    def text(self, default: str | None = None) -> str:
        if not self.given and default is not None:
            return default
        if not isinstance(self.value, str) or not self.value.strip():
            raise self.expected("text")
        return str(self.data())

    def identifier(self) -> str:
        """Text, or a whole number as text: other harnesses number their tasks."""
        return str(int(self.value)) if self._is_whole else self.text().strip()

    def one_of(self, what: str, known: Collection[str]) -> str:
        if (name := self.identifier()) not in known:
            raise self.unknown(what, name, known)
        return name

    def unknown(self, what: str, name: str, known: Collection[str]) -> InvalidTaskError:
        choices = ", ".join(list(known)[:12]) + (", ..." if len(known) > 12 else "")
        hint = nearest(name, known) or (f" Use one of: {choices}." if known else " Declare it.")
        return self.error(f"unknown {what} {name!r}.{hint}")

    def flag(self, default: bool = False) -> bool:
        if not isinstance(self.value, bool | None):
            raise self.expected("true or false")
        return default if self.value is None else self.value

    def count(self, default: int) -> int:
        if self.given and not (self._is_whole and self.value >= 1):
            raise self.expected("a whole number above 0")
        return int(self.value or default)

    def weight(self) -> float:
        if self.given and (type(self.value) not in (int, float) or not 0 < self.value < math.inf):
            raise self.expected("a number above 0")
        weight: float = self.data() or 1
        return weight
