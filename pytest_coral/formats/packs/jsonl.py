"""Strict JSON, and files that hold one value a line."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator
from pathlib import Path

from pytest_coral.errors import InvalidTaskError
from pytest_coral.tasks.document import Document

MAX_DEPTH = 50


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key {next(k for k in keys if keys.count(k) > 1)!r} is repeated")
    return mapping


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number


_DECODER = json.JSONDecoder(
    object_pairs_hook=_without_repeats, parse_float=_finite, parse_constant=_finite
)


def parse(text: str) -> object:
    """Parse JSON, or raise ValueError. Repeated keys and NaN, which Python allows, are refused."""
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError("its values are nested too deeply") from None


def canonical(value: object) -> str:
    """One spelling for each value, whatever the order of its keys. 60 and 60.0 stay apart."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)


def why_unstorable(value: object, depth: int = 0) -> str | None:
    """Say why a value is not JSON data that SQLite and UTF-8 can hold, if it is not."""
    if isinstance(value, str):
        broken = not value.isascii() and any("\ud800" <= letter <= "\udfff" for letter in value)
        return "text with half of a surrogate pair" if broken else None
    if isinstance(value, int):
        return None if -(2**63) <= value < 2**63 else "an integer beyond 64 bits"
    if isinstance(value, float):
        return None if math.isfinite(value) else "a number that is not finite"
    if not isinstance(value, dict | list | tuple):
        return None if value is None else f"a value of the type {type(value).__name__}"
    if depth >= MAX_DEPTH:
        return f"values nested over {MAX_DEPTH} deep"
    if isinstance(value, dict):
        if not set(map(type, value)) <= {str}:
            return "a key that is not text"
        value = ["".join(value), *value.values()]
    for part in value:
        # Nearly all of a pack is ASCII text, and skipping it here halves the time to load.
        if type(part) is str and part.isascii():
            continue
        if found := why_unstorable(part, depth + 1):
            return found
    return None


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank. Only a newline ends one: JSON text may hold U+2028."""
    for number, line in enumerate(text.split("\n"), 1):
        # Files that were joined with `cat` have a byte order mark at the start of each part.
        if line := line.lstrip("\ufeff").strip():
            yield number, line


def parse_line(path: Path, number: int, line: str, *, strict: bool = True) -> Document:
    """One line as a document, every value of which is reported at that line.

    A recorded run is not `strict`: a NaN that its agent sent must fail only that one call.
    """
    try:
        return Document(path, parse(line) if strict else json.loads(line), {(): number})
    except (ValueError, RecursionError) as error:
        problem = str(error)
        if isinstance(error, json.JSONDecodeError):
            problem = f"{error.msg.removesuffix(' at').lower()} at column {error.colno}"
        raise InvalidTaskError(
            f"{path}:{number}: this line is not valid JSON: {problem}. "
            "Each line must hold one whole JSON object."
        ) from None


def dumps(values: Iterable[object]) -> str:
    """The text of a JSONL file."""
    return "".join(json.dumps(value, allow_nan=False) + "\n" for value in values)
