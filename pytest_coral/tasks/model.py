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
    cpu_time: float = 0
    """Seconds for each launch, with all its processes; 0 is no limit."""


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
class GraderSpec:
    """How a worker runs a task's grader. By default, that is a subclass of `TaskGrader`."""

    module: str = ".worker.class_grader"
    """It has `grade(job, runner, host)`, and may have `warm_up()`, which runs once in the worker
    server. A name that starts with a dot is in the SDK."""
    packages: tuple[str, ...] = ()
    """Requirements that are added to the grader's environment where it lacks them."""
    in_host_python: bool = False
    """Whether it runs on the host's interpreter, where it can import `pytest_coral`. The module
    then has `make_grader(task)`, which returns the object with those two methods."""
    times_submission: bool = False
    """Whether it stops the submission at the timeout itself. It then gets as long again for its
    own work, plus `extra_seconds`, and to overrun that is the grader's fault."""
    extra_seconds: float = 5
    reuses_worker: bool = False
    """Whether one worker may grade several submissions in a row on the same case, which saves a
    fork for each. The grader must keep nothing that one of them can affect."""

    def deadline(self, timeout: float) -> float:
        """The seconds after which the host ends the worker; 0 is never."""
        if timeout and self.times_submission:
            return 2 * timeout + self.extra_seconds
        return timeout


SUITE = GraderSpec(".suite.run", packages=("pytest>=8.2",))
IMPORTING_SUITE = GraderSpec(".suite.importing", packages=SUITE.packages)


@dataclass(frozen=True)
class SuiteKeys:
    """The keys under `grader` that only a test suite has, beside `tests`."""

    imports: tuple[str, ...] = ()
    reference: Path | None = None
    mandatory: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    weights: tuple[tuple[str, float], ...] = ()
    shared: tuple[str, ...] = ()
    pytest_args: tuple[str, ...] = ()


@dataclass(frozen=True)
class Case:
    """A part of a task that is graded by itself."""

    name: str
    digest: str | None = None
    """Of the data that decides this case alone, if the grader version does not cover that."""


@dataclass(frozen=True)
class Needs:
    """What the machine must provide for a grading."""

    requires: tuple[str, ...] = ()
    """`gpu`, `docker`, or the names of programs."""
    submitted_packages: bool = True
    """Whether to install the packages that a submission declares."""
    own_sandbox: str | None = None
    """The result's `sandbox`, where the grader confines the submission itself."""


@dataclass(frozen=True)
class Task:
    """One task. Every path is absolute, with links resolved, unless its comment says otherwise."""

    file: Path
    """The `task.yaml`, or the file that defines a task of another format."""
    name: str
    description: str = ""
    tips: str = ""
    format: str = "coral"
    """The name of the `TaskFormat` that loaded it."""
    owns_folder: bool = True
    """If not, an `eval` or `grader` folder beside its file has nothing to do with it."""
    seed: Path | None = None
    packages_file: str = "pyproject.toml"
    """Where the seed and a submission declare their packages; or `requirements.txt`."""

    grader: GraderSpec = GraderSpec()
    entrypoint: str | None = None
    """`package.module:Class`. A `class` task without one has `Grader` in `eval/grader.py`."""
    tests: Path | None = None
    suite: SuiteKeys = SuiteKeys()
    setup: tuple[str, ...] = ()
    timeout: float = 300
    """Seconds, as an int where it is whole; 0 is no limit."""
    direction: Direction = "maximize"
    loss_is_zero: bool = False
    """Whether a loss counts as 0 in a mean. Set it only if no score can be worse than 0."""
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
    """More files and folders that decide a score, named by the task's format. They count towards
    the grader version, and no submission holds or reads them."""
    data_files: tuple[Path, ...] = ()
    """As `rule_files`, but outside the version: a format digests these case by case."""
    answer_files: tuple[Path, ...] = ()
    """Those of a format's files that hold the answers. The audit tries to read them."""
    warnings: tuple[str, ...] = ()
    """What its format found doubtful in its files. Every result and audit repeats these."""

    @property
    def kind(self) -> str:
        """The format's name, with a CORAL task told apart as a `suite` or a `class`."""
        if self.format != "coral":
            return self.format
        return "suite" if self.tests else "class"

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def lock_file(self) -> Path:
        """Files such as data sets can share a folder, so each of those has a lock of its own."""
        if self.document or self.file.name == "task.toml":
            return self.folder / "grader.lock"
        return self.folder / f"{self.file.name}.grader.lock"

    @property
    def eval_folder(self) -> Path | None:
        folder = self.folder / "eval"
        return folder if self.owns_folder and folder.is_dir() else None
