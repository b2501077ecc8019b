"""Serving the dashboard from a thread, beside the supervisor or on its own."""

from __future__ import annotations

import errno
import socket
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from pytest_coral.agents.dashboard.app import make_app
from pytest_coral.agents.run import AgentRun
from pytest_coral.errors import UsageError

DEFAULT_PORT = 8420
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


@contextmanager
def serving(run: AgentRun, host: str, port: int | None, *, browse: bool) -> Iterator[str]:
    """Yields the page's address."""
    name = f"[{host}]" if ":" in host else host.lower()
    if name in ("", "0.0.0.0", "[::]"):
        raise UsageError("--host must be the one address or name that you will browse to.")
    with _listen(host, port) as listener:
        if name not in _LOOPBACK:
            print(f"warning: whoever can reach {host} can read this run.", file=sys.stderr)
        config = uvicorn.Config(
            make_app(run, {name, *_LOOPBACK}),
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
