"""The base class of the sandbox levels."""

from __future__ import annotations

import os
import socket

from .policy import LaunchRequest, Policy


class Level:
    """One way to confine a program. This class itself confines nothing: it is the level `off`.

    The methods are listed in the order that they are called.
    """

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self.proc = "/proc"
        """Where the supervisor finds a writable /proc."""
        self.in_memory: list[int] = []
        """Descriptors of the program's private file systems, whose files take up memory."""

    def open(self) -> None:
        """In the server, which must have no threads: do what all supervisors can share."""

    def fork(self) -> int:
        """In the server: start the supervisor."""
        return os.fork()

    def prepare(self) -> None:
        """In the supervisor: make what the program's process must inherit."""

    def mount(self) -> None:
        """In the supervisor: do the rest that can be done before the request is known.

        This follows the fork, as a page that is written both before and after it is copied twice.
        """

    def expect_server(self) -> bool:
        """In the supervisor, if the request has a `port`. Return whether that is on the host's
        network, where the program needs other rules, and so a new process."""
        return False

    def enter(self) -> int | None:
        """In the program's process, before the request. Return any seccomp listener."""
        return None

    def allow_paths(self, request: LaunchRequest) -> list[socket.socket]:
        """In the supervisor: open the request's paths, and return the sockets for its `listen`."""
        return []

    def restrict(self, request: LaunchRequest) -> None:
        """In the program's process: finish confining it."""

    def release(self, supervisor: int) -> None:
        """In the server, once it has reaped that supervisor."""
