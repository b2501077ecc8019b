"""Any program, from `agents.runtime_options.command`."""

from __future__ import annotations

import os
from pathlib import Path

from pytest_coral.agents.runtimes.protocol import Event, Invocation, Turn
from pytest_coral.errors import InvalidTaskError


class Command:
    """The prompt and the model are in `CORAL_PROMPT` and `CORAL_MODEL`, and take the place of
    `{prompt}` and `{model}` in the command. A file that the command names can be read."""

    name = "command"
    instructions_file = "AGENTS.md"

    def invocation(self, turn: Turn) -> Invocation:
        words = turn.options.get("command")
        if not (isinstance(words, list) and words and all(map(_is_word, words))):
            raise InvalidTaskError(
                "agents.runtime_options.command must be a list of words, such as"
                f" [python, agent.py], not {words!r}"
            )
        words = [_locate(str(word), turn) for word in words]
        model = turn.model or ""
        base_url = turn.options.get("base_url")
        return Invocation(
            argv=[w.replace("{model}", model).replace("{prompt}", turn.prompt) for w in words],
            install_hint="Check agents.runtime_options.command, or --command for `coral tira`.",
            env={
                "CORAL_PROMPT": turn.prompt,
                "CORAL_MODEL": model,
                "PYTHONUNBUFFERED": "1",  # or a busy Python agent would look stalled
                **({"CORAL_BASE_URL": str(base_url)} if base_url else {}),
            },
            read=tuple(Path(word) for word in words if _is_outside_file(word, turn)),
            endpoint=str(base_url) if base_url else None,
        )

    def read_line(self, line: str) -> Event:
        return Event(line)


def _is_word(value: object) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool)


def _locate(word: str, turn: Turn) -> str:
    """A relative path means the workspace's file, or else the one beside the task."""
    in_workspace = os.path.lexists((turn.seed or turn.workspace) / word)
    if not in_workspace and os.path.isfile(turn.base / word):
        return os.path.abspath(turn.base / word)
    return word


def _is_outside_file(word: str, turn: Turn) -> bool:
    """The workspace is left out: the agent could make its file a link to any other."""
    inside = Path(word).is_relative_to(turn.workspace)
    return os.path.isabs(word) and not inside and os.path.isfile(word)
