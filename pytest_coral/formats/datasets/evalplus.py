"""Compare a sample's values with those of an EvalPlus problem's own solution."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from pytest_coral.formats.datasets.candidate import Candidate, Failure, show, show_call, unpack
from pytest_coral.formats.datasets.expected import Expected, expected_values, reference
from pytest_coral.formats.datasets.problems import EvalPlusProblem
from pytest_coral.formats.datasets.special import SPECIAL, Call, Special
from pytest_coral.sdk.coral.errors import SubmissionError
from pytest_coral.sdk.coral.samples import values

# These are EvalPlus's own figures.
_MIN_SECONDS, _TIME_FACTOR = 1.0, 4.0
_FLOAT_ATOL, _RTOL = 1e-6, 1e-7

_MAX_COPIED_BYTES = 16 * 2**20


def run_tests(task_id: str, problem: EvalPlusProblem, candidate: Candidate) -> Iterator[str]:
    special = SPECIAL.get(task_id, Special())
    base = [special.convert(args) for args in problem.base_input]
    plus = [special.convert(args) for args in problem.plus_input if isinstance(args, list)]
    expected = expected_values(problem, base + plus)
    yield "base"
    candidate.load(problem.entry_point, problem.prompt)
    _Tests(problem, special, base, expected[: len(base)]).run(candidate)
    yield "plus"
    if plus:
        _Tests(problem, special, plus, expected[len(base) :]).run(candidate)


class _Tests:
    """The base tests, or the plus tests. They stop at the first that fails."""

    def __init__(
        self,
        problem: EvalPlusProblem,
        special: Special,
        inputs: Sequence[list[object]],
        expected: Sequence[Expected],
    ) -> None:
        self._problem, self._special, self._atol = problem, special, problem.atol
        self._inputs, self._expected = inputs, expected
        self._limits = [max(_MIN_SECONDS, _TIME_FACTOR * each.seconds) for each in expected]
        self._passed = 0

    def run(self, candidate: Candidate) -> None:
        as_digest = [values.is_digest(each.packed) for each in self._expected]
        calls = list(zip(self._inputs, self._limits, as_digest, strict=True))
        try:
            candidate.call_each(calls, self._check)
        except SubmissionError as error:
            if error.type_name and self._passed < len(calls):
                raise self._failure(f"raised:\n{candidate.explain(error)}") from None
            raise
        if self._passed < len(calls):
            raise self._failure("gave no value")

    def _check(self, packed: bytes | None) -> bool:
        """Return True to ask for a value whose digest differs: it may still be equal, or close."""
        if self._passed == len(self._inputs):
            raise Failure("The sample sent more values than there are tests.")
        expected = self._expected[self._passed]
        if packed is None:
            limit = self._limits[self._passed]
            raise self._failure(f"used more than {limit:.3g} s of CPU time", "timeout")
        if not values.is_digest(expected.packed):
            self._compare(unpack(packed), values.unpack(expected.packed))
        elif packed != expected.packed:
            if expected.size > _MAX_COPIED_BYTES:
                raise self._failure("returned another value than the very large one expected")
            if isinstance(packed, bytes) and values.is_digest(packed):
                return True
            value = unpack(packed)
            with reference(self._problem) as solve:
                wanted = solve(copy.deepcopy(self._inputs[self._passed]))
            self._compare(value, values.unpack(values.pack(wanted)))
        self._passed += 1
        return False

    def _compare(self, value: object, expected: object) -> None:
        if not self._accepts(value, expected):
            raise self._failure(f"returned {show(value)}, not {show(expected)}")

    def _accepts(self, value: object, expected: object) -> bool:
        if not self._atol and _is_floats(expected):
            self._atol = _FLOAT_ATOL  # as in EvalPlus, it then holds for the later inputs too
        call = Call(self._inputs[self._passed], value, expected, self._atol)
        with suppress(TypeError, ValueError, ArithmeticError):  # a value of the wrong kind
            if self._special.oracle:
                return self._special.oracle(call)
            if value == expected:
                return True
            if self._atol and type(value) is type(expected) and _close(value, expected, self._atol):
                return True
            return bool(self._special.also_accepts and self._special.also_accepts(call))
        return False

    def _failure(self, what: str, reason: str | None = None) -> Failure:
        call = show_call(self._problem.entry_point, self._inputs[self._passed])
        return Failure(f"Input {self._passed + 1}: {call} {what}", reason)


def _is_floats(value: object) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(member, float) for member in value)
    return isinstance(value, float)


def _close(value: Any, expected: Any, atol: float) -> bool:
    """As `numpy.allclose`, but the shapes must be equal."""
    if isinstance(expected, list | tuple):
        if not isinstance(value, list | tuple) or len(value) != len(expected):
            return False
        return all(_close(a, b, atol) for a, b in zip(value, expected, strict=True))
    if value == expected:
        return True
    return bool(abs(value - expected) <= atol + _RTOL * abs(expected) < float("inf"))
