"""One run of one task: its world, its steps, and the default of each hook.

Live agents, recorded runs and `coral pack check` all take their steps through `PackRun.step`.
"""

from __future__ import annotations

import contextlib
import json
import random
import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from pytest_coral.errors import NoScoreError, nearest
from pytest_coral.formats.packs import jsonl
from pytest_coral.formats.packs.actions import Action, ActionError, defined_at
from pytest_coral.formats.packs.assessment import Assessment, Stop
from pytest_coral.formats.packs.model import Call, Pack, PackTask
from pytest_coral.formats.packs.world import ToolEvent, World

MAX_ARGUMENT_LENGTH = 2**16
_MAX_WARNINGS = 5
_ENCODER = json.JSONEncoder(allow_nan=False)


class PackRun:
    """The `run` of a pack's hooks. Enter it to load the world, and leave it to free that."""

    def __init__(
        self,
        pack: Pack,
        task: PackTask,
        observe: Callable[[dict[str, object]], object] | None = None,
        world: World | None = None,
    ) -> None:
        """`world` is an empty one that was made ahead of time."""
        self.pack = pack
        self.task = task
        self.names = pack.names
        self.world = world or World(pack.names.tables)
        self.trace: list[dict[str, object]] = []
        """The events as they are kept for review and shown in reports."""
        self.ended = False
        self.out_of_steps = False
        self._observe = observe
        self._first_random_state = random.getstate()

    def __enter__(self) -> PackRun:
        try:
            with _pack_code("pytest_coral_pre_run"):
                self.pack.hooks.call(pytest_coral_pre_run, run=self)
        except BaseException:
            self.world.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.world.close()

    @property
    def over(self) -> bool:
        return self.ended or self.out_of_steps

    def step(self, call: Call) -> ToolEvent:
        """Carry out or refuse one call, and log it either way."""
        name = call.action[:100].encode(errors="replace").decode()
        arguments, problem = _read_arguments(call.arguments)
        if len(self.world.events) >= self.pack.max_steps:
            self.out_of_steps = True
            refusal = f"There are no steps left: a run has {self.pack.max_steps}."
            event = self.world.log(name, arguments, refusal, ok=False)
        elif name not in self.task.allowed_actions:
            hint = "" if name in self.names.actions else nearest(name, self.task.allowed_actions)
            refusal = f"The action {name!r} is not allowed in this task.{hint}"
            event = self.world.log(name, arguments, refusal, ok=False, refused=True)
        else:
            event = self._act(name, arguments, problem)
            self.ended = event.ok and self.names.actions[name].ends_run
        with _pack_code("pytest_coral_trace"):
            self.pack.hooks.call(pytest_coral_trace, run=self, event=_plain(event.to_dict()))
        if self._observe:
            self._observe(_plain(event.to_dict()))
        return event

    def play(self, calls: Iterable[Call]) -> None:
        """Take these steps, for as long as the run lasts."""
        for call in calls:
            if not self.over:
                self.step(call)

    def assess(self, stop: Stop | None = None) -> Assessment:
        """Judge the world as it is, also where the agent was stopped."""
        if self.out_of_steps and not stop:
            text = f"The agent had not finished after {self.pack.max_steps} steps (pack.max_steps)."
            stop = Stop("limit", "step_limit", text)
        result = Assessment(self.pack, self.world.events, stop)
        with _pack_code("pytest_coral_post_run"):
            self.pack.hooks.call(pytest_coral_post_run, run=self, result=result)
            result.metadata, self.trace = _plain(result.metadata), _plain(self.trace)
        if not result.findings:
            raise NoScoreError(
                f"No rule was checked in the task {self.task.task_id!r}, so there is no score. "
                "Give it an `expected_state`, or call `result.add` in pytest_coral_post_run."
            )
        return result

    def warnings(self) -> list[str]:
        """What the pack's actions did that its rules may not see."""
        roles = self.names.roles
        unlisted = [str(sent.role)[:60] for sent in self.world.messages if sent.role not in roles]
        found = [
            f"A message went to {role!r}, which is not in `pack.roles`, so a rule about a role "
            f"misses it. Check the role in the action.{nearest(role.lower(), roles)}"
            for role in unlisted
        ]
        found += [
            f"An action wrote a value to {table}.{column} that is not of its type, so a rule may "
            "misjudge it. Convert or refuse the value in the action."
            for table, column in sorted(self.world.mistyped)
        ]
        return list(dict.fromkeys(found))[:_MAX_WARNINGS]

    @contextlib.contextmanager
    def reference_world(self) -> Iterator[World]:
        """The world as the task's reference actions leave it. Those that fail change nothing."""
        random.setstate(self._first_random_state)  # so that the same calls draw the same numbers
        with PackRun(self.pack, self.task) as other:
            for call in self.task.reference or ():
                other._act(call.action, call.arguments, None)
            yield other.world

    def _act(self, name: str, arguments: Any, problem: str | None) -> ToolEvent:
        action = self.names.actions[name]
        problem = problem or action.check_arguments(arguments)
        if problem:
            return self.world.log(name, arguments, problem, ok=False)
        with _pack_code(f"action {name}"):
            try:
                with self.world.acting():
                    result = _returned(action, action.call(self.world, _plain(arguments)))
            except ActionError as error:
                return self.world.log(name, arguments, str(error), ok=False)
        return self.world.log(name, arguments, result, ok=True)


