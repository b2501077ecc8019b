"""Start and stop one of the SDK's servers."""

from __future__ import annotations

import socket
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

from .. import wire
from ..text import cut, decode
from .policy import BOOT, DEFAULT_STACK
from .stack import with_stack


class Daemon:
    """A server in a session of its own, so that it outlives a Ctrl-C or a SIGKILL of its host
    by just long enough to end what it started."""

    def __init__(
        self,
        python: Sequence[str],
        module: str,
        env: Mapping[str, str],
        setup: object,
        stack: int = DEFAULT_STACK,
    ) -> None:
        self.control, theirs = socket.socketpair()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        with theirs:
            self._process = subprocess.Popen(
                with_stack(stack, [*python, BOOT, module, str(theirs.fileno())]),
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                cwd="/",
                env=env,
                start_new_session=True,
            )
        wire.send(self.control, setup)

    def receive(self) -> tuple[Any, list[int]]:
        """The server's next message. Raises ChildProcessError, with its output, if it died."""
        message, fds = wire.receive(self.control)
        if message is None:
            self._log.seek(0)
            output = cut(decode(self._log.read()), 4000)
            raise ChildProcessError(f"A server of ours ended unexpectedly.\n{output}".strip())
        return message, fds

    def alive(self) -> bool:
        return self._process.poll() is None

    def ask_to_close(self) -> None:
        try:
            self.control.shutdown(socket.SHUT_RDWR)  # this reaches it even if the host has forked
        except OSError:
            return

    def close(self) -> None:
        self.ask_to_close()
        self.control.close()
        self._log.close()
        self._process.wait()
