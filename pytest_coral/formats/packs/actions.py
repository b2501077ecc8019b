"""Actions: the Python functions through which an agent reads and changes the world."""

from __future__ import annotations

import inspect
import json
import typing
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar, overload

from pytest_coral.errors import InvalidTaskError, nearest
from pytest_coral.formats.packs.schemas import Schema, fits, schema_of, with_integers

if TYPE_CHECKING:
    from pytest_coral.formats.packs.world import World

Function = TypeVar("Function", bound=Callable[..., object])

REPLY = "respond"
"""The action that every task allows: what the agent says, as opposed to what it does."""


class ActionError(Exception):
    """Raise this to refuse a call. The agent gets the message, and nothing is changed."""


@overload
def action(function: Function, /) -> Function: ...
@overload
def action(*, ends_run: bool = ..., check_types: bool = ...) -> Callable[[Function], Function]: ...
def action(
    function: Function | None = None, /, *, ends_run: bool = False, check_types: bool = True
) -> object:
    """Offer `function(world, ...)` to agents, described by its docstring and its type hints.

    A call that succeeds is the run's last if `ends_run` is set. Without `check_types` the
    hints only inform the agent, and the function gets whatever JSON the agent sent.
    """

    def mark(function: Function) -> Function:
        vars(function)["coral_action"] = {"ends_run": ends_run, "check_types": check_types}
        return function

    return mark(function) if function else mark


@dataclass(frozen=True)
class Action:
    name: str
    function: Callable[..., object]
    description: str
    parameters: Schema
    ends_run: bool
    check_types: bool

    def check_arguments(self, arguments: dict[str, object]) -> str | None:
        """Say what is wrong with these arguments, if anything is."""
        schemas = self.parameters["properties"]
        for name in arguments:
            if name not in schemas:
                return f"There is no argument {name[:60]!r}.{nearest(name[:60], schemas)}"
        for name in self.parameters["required"]:
            if name not in arguments:
                return f"The argument {name!r} is missing."
        for name, value in arguments.items():
            if self.check_types and not fits(value, schemas[name]):
                return f"The argument {name!r} must fit the schema {json.dumps(schemas[name])}."
        return None

    def call(self, world: World, arguments: dict[str, object]) -> object:
        if self.check_types:
            schemas = self.parameters["properties"]
            arguments = {name: with_integers(arguments[name], schemas[name]) for name in arguments}
        return self.function(world, **arguments)

    def describe(self) -> dict[str, object]:
        """What an agent is told about the action."""
        return {"name": self.name, "description": self.description, "parameters": self.parameters}


@action
def respond(world: World, content: str) -> None:
    """Say something to the user."""
    world.send("user", content)


def find_actions(module: ModuleType) -> dict[str, Action]:
    """The module's actions by name, and `respond` unless the module has its own."""
    marked: dict[str, Callable[..., object]] = {
        name: value
        for name, value in vars(module).items()
        if inspect.isfunction(value) and hasattr(value, "coral_action")
    }
    if not marked:
        raise InvalidTaskError(
            f"{module.__file__}:1: there are no actions here. "
            "Decorate each with `@action`, from pytest_coral.packs."
        )
    marked.setdefault(REPLY, respond)
    return {name: _describe(name, function) for name, function in marked.items()}


def defined_at(function: Callable[..., object]) -> str:
    """Where a function of the pack's is, as "path:line"."""
    code = inspect.unwrap(function).__code__
    return f"{code.co_filename}:{code.co_firstlineno}"


def is_plain(function: Callable[..., object]) -> bool:
    """Whether a call runs its body, which that of a generator or a coroutine does not."""
    tests = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)
    return not any(test(function) for test in tests)


def _describe(name: str, function: Callable[..., object]) -> Action:
    place = f"{defined_at(function)}: the action {name!r}"
    signature = inspect.signature(function).parameters
    takes_world = list(signature)[:1] == ["world"]
    parameters = list(signature.values())[1:]
    are_named = all(p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) for p in parameters)
    if not (takes_world and are_named and is_plain(function)):
        raise InvalidTaskError(
            f"{place} must be a plain function that takes `world` and then named arguments."
        )
    try:
        hints = _hints(function, parameters)
        properties = {p.name: schema_of(hints.get(p.name, Any)) for p in parameters}
    except (TypeError, NameError) as error:
        raise InvalidTaskError(
            f"{place} has a type hint that cannot be used: {error}. "
            "Use str, int, float, bool, list, dict, Literal or a union of them."
        ) from None
    schema = {
        "type": "object",
        "properties": properties,
        "required": [p.name for p in parameters if p.default is p.empty],
        "additionalProperties": False,
    }
    options = vars(function)["coral_action"]
    return Action(name, function, inspect.getdoc(function) or "", schema, **options)


def _hints(
    function: Callable[..., object], parameters: list[inspect.Parameter]
) -> dict[str, object]:
    """Resolve these hints alone: that of `world` may be imported only for type checkers."""
    written = {p.name: p.annotation for p in parameters if p.annotation is not p.empty}
    holder = type("Hints", (), {"__annotations__": written})
    return typing.get_type_hints(holder, inspect.unwrap(function).__globals__, {}, True)
