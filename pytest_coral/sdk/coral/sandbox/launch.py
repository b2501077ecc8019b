"""The client's end of one launch."""

from __future__ import annotations

import json
import socket
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from .. import wire
from . import messages
from .policy import Ending, LaunchRequest


class LaunchSocket(NamedTuple):
    """Where launches are sent. Each supervisor holds `lease` open until its program has ended."""

    socket: socket.socket
    lease: int | None = None


class Launch:
    """A confined program. It and all that it started end when this is stopped, or we die."""

    def __init__(
        self, launch_socket: LaunchSocket, request: LaunchRequest, fds: Mapping[int, int]
    ) -> None:
        """`fds` maps each of the program's descriptors to the one of ours that it copies."""
        self._socket, theirs = socket.socketpair()
        self._ending: Ending | None = None
        self.listeners: list[socket.socket] = []
        try:
            with theirs:
                lease = [] if launch_socket.lease is None else [launch_socket.lease]
                socket.send_fds(launch_socket.socket, [b"\0"], [theirs.fileno(), *lease])
            # A grader's strings may be of a subclass, such as an enum, which `marshal` refuses.
            plain = json.loads(json.dumps({**request, "fds": list(fds)}))
            messages.send(self._socket, plain, list(fds.values()))
        except OSError as error:
            self._ending = {"fault": f"the launch server is gone ({error})"}
        if (request.get("listen") or "port" in request) and self._ending is None:
            self._receive()

    def fileno(self) -> int:
        """A descriptor that is readable once the program has ended."""
        return self._socket.fileno()

    def ended(self, timeout: float | None = 0) -> bool:
        return self._ending is not None or wire.is_readable(self._socket, timeout)

    def signal(self, number: int) -> None:
        """Signal the program's process group, if it is still there."""
        with suppress(OSError):
            messages.send(self._socket, int(number))

    def finish(self) -> Ending:
        """Wait until the program, and all that it started, have ended."""
        while self._ending is None:
            self._receive()
        self._socket.close()
        return self._ending

    def ask_to_stop(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def stop(self) -> Ending:
        self.ask_to_stop()
        return self.finish()

    def _receive(self) -> None:
        message, fds = messages.receive(self._socket)
        if message is None:
            self._ending = {"fault": "the process that watched the submission was killed"}
            self._ending["may_have_run"] = True
        elif "ending" in message:
            self._ending = message["ending"]
        self.listeners += [socket.socket(fileno=fd) for fd in fds]
