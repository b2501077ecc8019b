"""A launch with its streams: feed its input, gather its output, and exchange values with it."""

from __future__ import annotations

import fcntl
import os
import select
import signal
import socket
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from ..codec.channel import Inbox
from . import linux
from .launch import Launch, LaunchSocket
from .policy import Ending, LaunchRequest

if TYPE_CHECKING:  # the launch server imports this file, and its forks should not have threading
    from threading import Thread

_CHUNK = 1 << 16
_MEMFD_FLAGS = 3  # close on exec, and allow seals
_ADD_SEALS, _EVERY_SEAL = 1033, 15
_READABLE = select.POLLIN | select.POLLHUP | select.POLLERR


class Ended(Exception):
    """The program ended before it replied."""


class Process:
    """One confined program. Nothing here blocks on it past a deadline or buffers without limit."""

    def __init__(
        self,
        launch_socket: LaunchSocket,
        request: LaunchRequest,
        *,
        output_limit: int,
        input: bytes = b"",
        echo: Callable[[int, bytes], None] | None = None,
        inherit: Mapping[int, int] | None = None,
    ) -> None:
        """`echo` gets output as it comes. `inherit` gives the program descriptors of ours."""
        self.output = {1: bytearray(), 2: bytearray()}
        self._output_left = output_limit
        self._echo = echo
        self._ending: Ending | None = None
        self._events = select.poll()
        self._streams: dict[int, int] = {}
        self._channel: socket.socket | None = None
        self._outbox: list[memoryview] = []
        self._inbox = Inbox()
        self._reader: Thread | None = None
        self._merged: bytearray | None = None

        theirs = {0: _input_file(input) if input else os.open(os.devnull, os.O_RDONLY)}
        for number in (1, 2):
            ours, theirs[number] = os.pipe()
            self._streams[ours] = number
            os.set_blocking(ours, False)
            self._events.register(ours, select.POLLIN)
        if "argv" not in request and "script" not in request:
            self._channel, other = socket.socketpair()
            self._channel.setblocking(False)
            other.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 22)
            theirs[3] = other.detach()
        try:
            self._launch = Launch(launch_socket, request, {**theirs, **(inherit or {})})
        finally:
            for fd in theirs.values():
                os.close(fd)
        self._events.register(self._launch, select.POLLIN)
        self.listeners = self._launch.listeners

    def wait(self, deadline: float | None) -> None:
        """Wait until the program ends or prints too much. Raises TimeoutError at the deadline."""
        while self._step(deadline):
            pass

    def read_in_thread(self, merged: bytearray, on_end: Callable[[], None]) -> None:
        """Keep adding both streams to `merged`, so that the program never blocks on a full pipe."""

        def read() -> None:
            self.wait(None)
            self.kill()  # it may have printed too much
            on_end()

        self._merged = merged
        self._reader = import_module("threading").Thread(target=read, daemon=True)
        self._reader.start()

    def exchange(self, pieces: list[memoryview], deadline: float | None) -> object:
        """Send a message and return the reply. Raises Ended, TimeoutError or CodecError."""
        assert self._channel is not None
        self._outbox, self._inbox = list(pieces), Inbox()
        self._events.register(self._channel, select.POLLIN | select.POLLOUT)
        while not self._inbox.complete:
            if not self._step(deadline) and not self._inbox.complete:
                raise Ended
        self._events.unregister(self._channel)
        return self._inbox.value()

    def take_channel(self, echo: Callable[[int, bytes], None]) -> socket.socket:
        """For a caller with a protocol of its own, which calls `wait_for_data` before each read."""
        assert self._channel is not None
        self._channel.setblocking(True)
        self._echo, self._events = echo, select.poll()
        # The channel is polled first, so that output which was written before a reply is seen.
        for fd in (self._channel.fileno(), *self._streams, self._launch.fileno()):
            self._events.register(fd, select.POLLIN)
        return self._channel

    def wait_for_data(self, poll: Callable[[select.poll], list[tuple[int, int]]]) -> bool:
        """Gather output until the channel can be read. False if the program ends or floods."""
        assert self._channel is not None
        while self._output_left >= 0:
            ready = dict(poll(self._events))
            for fd in ready.keys() & self._streams.keys():
                self._read(fd)
            if self._channel.fileno() in ready:
                return True
            if self._launch.fileno() in ready:
                break
        return False

    def stop(self) -> Ending:
        """End the program and all that it started, and take the last of its output."""
        if self._ending is None:
            if self._reader:
                self._launch.ask_to_stop()
                self._reader.join()
            self._ending = self._launch.stop()
            for fd in list(self._streams):
                while self._output_left >= 0 and self._read(fd):
                    pass
            if self._output_left < 0:
                self._ending.setdefault("limit", "output")
            for fd in self._streams:
                os.close(fd)
            if self._channel:
                self._channel.close()
        return self._ending

    def kill(self) -> None:
        """Unlike `stop`, this is safe from another thread and from a signal handler."""
        self._launch.signal(signal.SIGKILL)

    def _step(self, deadline: float | None) -> bool:
        """Handle what is ready. Return whether there may be more."""
        left = None if deadline is None else deadline - time.monotonic()
        if left is not None and left <= 0:
            raise TimeoutError
        if self._launch.fileno() < 0 or self._output_left < 0:
            return False
        busy = False
        ready = self._events.poll(None if left is None else min(left, 3600) * 1000)
        for fd, event in ready:
            if fd in self._streams:
                self._read(fd)
            elif self._channel and fd == self._channel.fileno():
                self._transfer(self._channel, event)
                busy = True  # a reply that was sent before the end still counts
        return busy or all(fd != self._launch.fileno() for fd, _ in ready)

    def _read(self, fd: int) -> bool:
        try:
            data = os.read(fd, _CHUNK)
        except BlockingIOError:
            return False
        if not data:
            self._events.unregister(fd)
            del self._streams[fd]
            os.close(fd)
            return False
        self._output_left -= len(data)
        self.output[self._streams[fd]] += data
        if self._merged is not None:
            self._merged += data
        if self._echo:
            self._echo(self._streams[fd], data)
        return True

    def _transfer(self, channel: socket.socket, event: int) -> None:
        if event & select.POLLOUT:
            try:
                with suppress(BlockingIOError):
                    self._outbox[0] = self._outbox[0][channel.send(self._outbox[0]) :]
            except ConnectionError:
                self._outbox = []
            self._outbox = [piece for piece in self._outbox if piece]
            if not self._outbox:
                self._events.modify(channel, select.POLLIN)
        if event & _READABLE and not self._inbox.read(channel):
            self._events.unregister(channel)


def _input_file(data: bytes) -> int:
    """Input is a real file, as after `< input.txt`, since programs ask its size, seek and map it.

    On Linux it has no path, so that /dev/stdin opens it at every level, and it cannot be changed.
    """
    if "memfd_create" not in linux.NUMBERS:
        with import_module("tempfile").TemporaryFile() as file:
            file.write(data)
            file.seek(0)
            return os.dup(file.fileno())
    with open(linux.call("memfd_create", b"input", _MEMFD_FLAGS), "wb") as file:
        file.write(data)
        file.flush()
        fcntl.fcntl(file, _ADD_SEALS, _EVERY_SEAL)
        return os.open(f"/proc/self/fd/{file.fileno()}", os.O_RDONLY)
