"""A pack and its tasks, read and checked."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from pytest_coral.formats.packs.extension import Hooks
from pytest_coral.formats.packs.jsonl import canonical
from pytest_coral.formats.packs.rules import Rule, Vocabulary, rebuild_rule
from pytest_coral.formats.packs.world import Snapshot
from pytest_coral.tasks.files import bytes_digest
from pytest_coral.tasks.model import Task


class Call(NamedTuple):
    """A tool call. The arguments are an object, or JSON text as chat APIs give them."""

    action: str
    arguments: object


@dataclass(frozen=True)
class PackTask:
    """One line of the tasks file."""

    task_id: str
    snapshot: Snapshot
    instruction: str
    allowed_actions: tuple[str, ...]
    difficulty: str
    expected_outcome: str
    reference: tuple[Call, ...] | None
    shared_rules: tuple[Rule, ...]
    line: str
    """The JSON text, which takes a tenth of the memory that its data and rules would."""

    @property
    def data(self) -> dict[str, Any]:
        """The line as it is written."""
        return dict(json.loads(self.line))

    @property
    def digest(self) -> str:
        """Of the data that decides this task alone."""
        return bytes_digest(f"{canonical(self.data)} {self.snapshot.digest}".encode())

    @property
    def rules(self) -> tuple[Rule, ...]:
        """Those of `expected_state`, then the pack's."""
        return (*map(rebuild_rule, self.data.get("expected_state") or ()), *self.shared_rules)

    @cached_property
    def metadata(self) -> dict[str, object]:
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
    source: dict[str, object]
