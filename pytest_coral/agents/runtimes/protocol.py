"""What a runtime is: how to start one agent program, what it needs, and how to read its output."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from pytest_coral.data import dig


@dataclass(frozen=True, kw_only=True)
class Turn:
    """One start of an agent's program, which works until it exits or is interrupted."""

    prompt: str
    workspace: Path
    """The folder that it starts in."""
    base: Path
    """The folder that relative paths in `options` start from: the task's."""
    environ: Mapping[str, str]
    """The user's environment, from which the runtime picks what the agent inherits."""
    seed: Path | None = None
    """What the workspace began as, where the agent may have changed it since."""
    model: str | None = None
    session: str | None = None
    """The conversation to resume, from an earlier `Event`."""
    max_turns: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)
    """`agents.runtime_options`."""

    def user_folder(self, variable: str, default: str) -> Path:
        """The folder that one of the user's variables names, else `default` in their home."""
        home = Path(self.environ.get("HOME") or Path.home())
        return Path(self.environ.get(variable) or home / default)


@dataclass(frozen=True, kw_only=True)
class Invocation:
    """A command and what it needs. The agent's `HOME` is a folder of its own, not the user's."""

    argv: list[str]
    install_hint: str = ""
    """What to tell a user who lacks the program."""
    inherit: tuple[str, ...] = ()
    """The user's variables to pass on, as names or patterns such as `ANTHROPIC_*`."""
    env: Mapping[str, str] = field(default_factory=dict)
    read: tuple[Path, ...] = ()
    """What it reads beside the system and the program itself."""
    settings: Mapping[str, Path] = field(default_factory=dict)
    """The user's files to copy, by their name in the agent's home. Settings can hold commands,
    so an agent never gets to write the originals."""
    credentials: Mapping[str, Path] = field(default_factory=dict)
    """The user's files to link there, and to leave writable. Use this only if the program saves a
    renewed token by writing through the link: otherwise the user's own login would stop working."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Text to write there, by name."""
    login_hint: str = "Log in, set its key or check its billing"
    """What to tell a user whose program reports a `fatal` fault."""
    endpoint: str | None = None
    """The base URL of the model, where it is known."""


@dataclass(frozen=True)
class Event:
    """What one line of a program's output means."""

    text: str = ""
    """What the agent said or did, for people."""
    session: str | None = None
    fatal: str | None = None
    """The program's own words for a fault that no restart will fix, such as a missing login."""
    status: Literal["working", "rate_limited", "finished"] | None = None
    """Holds until a later line gives another. An exit while `rate_limited` is a wait, and an exit
    while `finished` is a normal end, whatever the exit status."""
    retry_at: float | None = None
    """When the provider's limit ends, in seconds since the epoch."""


class Runtime(Protocol):
    """An adapter for one agent program. Packages add theirs with `pytest_coral_runtimes`."""

    @property
    def name(self) -> str:
        """The value of `agents.runtime` that chooses it."""

    @property
    def instructions_file(self) -> str:
        """The file in the workspace from which the program takes its instructions."""

    def invocation(self, turn: Turn) -> Invocation:
        """How to start this turn. Raises `CoralError` where the options are wrong."""

    def read_line(self, line: str) -> Event:
        """Read one line of stdout or stderr. Never raises: the line may be anything."""


def json_object(line: str) -> dict[str, object] | None:
    """The line as a JSON object, if it is one."""
    try:
        data = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return data if isinstance(data, dict) else None


def text_at(data: object, *keys: str) -> str:
    """The string under these nested keys, or an empty one."""
    value = dig(data, *keys)
    return value if isinstance(value, str) else ""
