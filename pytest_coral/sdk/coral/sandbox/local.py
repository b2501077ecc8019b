"""A runner with no host and no sandbox, for a grader that its author's unit test has made."""

from __future__ import annotations

import os
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager

from .daemon import Daemon
from .launch import LaunchSocket
from .paths import SandboxPaths
from .policy import DEFAULT_STACK, LaunchLimits, Policy
from .runner import Runner

_START_TIMEOUT = 60.0
_LIMITS = LaunchLimits(
    memory=2**40, output=2**40, file_size=2**40, processes=2**20, stack=DEFAULT_STACK, cpu_time=0
)


@contextmanager
def local_runner(folder: str, timeout: float | None) -> Iterator[Runner]:
    policy = Policy(
        level=None, read=[], write=[], hide=[], links={}, listed=[], devices=[], network=True,
        limits=_LIMITS, staging="", gpu=[], short_link="",
    )  # fmt: skip
    setup = {"policy": policy, "levels": [None], "preload": []}
    with (
        tempfile.TemporaryDirectory() as temp,
        closing(Daemon([sys.executable], "coral.sandbox.server", os.environ, setup)) as server,
        socket.socket(fileno=server.receive(_START_TIMEOUT)[1][0]) as launch_socket,
    ):
        paths = SandboxPaths(
            policy=policy, python=sys.executable, env=dict(os.environ),
            workspace=os.path.realpath(folder), temp=temp, packages=[], seed=None, fixed=[],
            journal=os.path.join(temp, "journal"), shared_read=[], shared_write=[], inherited={},
            stream=False, trace_stdout=False, own_folder=True,
        )  # fmt: skip
        runner = Runner(LaunchSocket(launch_socket), paths)
        runner.start_clock(timeout)
        yield runner
