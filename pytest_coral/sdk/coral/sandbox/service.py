"""A server of the submission's, which runs in the sandbox while a check talks to it."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from ..errors import SubmissionError
from ..text import cut, decode, ending
from .launches import Handle, Launches
from .policy import LaunchRequest
from .ports import LOOPBACK
from .relay import Relay

_POLL_S = 0.02
_BLAMED = "_coral_server"


class Server:
    """What `submission.start` gives."""

    _open: ClassVar[list[Server]] = []

    def __init__(self, launches: Launches, request: LaunchRequest) -> None:
        self._launches, self._request = launches, request
        self._handle = Handle(live=True)
        self._relay: Relay | None = None
        self._output = bytearray()
        self._ended = threading.Event()

    def __repr__(self) -> str:
        return "server"

    @property
    def address(self) -> tuple[str, int]:
        """The host and the port to connect to. That port is not the one that the server binds."""
        assert self._relay
        return self._relay.address

    @property
    def url(self) -> str:
        """`http://HOST:PORT`, with no slash at its end."""
        return "http://{}:{}".format(*self.address)

    @property
    def output(self) -> str:
        """What the server has printed so far, on stdout and stderr."""
        return decode(bytes(self._output))

    def _start(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout

        def start_and_wait() -> bool:
            process = self._launches.start(self._handle, self._request, echo=False)
            if not process.listeners:  # the sandbox failed, which the guard will report
                return False
            self._relay = relay = Relay(process.listeners[0])
            process.read_in_thread(self._output, on_end=self._on_end)
            while not self._ended.is_set() and time.monotonic() < deadline:
                if relay.is_listening():
                    self._handle.keep = True
                    return True
                self._ended.wait(_POLL_S)
            if not self._ended.is_set():
                raise TimeoutError
            return False

        port = self._request["port"]
        try:
            if not self._launches.guarded(self._handle, start_and_wait):
                raise self._failure(f"{ending(self._handle.status)} before port {port} was open")
        except TimeoutError:
            what = f"did not listen on port {port} within {timeout:g}s"
            raise self._failure(what, "timeout") from None

    def _on_end(self) -> None:
        assert self._relay
        self._relay.refuse()
        self._ended.set()

    def _close(self) -> None:
        try:
            self._launches.close(self._handle)
        finally:
            if self._relay:
                self._relay.close()

    def _failure(self, what: str, reason: str | None = None) -> SubmissionError:
        output = cut(decode(self._output[-100_000:]), 1200)
        self._launches.state.note_refusals(output)
        return SubmissionError(f"The submission's server {what}.\n{output}".rstrip(), reason)


@contextmanager
def serving(launches: Launches, request: LaunchRequest, timeout: float) -> Iterator[Server]:
    state = launches.state
    if state.paths["policy"]["level"] is None:
        text = (
            "submission.start() cannot keep a server's port private at the sandbox level off. Use "
            "--coral-sandbox=namespaces or landlock; `coral doctor` says how to get them."
        )
        state.note_error(depends_on_submission=False)
        raise state.overrule("fault", text)
    _bypass_proxies()
    server = Server(launches, request)
    Server._open.append(server)
    try:
        server._start(timeout)
        yield server
    except Exception as error:
        if blamed := _server_behind(error):  # by the time that the check has ended, it is closed
            vars(error)[_BLAMED] = blamed
        raise
    finally:
        Server._open.remove(server)
        server._close()


def blame_server(error: BaseException) -> BaseException:
    """Make a check's network error the submission's failure, if it was talking to its server."""
    if not isinstance(error, SubmissionError) and (server := _server_behind(error)):
        return server._failure(f"failed a request ({type(error).__name__}: {cut(str(error), 500)})")
    return error


def _server_behind(error: BaseException) -> Server | None:
    """An error does not say which socket it came from, so go by the latest connection."""
    in_use = (each for each in Server._open if each._relay and each._relay is Relay.last_used)
    return vars(error).get(_BLAMED) or next(in_use, None)


def _bypass_proxies() -> None:
    """HTTP clients would send even a request for the loopback to the proxy of the user's shell."""
    listed = os.environ.get("no_proxy", os.environ.get("NO_PROXY", ""))
    if listed != "*" and LOOPBACK not in listed.split(","):
        os.environ["no_proxy"] = f"{listed},{LOOPBACK}".lstrip(",")
