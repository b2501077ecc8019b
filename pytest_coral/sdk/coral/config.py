"""The `grader:` section of task.yaml, as a grader sees it in `self.config`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass
class ParallelGraderConfig:
    max_workers: int = 1


@dataclass
class GraderConfig:
    entrypoint: str = ""
    setup: list[str] = field(default_factory=list)
    timeout: float = 300
    args: dict[str, Any] = field(default_factory=dict)
    private: list[str] = field(default_factory=list)
    direction: str = "maximize"
    max_pending_per_agent: int = 1
    parallel: ParallelGraderConfig = field(default_factory=ParallelGraderConfig)
