"""A stand-in for a model's endpoint. It wants one key, and carelessly repeats it."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "made-up-key-4711"


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.carry_on = threading.Event()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        key = self.headers.get("Authorization", "")
        self.server.requests.append((self.path, key))
        if self.path == "/v1/hang-up":
            return
        self.send_response(307 if self.path == "/v1/moved" else 200 if KEY in key else 401)
        self.send_header("Location", "/v1/chat")
        self.end_headers()
        if self.path == "/v1/stream":
            self.wfile.write(b"data: first\n")
            self.server.carry_on.wait(30)
            self.wfile.write(b"data: last\n")
        else:
            self.wfile.write(body + b" " + key.encode())

    def log_message(self, *args):
        pass
