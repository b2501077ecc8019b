"""The `agents`, `run` and `sharing` sections of `task.yaml`, checked and with their defaults.

A grading never reads these, so they are checked only here, when a run starts.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_coral.agents.heartbeats import DEFAULT_HEARTBEATS, PROMPTS, Heartbeat
from pytest_coral.agents.restarts import RestartRules
from pytest_coral.agents.runtimes.registry import BUILT_IN
from pytest_coral.errors import CoralError, UsageError, nearest
from pytest_coral.tasks.document import parse_yaml, read_yaml
from pytest_coral.tasks.files import read_text
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.values import duration

MOST_AGENTS = 256
_OPTIONS = ("command", "base_url", "env", "read", "write", "permission_mode", "role_file")


@dataclass(frozen=True)
class AgentSettings:
    id: str
    runtime: str
    model: str | None
    options: dict[str, Any]
    role: str
    """The text of `runtime_options.role_file`."""


@dataclass(frozen=True)
class StopRules:
    score_threshold: float | None = None
    max_real_attempts: int | None = None
    max_seconds: float | None = None


@dataclass(frozen=True)
class Settings:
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


class _Section:
    """A mapping of the file, which remembers the keys that were asked for."""

    def __init__(self, task: Task, overridden: Collection[str], keys: tuple[Any, ...], data: Any):
        self.task, self.overridden, self.keys = task, overridden, keys
        self.asked: set[str] = set()
        self.children: list[_Section] = []
        if not isinstance(data, dict | None):
            raise self.error(None, f"must be a mapping of keys to values, not {data!r}")
        self.data: dict[str, Any] = data or {}

    def error(self, key: str | None, problem: str) -> CoralError:
        keys = self.keys if key is None else (*self.keys, key)
        name = ".".join(map(str, keys))
        if any(f"{name}.".startswith(f"{given}.") for given in self.overridden):
            return UsageError(f"{name}, given on the command line, {problem}")
        return read_yaml(self.task.file).error(keys, f"{name} {problem}")

    def get(self, key: str) -> Any:
        self.asked.add(key)
        return self.data.get(key)

    def section(self, key: str) -> _Section:
        return self._child((key,), self.get(key))

    def sections(self, key: str) -> list[_Section]:
        return [self._child((key, place), item) for place, item in enumerate(self.items(key))]

    def items(self, key: str) -> list[Any]:
        value = self.get(key)
        if not isinstance(value, list | None):
            raise self.error(key, f"must be a list, not {value!r}")
        return value or []

    def text(self, key: str) -> str | None:
        value = self.get(key)
        if isinstance(value, dict | list | bool):
            raise self.error(key, f"must be text, not {value!r}")
        return None if value is None else str(value)

    def number(self, key: str) -> float | None:
        value = self.text(key)
        try:
            if value is None or math.isfinite(float(value)):
                return None if value is None else float(value)
        except ValueError:
            raise self.error(key, f"must be a number, not {value!r}") from None
        raise self.error(key, f"must be a finite number, not {value}")

    def whole(self, key: str, default: int, least: int = 1) -> int:
        value = self.number(key)
        if value is not None and (value < least or value % 1):
            raise self.error(key, f"must be a whole number from {least} up, not {value:g}")
        return default if value is None else int(value)

    def seconds(self, key: str, default: float) -> float:
        value = self.text(key)
        if value is None:
            return default
        try:
            return duration(value)
        except ValueError:
            problem = f"must be a time such as 90, 90s, 5m or 1h30m, not {value!r}"
            raise self.error(key, problem) from None

    def path(self, key: str, name: object) -> Path:
        path = self.task.folder / Path(str(name)).expanduser()
        if not path.exists():
            raise self.error(key, f"names {path}, which does not exist")
        return path

    def unused(self) -> list[str]:
        left = [key for key, value in self.data.items() if key not in self.asked and value]
        return [self.name(key) for key in left] + [n for c in self.children for n in c.unused()]

    def name(self, key: str) -> str:
        hint = nearest(str(key), self.asked).strip()
        return ".".join(map(str, (*self.keys, key))) + (f" ({hint})" if hint else "")

    def _child(self, keys: tuple[Any, ...], data: Any) -> _Section:
        self.children.append(_Section(self.task, self.overridden, (*self.keys, *keys), data))
        return self.children[-1]


def parse_overrides(words: Sequence[str]) -> dict[str, Any]:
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


def read_settings(task: Task, overridden: Collection[str] = ()) -> Settings:
    """`overridden` names the keys whose values came from the command line and not the file."""
    agents, run, sharing, workspace, islands = (
        _Section(task, overridden, (name,), task.document.get(name))
        for name in ("agents", "run", "sharing", "workspace", "islands")
    )
    return Settings(
        agents=_read_agents(agents),
        max_turns=agents.whole("max_turns", 0, least=0),
        stall_seconds=agents.seconds("timeout", 1200),
        stagger_seconds=agents.seconds("stagger_seconds", 0),
        heartbeats=_read_heartbeats(agents),
        restarts=_read_restarts(agents),
        skills=tuple(agents.path("skills", name) for name in agents.items("skills")),
        stop=_read_stop(run.section("stop")),
        ui=run.get("ui") is True,
        unused=(
            *agents.unused(),
            *run.unused(),
            *(f"sharing.{key}" for key, shared in sharing.data.items() if shared is False),
            *(f"workspace.{key}" for key in ("base_dir", "run_dir") if workspace.get(key)),
            *(["islands"] if islands.data else []),
        ),
    )


def _read_restarts(agents: _Section) -> RestartRules:
    burst = agents.whole("restart_burst_threshold", RestartRules.burst, least=0)
    window = agents.seconds("restart_burst_window", RestartRules.window)
    pause = agents.seconds("restart_pause_seconds", RestartRules.pause)
    if burst == 0:  # Never pause: no two exits fall within this window.
        return RestartRules(window=-math.inf)
    return RestartRules(burst, window, pause)


def _runtime(owner: _Section) -> str | None:
    name = owner.text("runtime")
    return "claude_code" if name in ("claude", "claude-code") else name


def _read_agents(agents: _Section) -> tuple[AgentSettings, ...]:
    count = agents.whole("count", 1)
    shared, model = _read_options(agents), agents.text("model")
    runtime = _runtime(agents) or ("command" if "command" in shared else "claude_code")
    assignments = agents.sections("assignments")
    if assignments and "agents.count" in agents.overridden:
        raise UsageError(
            "this task has agents.assignments, and each has its own count. Change those, or add"
            " agents.assignments=[] to run one kind of agent."
        )
    groups = [] if assignments else [(count, runtime, model, shared)]
    for entry in assignments:
        # The common model and options belong to the common runtime.
        options = _read_options(entry)
        own = _runtime(entry) or ("command" if "command" in options else runtime)
        options = {**(shared if own == runtime else {}), **options}
        own_model = entry.text("model") or (model if own == runtime else None)
        groups.append((entry.whole("count", 1), own, own_model, options))
    if sum(group[0] for group in groups) > MOST_AGENTS:
        raise agents.error("assignments" if assignments else "count", f"is over {MOST_AGENTS}")
    found: list[AgentSettings] = []
    for count, runtime, model, options in groups:
        role = read_text(options["role_file"]) if "role_file" in options else ""
        for _ in range(count):
            found.append(AgentSettings(f"agent-{len(found) + 1}", runtime, model, options, role))
    return tuple(found)


def _read_options(owner: _Section) -> dict[str, Any]:
    section = owner.section("runtime_options")
    ours = (_runtime(owner) or "claude_code") in [runtime.name for runtime in BUILT_IN]
    section.asked.update(_OPTIONS if ours else section.data)
    options = {key: value for key, value in section.data.items() if value is not None}
    if "role_file" in options:
        options["role_file"] = section.path("role_file", options["role_file"])
    return options


def _read_heartbeats(agents: _Section) -> tuple[Heartbeat, ...]:
    if agents.get("heartbeat") is None:
        return DEFAULT_HEARTBEATS
    found = []
    for entry in agents.sections("heartbeat"):
        name, trigger = entry.text("name") or "heartbeat", entry.text("trigger") or "interval"
        if trigger not in ("interval", "plateau"):
            raise entry.error("trigger", f"must be interval or plateau, not {trigger!r}")
        if not (prompt := entry.text("prompt") or PROMPTS.get(name)):
            raise entry.error("prompt", f"is needed, unless the name is {' or '.join(PROMPTS)}")
        found.append(Heartbeat(name, entry.whole("every", 1), trigger == "plateau", prompt))
    return tuple(found)


def _read_stop(stop: _Section) -> StopRules:
    rules = StopRules(
        stop.number("score_threshold"),
        stop.whole("max_real_attempts", 0, least=0) or None,
        stop.seconds("max_seconds", 0) or None,
    )
    # A misspelt limit would let agents spend without end, so here a warning is too little.
    for key in stop.data.keys() - stop.asked:
        if hint := nearest(str(key), stop.asked):
            raise stop.error(key, f"is not a stop rule.{hint}")
    return rules
