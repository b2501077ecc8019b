"""The places in an answer, and the single changes that are tried at each."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from pytest_coral.audit.answers import Part, filled, is_number, leaves

Role = Literal["non_finite", "garbage", "shorter", "longer", "nudge", "other"]
Edit = Callable[[object], object]
Option = tuple[str, Role, Edit]

MAX_PLACES = 16
_MAX_FIELDS = 8
_MAX_DEPTH = 5
_HUGE = 1e30  # It fits a float32, and its square fits a float.
_HUGE_WHOLE = 10**12
_WITHOUT_FIRST, _WITHOUT_LAST = "without its first element", "without its last element"
_ENDS = {_WITHOUT_FIRST: 0, _WITHOUT_LAST: -1}
_NON_FINITE = {"NaN": math.nan, "infinity": math.inf, "minus infinity": -math.inf}


@dataclass(frozen=True)
class Place:
    """A node of the answer, by its positions from the top; -1 is the last."""

    path: tuple[int, ...]
    name: str
    node: object
    parent: Part
    in_grid: bool = False
    """Whether it is inside an array or a frame, whose rows all have one length."""

    @property
    def length(self) -> int:
        return len(self.node.items) if isinstance(self.node, Part) else 0

    @property
    def is_field(self) -> bool:
        """Whether it is a number beside other data, as a claim about that data does."""
        return is_number(self.node) and not self.in_grid and is_record(self.parent)


@dataclass(frozen=True)
class Mutation:
    """`words` follow the place's name: "answer[0]" "set to NaN"."""

    place: Place
    words: str
    role: Role
    make: Edit

    def __str__(self) -> str:
        return f"{self.place.name} {self.words}"

    @property
    def dropped(self) -> int | None:
        """The position of the one element that this change drops, if it drops just one."""
        return _ENDS.get(self.words)

    def apply(self, part: Part, depth: int = 0) -> Part:
        """The answer with this change, or as it is where it has no such place."""
        index, items = self.place.path[depth], list(part.items)
        if not -len(items) <= index < len(items):
            return part
        node = items[index]
        if depth == len(self.place.path) - 1:
            if isinstance(node, Part) == isinstance(self.place.node, Part):
                items[index] = self.make(node)
        elif isinstance(node, Part):
            items[index] = self.apply(node, depth + 1)
        return replace(part, items=tuple(items))


def is_record(part: Part) -> bool:
    """Whether a container's few items are of different sorts, as in `(values, total)`."""
    sorts = {"number" if is_number(item) else type(item) for item in part.items}
    return len(part.items) <= _MAX_FIELDS and len(sorts) > 1


def places(answer: Part) -> list[Place]:
    """Outermost first: every field of a record, and the first and last of a sequence."""
    found: list[Place] = []
    for index, (key, node) in enumerate(zip(answer.keys, answer.items, strict=True)):
        if node is not None or len(answer.items) == 1:
            found.append(_unwrap(Place((index,), _root_name(key), node, answer)))
    for place in found:  # The list grows as it is walked.
        has_room = len(found) < MAX_PLACES and len(place.path) < _MAX_DEPTH
        if has_room and isinstance(place.node, Part):
            found += _children(place, place.node)
    return found[:MAX_PLACES]


def _root_name(key: object) -> str:
    if isinstance(key, tuple):
        return f"the file in argument {key[1] + 1}" if isinstance(key[1], int) else str(key[1])
    return "answer" if key == "value" else "output"


def _unwrap(place: Place) -> Place:
    """Text that is one JSON value, or one line, is known by what it holds."""
    node = place.node
    if isinstance(node, Part) and node.kind in ("json", "lines") and len(node.items) == 1:
        return _unwrap(replace(place, path=(*place.path, 0), node=node.items[0]))
    return place


