"""A recorded answer as a tree that can be changed, and written out again as Python source.

The host needs neither NumPy nor pandas for this: an array is a `Part` like any other.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeGuard

Fill = Mapping[type, object]
"""The value that replaces each leaf of a type. Leaves of other types are kept."""

_INTEGER = re.compile(r"-?(0|[1-9]\d{0,17})")
_FLOAT = re.compile(r"-?(\d+\.\d*|\.\d+|\d+(?=e))(e[-+]?\d{1,3})?")
_TEXT_KINDS = ("json", "lines", "fields")


@dataclass(frozen=True)
class Part:
    """A container. Its items are more parts, or None, bool, int, float, str and bytes."""

    kind: str
    """list, tuple, set, dict, array, frame or series; or, for text, json, lines or fields."""
    items: tuple[object, ...]
    keys: tuple[object, ...] = ()
    """A dict's keys, or a frame's columns."""
    index: tuple[object, ...] = ()
    detail: str = ""
    """An array's dtype, or what separates a line's fields."""


def from_note(data: object) -> object:
    """Read a value as the recorder noted it."""
    if not isinstance(data, dict):
        return data
    if data["kind"] == "bytes":
        return bytes.fromhex(data["hex"])
    items, keys, index = (
        tuple(map(from_note, data.get(n, ()))) for n in ("items", "keys", "index")
    )
    return Part(data["kind"], items, keys, index, data.get("dtype", ""))


def from_text(text: str) -> Part:
    """Find the structure in what a program printed or wrote: JSON, or lines of fields."""
    return _json(text) or Part("lines", tuple(map(_line, text.splitlines())))


def _json(text: str) -> Part | None:
    if text.lstrip()[:1] not in ("[", "{"):
        return None
    try:
        return Part("json", (_from_json(json.loads(text)),))
    except (ValueError, RecursionError):
        return None


def _from_json(data: object) -> object:
    if isinstance(data, dict):
        return Part("dict", tuple(map(_from_json, data.values())), tuple(data))
    return Part("list", tuple(map(_from_json, data))) if isinstance(data, list) else data


def _line(line: str) -> object:
    separator = next((mark for mark in ("\t", ", ", ",", " ") if mark in line), None)
    if separator is None:
        return _token(line)
    fields = map(_token, line.split(separator))
    return _json(line) or Part("fields", tuple(fields), detail=separator)


def _token(text: str) -> object:
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text):
        return float(text)
    return _json(text) or text


def to_text(node: object) -> str:
    """The inverse of `from_text`."""
    if not isinstance(node, Part):
        return str(node)
    if node.kind == "fields":
        return node.detail.join(map(to_text, node.items))
    if node.kind == "lines":
        return "".join(f"{to_text(line)}\n" for line in node.items)
    return json.dumps(_to_json(node.items[0] if node.kind == "json" else node))


def _to_json(node: object) -> object:
    if not isinstance(node, Part):
        return node
    items = list(map(_to_json, node.items))
    return dict(zip(node.keys, items, strict=True)) if node.kind == "dict" else items


def leaves(node: object) -> Iterator[object]:
    if isinstance(node, Part):
        for item in node.items:
            yield from leaves(item)
    else:
        yield node


def parts(node: object) -> Iterator[Part]:
    if isinstance(node, Part):
        yield node
        for item in node.items:
            yield from parts(item)


def filled(node: object, fill: Fill) -> object:
    if isinstance(node, Part):
        return replace(node, items=tuple(filled(item, fill) for item in node.items))
    return fill.get(type(node), node)


def is_number(node: object) -> TypeGuard[float]:
    return isinstance(node, int | float) and not isinstance(node, bool)


def to_source(node: object, imports: set[str]) -> str:
    """A Python expression for a value. The statements that it needs are added to `imports`."""
    if isinstance(node, float) and not math.isfinite(node):
        return f'float("{node}")'
    if not isinstance(node, Part):
        return repr(node)
    if node.kind in _TEXT_KINDS:
        return repr(to_text(node))

    def listed(nodes: tuple[object, ...]) -> str:
        return ", ".join(to_source(each, imports) for each in nodes)

    if node.kind == "dict":
        pairs = zip(node.keys, node.items, strict=True)
        return "{" + ", ".join(f"{listed((key,))}: {listed((item,))}" for key, item in pairs) + "}"
    body = listed(node.items)
    if node.kind == "array":
        imports.add("import numpy as np")
        return f"np.array([{body}]{f', dtype={node.detail!r}' if _fits(node) else ''})"
    if node.kind in ("frame", "series"):
        imports.add("import pandas as pd")
        keeps_index = len(node.index) == len(node.items) and node.index[:2] != (0, 1)
        index = f", index=[{listed(node.index)}]" if keeps_index else ""
        if node.kind == "series":
            return f"pd.Series([{body}]{index})"
        return f"pd.DataFrame([{body}], columns=[{listed(node.keys)}]{index})"
    if node.kind == "tuple":
        return f"({body},)" if len(node.items) == 1 else f"({body})"
    return f"set([{body}])" if node.kind == "set" else f"[{body}]"


def _fits(array: Part) -> bool:
    """Whether a changed array can keep its dtype. If not, NumPy picks one that holds it."""
    found = list(leaves(array))
    if array.detail in ("float32", "float64"):
        return all(map(is_number, found))
    if whole := re.fullmatch(r"(u?)int(\d+)", array.detail):
        size = 2 ** int(whole[2])
        lowest = 0 if whole[1] else -size // 2
        return all(type(n) is int and lowest <= n < lowest + size for n in found)
    return array.detail == "object"
