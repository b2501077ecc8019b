"""Serving the dashboard from a thread, beside the supervisor or on its own."""

from __future__ import annotations

import errno
import socket
import sys
import threading
import time
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn

from pytest_coral.agents.dashboard.app import make_app
from pytest_coral.agents.run import AgentRun
from pytest_coral.errors import UsageError

DEFAULT_PORT = 8420
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_LINGER_SECONDS = 3
"""An open page asks for news every second, and must still learn how the run ended."""
_OPEN_PAGE_SECONDS = 10


@contextmanager
def serving(
    run: AgentRun, host: str, port: int | None, *, browse: bool, linger: bool = False
) -> Iterator[str]:
    """Yields the page's address. With `linger`, an open page gets time to see the run's end."""
    name = f"[{host}]" if ":" in host else host.lower()
    if name in ("", "0.0.0.0", "[::]"):
        raise UsageError("--host must be the one address or name that you will browse to.")
    with _listen(host, port) as listener:
        if name not in _LOOPBACK:
            print(f"warning: whoever can reach {host} can read this run.", file=sys.stderr)
        app = make_app(run, {name, *_LOOPBACK})
        config = uvicorn.Config(
            app,
            log_level="error",
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=2,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        url = f"http://{name}:{listener.getsockname()[1]}/"
        thread.start()
        try:
            if browse and sys.stdout.isatty():
                _browse(url)
            yield url
        finally:
            asked_at = app.state.last_request_at
            if linger and asked_at and time.monotonic() - asked_at < _OPEN_PAGE_SECONDS:
                with suppress(KeyboardInterrupt):
                    time.sleep(_LINGER_SECONDS)
            server.should_exit = True
            thread.join()


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    wanted = DEFAULT_PORT if port is None else port
    try:
        return socket.create_server((host, wanted), family=family)
    except (OSError, OverflowError) as error:
        if port is None and getattr(error, "errno", None) == errno.EADDRINUSE:
            return _listen(host, 0)
        raise UsageError(
            f"cannot serve the dashboard on {host}, port {wanted}: {error}. Choose another --port"
            " or --host."
        ) from None


def _browse(url: str) -> None:
    """Skips text browsers, which would take over the terminal."""
    try:
        browser = webbrowser.get()
    except webbrowser.Error:
        return
    if browser.name not in ("www-browser", "links", "elinks", "lynx", "w3m"):
        threading.Thread(target=browser.open, args=(url,), daemon=True).start()
