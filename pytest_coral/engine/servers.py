"""The host's handles on the two warm servers."""

from __future__ import annotations

import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from pytest_coral.engine.options import SANDBOX_LEVELS
from pytest_coral.errors import SetupError, UnavailableError
from pytest_coral.sdk.coral import wire
from pytest_coral.sdk.coral.sandbox.daemon import Daemon
from pytest_coral.sdk.coral.sandbox.policy import Policy


class _Server:
    """Starts at once and is waited for later, so that two start side by side."""

    def __init__(
        self, python: list[str], module: str, env: Mapping[str, str], setup: dict[str, Any]
    ) -> None:
        self._launch = partial(Daemon, python, module, env)
        self._setup = setup
        self.daemon = self._launch(setup)
        self.started_cold = False

    def _receive(self) -> tuple[dict[str, Any], list[int]]:
        try:
            message, fds = self.daemon.receive()
        except ChildProcessError as error:
            raise SetupError(str(error)) from None
        if message.get("cold"):  # what it preloaded cannot be forked, so do without
            self.daemon.close()
            self.daemon = self._launch({**self._setup, "preload": []})
            self.started_cold = True
            return self._receive()
        return message, fds

    def close(self) -> None:
        self.daemon.close()


class LaunchServer(_Server):
    """Forks confined programs."""

    def __init__(
        self,
        python: str,
        env: Mapping[str, str],
        policy: Policy,
        sandbox: str,
        preload: Sequence[str] = (),
    ) -> None:
        setup = {"policy": policy, "levels": SANDBOX_LEVELS[sandbox], "preload": list(preload)}
        super().__init__([python], "coral.sandbox.server", env, setup)
        self.policy = policy.copy()
        self.warnings: list[str] = []
        self.problems: dict[str, str] = {}
        """Why each level that was tried and passed over does not work here."""
        self._sandbox = sandbox
        self._door: socket.socket | None = None

    def door(self) -> socket.socket:
        """Wait until the server has chosen its level. Raises UnavailableError."""
        if self._door is None:
            hello, fds = self._receive()
            self.problems = hello["problems"]
            why = "; ".join(f"{level}: {problem}" for level, problem in self.problems.items())
            if not fds:
                raise UnavailableError(
                    f"The sandbox option is {self._sandbox!r}, and this machine cannot give that "
                    f"({why}). `coral doctor` says how to get it."
                )
            self._door = socket.socket(fileno=fds[0])
            self.policy["level"], self.warnings = hello["level"], hello["warnings"]
            if self.problems and not hello["level"]:
                self.warnings.append(
                    "No sandbox works here, so nothing is confined. See `coral doctor`."
                )
            if self.started_cold:
                self.warnings.append(
                    "grader.preload is not used: it starts threads or opens a GPU, and a process "
                    "that has done so cannot be forked safely."
                )
        return self._door

    def close(self) -> None:
        super().close()
        if self._door:
            self._door.close()


class WorkerServer(_Server):
    """Forks one worker at a time."""

    def __init__(
        self, python: str, env: Mapping[str, str], *, suite: bool, preload: Sequence[str]
    ) -> None:
        setup = {"suite": suite, "preload": list(preload)}
        # multiprocessing starts helpers with `python -c`, and passes -P on to them. Without it
        # they would import from the working folder, and so run the submission unconfined.
        super().__init__([python, "-P"], "coral.worker.server", env, setup)
        self._next: socket.socket | None = None
        self._number = 0
        self._last_status = 0

    def take_worker(self) -> socket.socket:
        worker, self._next = self._next or self._await_worker(), None
        return worker

    def end_worker(self) -> int:
        """Kill the worker and all that it started, wait for that, and return its status."""
        with suppress(OSError):  # the wait below reports a server that has gone
            wire.send(self.daemon.control, self._number)
        self._next = self._await_worker()
        return self._last_status

    def _await_worker(self) -> socket.socket:
        news, (fd,) = self._receive()
        self._number, self._last_status = news["number"], news["last_status"]
        return socket.socket(fileno=fd)

    def close(self) -> None:
        super().close()
        if self._next:
            self._next.close()
