"""Tell whether a check can have been handed a value by a fixture or by an earlier check."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType

import pytest

_STATELESS_FIXTURES = {"submission", "private_dir", "task_args", "tune", "credit", "score"}
_STATELESS_FIXTURES |= {"eval_logs_dir", "tmp_path", "tmp_path_factory", "monkeypatch", "request"}


def is_self_contained(item: pytest.Item) -> bool:
    """False wherever there is doubt, so that a wrong answer stays a failed check."""
    if not isinstance(item, pytest.Function) or item.cls:
        return False
    return _STATELESS_FIXTURES.issuperset(item.fixturenames) and _is_stateless(item.obj, set())


def _is_stateless(value: object, seen: set[object]) -> bool:
    """Whether it is a module, a path, or a function that names only such things."""
    if not isinstance(value, FunctionType):
        return isinstance(value, (ModuleType, PurePath)) or value is Path
    if value in seen:
        return True
    seen.add(value)
    names = (set(_names(value.__code__)) - {"__file__"}) & value.__globals__.keys()
    has_own_state = value.__closure__ or value.__defaults__
    return not has_own_state and all(_is_stateless(value.__globals__[n], seen) for n in names)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
