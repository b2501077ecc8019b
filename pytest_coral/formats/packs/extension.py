"""The three hooks of a run, as a pack's own module extends or replaces their defaults."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from types import ModuleType

from pytest_coral.errors import InvalidTaskError, nearest
from pytest_coral.formats.packs.actions import Function, defined_at, is_plain

_ARGUMENTS = {
    "pytest_coral_pre_run": ("run",),
    "pytest_coral_trace": ("run", "event"),
    "pytest_coral_post_run": ("run", "result"),
}


def replaces_default(function: Function) -> Function:
    """Run this hook in place of the default. Undecorated, it runs after the default."""
    vars(function)["coral_replaces_default"] = True
    return function


class Hooks:
    """As in pytest, a hook names only those arguments that it needs."""

    def __init__(self, module: ModuleType | None = None) -> None:
        self._own = {
            name: (function, _argument_names(name, function))
            for name, function in (vars(module) if module else {}).items()
            if name.startswith("pytest_") and inspect.isfunction(function)
        }
        if module and not self._own:
            raise InvalidTaskError(
                f"{module.__file__}:1: there are no hooks here. "
                f"Define one of {', '.join(_ARGUMENTS)}, or remove `pack.hooks`."
            )

    @property
    def are_extended(self) -> bool:
        return bool(self._own)

    def defines(self, name: str) -> bool:
        return name in self._own

    def call(self, default: Callable[..., None], **arguments: object) -> None:
        """Call the hook that has the name of `default`."""
        own, names = self._own.get(default.__name__, (None, ()))
        if not hasattr(own, "coral_replaces_default"):
            default(**arguments)
        if own:
            own(**{name: arguments[name] for name in names})


def _argument_names(name: str, function: Callable[..., object]) -> tuple[str, ...]:
    place = defined_at(function)
    if name not in _ARGUMENTS:
        hint = nearest(name, _ARGUMENTS) or f" A pack has {', '.join(_ARGUMENTS)}."
        raise InvalidTaskError(f"{place}: unknown hook {name!r}.{hint}")
    arguments = tuple(inspect.signature(function).parameters)
    # The body of a generator or a coroutine would never run, and its rules would go unchecked.
    if not is_plain(function) or not set(arguments) <= set(_ARGUMENTS[name]):
        raise InvalidTaskError(
            f"{place}: write this hook as a plain `def {name}({', '.join(_ARGUMENTS[name])})`."
        )
    return arguments
