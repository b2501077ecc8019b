"""The sandbox's side of a task pack: it hands `task` and `tools` to the agent's `run`.

Nothing here is trusted. Each call goes to the host, which decides whether it is allowed.
"""

import _thread
import functools
import json
from collections.abc import Callable, Coroutine, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .sandbox import callee
else:  # This file's text is sent into the sandbox, where it is in no package.
    from coral.sandbox import callee


class ToolError(Exception):
    """A call was refused or failed, and changed nothing."""


class OutOfSteps(BaseException):
    """Ends the run as the step limit does, for a replay of a run that its harness cut off there."""


class AgentTask(dict[str, Any]):
    """What the agent is told. `task.instruction` and `task["instruction"]` are the same."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"A task has no {name!r}. It has: {', '.join(self)}.")
        return self[name]


class Tools:
    """`tools.name(key=value)` calls an action, as `tools.call("name", arguments)` does."""

    Error = ToolError
    OutOfSteps = OutOfSteps

    def __init__(self, actions: list[dict[str, Any]]) -> None:
        self.schemas = [{"type": "function", "function": action} for action in actions]
        """The allowed actions, in the form that OpenAI-style chat APIs take as `tools`."""
        self._order = {
            action["name"]: list(action["parameters"]["properties"]) for action in actions
        }
        self._lock = _thread.allocate_lock()  # Importing `threading` would slow every run.

    def call(
        self, action: str, arguments: dict[str, object] | str | None = None, /, **named: object
    ) -> Any:
        """Return the action's result, or raise `tools.Error`. Arguments may be JSON text."""
        if not isinstance(arguments, str):
            arguments = json.dumps({**(arguments or {}), **named})
        elif named:
            raise TypeError("Give the arguments as JSON text or by name, not both.")
        with self._lock:
            ok, result = json.loads(callee.ask([str(action), arguments]))
        if not ok:
            raise ToolError(result)
        return result

    def __getitem__(self, action: str) -> Callable[..., Any]:
        return functools.partial(self._call_in_order, action)

    def __getattr__(self, action: str) -> Callable[..., Any]:
        if action.startswith("_"):
            raise AttributeError(action)
        return self[action]

    def __iter__(self) -> Iterator[str]:
        return iter(self._order)

    def _call_in_order(self, action: str, /, *values: object, **named: object) -> Any:
        # Values with no name of their own still go to the host, which logs the call as it fails.
        names = [*self._order.get(action, ()), *(f"#{n}" for n in range(1, len(values) + 1))]
        return self.call(action, dict(zip(names, values, strict=False)), **named)


def main(file: str, briefing: str) -> dict[str, object]:
    """Run the agent, and say how it ended."""
    task, actions = json.loads(briefing)
    agent = callee.load(file)
    if not callable(getattr(agent, "run", None)):
        raise AttributeError(f"{file} must define run(task, tools).")
    try:
        reply = agent.run(AgentTask(task), Tools(actions))
        if isinstance(reply, Coroutine):
            import asyncio

            reply = asyncio.run(reply)
    except OutOfSteps:
        return {"out_of_steps": True}
    return {"reply": str(reply) if isinstance(reply, str) else None}
