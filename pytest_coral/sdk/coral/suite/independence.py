"""Tell whether a check can have been handed a value by a fixture or by an earlier check."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from inspect import signature
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType

import pytest

_STATELESS_FIXTURES = {"submission", "private_dir", "task_args", "tune", "credit", "score"}
_STATELESS_FIXTURES |= {"tmp_path", "monkeypatch"}
_BEHIND_TMP_PATH = {"tmp_path_factory", "request"}
"""A check that takes one of these itself can reach what other checks and fixtures have left."""


def is_self_contained(item: pytest.Item) -> bool:
    """False wherever there is doubt, so that a wrong answer stays a failed check."""
    if not isinstance(item, pytest.Function) or item.cls:
        return False
    if not set(item.fixturenames) <= _STATELESS_FIXTURES | _BEHIND_TMP_PATH:
        return False
    if not _BEHIND_TMP_PATH.isdisjoint(signature(item.obj).parameters):
        return False
    return _is_stateless(item.obj, set())


def _is_stateless(value: object, seen: set[object]) -> bool:
    """Whether it is a module, a path, or a function that names only such things."""
    if not isinstance(value, FunctionType):
        return isinstance(value, (ModuleType, PurePath)) or value is Path
    if value in seen:
        return True
    seen.add(value)
    if value.__closure__ or value.__defaults__:
        return False
    names = set(_names(value.__code__)) - {"__file__"}
    used = [value.__globals__[name] for name in names & value.__globals__.keys()]
    for module in filter(_is_suites_module, list(used)):
        used += [vars(module)[name] for name in names & vars(module).keys()]
    return all(_is_stateless(each, seen) for each in used)


def _is_suites_module(value: object) -> bool:
    """One check may leave a value there for another, as it would not in a library."""
    if not isinstance(value, ModuleType):
        return False
    is_standard = value.__name__.partition(".")[0] in sys.stdlib_module_names
    return not is_standard and "site-packages" not in str(vars(value).get("__file__"))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
