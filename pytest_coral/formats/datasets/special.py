"""What EvalPlus knows about particular problems, and their files do not say."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

Convert = Callable[[Any], object]


class Call(NamedTuple):
    args: Sequence[Any]
    value: Any
    expected: Any
    atol: float


class Special(NamedTuple):
    """JSON has no tuples, sets or complex numbers, and some problems have several right answers."""

    arguments: Sequence[Convert | None] = ()
    """A conversion for each of the first arguments."""
    every_argument: Convert | None = None
    oracle: Callable[[Call], bool] | None = None
    """Decides in place of the comparison with the expected value."""
    also_accepts: Callable[[Call], bool] | None = None

    def convert(self, args: list[object]) -> list[object]:
        pairs = zip_longest(args, self.arguments[: len(args)], fillvalue=None)
        steps = [(value, step or self.every_argument) for value, step in pairs]
        return [step(value) if step else value for value, step in steps]


def _list_of_tuples(rows: list[list[object]]) -> object:
    return [tuple(row) for row in rows]


def _tuple_of_tuples(rows: list[list[object]]) -> object:
    return tuple(tuple(row) for row in rows)


def _two_levels_of_tuples(items: list[object]) -> object:
    return tuple(tuple(item) if isinstance(item, list) else item for item in items)


def _tuples_throughout(value: object) -> object:
    return tuple(map(_tuples_throughout, value)) if isinstance(value, list) else value


def _tuple_values(mapping: dict[str, list[object]]) -> object:
    return {key: tuple(value) for key, value in mapping.items()}


def _sets_or_empty_dicts(items: list[object]) -> object:
    return [set(item) if item and isinstance(item, list) else {} for item in items]


def _same_members(call: Call) -> bool:
    return set(call.value) == set(call.expected)


def _same_presence(call: Call) -> bool:
    """The reference returns a match or None. A sample may do that too, or return a bool."""
    found = call.value if isinstance(call.value, bool) else call.value is not None
    return found == (call.expected is not None)


def _is_root(call: Call) -> bool:
    terms = [factor * math.pow(call.value, power) for power, factor in enumerate(call.args[0])]
    return bool(abs(sum(terms)) <= call.atol)


def _is_pyramid_area(call: Call) -> bool:
    """With the height taken as the pyramid's own, where the reference takes it as a face's."""
    side, height = call.args
    area = side**2 + 2 * side * math.sqrt((side / 2) ** 2 + height**2)
    return bool(abs(call.value - round(area)) <= call.atol)


def _is_padded_digit_distance(call: Call) -> bool:
    pairs = zip_longest(*(reversed(str(number)) for number in call.args), fillvalue="0")
    return bool(call.value == sum(abs(int(a) - int(b)) for a, b in pairs))


_MBPP: list[tuple[Special, tuple[int, ...]]] = [
    (Special(every_argument=tuple), (
        116, 132, 143, 222, 261, 273, 394, 399, 421, 424, 429, 470, 560, 596, 616, 630, 726, 740,
        744, 809,
    )),
    (Special(every_argument=tuple, oracle=_same_members), (2, 579)),
    (Special(every_argument=_list_of_tuples), (
        63, 64, 70, 94, 120, 237, 272, 299, 400, 409, 417, 438, 473, 614, 780,
    )),
    (Special(every_argument=_tuple_of_tuples), (259, 401, 445)),
    (Special(every_argument=_tuples_throughout), (580, 615, 791)),
    (Special([tuple]), (250, 307, 405, 446, 617, 720, 763, 808)),
    (Special([None, tuple]), (106, 750)),
    (Special([_list_of_tuples]), (75, 413, 444, 753)),
    (Special([_two_levels_of_tuples]), (278,)),
    (Special([_tuple_values]), (722,)),
    (Special([_sets_or_empty_dicts]), (115,)),
    (Special([float, complex]), (124,)),
    (Special([complex]), (252,)),
    (Special(oracle=_same_members), (7, 111, 140, 232, 249, 769)),
    (Special(oracle=_same_presence), (737, 787, 794)),
    (Special(also_accepts=_is_padded_digit_distance), (558,)),
    (Special(also_accepts=_is_pyramid_area), (581,)),
]  # fmt: skip

SPECIAL = {f"Mbpp/{number}": special for special, numbers in _MBPP for number in numbers}
SPECIAL["HumanEval/32"] = Special(oracle=_is_root)
