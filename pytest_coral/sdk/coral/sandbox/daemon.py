"""Start and stop one of the SDK's servers."""

from __future__ import annotations

import socket
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from .. import wire
from ..text import cut, decode
from .policy import BOOT, DEFAULT_STACK
from .stack import with_stack
from .tree import kill_group


class Daemon:
    """A server. It has its own session, so that it can still clean up when its host is killed."""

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
        with suppress(ConnectionError):  # `receive` reports a server that died as it started
            wire.send(self.control, setup)

    def answers_within(self, seconds: float) -> bool:
        return wire.is_readable(self.control, seconds)

    def receive(self, timeout: float = 600) -> tuple[Any, list[int]]:
        """The server's next message. Raises ChildProcessError if it died or does not answer."""
        if not self.answers_within(timeout):
            kill_group(self._process.pid)
            raise ChildProcessError(f"A server of ours did not answer within {timeout:g} s.")
        message, fds = wire.receive(self.control)
        if message is None:
            self._log.seek(0)
            output = cut(decode(self._log.read()), 4000)
            raise ChildProcessError(f"A server of ours ended unexpectedly.\n{output}".strip())
        return message, fds

    def alive(self) -> bool:
        return self._process.poll() is None

    def ask_to_close(self) -> None:
        with suppress(OSError):
            self.control.shutdown(socket.SHUT_RDWR)  # this reaches it even if the host has forked

    def close(self, timeout: float = 60) -> None:
        """Ask the server to end, and kill it if it has not ended after `timeout` seconds."""
        self.ask_to_close()
        self.control.close()
        self._log.close()
        # Popen.wait with a timeout polls, which would slow every ordinary close.
        killer = threading.Timer(timeout, kill_group, [self._process.pid])
        killer.daemon = True
        with suppress(RuntimeError):  # no thread can start while the interpreter exits
            killer.start()
        try:
            self._process.wait()
        finally:
            killer.cancel()
