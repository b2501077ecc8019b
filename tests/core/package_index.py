"""A package index and a proxy, on this machine, for tests of installs."""

import base64
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

PASSWORD = "s3cret-w0rd"


def wheel(name, version, *requires):
    """A package whose `VALUE` is its version."""
    info = f"{name}-{version}.dist-info"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"]
    files = {
        f"{name}.py": f"VALUE = {version}\n",
        f"{info}/METADATA": "".join([*metadata, *(f"Requires-Dist: {r}\n" for r in requires)]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    rows = [f"{file},,{len(text)}\n" for file, text in files.items()]
    files[f"{info}/RECORD"] = "".join(rows) + f"{info}/RECORD,,\n"
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for file, text in files.items():
            archive.writestr(zipfile.ZipInfo(file), text)
    return f"{name}-{version}-py3-none-any.whl", data.getvalue()


class Index(ThreadingHTTPServer):
    """The index at `url("3")` has the versions of `sample` up to 3, so a score tells which index
    was used. As a proxy, it answers in place of any host and forwards nothing."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.status = None
        """An HTTP status to give every request, or `silent`."""
        self.password = None
        self.requests = []
        self.closed = threading.Event()

    def url(self, newest, user=""):
        return f"http://{user}{self.address}/{newest}/simple"

    def server_close(self):
        self.closed.set()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.server.requests.append(f"CONNECT {self.path}")
        self.send_error(502)

    def do_GET(self):
        index = self.server
        index.requests.append(self.path)
        if index.status == "silent":
            index.closed.wait()
            return None
        login = base64.b64encode(f"me:{index.password}".encode()).decode()
        if index.password and self.headers["Authorization"] != f"Basic {login}":
            return self.send_error(401)
        if index.status:
            return self.send_error(index.status)
        newest, kind, name = urlsplit(self.path).path.strip("/").split("/")
        files = dict(wheel("sample", version) for version in range(1, int(newest) + 1))
        files |= [wheel("user", 1, "sample"), wheel("picky", 1, "sample>=2")]
        files["broken-1-py3-none-any.whl"] = b"not a zip file"
        if kind == "simple":
            own = [file for file in files if file.startswith(f"{name}-")]
            body = "".join(f'<a href="/{newest}/files/{f}">{f}</a>' for f in own).encode()
        else:
            body = files.get(name)
        if not body:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body if self.command == "GET" else b"")

    def do_HEAD(self):
        self.do_GET()
