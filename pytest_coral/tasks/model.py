"""A task, as the rest of the package sees it: checked, with absolute paths and defaults."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Direction = Literal["maximize", "minimize"]


@dataclass(frozen=True)
class Limits:
    """`grader.limits`. Sizes are in bytes; in a file, KB, MB and GB are powers of 1024."""

    memory: int = 8 * 2**30
    output: int = 64 * 2**20
    file_size: int = 2 * 2**30
    processes: int = 512
    stack: int = 8 * 2**20


@dataclass(frozen=True)
class SandboxSettings:
    """`grader.sandbox`: what a submission may do beyond the default."""

    network: bool = False
    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    env: tuple[str, ...] = ()
    as_written: tuple[Path, ...] = ()
    """`read` and `write` with their links unresolved, which is how a submission may name them."""


@dataclass(frozen=True)
class Task:
    """One task. Every path is absolute, with links resolved, unless its comment says otherwise."""

    file: Path
    """The `task.yaml`, or the file that defines a task of another kind."""
    name: str
    description: str = ""
    tips: str = ""
    kind: Literal["class", "suite", "pack", "tira"] = "class"
    seed: Path | None = None

    entrypoint: str | None = None
    """`package.module:Class`. A `class` task without one has `Grader` in `eval/grader.py`."""
    tests: Path | None = None
    setup: tuple[str, ...] = ()
    timeout: float = 300
    """Seconds, as an int where it is whole; 0 is no limit."""
    direction: Direction = "maximize"
    args: dict[str, Any] = field(default_factory=dict)
    """JSON data, except that an inner mapping keeps its numeric keys."""
    private: tuple[Path, ...] = ()
    """Absolute, with the last name as written, since that is the name it is staged under."""
    pass_score: float | None = None
    max_workers: int | None = None
    """`grader.parallel.max_workers`, only where it is written."""
    max_pending_per_agent: int = 1
    limits: Limits = Limits()
    sandbox: SandboxSettings = SandboxSettings()
    preload: tuple[str, ...] = ()
    cases: Path | None = None
    requires: tuple[str, ...] = ()

    workspace_setup: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ()
    """Paths inside the seed, relative to it."""

    document: dict[str, Any] = field(default_factory=dict)
    """The whole file as plain data, preset merged in, for `pack`, `agents`, `run` and the rest."""
    rule_files: tuple[Path, ...] = ()
    """More files and folders that decide a score, named by the task's kind. They count towards
    the grader version, and no submission holds or reads them."""
    data_files: tuple[Path, ...] = ()
    """As `rule_files`, but outside the version: a kind digests these case by case."""
    answer_files: tuple[Path, ...] = ()
    """Those of a kind's files that hold the answers. The audit tries to read them."""

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def eval_folder(self) -> Path | None:
        folder = self.folder / "eval"
        return folder if folder.is_dir() else None
