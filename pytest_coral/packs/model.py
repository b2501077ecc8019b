"""A pack and its tasks, read and checked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from pytest_coral.packs.extension import Hooks
from pytest_coral.packs.rules import Rule, Vocabulary
from pytest_coral.packs.world import Snapshot
from pytest_coral.tasks.model import Task


class Call(NamedTuple):
    """A tool call. The arguments are an object, or JSON text as chat APIs give them."""

    action: str
    arguments: Any


@dataclass(frozen=True)
class PackTask:
    """One line of the tasks file."""

    task_id: str
    snapshot: Snapshot
    instruction: str
    allowed_actions: tuple[str, ...]
    difficulty: str
    expected_outcome: str
    rules: tuple[Rule, ...]
    """Those of `expected_state`, then the pack's."""
    reference: tuple[Call, ...] | None
    data: dict[str, Any]
    """The line as it is written."""

    @property
    def metadata(self) -> dict[str, Any]:
        """The line's `metadata`, for the pack's own hooks."""
        return self.data.get("metadata") or {}


@dataclass(frozen=True)
class Pack:
    task: Task
    """With its `rule_files` and `data_files`."""
    names: Vocabulary
    tasks: dict[str, PackTask]
    hooks: Hooks
    policy: str
    max_steps: int
    all_or_nothing: bool
    source: dict[str, Any]
