"""The host's handles on the two warm servers."""

from __future__ import annotations

import os
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from pytest_coral.engine.request import SANDBOX_LEVELS
from pytest_coral.errors import SetupError, UnavailableError
from pytest_coral.sdk.coral import wire
from pytest_coral.sdk.coral.sandbox.daemon import Daemon
from pytest_coral.sdk.coral.sandbox.policy import DEFAULT_STACK, Policy
from pytest_coral.tasks.model import Task

_START_TIMEOUT_S = 30.0
_SLOW_START_FACTOR = 10  # importing a large package or opening a GPU can take minutes


def _start_timeout() -> float:
    text = os.environ.get("CORAL_START_TIMEOUT") or _START_TIMEOUT_S
    with suppress(ValueError):
        if 0 < float(text) <= 86400:
            return float(text)
    raise SetupError(f"CORAL_START_TIMEOUT must be a number of seconds up to 86400, not {text!r}.")


class _Server:
    """Starts at once and is waited for later, so that two start side by side."""

    def __init__(
        self,
        python: list[str],
        module: str,
        env: Mapping[str, str],
        setup: Mapping[str, object],
        stack: int,
        preload: Sequence[str],
        *,
        slow: bool,
    ) -> None:
        self._launch = partial(Daemon, python, module, env, stack=stack)
        self._setup, self._python, self._preload = setup, python[0], preload
        self._timeout = _start_timeout()
        if slow or preload:
            self._timeout *= _SLOW_START_FACTOR
        self._started = False
        self.daemon = self._launch({**setup, "preload": list(preload), "cold": False})
        self.started_cold = False

    def _receive(self) -> tuple[dict[str, Any], list[int]]:
        if not self.daemon.answers_within(self._timeout):
            self.daemon.close(0)
            preload = ", ".join(self._preload)
            imports = f" and imports {preload} (grader.preload)" if preload else ""
            raise SetupError(
                f"A grading server did not answer within {self._timeout:g} s. Check that "
                f"{self._python} starts{imports}, and run `coral doctor`. On a slow machine, set "
                "CORAL_START_TIMEOUT to more seconds."
            )
        try:
            message, fds = self.daemon.receive()
        except ChildProcessError as error:
            raise SetupError(str(error)) from None
        if message.get("cold"):  # what it preloaded cannot be forked, so restart with no preload
            self.daemon.close()
            self.daemon = self._launch({**self._setup, "preload": [], "cold": True})
            self.started_cold = True
            return self._receive()
        self._started = True
        return message, fds

    def close(self) -> None:
        # One that has started may have programs to end first.
        self.daemon.close(self._timeout if self._started else 2)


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
        setup = {
            "policy": policy,
            "levels": SANDBOX_LEVELS[sandbox],
            "trial_timeout": _start_timeout() * 2 / 3,
        }
        stack, slow = policy["limits"]["stack"], bool(policy["gpu"])
        super().__init__([python], "coral.sandbox.server", env, setup, stack, preload, slow=slow)
        self.policy = policy.copy()
        self.warnings: list[str] = []
        self.problems: dict[str, str] = {}
        """Why each level that was tried and skipped does not work here."""
        self._sandbox = sandbox
        self._launch_socket: socket.socket | None = None

    def launch_socket(self) -> socket.socket:
        """Wait until the server has chosen its level. Raises UnavailableError."""
        if self._launch_socket is None:
            hello, fds = self._receive()
            self.problems = hello["problems"]
            why = "; ".join(f"{level}: {problem}" for level, problem in self.problems.items())
            if "error" in hello:
                raise UnavailableError(hello["error"])
            if not fds:
                raise UnavailableError(
                    f"The sandbox option is {self._sandbox!r}, and this machine cannot give that "
                    f"({why}). `coral doctor` says how to get it."
                )
            self._launch_socket = socket.socket(fileno=fds[0])
            self.policy, self.warnings = hello["policy"], hello["warnings"]
            if self.problems and not hello["level"]:
                self.warnings.append(
                    "No sandbox works here, so nothing is confined. See `coral doctor`."
                )
            if self.started_cold:
                self.warnings.append(
                    "grader.preload is not used: it starts threads or opens a GPU, and a process "
                    "that has done so cannot be forked safely."
                )
        return self._launch_socket

    def close(self) -> None:
        super().close()
        if self._launch_socket:
            self._launch_socket.close()


class WorkerServer(_Server):
    """Forks one worker at a time."""

    def __init__(
        self, python: str, env: Mapping[str, str], task: Task, preload: Sequence[str]
    ) -> None:
        setup = {"grader": task.grader.module}
        module, slow = "coral.worker.server", False
        if task.grader.in_host_python:
            import pickle

            # Under this name, the server shares the SDK's classes with the code that it imports.
            module, slow = f"pytest_coral.sdk.{module}", True
            setup["task"] = pickle.dumps(task).hex()
        # multiprocessing starts helpers with `python -c`, and passes -P on to them. Without it
        # they would import from the working folder, and so run the submission unconfined.
        stack = max(task.limits.stack, DEFAULT_STACK)
        super().__init__([python, "-P"], module, env, setup, stack, preload, slow=slow)
        self._next: socket.socket | None = None
        self._kept: tuple[socket.socket, str | None] | None = None
        """A worker that waits for another job, and the case that it is tied to, if any."""
        self.is_stateful = False
        """Whether a worker has found that its grader may keep state, so no other need look."""
        self._number = 0
        self._last_status = 0

    def keep_worker(self, worker: socket.socket, case: str | None) -> None:
        self._kept = socket.socket(fileno=worker.detach()), case

    def has_kept(self, case: str | None) -> bool:
        return self._kept is not None and self._kept[1] == case

    def take_worker(self, case: str | None) -> socket.socket:
        """What one case's code left in a worker's memory must not affect another case."""
        if self._kept:
            (kept, kept_case), self._kept = self._kept, None
            if kept_case == case and not wire.is_readable(kept, 0):  # if it is, it has died
                return kept
            kept.close()  # it exits, and the server forks the next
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
        if self._kept:
            self._kept[0].close()


class Servers(NamedTuple):
    """What one grading at a time runs on."""

    launch: LaunchServer
    workers: WorkerServer

    @property
    def level(self) -> str | None:
        return self.launch.policy["level"]

    def alive(self) -> bool:
        return all(server.daemon.alive() for server in self)

    def ask_to_close(self) -> None:
        for server in self:
            server.daemon.ask_to_close()

    def close(self) -> None:
        self.ask_to_close()
        for server in self:
            server.close()
