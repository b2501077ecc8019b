"""An HTTP proxy, through which an agent reaches its model and nothing else.

The agent is given made-up keys. The relay swaps them for the real ones on the way to the
endpoint, so a key cannot end up in a log, a report or the software, however the agent behaves.
"""

from __future__ import annotations

import contextlib
import re
import secrets
import selectors
import socket
import threading
import urllib.parse
from collections.abc import Iterable, Iterator, Mapping, Sequence
from http.client import HTTPException, HTTPResponse
from http.server import BaseHTTPRequestHandler
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler, Request

from pytest_coral.errors import UsageError

RELAY_PORT = 18400
"""Where the model is, on an agent's private loopback."""

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$|AUTHORIZATION", re.IGNORECASE)
_MIN_SCRUBBED_LENGTH = 8
_MAX_REQUEST = 256 * 2**20
_SECONDS = 900
_PER_HOP = frozenset(
    {"host", "connection", "keep-alive", "transfer-encoding", "content-length", "upgrade", "te"}
    | {"accept-encoding", "proxy-authorization", "proxy-connection", "expect"}
)


class Keys:
    """The user's environment with each credential replaced, and the way back."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        values = {value for name, value in environ.items() if value and _SECRET_NAME.search(name)}
        self._placeholders = {value: f"placeholder-{secrets.token_hex(16)}" for value in values}
        self.environ = {
            name: self._placeholders.get(value, value) if _SECRET_NAME.search(name) else value
            for name, value in environ.items()
        }

    def restore(self, header: str, text: str) -> str:
        """A header's value with the real key in it, if it is a header that takes one."""
        if _SECRET_NAME.search(header):
            for real, placeholder in self._placeholders.items():
                text = text.replace(placeholder, real)
        return text

    def scrub(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """A stream without the real keys, which an endpoint may quote when it refuses one."""
        keys = [key.encode() for key in self._placeholders if len(key) >= _MIN_SCRUBBED_LENGTH]
        held = b""
        for chunk in chunks:
            held += chunk
            for key in sorted(keys, key=len, reverse=True):
                held = held.replace(key, b"[redacted]")
            # Only what could be the start of a key waits, so events are passed on as they come.
            starts = (n for key in keys for n in range(1, len(key)) if held.endswith(key[:n]))
            cut = len(held) - max(starts, default=0)
            yield held[:cut]
            held = held[cut:]
        yield held


class Relay:
    """Passes requests for paths under `endpoint` on to it, and refuses all others."""

    def __init__(self, endpoint: str, keys: Keys) -> None:
        url = urllib.parse.urlsplit(endpoint)
        if url.scheme not in ("http", "https") or not url.hostname or url.query or url.username:
            raise UsageError(
                "The model's endpoint must be an http or https URL with no query or password,"
                " such as https://api.openai.com/v1. Put the key in an environment variable."
            )
        self.origin, self.path = f"{url.scheme}://{url.netloc}", url.path.rstrip("/")
        self.keys = keys
        self.answered = 0
        self.failure: str | None = None
        """Why the last request got no answer from the model, unless a later one got one."""
        # With no handler for redirects, a key is never carried on to another host.
        self._opener = OpenerDirector()
        for handler in (ProxyHandler(), HTTPHandler(), HTTPSHandler()):
            self._opener.add_handler(handler)

    def url(self, port: int) -> str:
        """The endpoint as the agent knows it."""
        return f"http://127.0.0.1:{port}{self.path}"

    @contextlib.contextmanager
    def serving(self, listeners: Sequence[socket.socket]) -> Iterator[None]:
        """Answer on these sockets until the block ends."""
        wake, woken = socket.socketpair()
        thread = threading.Thread(target=self._accept, args=(listeners, woken), daemon=True)
        thread.start()
        try:
            yield
        finally:
            wake.close()
            thread.join()

    def allows(self, target: str) -> bool:
        path = urllib.parse.unquote(target.partition("?")[0])
        return f"{path}/".startswith(f"{self.path}/") and ".." not in re.split(r"[/\\;]", path)

    def ask(self, method: str, target: str, headers: dict[str, str], body: bytes) -> HTTPResponse:
        """Send one request on. Raises `OSError` or `HTTPException` where nothing answers."""
        passed = {
            name: self.keys.restore(name, value)
            for name, value in headers.items()
            if name.lower() not in _PER_HOP
        }
        request = Request(self.origin + target, body or None, passed, method=method)
        response: HTTPResponse = self._opener.open(request, timeout=_SECONDS)
        return response

    def _accept(self, listeners: Sequence[socket.socket], woken: socket.socket) -> None:
        with woken, selectors.DefaultSelector() as selector:
            for source in (*listeners, woken):
                selector.register(source, selectors.EVENT_READ, source)
            while woken not in (ready := [key.data for key, _ in selector.select()]):
                with contextlib.suppress(ConnectionError):  # The caller left before its turn.
                    connection, _ = ready[0].accept()
                    threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        # An agent that is stopped, or gives up on a request, just drops the connection.
        with connection, contextlib.suppress(OSError, HTTPException):
            _Handler(connection, self)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = _SECONDS

    def __init__(self, connection: socket.socket, relay: Relay) -> None:
        self.relay = relay
        super().__init__(connection, ("agent", 0), relay)  # type: ignore[arg-type]

    def _relay(self) -> None:
        relay = self.relay
        try:
            body = self._body()
        except ValueError:
            return self.send_error(400, "The request's length is wrong or too large")
        if not self.path.startswith("/") or not relay.allows(self.path):
            return self.send_error(403, "Only the model's endpoint can be reached")
        try:
            response = relay.ask(self.command, self.path, dict(self.headers), body)
        except ValueError:  # Its text would quote the header, with the key.
            relay.failure = "was not asked: the key has a line break or another odd character"
            return self.send_error(400, "A header cannot be sent")
        except (OSError, HTTPException) as error:
            relay.failure = f"did not answer: {getattr(error, 'reason', error)}"
            return self.send_error(502, "The model's endpoint did not answer")
        with response:
            if response.status in (401, 402, 403, 429) or response.status >= 500:
                relay.failure = f"answered {response.status}"
            elif response.status < 300 and self.command == "POST":
                relay.answered, relay.failure = relay.answered + 1, None
            self._pass_back(relay.keys, response)
        return None

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = _relay

    def _body(self) -> bytes:
        if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
            return self._read(int(self.headers.get("Content-Length", 0)), _MAX_REQUEST)
        body = bytearray()
        while size := int(self.rfile.readline(256).partition(b";")[0], 16):
            body += self._read(size, _MAX_REQUEST - len(body))
            self.rfile.readline(3)
        self.rfile.readline(3)
        return bytes(body)

    def _read(self, size: int, limit: int) -> bytes:
        if not 0 <= size <= limit:
            raise ValueError(size)
        return self.rfile.read(size)

    def _pass_back(self, keys: Keys, response: HTTPResponse) -> None:
        self.send_response_only(response.status)
        for name, value in response.getheaders():
            if name.lower() not in _PER_HOP:
                clean = b"".join(keys.scrub([value.encode("latin-1")]))
                self.send_header(name, clean.decode("latin-1"))
        self.send_header("Connection", "close")
        self.end_headers()
        for chunk in keys.scrub(iter(response.read1, b"")):
            self.wfile.write(chunk)

    def log_message(self, format: str, *args: object) -> None:
        """The agent's own log tells what it asked."""
