"""The `agents`, `run` and `sharing` sections of `task.yaml`, checked and with their defaults.

A grading never reads these, so they are checked only here, when a run starts. CORAL adds keys in
each release, so an unknown key gets a warning and not an error.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from pytest_coral.agents.heartbeats import DEFAULT_HEARTBEATS, PROMPTS, Heartbeat
from pytest_coral.agents.restarts import RestartRules
from pytest_coral.agents.runtimes.registry import BUILT_IN
from pytest_coral.errors import CoralError, UsageError, nearest
from pytest_coral.tasks.document import Keys, parse_yaml, read_yaml
from pytest_coral.tasks.files import read_text
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.validation import Expected, Mismatch, Respeller, accepts, convert
from pytest_coral.tasks.values import duration

MAX_AGENTS = 256
_OPTIONS = ("command", "base_url", "env", "read", "write", "permission_mode", "role_file")


def _text(value: object) -> str:
    if isinstance(value, dict | list | bool):
        raise ValueError(value)
    return str(value)


def _runtime_name(value: object) -> str:
    return "claude_code" if value in ("claude", "claude-code") else _text(value)


def _number(value: object) -> float:
    try:
        number = float(str(value))
    except ValueError:
        raise Expected("a number") from None
    if not math.isfinite(number):
        raise ValueError(value)
    return number


def _whole(value: object) -> int:
    if (number := _number(value)) % 1:
        raise ValueError(value)
    return int(number)


Text = Annotated[str, accepts("text", _text)]
RuntimeName = Annotated[str, accepts("text", _runtime_name)]
Number = Annotated[float, accepts("a finite number", _number)]
Count = Annotated[int, Meta(ge=1), accepts("a whole number from 1 up", _whole)]
CountOrZero = Annotated[int, Meta(ge=0), accepts("a whole number from 0 up", _whole)]
Seconds = Annotated[float, accepts("a time such as 90, 90s, 5m or 1h30m", duration)]
Trigger = Annotated[Literal["interval", "plateau", ""], accepts("interval or plateau")]


class _Group(Struct):
    """Some agents of one kind."""

    count: Count = 1
    runtime: RuntimeName = ""
    model: Text | None = None
    runtime_options: dict[object, object] = field(default_factory=dict)


class _HeartbeatEntry(Struct):
    name: Text = ""
    every: Count = 1
    trigger: Trigger = "interval"
    prompt: Text = ""


class _AgentsSection(_Group):
    assignments: list[_Group | None] = field(default_factory=list)
    max_turns: CountOrZero = 0
    timeout: Seconds = 1200
    stagger_seconds: Seconds = 0
    heartbeat: list[_HeartbeatEntry] | None = None
    skills: list[Text] = field(default_factory=list)
    restart_burst_threshold: CountOrZero = RestartRules.burst
    restart_burst_window: Seconds = RestartRules.window
    restart_pause_seconds: Seconds = RestartRules.pause


@dataclass(frozen=True)
class StopRules:
    score_threshold: Number | None = None
    max_real_attempts: CountOrZero | None = None
    max_seconds: Seconds | None = None


class _RunSection(Struct):
    ui: object = False
    stop: StopRules = field(default_factory=StopRules)


class _Sections(Struct):
    agents: _AgentsSection = field(default_factory=_AgentsSection)
    run: _RunSection = field(default_factory=_RunSection)
    sharing: dict[object, object] = field(default_factory=dict)
    workspace: dict[object, object] = field(default_factory=dict)
    islands: object = None


@dataclass(frozen=True)
class AgentSettings:
    id: str
    runtime: str
    model: str | None
    options: dict[str, object]
    role: str
    """The text of `runtime_options.role_file`."""


@dataclass(frozen=True)
class AgentRunSettings:
    agents: tuple[AgentSettings, ...]
    max_turns: int
    stall_seconds: float
    stagger_seconds: float
    heartbeats: tuple[Heartbeat, ...]
    restarts: RestartRules
    skills: tuple[Path, ...]
    stop: StopRules
    ui: bool
    unused: tuple[str, ...]
    """The keys that are set, and that change nothing."""


def parse_overrides(words: Sequence[str]) -> dict[str, object]:
    """Read `dotted.key=value` words, whose values are YAML."""
    overrides = {}
    for word in words:
        key, equals, text = word.partition("=")
        if not (equals and all(key.split("."))):
            raise UsageError(f"{word!r} is not an override. Write one as run.stop.max_seconds=600.")
        try:
            overrides[key] = parse_yaml(text, Path(key)).data
        except CoralError as error:
            raise UsageError(f"the value of {error}") from None
    return overrides


def read_settings(task: Task, overridden: Collection[str] = ()) -> AgentRunSettings:
    """`overridden` names the keys whose values came from the command line and not the file."""
    reader = _Reader(task, overridden)
    agents, stop = reader.sections.agents, reader.sections.run.stop
    restarts = RestartRules(
        agents.restart_burst_threshold, agents.restart_burst_window, agents.restart_pause_seconds
    )
    if restarts.burst == 0:  # Never pause: no two exits fall within this window.
        restarts = RestartRules(window=-math.inf)
    return AgentRunSettings(
        agents=reader.agents(),
        max_turns=agents.max_turns,
        stall_seconds=agents.timeout,
        stagger_seconds=agents.stagger_seconds,
        heartbeats=tuple(reader.heartbeats()),
        restarts=restarts,
        skills=tuple(reader.path(("agents", "skills"), name) for name in agents.skills),
        stop=StopRules(
            stop.score_threshold, stop.max_real_attempts or None, stop.max_seconds or None
        ),
        ui=reader.sections.run.ui is True,
        unused=tuple(reader.unused()),
    )


class _Reader:
    """The rules that join the keys to each other and to the disk."""

    def __init__(self, task: Task, overridden: Collection[str]) -> None:
        self._task, self._overridden = task, overridden
        written = {name: task.document.get(name) for name in _Sections.__struct_fields__}
        respeller = Respeller()
        try:
            self.sections = convert(respeller.respell(written, _Sections), _Sections)
        except Mismatch as wrong:
            problem = f"must be {wrong.expected}, not {wrong.found!r}"
            raise self._error(wrong.keys, problem) from None
        self._unknown = respeller.ignored

    def agents(self) -> tuple[AgentSettings, ...]:
        common = self.sections.agents
        if common.assignments and "agents.count" in self._overridden:
            raise UsageError(
                "this task has agents.assignments, and each has its own count. Change those, or add"
                " agents.assignments=[] to run one kind of agent."
            )
        groups = [entry or _Group() for entry in common.assignments] or [_Group(common.count)]
        if sum(group.count for group in groups) > MAX_AGENTS:
            key = "assignments" if common.assignments else "count"
            raise self._error(("agents", key), f"is over {MAX_AGENTS}")
        common_options = self._options(common, ("agents",))
        common_runtime = _runtime(common, "claude_code")
        found: list[AgentSettings] = []
        for index, group in enumerate(groups):
            runtime, model = _runtime(group, common_runtime), group.model or None
            options = self._options(group, ("agents", "assignments", index))
            if runtime == common_runtime:  # The common model and options belong to that runtime.
                model, options = model or common.model, common_options | options
            role = read_text(Path(str(options["role_file"]))) if "role_file" in options else ""
            for number in range(len(found) + 1, len(found) + group.count + 1):
                found.append(AgentSettings(f"agent-{number}", runtime, model, options, role))
        return tuple(found)

    def heartbeats(self) -> Iterator[Heartbeat]:
        entries = self.sections.agents.heartbeat
        if entries is None:
            yield from DEFAULT_HEARTBEATS
        for index, entry in enumerate(entries or ()):
            name = entry.name or "heartbeat"
            if not (prompt := entry.prompt or PROMPTS.get(name)):
                problem = f"is needed, unless the name is {' or '.join(PROMPTS)}"
                raise self._error(("agents", "heartbeat", index, "prompt"), problem)
            yield Heartbeat(name, entry.every, entry.trigger == "plateau", prompt)

    def unused(self) -> Iterator[str]:
        for key in self._unknown:
            hint = nearest(str(key.keys[-1]), key.names)
            # A misspelt limit would let agents spend without end, so a warning is too little.
            if hint and key.keys[:-1] == ("run", "stop"):
                raise self._error(key.keys, f"is not a stop rule.{hint}")
            if key.found:
                yield _dotted(key.keys) + (f" ({hint.strip()})" if hint else "")
        sharing, workspace = self.sections.sharing, self.sections.workspace
        yield from (f"sharing.{key}" for key, shared in sharing.items() if shared is False)
        yield from (f"workspace.{key}" for key in ("base_dir", "run_dir") if workspace.get(key))
        if self.sections.islands:
            yield "islands"

    def path(self, keys: Keys, name: object) -> Path:
        path = self._task.folder / Path(str(name)).expanduser()
        if not path.exists():
            raise self._error(keys, f"names {path}, which does not exist")
        return path

    def _options(self, group: _Group, keys: Keys) -> dict[str, object]:
        keys = (*keys, "runtime_options")
        options = {str(k): value for k, value in group.runtime_options.items() if value is not None}
        if group.runtime in ("", *(runtime.name for runtime in BUILT_IN)):
            self._unknown += [
                Mismatch("unknown", (*keys, name), value, names=_OPTIONS)
                for name, value in options.items()
                if name not in _OPTIONS
            ]
        if "role_file" in options:
            options["role_file"] = self.path((*keys, "role_file"), options["role_file"])
        return options

    def _error(self, keys: Keys, problem: str) -> CoralError:
        name = _dotted(keys)
        if any(f"{name}.".startswith(f"{given}.") for given in self._overridden):
            return UsageError(f"{name}, given on the command line, {problem}")
        return read_yaml(self._task.file).error(keys, f"{name} {problem}")


def _runtime(group: _Group, default: str) -> str:
    if not group.runtime and group.runtime_options.get("command") is not None:
        return "command"
    return group.runtime or default


def _dotted(keys: Keys) -> str:
    return ".".join(map(str, keys))
