"""Where capabilities plug into the engine: kinds of task, and hooks for other packages."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from pytest_coral.results.model import Check, Isolation, Result

if TYPE_CHECKING:
    import pluggy

    from pytest_coral.sdk.coral.sandbox.runner import Runner
    from pytest_coral.tasks.model import Task

KINDS = {"pack": "pytest_coral.packs.kind", "tira": "pytest_coral.tira.kind"}
"""The kinds of task that are judged on the host. Each module has `open_kind(task) -> Judge`, and
is imported only when a task of its kind turns up."""


@dataclass(frozen=True)
class Run:
    """A grading that is about to run or has run, as the observing hooks see it."""

    id: str
    task: str
    task_path: str
    submission: str
    case: str | None
    repeat: int
    workspace: Path | None
    """None where the grading got no further than an error, or was reused from the history."""


class Observer(Protocol):
    """Sees a grading, and cannot change it."""

    def pre_run(self, run: Run) -> None: ...

    def trace(self, run: Run, event: dict[str, Any]) -> None: ...

    def post_run(self, run: Run, result: Result) -> None: ...


@dataclass(frozen=True)
class Grading:
    """What a `Judge` is given."""

    run: Run
    task: Task
    case: str | None
    args: dict[str, Any]
    tune: bool
    timeout: float | None
    sandbox: str
    """The sandbox option, such as `auto`."""
    workspace: Path
    temp: Path
    """A folder of the judge's own, which the submission cannot see."""
    logs_dir: Path
    runner: Runner
    trace: Callable[[dict[str, Any]], None]


@dataclass(frozen=True)
class Outcome:
    """What a grader found: a `score`, or else the `reason` why there is none."""

    score: float | None = None
    feedback: str = ""
    scores: dict[str, float | None] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    reason: str | None = None
    pack_run: dict[str, Any] | None = None
    warnings: list[str] = field(default_factory=list)
    confinement: tuple[Isolation, str | None] | None = None
    """The isolation and the mechanism, where the judge did not use the engine's runner."""


class Judge(Protocol):
    """Grades one task of its kind. It may be called from many threads."""

    @property
    def task(self) -> Task:
        """The task, with its `rule_files` and `data_files` filled in."""

    def cases(self) -> list[str | None]: ...

    def case_digest(self, case: str | None) -> str | None:
        """A digest of the data that decides this case alone."""

    def brings_packages(self, args: dict[str, Any]) -> bool:
        """Whether the submission runs somewhere that has its own packages, such as an image."""

    def judge(self, grading: Grading) -> Outcome: ...


@cache
def extensions() -> pluggy.PluginManager:
    """The packages that name a module in the entry-point group `pytest_coral`."""
    import pluggy

    from pytest_coral.hookspecs import ExtensionSpecs

    manager = pluggy.PluginManager("pytest_coral")
    manager.add_hookspecs(ExtensionSpecs)
    manager.load_setuptools_entrypoints("pytest_coral")
    return manager
