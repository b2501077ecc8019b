"""The confined process that `client` talks to."""

from __future__ import annotations

import codecs
import socket
import sys
import threading
from contextlib import suppress

from ..sandbox.launches import Handle
from ..sandbox.policy import LaunchRequest
from ..sandbox.runner import Runner
from ..text import cut, decode, ending
from .spin import Spinner


class SandboxProcess:
    def __init__(self, runner: Runner, shared_folder: str, *, spin: bool) -> None:
        """It can use `shared_folder`, which holds the checks' temporary files."""
        self.workspace = runner.paths["workspace"]
        self.is_muted = False
        self._runner, self._handle = runner, Handle(live=True)
        self._reading = threading.RLock()
        self._decoders = {fd: codecs.getincrementaldecoder("utf-8")("replace") for fd in (1, 2)}
        request: LaunchRequest = {"proxy": True, "spin": spin, "write": [shared_folder]}
        self._poll = Spinner(enabled=spin).poll
        runner.journal.note("proxy", True)

        def start() -> None:
            self._process = runner.launches.start(self._handle, request)
            self._handle.keep = True

        runner.launches.guarded(self._handle, start)
        self._channel = self._process.take_channel(self._print)

    def send(self, data: bytes) -> None:
        self._channel.sendall(data)

    def receive(self) -> bytes:
        with self._reading:
            is_open = self._handle.process and self._process.wait_for_data(self._poll)
            return self._channel.recv(1 << 16) if is_open else b""

    def after_call(self) -> None:
        """The guard must look at the fixed files before the check can read them."""
        self._runner.note_received()
        if self._runner.paths["fixed"]:
            self._runner.launches.guarded(self._handle, lambda: setattr(self._handle, "keep", True))

    def stop(self) -> str:
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_RD)  # this wakes a thread that waits to read
        with self._reading:
            self._runner.launches.close(self._handle)
        errors = cut(decode(self._process.output[2][-100_000:]), 1500)
        self._runner.note_refusals(errors)
        return f"{ending(self._handle.status)} during this check.\n{errors}".rstrip()

    def _print(self, fd: int, data: bytes) -> None:
        """Through `sys`, where `capsys` and `redirect_stdout` look."""
        if not self.is_muted:
            stream = sys.stdout if fd == 1 else sys.stderr
            with suppress(AttributeError, OSError, ValueError):  # a check may have closed it
                stream.write(self._decoders[fd].decode(data))
                stream.flush()
