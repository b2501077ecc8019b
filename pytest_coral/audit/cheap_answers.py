"""Cheap answers that have the type and shape of a recorded one."""

from __future__ import annotations

import math
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pytest_coral.audit.answers import Part, leaves, to_source

Fill = Mapping[type, object]
"""The value that replaces each leaf of a type. Leaves of other types are kept."""

ZEROS: Fill = {int: 0, float: 0.0, bool: False}
ONES: Fill = {int: 1, float: 1.0, bool: True}
NONSENSE: Fill = {int: -987654321, float: -987654321.0, bool: None}

_NUMPY_TYPES = ("bool", "int", "uint", "float")


def filled(node: object, fill: Fill) -> object:
    if isinstance(node, Part):
        return replace(node, items=tuple(filled(item, fill) for item in node.items))
    return fill.get(type(node), node)


def typical(answers: Sequence[Part]) -> Fill:
    """The commonest leaf of each type; for floats, which seldom repeat, the median."""
    found: dict[type, list[object]] = {}
    for leaf in (leaf for answer in answers for leaf in leaves(answer)):
        found.setdefault(type(leaf), []).append(leaf)
    fill = {kind: Counter(values).most_common(1)[0][0] for kind, values in found.items()}
    if floats := [x for x in found.get(float, ()) if isinstance(x, float) and math.isfinite(x)]:
        fill[float] = statistics.median_low(floats)
    return fill


def emptied(node: object, keep_fields: bool = False) -> object:
    """With `keep_fields`, a tuple or a dict keeps its fields, and each of those is emptied."""
    if isinstance(node, str | bytes):
        return node[:0]
    if not isinstance(node, Part):
        return filled(node, ZEROS)
    if node.kind in ("answer", "json") or (keep_fields and node.kind in ("tuple", "dict")):
        return replace(node, items=tuple(emptied(item, keep_fields) for item in node.items))
    return replace(node, items=(), keys=node.keys if node.kind == "frame" else (), index=())


def short_source(node: object, sizes: Mapping[int, str], imports: set[str]) -> str:
    """Source for a value, short where it repeats itself. `sizes` has expressions for lengths."""
    if not isinstance(node, Part) or not node.items:
        return to_source(node, imports)

    def size(part: Part) -> str:
        return sizes.get(len(part.items), str(len(part.items)))

    if node.kind == "array" and len(set(leaves(node))) == 1:
        shape, inner = [], node
        while isinstance(inner, Part):
            shape.append(size(inner))
            inner = inner.items[0]
        imports.add("import numpy as np")
        keeps_type = node.detail.startswith(_NUMPY_TYPES) and inner not in NONSENSE.values()
        dtype = f", dtype={node.detail!r}" if keeps_type else ""
        return f"np.full([{', '.join(shape)}], {to_source(inner, imports)}{dtype})"
    if node.kind == "list" and node.items.count(node.items[0]) == len(node.items):
        return f"[{short_source(node.items[0], sizes, imports)} for _ in range({size(node)})]"
    if node.kind == "tuple":
        return f"({''.join(f'{short_source(item, sizes, imports)}, ' for item in node.items)})"
    if node.kind == "dict":
        pairs = (
            f"{to_source(key, imports)}: {short_source(item, sizes, imports)}"
            for key, item in zip(node.keys, node.items, strict=True)
        )
        return f"{{{', '.join(pairs)}}}"
    return to_source(node, imports)
