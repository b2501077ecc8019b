"""What the tests with real containers put around the engine of `.ci/engine`."""

import contextlib
import socket
import socketserver
import subprocess
import threading


def docker(*words):
    return subprocess.run(["docker", *words], capture_output=True, text=True, check=True).stdout


def containers(mark, *options):
    """The containers with this text in their command. Other tests share the engine."""
    lines = docker("ps", "--no-trunc", "--format={{.ID}} {{.Command}}", *options).splitlines()
    return [line.split()[0] for line in lines if mark in line]


class Cable(socketserver.ThreadingUnixStreamServer):
    """A socket that leads to the engine until it is cut, as if the daemon had died."""

    daemon_threads = True

    def __init__(self, path, engine):
        super().__init__(path, None)
        self.engine, self.connections, self.is_cut = engine, [], False

    def cut(self):
        self.is_cut = True
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def finish_request(self, client, _address):
        self.connections.append(client)
        if not self.is_cut:
            with socket.socket(socket.AF_UNIX) as engine:
                self.connections.append(engine)
                engine.connect(self.engine)
                threading.Thread(target=_copy, args=(client, engine), daemon=True).start()
                _copy(engine, client)


def _copy(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(2**16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
