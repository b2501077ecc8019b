"""A recorded answer as a tree that can be changed, and written out again as Python source.

The host needs neither NumPy nor pandas for this: an array is a `Part` like any other.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_INTEGER = re.compile(r"-?(0|[1-9]\d{0,17})")
_FLOAT = re.compile(r"-?(\d+\.\d*|\.\d+|\d+(?=e))(e[-+]?\d{1,3})?")
TEXT_KINDS = ("json", "lines", "fields")


@dataclass(frozen=True)
class Part:
    """A container. Its items are more parts, or None, bool, int, float, str and bytes."""

    kind: str
    """list, tuple, set, dict, array, frame or series; or, for text, json, lines or fields."""
    items: tuple[Any, ...]
    keys: tuple[Any, ...] = ()
    """A dict's keys, or a frame's columns."""
    index: tuple[Any, ...] = ()
    detail: str = ""
    """An array's dtype, or what separates a line's fields."""


def from_note(data: Any) -> Any:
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
        return Part("json", (from_json(json.loads(text)),))
    except (ValueError, RecursionError):
        return None


def from_json(data: Any) -> Any:
    if isinstance(data, dict):
        return Part("dict", tuple(map(from_json, data.values())), tuple(data))
    return Part("list", tuple(map(from_json, data))) if isinstance(data, list) else data


def _line(line: str) -> Any:
    separator = next((mark for mark in ("\t", ", ", ",", " ") if mark in line), None)
    if separator is None:
        return _token(line)
    return _json(line) or Part(
        "fields", tuple(map(_token, line.split(separator))), detail=separator
    )


def _token(text: str) -> Any:
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else _json(text) or text


def to_text(node: Any) -> str:
    """The inverse of `from_text`."""
    if not isinstance(node, Part):
        return str(node)
    if node.kind in ("lines", "fields"):
        texts = list(map(to_text, node.items))
        return (
            node.detail.join(texts) if node.kind == "fields" else "".join(f"{t}\n" for t in texts)
        )
    return json.dumps(_to_json(node.items[0] if node.kind == "json" else node))


def _to_json(node: Any) -> Any:
    if not isinstance(node, Part):
        return node
    items = list(map(_to_json, node.items))
    return dict(zip(node.keys, items, strict=True)) if node.kind == "dict" else items


def leaves(node: Any) -> Iterator[Any]:
    if isinstance(node, Part):
        for item in node.items:
            yield from leaves(item)
    else:
        yield node


def parts(node: Any) -> Iterator[Part]:
    if isinstance(node, Part):
        yield node
        for item in node.items:
            yield from parts(item)


def is_number(node: Any) -> bool:
    return isinstance(node, int | float) and not isinstance(node, bool)


def to_source(node: Any, imports: set[str]) -> str:
    """A Python expression for a value. The statements that it needs are added to `imports`."""
    if isinstance(node, float) and not math.isfinite(node):
        return f'float("{node}")'
    if not isinstance(node, Part):
        return repr(node)
    if node.kind in TEXT_KINDS:
        return repr(to_text(node))

    def listed(nodes: tuple[Any, ...]) -> str:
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
        top = 2 ** (int(whole[2]) - (not whole[1]))
        return all(type(n) is int and (0 if whole[1] else -top) <= n < top for n in found)
    return array.detail == "object"
