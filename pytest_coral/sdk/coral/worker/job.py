"""What the host sends a worker, and what it gets back."""

from __future__ import annotations

import socket
import threading
from typing import Any, TypedDict

from .. import wire
from ..sandbox.site import Site


class Job(TypedDict):
    site: Site
    task: dict[str, Any]
    config: dict[str, Any]
    exact_args: str | None
    """The arguments as a Python literal, where JSON would change them: it has no numeric keys."""
    tests: str | None
    task_folder: str
    import_roots: list[str]
    private_dir: str
    logs: str
    temp: str
    tune: bool
    check: str | None
    pdb: bool
    trace: bool


class Answer(TypedDict, total=False):
    """It has either a `score` or the `reason` why there is none."""

    score: float
    reason: str
    feedback: str
    scores: dict[str, float | None]
    metadata: dict[str, Any]
    checks: list[dict[str, Any]]
    warnings: list[str]


class Host:
    """A worker's channel to its host. It is not stdout, so no printing can forge a message."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._lock = threading.Lock()

    def tell(self, kind: str, value: Any = None) -> None:
        with self._lock:
            wire.send(self._channel, [kind, value])

    def ask(self, kind: str) -> Any:
        self.tell(kind)
        return wire.receive(self._channel)[0]
