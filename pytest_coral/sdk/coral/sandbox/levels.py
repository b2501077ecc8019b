"""The interface that every level of confinement has, and the level that confines nothing."""

from __future__ import annotations

import os
import socket
from typing import Protocol

from .landlock import Landlock
from .namespaces import Namespaces
from .policy import LaunchRequest, Policy


class Level(Protocol):
    """One way to confine a program. The methods are listed in the order that they are called."""

    proc: str
    """Where the supervisor finds a writable /proc."""
    in_memory: list[int]
    """Descriptors of the program's private file systems, whose files take up memory."""

    def open(self) -> None:
        """In the server, which must have no threads: do what all supervisors can share."""

    def fork(self) -> int:
        """In the server: start the supervisor."""

    def prepare(self) -> None:
        """In the supervisor: do all that can be done before the request is known."""

    def enter(self) -> int | None:
        """In the program's process, likewise. Return the descriptor of its mediated calls."""

    def admit(self, request: LaunchRequest) -> list[socket.socket]:
        """In the supervisor: open the request's paths, and return the sockets for its `listen`."""

    def seal(self, request: LaunchRequest) -> None:
        """In the program's process: finish confining it."""


class Unconfined:
    def __init__(self) -> None:
        self.proc = "/proc"
        self.in_memory: list[int] = []

    def open(self) -> None:
        return

    def fork(self) -> int:
        return os.fork()

    def prepare(self) -> None:
        return

    def enter(self) -> int | None:
        return None

    def admit(self, request: LaunchRequest) -> list[socket.socket]:
        return []

    def seal(self, request: LaunchRequest) -> None:
        return


def level_for(policy: Policy) -> Level:
    if policy["level"] is None:
        return Unconfined()
    return Namespaces(policy) if policy["level"] == "namespaces" else Landlock(policy)
