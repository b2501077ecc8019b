"""What a `ProcessExecutor` and its engine processes send each other. Both ends are ours."""

from __future__ import annotations

import pickle
import socket
import struct
from typing import Any, Literal, NamedTuple

from pytest_coral.engine.request import Options
from pytest_coral.tasks.model import Case, Needs, Task
from pytest_coral.tasks.submissions import Submission

_HEADER = struct.Struct("<Q")


class Setup(NamedTuple):
    """The first message to an engine process."""

    workers: int
    printers: list[str]
    """The fields of `Printers` whose lines are wanted."""
    temp_folder: str


class Context(NamedTuple):
    """The part of a request that seldom changes, and is sent only when it has."""

    task: Task
    file: str
    needs: Needs
    options: Options
    cwd: str


class Call(NamedTuple):
    method: Literal["run", "preview"]
    context: Context | None
    submission: Submission
    case: Case | None
    repeat: int
    attempts: tuple[dict[str, object], ...]


class Printed(NamedTuple):
    printer: str
    text: str


def send(channel: socket.socket, message: object) -> None:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    channel.sendall(_HEADER.pack(len(data)) + data)


def receive(channel: socket.socket) -> Any:
    """Raises ConnectionError once the other end has gone."""
    (size,) = _HEADER.unpack(_read(channel, _HEADER.size))
    return pickle.loads(_read(channel, size))


def _read(channel: socket.socket, size: int) -> bytearray:
    data = bytearray()
    while len(data) < size:
        if not (part := channel.recv(size - len(data))):
            raise ConnectionResetError
        data += part
    return data
