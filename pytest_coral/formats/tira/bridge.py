"""Run an agent in a container that has no network, with one loopback port that leads outside.

    python3 bridge.py PORT SOCKET COMMAND...

The port is joined to a Unix socket that is mounted from the host, where the relay listens. This
runs on the devcontainer's own Python, so it imports nothing of ours.
"""

from __future__ import annotations

import contextlib
import socket
import subprocess
import sys
import threading


def _copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):  # Either side may hang up at any time.
        while data := source.recv(2**16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def _connect(inside: socket.socket, path: str) -> None:
    with inside, socket.socket(socket.AF_UNIX) as outside:
        outside.connect(path)
        threading.Thread(target=_copy, args=(inside, outside), daemon=True).start()
        _copy(outside, inside)


def _accept(listener: socket.socket, path: str) -> None:
    while True:
        threading.Thread(target=_connect, args=(listener.accept()[0], path), daemon=True).start()


def main(port: str, path: str, *command: str) -> int:
    listener = socket.create_server(("127.0.0.1", int(port)))
    threading.Thread(target=_accept, args=(listener, path), daemon=True).start()
    try:
        return subprocess.call(command)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        return 127


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
