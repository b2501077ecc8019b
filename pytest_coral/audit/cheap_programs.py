"""Cheap answers with the type and shape of a recorded one, and the stubs that give them."""

from __future__ import annotations

import math
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pytest_coral.audit.answers import Fill, Part, filled, leaves, to_source, to_text
from pytest_coral.audit.recording import RecordedCall
from pytest_coral.audit.replays import ARGUMENTS, Stub, as_statement, entry_source
from pytest_coral.results.grouping import group_by

ZEROS: Fill = {int: 0, float: 0.0, bool: False}
ONES: Fill = {int: 1, float: 1.0, bool: True}
NONSENSE: Fill = {int: -987654321, float: -987654321.0, bool: None}

_NUMPY_TYPES = ("bool", "int", "uint", "float")


def typical(answers: Sequence[Part]) -> Fill:
    """The commonest leaf of each type; for floats, which seldom repeat, the median."""
    found = group_by((leaf for answer in answers for leaf in leaves(answer)), type)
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


def answering(calls: Sequence[RecordedCall]) -> Stub:
    """Give each of these answers to its input, and to other inputs one like the first."""
    imports: set[str] = set()
    exact = [_value(call, {}, imports) for call in calls]
    fitted = [_value(call, _sizes(call), imports) for call in calls]
    rest = {entry_source(call, imports, "None") for call in calls}
    is_one_answer = len(rest) == 1 and len(set(exact)) == 1
    if is_one_answer and len(set(fitted)) > 1:
        fitted = exact  # Its length does not follow the input's.
    table: dict[str, str] = {}
    if len(rest) > 1 or len(set(fitted)) > 1:
        for call, value in zip(calls, exact, strict=True):
            table.setdefault(call.key, entry_source(call, imports, value))
    first = calls[0]
    statement = None if table else as_statement(first, fitted[0])
    otherwise = f"lambda {ARGUMENTS}: {entry_source(first, imports, fitted[0])}"
    is_a_file = len(first.answer.keys) == 1 and isinstance(first.answer.keys[0], tuple)
    text = to_text(first.answer.items[0]) if is_a_file else ""
    return Stub(otherwise, table, frozenset(imports), statement, file_text=text)


def filling(calls: Sequence[RecordedCall], fill: Fill) -> Stub:
    return answering([with_answer(call, filled(call.answer, fill)) for call in calls])


def always(call: RecordedCall) -> Stub:
    """Give this one answer to every call."""
    return answering([replace(call, dimensions=(), binary_files=())])


def with_answer(call: RecordedCall, answer: object) -> RecordedCall:
    """The call with another answer. Its binary files go, as they would hold the real one."""
    assert isinstance(answer, Part)
    return replace(call, answer=answer, binary_files=())


def nothing(function: str | None) -> Stub:
    return Stub(f"lambda {ARGUMENTS}: {{}}", statement="return None" if function else "pass")


def echoing(call: RecordedCall, position: int) -> Stub:
    """Return the argument at this position, and put its text wherever the program writes."""
    given = f"[*args, *kwargs.values()][{position}]"
    text = f"_input_text({given})"
    if call.function is None:
        whole = f"args[{position}] if os.path.isfile(args[{position}]) else ' '.join(args)"
        text = f"_input_text({whole if call.arity else repr('')}, kwargs['stdin'])"
    elif call.answer.keys == ("value",):
        return Stub(f"lambda {ARGUMENTS}: {{'value': {given}}}", statement=f"return {given}")
    places = [key[1] for key in call.answer.keys if isinstance(key, tuple)]
    files = ", ".join(f"{place!r}: {text}" for place in places)
    main = f"'value': {given}" if call.function else f"'stdout': {text}"
    return Stub(f"lambda {ARGUMENTS}: {{{main}, 'files': {{{files}}}}}")


def remembering(function: str | None, report: str = "") -> Stub:
    """Let the real program answer the first call, and give that answer to all the others."""
    real = f"_real_function(_real[{function!r}])" if function else "_real_script(_SOURCE)"
    return Stub(f"_first_answer({function or 'script'!r}, {real}, {report!r})", needs_real=True)


def raising_too(stub: Stub, calls: Sequence[RecordedCall]) -> Stub:
    """Also raise where these calls did, so that a check for bad input hides no weak check."""
    raised = {call.key: f"{{'raises': {call.raises!r}}}" for call in calls if call.raises}
    return replace(stub, table={**stub.table, **raised}, statement=None) if raised else stub


def _sizes(call: RecordedCall) -> dict[int, str]:
    return {size: expression for expression, size in reversed(call.dimensions)}


def _value(call: RecordedCall, sizes: Mapping[int, str], imports: set[str]) -> str | None:
    if "value" not in call.answer.keys:
        return None
    return _short_source(call.answer.items[call.answer.keys.index("value")], sizes, imports)


def _short_source(node: object, sizes: Mapping[int, str], imports: set[str]) -> str:
    """Source for a value, short where it repeats itself. `sizes` has expressions for lengths."""
    if not isinstance(node, Part) or not node.items:
        return to_source(node, imports)

    def size(part: Part) -> str:
        return sizes.get(len(part.items), str(len(part.items)))

    if node.kind == "array" and len(set(leaves(node))) == 1:
        shape = []
        inner: object = node
        while isinstance(inner, Part):
            shape.append(size(inner))
            inner = inner.items[0]
        imports.add("import numpy as np")
        keeps_type = node.detail.startswith(_NUMPY_TYPES) and inner not in NONSENSE.values()
        dtype = f", dtype={node.detail!r}" if keeps_type else ""
        return f"np.full([{', '.join(shape)}], {to_source(inner, imports)}{dtype})"
    if node.kind == "list" and node.items.count(node.items[0]) == len(node.items):
        return f"[{_short_source(node.items[0], sizes, imports)} for _ in range({size(node)})]"
    if node.kind == "tuple":
        return f"({''.join(f'{_short_source(item, sizes, imports)}, ' for item in node.items)})"
    if node.kind == "dict":
        pairs = (
            f"{to_source(key, imports)}: {_short_source(item, sizes, imports)}"
            for key, item in zip(node.keys, node.items, strict=True)
        )
        return f"{{{', '.join(pairs)}}}"
    return to_source(node, imports)
