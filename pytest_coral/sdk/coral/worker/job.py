"""What the host sends a worker, and what it gets back."""

from __future__ import annotations

import socket
import threading
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypedDict

from .. import wire
from ..sandbox.paths import SandboxPaths
from ..suite.settings import SuiteSettings

if TYPE_CHECKING:  # the host imports this module, and has no use for the runner
    from ..sandbox.runner import Runner


class Job(TypedDict):
    paths: SandboxPaths
    id: str
    repeat: int
    case: str | None
    case_digest: str | None
    task: dict[str, Any]
    config: dict[str, Any]
    exact_args: str | None
    """The arguments as a Python literal, where JSON would change them: it has no numeric keys."""
    deadline: float
    """The seconds after which the host ends the worker; 0 is never."""
    runner_timeout: float | None
    """The submission's seconds, where the worker is to enforce them and then go on."""
    sandbox: str
    """The sandbox option, such as `auto`."""
    submitted_packages: bool
    """Whether the packages that the submission declares were installed for it."""
    cwd: str
    tests: str | None
    suite: SuiteSettings
    task_folder: str
    import_roots: list[str]
    private_dir: str
    logs: str
    temp: str
    bytecode_folder: str
    """Shared by the gradings of this version of the grader."""
    tune: bool
    check: str | None
    pdb: bool
    trace: bool
    stay: Literal["for_same_case", "if_stateless"] | None
    """When the worker should then wait for another job, in place of exiting."""


class Answer(TypedDict, total=False):
    """It has either a `score` or the `reason` why there is none."""

    score: float
    reason: str
    feedback: str
    scores: dict[str, float | None]
    metadata: dict[str, object]
    checks: list[dict[str, Any]]
    warnings: list[str]
    more_fields: dict[str, dict[str, object]]
    """Fields of the result that only this kind of grader fills in."""
    own_sandbox: str
    """What confined the submission, where the grader did that itself."""
    isolation: Literal["sealed", "shared", "none"]
    """What `own_sandbox` achieved, if less than `sealed`."""


class Grader(Protocol):
    """A module that grades.

    It may also have `is_stateless(job, modules)`, which says whether a job that imported those
    modules has left nothing in memory once they are removed.
    """

    def grade(self, job: Job, runner: Runner, host: Host) -> Answer: ...


class Host:
    """A worker's channel to its host. It is not stdout, so no printing can forge a message."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._lock = threading.Lock()

    def tell(self, kind: str, value: object = None) -> None:
        with self._lock:
            wire.send(self._channel, [kind, value])

    def clean_up_with(self, argv: list[str]) -> None:
        """Have the host run this command if the worker ends without an answer."""
        self.tell("cleanup", argv)

    def ask(self, kind: str) -> Any:
        self.tell(kind)
        return wire.receive(self._channel)[0]