def _children(place: Place, part: Part) -> Iterator[Place]:
    count = len(part.items)
    is_short = count <= (_MAX_FIELDS if part.kind in ("tuple", "dict") else 2)
    in_grid = place.in_grid or part.kind in ("array", "frame")
    for index in range(count) if is_short or is_record(part) else (0, -1):
        label = repr(part.keys[index])[:30] if part.kind == "dict" else index
        name = f"{place.name}[{label}]"
        yield _unwrap(Place((*place.path, index), name, part.items[index], part, in_grid))


def changes_at(place: Place) -> list[Mutation]:
    """Every change to try at one place."""
    node = place.node
    options = _container(place, node) if isinstance(node, Part) else _scalar(place)
    return [Mutation(place, *option) for option in (*options, *_other_types(place))]


def _other_types(place: Place) -> Iterator[Option]:
    if place.in_grid and isinstance(place.node, Part):
        return
    yield "set to None", "other", _to(None)
    yield "set to text", "other", _to("text")
    if not place.in_grid:
        yield "set to an empty list", "other", _to(Part("list", ()))
        if isinstance(place.node, Part | str | bytes):
            yield "set to a number", "other", _to(7)


def _to(value: object) -> Edit:
    return lambda _: value


def _scalar(place: Place) -> Iterator[Option]:
    node = place.node
    if not isinstance(node, str | bytes | int | float):
        return
    for name, value in _NON_FINITE.items():
        yield f"set to {name}", "non_finite", _to(value)
    if isinstance(node, str | bytes):
        yield "set to other text", "garbage", _to("?" * 3 if isinstance(node, str) else b"???")
        yield "emptied", "other", _to(node[:0])
        return
    huge = _HUGE if isinstance(node, float) else _HUGE_WHOLE
    yield f"set to {huge:g}", "garbage", _to(huge)
    yield f"set to {-huge:g}", "garbage", _to(-huge)
    yield "made negative", "other", _to(-abs(node) or -1)
    if isinstance(node, bool):
        return
    # Only a nudged field can be a finding. Elsewhere it is just another answer.
    steps = [10.0**power for power in range(-9, 0)] if place.is_field else [0.1]
    if place.is_field and isinstance(node, int):
        steps.append(1)
    for step in steps:
        yield f"raised by {step:g}", "nudge", _plus(step)
        yield f"lowered by {step:g}", "nudge", _plus(-step)


def _plus(step: float) -> Edit:
    return lambda node: node + step if is_number(node) else node


def _container(place: Place, part: Part) -> Iterator[Option]:
    count = len(part.items)
    if any(map(is_number, leaves(part))) and not is_record(part) and not place.in_grid:
        yield "filled with NaN", "non_finite", _filled(math.nan)
        yield "filled with infinity", "non_finite", _filled(math.inf)
        yield "filled with a huge value", "garbage", _filled(_HUGE)
        yield "filled with a huge negative value", "garbage", _filled(-_HUGE)
    if place.in_grid or not count:
        return
    yield "emptied", "other", _kept(lambda items: items[:0])
    if count > 1:
        yield _WITHOUT_LAST, "shorter", _kept(lambda items: items[:-1])
        yield _WITHOUT_FIRST, "shorter", _kept(lambda items: items[1:])
    if count > 3:
        yield "cut to its first half", "shorter", _kept(lambda items: items[: len(items) // 2])
        yield "cut to its first two elements", "shorter", _kept(lambda items: items[:2])
    if count > 2:
        yield "cut to its first element", "shorter", _kept(lambda items: items[:1])
    if part.kind not in ("dict", "set"):
        yield "with its last element doubled", "longer", _kept(lambda items: items + items[-1:])


def _kept(choose: Callable[[tuple[object, ...]], tuple[object, ...]]) -> Edit:
    def make(part: object) -> Part:
        assert isinstance(part, Part)
        keys = choose(part.keys) if part.kind == "dict" else part.keys
        return replace(part, items=choose(part.items), keys=keys, index=choose(part.index))

    return make


def _filled(value: float) -> Edit:
    return lambda node: filled(node, {int: value, float: value})
