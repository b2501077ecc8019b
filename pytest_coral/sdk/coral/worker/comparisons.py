"""Make a comparison false where it would hold only because one side is empty.

NumPy broadcasts an empty array against a number, and then "all elements are close" is true. So a
submission could pass `result == pytest.approx(3)` by returning nothing.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

# These use the same functions on their own data, and rely on how NumPy treats empty arrays.
_LIBRARIES = frozenset(
    {"numpy", "scipy", "pandas", "sklearn", "matplotlib", "jax", "torch", "sympy", "statsmodels"}
)
_ASSERTIONS = (
    *("assert_allclose", "assert_equal", "assert_almost_equal", "assert_array_equal"),
    *("assert_array_almost_equal", "assert_array_less"),
    *("assert_array_almost_equal_nulp", "assert_array_max_ulp"),
)


def install() -> None:
    """Patch each library now if it is loaded, and else when the grader imports it."""
    for name, patch in _PATCHES.items():
        if name in sys.modules:
            patch(sys.modules[name])
    sys.meta_path.insert(0, _PatchOnImport())


class _PatchOnImport:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _PATCHES else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                execute(module)
                _PATCHES[name](module)

            spec.loader.exec_module = execute_and_patch  # type: ignore[method-assign]
        return spec


def _is_empty(value: object) -> bool:
    """Whether it holds no element, as `[]`, `[[], []]` and an array with a dimension of 0 do."""
    for _ in range(64):  # NumPy's limit on dimensions
        if not isinstance(value, (list, tuple)):
            break
        if not value:
            return True
        value = value[0]
    shape = getattr(value, "shape", None)
    return isinstance(shape, tuple) and 0 in shape


def _differ_in_emptiness(a: object, b: object) -> bool:
    """At any depth, as `assert_equal` looks inside dicts and lists."""
    if isinstance(a, dict) and isinstance(b, dict):
        return any(_differ_in_emptiness(a[key], b[key]) for key in a.keys() & b.keys())
    if isinstance(a, (list, tuple)) and isinstance(b, (list, tuple)) and len(a) == len(b):
        return any(map(_differ_in_emptiness, a, b))
    return _is_empty(a) != _is_empty(b)


def _one_side_is_empty(args: tuple[object, ...], kwargs: dict[str, object]) -> bool:
    """For the grader's own call of a NumPy function, two frames up."""
    names = ("a", "b", "a1", "a2", "x", "y", "actual", "desired")
    sides = [*args, *(kwargs[name] for name in names if name in kwargs)][:2]
    if len(sides) < 2 or not _differ_in_emptiness(*sides):
        return False
    caller = sys._getframe(2).f_globals.get("__name__", "")
    return caller.partition(".")[0] not in _LIBRARIES


def _patch_pytest(pytest: ModuleType) -> None:
    scalar: Any = type(pytest.approx(0))
    for kind in (scalar, getattr(sys.modules[scalar.__module__], "ApproxNumpy", None)):
        if kind:
            kind.__eq__ = _strict_equals(kind.__eq__)


def _strict_equals(equals: Callable[[Any, object], bool]) -> Callable[[Any, object], bool]:
    @functools.wraps(equals)
    def strict(self: Any, actual: object) -> bool:
        return _is_empty(actual) == _is_empty(self.expected) and equals(self, actual)

    return strict


def _patch_numpy(numpy: ModuleType) -> None:
    class NeverAll(numpy.ndarray):  # type: ignore[misc,name-defined]
        """What `isclose` gives. It still works as a mask."""

        def all(self, *args: object, **kwargs: object) -> object:
            return numpy.asarray(self).all(*args, **kwargs) & False

    def replace(name: str, when_empty: Callable[[object], object]) -> None:
        original = getattr(numpy, name)

        @functools.wraps(original)
        def strict(*args: object, **kwargs: object) -> object:
            result = original(*args, **kwargs)
            return when_empty(result) if _one_side_is_empty(args, kwargs) else result

        setattr(numpy, name, strict)

    replace("allclose", lambda _: False)
    replace("array_equiv", lambda _: False)
    replace("isclose", lambda result: numpy.asarray(result).view(NeverAll))


def _patch_numpy_testing(testing: ModuleType) -> None:
    for name in _ASSERTIONS:
        setattr(testing, name, _strict_assertion(getattr(testing, name)))


def _strict_assertion(assertion: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(assertion)
    def strict(*args: object, **kwargs: object) -> object:
        if _one_side_is_empty(args, kwargs):
            raise AssertionError(f"{assertion.__name__}: one side is empty, and the other is not.")
        return assertion(*args, **kwargs)

    return strict


_PATCHES: dict[str, Callable[[ModuleType], None]] = {
    "pytest": _patch_pytest,
    "numpy": _patch_numpy,
    "numpy.testing": _patch_numpy_testing,
}
