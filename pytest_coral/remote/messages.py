"""What a `ProcessExecutor` and its engine processes send each other. Both ends are ours.

What is sent for each grading is made of tuples and dicts, as pickle imports the class of each other
object. That would add a tenth to the work of the one process that all gradings pass through.
"""

from __future__ import annotations

import pickle
import socket
import struct
from typing import Any, Literal, NamedTuple

from pytest_coral.data import from_vars
from pytest_coral.engine.outcome import Inputs, Outcome
from pytest_coral.engine.request import Options, Request
from pytest_coral.tasks.entries import Entry
from pytest_coral.tasks.model import Case, Needs, Task
from pytest_coral.tasks.workspace import Listing

_HEADER = struct.Struct("<Q")

Fields = dict[str, Any]
"""The `vars` of a dataclass."""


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


Method = Literal["run", "preview"]
Call = tuple[Method, Context | None, Fields, Case | None, int, tuple[dict[str, object], ...]]
"""After any new context come the request's submission, case, repeat and attempts."""


class Printed(NamedTuple):
    printer: str
    text: str


def to_reply(outcome: Outcome) -> Fields:
    """It leaves out the request, and adds the listing's digest: the caller needs that anyway."""
    inputs = dict(vars(outcome.inputs))
    if listing := outcome.inputs.listing:
        entries = list(map(vars, listing.entries))
        inputs["listing"] = vars(listing) | {"entries": entries, "digest": listing.digest}
    return vars(outcome) | {"request": None, "inputs": inputs}


def from_reply(reply: Fields, request: Request) -> Outcome:
    inputs = reply["inputs"]
    if listing := inputs["listing"]:
        entries = tuple(from_vars(Entry, entry) for entry in listing["entries"])
        inputs["listing"] = from_vars(Listing, listing, entries=entries)
    return from_vars(Outcome, reply, request=request, inputs=from_vars(Inputs, inputs))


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
