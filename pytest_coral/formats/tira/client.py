"""Call the `docker` client."""

from __future__ import annotations

import contextlib
import subprocess
from collections.abc import Iterator

from pytest_coral.errors import SetupError, UnavailableError
from pytest_coral.sdk.coral.docker import engine_problem


def docker(arguments: list[str], seconds: float = 120) -> subprocess.CompletedProcess[str]:
    """The client ends with this process, and the engine then gives up a build or a pull."""
    with (
        subprocess.Popen(
            ["docker", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        ) as client,
        if_killed(["kill", str(client.pid)]),
    ):
        try:
            printed = client.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            raise SetupError(f"`docker {arguments[0]}` did not finish in {seconds:g} s.") from None
        finally:
            client.kill()
    return subprocess.CompletedProcess(arguments, client.returncode, *printed)


def engine_error(text: str) -> SetupError | UnavailableError:
    """The error for a call that failed. The engine is asked, as its words can be imitated."""
    if problem := engine_problem():
        return UnavailableError(f"The engine has stopped: {problem}. {text}")
    return SetupError(text)


@contextlib.contextmanager
def if_killed(argv: list[str]) -> Iterator[None]:
    """Have a shell run this command if our process ends inside the block, and so closes a pipe."""
    with subprocess.Popen(
        ["/bin/sh", "-c", 'read -r _; "$@"', "sh", *argv],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as shell:
        try:
            yield
        finally:
            shell.kill()
