"""A stand-in for Docker's daemon, on a socket of the test's own, for the real client to talk to.

It records what the client made of our options, and calls `on_start` in place of a container.
"""

import io
import json
import re
import socketserver
import tarfile
import threading
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

IMAGE = "sha256:" + "ab" * 32


class Engine(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, path):
        super().__init__(str(path), Handler)
        self.containers, self.builds, self.pulled, self.removed = [], [], [], []
        self.build_error = None
        self.on_start = lambda container: 0
        """Returns the exit status, or None for a container that runs until it is removed."""


def mounts(container):
    """Each path inside, with the host's folder and whether it is read-only."""
    listed = container["HostConfig"]["Mounts"]
    return {mount["Target"]: (mount["Source"], mount.get("ReadOnly", False)) for mount in listed}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def route(self):
        url = urlsplit(self.path)
        path, query = re.sub(r"^/v[\d.]+", "", url.path), parse_qs(url.query)
        body, engine = self.body(), self.server
        if path == "/build":
            padded = io.BytesIO(body + bytes(2048))  # The client may leave out the last blocks.
            with tarfile.open(fileobj=padded) as context:
                engine.builds.append({**query, "files": context.getnames()})
            error = {"errorDetail": {"message": engine.build_error}, "error": engine.build_error}
            self.reply(error if engine.build_error else {"aux": {"ID": IMAGE}})
        elif path == "/images/create":
            engine.pulled.append(f"{query['fromImage'][0]}:{query['tag'][0]}")
            self.reply({"status": "done"})
        elif path.startswith("/images/"):
            image = {"Id": IMAGE, "Config": {"Entrypoint": ["/run.sh", "$outputDir"]}}
            self.reply(image, 200 if engine.pulled or engine.builds else 404)
        elif path == "/containers/create":
            created = {**json.loads(body), "name": query["name"][0], "over": threading.Event()}
            engine.containers.append(created)
            self.reply({"Id": "c0ffee"}, 201)
        elif path.startswith("/containers/"):
            self.act(path, engine.containers[-1])
        else:
            self.reply({"ApiVersion": "1.44", "Version": "stand-in"})

    do_GET = do_POST = do_HEAD = do_DELETE = route

    def act(self, path, container):
        if self.command == "DELETE":
            self.server.removed.append(path.rpartition("/")[2])
            container["over"].set()
            self.reply({})
        elif path.endswith("/start"):
            self.reply({})
            container["status"] = self.server.on_start(container)
            if container["status"] is not None:
                container["over"].set()
        else:  # `attach` and `wait` both answer at once, and then last as long as the container.
            attach = path.endswith("/attach")
            self.send_response(101 if attach else 200)
            self.send_header("Connection", "Upgrade" if attach else "close")
            self.send_header("Upgrade", "tcp")
            self.end_headers()
            container["over"].wait(60)
            if not attach and container["status"] is not None:
                self.wfile.write(json.dumps({"StatusCode": container["status"]}).encode())
            self.close_connection = True

    def body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        data = b""
        while size := int(self.rfile.readline(), 16):
            data += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return data

    def reply(self, data, status=200):
        content = json.dumps(data).encode()
        self.send_response(status)
        for name, value in [("Api-Version", "1.44"), ("Ostype", "linux")]:
            self.send_header(name, value)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content if self.command != "HEAD" else b"")

    def log_message(self, *args):
        pass
