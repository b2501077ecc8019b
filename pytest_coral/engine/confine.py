"""Start a long-lived command, such as an agent, in the sandbox that submissions get."""

from __future__ import annotations

import os
import socket
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import IO, Self

from pytest_coral.engine import variables
from pytest_coral.engine.access import Paths, make_policy
from pytest_coral.engine.interpreter import host_environment
from pytest_coral.engine.servers import LaunchServer
from pytest_coral.engine.temp_folder import TempFolder
from pytest_coral.errors import UnavailableError
from pytest_coral.sdk.coral.sandbox.journal import sandbox_failed
from pytest_coral.sdk.coral.sandbox.launch import Launch, LaunchSocket
from pytest_coral.sdk.coral.sandbox.policy import Ending, LaunchRequest
from pytest_coral.tasks.model import Limits

Stream = int | IO[bytes] | IO[str] | None
_PACKAGE = Path(__file__).parent.parent


class Confined:
    """A running command. Its whole tree ends when it exits, when it is stopped, or when we die."""

    def __init__(self, launch: Launch, level: str | None, resources: ExitStack) -> None:
        self.level = level
        self.listeners: list[socket.socket] = launch.listeners
        """For each port in `listen`, the socket that listens on the sandbox's own loopback.
        Empty unless the level is `namespaces`."""
        self.limit: str | None = None
        """The limit that it broke, if it has ended through one."""
        self._launch, self._resources = launch, resources

    def poll(self) -> int | None:
        return self.wait(0)

    def wait(self, timeout: float | None = None) -> int | None:
        """Its status, or None where it is still running after `timeout` seconds."""
        return self._status(self._launch.finish()) if self._launch.ended(timeout) else None

    def signal(self, number: int) -> None:
        self._launch.signal(number)

    def stop(self) -> int:
        return self._status(self._launch.stop())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _status(self, ending: Ending) -> int:
        self._resources.close()
        if "fault" in ending:
            raise UnavailableError(sandbox_failed(ending["fault"]))
        self.limit = ending.get("limit")
        return ending["status"]


def confined(
    argv: Sequence[str | Path],
    *,
    cwd: Path,
    env: Mapping[str, str],
    read: Paths = (),
    write: Paths = (),
    hide: Paths = (),
    network: bool = False,
    sandbox: str = "auto",
    limits: Limits | None = None,
    stdout: Stream = None,
    stderr: Stream = None,
    listen: Sequence[int] = (),
) -> Confined:
    """`env` is all of its environment. It can always read our interpreter and our package.

    If a file is in both a hidden and an allowed folder, the deeper folder decides.
    """
    with ExitStack() as resources, open(os.devnull, "r+b") as nothing:
        temp = resources.enter_context(closing(TempFolder()))
        python = host_environment()
        policy = make_policy(
            python,
            temp.staging,
            read=[_PACKAGE, *read],
            write=write,
            hide=hide,
            network=network,
            limits=limits,
        )
        # An editable install finds our package by listing the folder that holds it.
        policy["listed"].append(os.path.realpath(_PACKAGE.parent))
        clean = variables.for_submission(variables.current(), [])
        server = LaunchServer(python.python, clean, policy, sandbox)
        resources.callback(server.close)
        launch_socket = LaunchSocket(server.launch_socket())
        request: LaunchRequest = {"argv": list(map(str, argv)), "env": dict(env)}
        request["cwd"] = os.path.realpath(cwd)
        request["scratch"] = policy["write"] if limits else []
        request["listen"] = list(listen)
        out = _descriptor(stdout, nothing.fileno())
        errors = out if stderr == subprocess.STDOUT else _descriptor(stderr, nothing.fileno())
        launch = Launch(launch_socket, request, {0: nothing.fileno(), 1: out, 2: errors})
        return Confined(launch, server.policy["level"], resources.pop_all())


def _descriptor(stream: Stream, nothing: int) -> int:
    if stream is None or stream == subprocess.DEVNULL:
        return nothing
    return stream if isinstance(stream, int) else stream.fileno()


def trial(level: str, *, gpu: bool = False) -> str | None:
    """Try one sandbox level, and the GPU inside it. Return why that fails here, or else None."""
    python = host_environment()
    with closing(TempFolder()) as temp:
        policy = make_policy(python, temp.staging, gpu=gpu)
        env = variables.for_submission(variables.current(), [], gpu=gpu)
        with closing(LaunchServer(python.python, env, policy, level)) as server:
            try:
                server.launch_socket()
            except UnavailableError as error:
                return server.problems.get(level, str(error))
            return None