def pytest_coral_pre_run(run: PackRun) -> None:
    """Load the task's snapshot."""
    run.world.load(run.task.snapshot)


def pytest_coral_trace(run: PackRun, event: dict[str, object]) -> None:
    """Keep the event for review."""
    run.trace.append(event)


def pytest_coral_post_run(run: PackRun, result: Assessment) -> None:
    """Check the final tables and the event log against each of the task's rules."""
    for rule in run.task.rules:
        fault = rule.test(run)
        result.add(
            rule.label,
            fault is None,
            evidence=fault or (),
            weight=rule.weight,
            mandatory=rule.mandatory,
        )


def _read_arguments(given: object) -> tuple[object, str | None]:
    """The arguments as they are logged, and what is wrong with them.

    Whatever an agent sends must fail its own call: were it to raise in the pack's code or in a
    report, the run would be an `error` and drop out of the agent's score.
    """
    text = given if isinstance(given, str) else json.dumps(given)
    try:
        if len(text) > MAX_ARGUMENT_LENGTH:
            raise ValueError(f"they are over {MAX_ARGUMENT_LENGTH:,} characters long")
        arguments = jsonl.parse(text.strip() or "{}")
        if not isinstance(arguments, dict):
            raise ValueError("they are another kind of value")
        if problem := jsonl.why_unstorable(arguments):
            raise ValueError(f"they hold {problem}")
    except ValueError as error:
        shown = text[:1000].encode(errors="replace").decode()
        return shown, f"The arguments must be a JSON object: {error}."
    return arguments, None


def _returned(action: Action, value: object) -> object:
    try:
        return _plain(value)
    except (TypeError, ValueError) as error:
        raise NoScoreError(
            f"{defined_at(action.function)}: the action {action.name!r} returned what JSON cannot "
            f"hold: {error}. Return dicts, lists, text, finite numbers, booleans or None."
        ) from None


def _plain(value: object) -> Any:
    """A copy as JSON data, so that no code which is handed a value can change the log."""
    return json.loads(_ENCODER.encode(value))


@contextlib.contextmanager
def _pack_code(what: str) -> Iterator[None]:
    """Make a fault in the pack's own code an `error`, never the agent's failure."""
    try:
        yield
    except NoScoreError:
        raise
    except (Exception, SystemExit) as error:
        ours = Path(__file__).parent
        frames = traceback.extract_tb(error.__traceback__)
        shown = [f for f in frames if Path(f.filename).parent != ours and f.name != "__exit__"]
        lines = [*traceback.format_list(shown), *traceback.format_exception_only(error)]
        raise NoScoreError(f"Evaluation failed: in the pack's {what}\n{''.join(lines)}") from None
