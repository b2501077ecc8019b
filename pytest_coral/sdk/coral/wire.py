"""Messages with file descriptors between our own processes: JSON, unless the caller says not."""

from __future__ import annotations

import array
import json
import os
import select
import socket
import struct
from collections.abc import Callable, Sequence
from typing import Any

_HEADER = struct.Struct("<I")
_FD_SPACE = socket.CMSG_SPACE(64 * 4)


def inherited(number: str) -> socket.socket:
    """The socket that our parent passed down, moved to a number low enough for select()."""
    with socket.socket(fileno=int(number)) as passed:
        return passed.dup()


def is_readable(channel: socket.socket, timeout: float | None) -> bool:
    events = select.poll()
    events.register(channel, select.POLLIN)
    return bool(events.poll(None if timeout is None else timeout * 1000))


def _to_json(message: object) -> bytes:
    return json.dumps(message).encode()


def send(
    channel: socket.SocketType,
    message: object,
    fds: Sequence[int] = (),
    dumps: Callable[[object], bytes] = _to_json,
) -> None:
    body = dumps(message)
    data = _HEADER.pack(len(body)) + body
    sent = socket.send_fds(channel, [data], fds) if fds else 0  # type: ignore[arg-type]
    if sent < len(data):
        channel.sendall(data[sent:])


def receive(
    channel: socket.SocketType, loads: Callable[[bytearray], Any] = json.loads
) -> tuple[Any, list[int]]:
    """Return the next message and its descriptors. The message is None once the peer is gone."""
    fds = array.array("i")
    try:
        header, extras, _, _ = channel.recvmsg(_HEADER.size, _FD_SPACE, socket.MSG_WAITALL)
        for _, _, data in extras:
            fds.frombytes(data)
        for fd in fds:
            os.set_inheritable(fd, False)
        if len(header) < _HEADER.size:
            return None, []
        (length,) = _HEADER.unpack(header)
        body = bytearray()
        while len(body) < length:
            if not (part := channel.recv(min(length - len(body), 1 << 20))):
                return None, []
            body += part
    except ConnectionError:
        return None, []
    return loads(body), list(fds)
