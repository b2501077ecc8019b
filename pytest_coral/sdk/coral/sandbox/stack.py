"""Start a command with a given stack size, whatever the caller's shell has set.

The size must be in place before the command starts: the kernel lays out a process's memory by it,
and the C library and Python each read it once.
"""

from __future__ import annotations

import os
import resource
import sys
from typing import NoReturn

from .policy import BOOT


def with_stack(size: int, command: list[str]) -> list[str]:
    """Wrap a command whose first word is a Python interpreter."""
    if sys.platform != "linux" or resource.getrlimit(resource.RLIMIT_STACK)[0] == size:
        return command
    return [command[0], "-I", "-S", BOOT, "coral.sandbox.stack", str(size), *command]


def set_stack(size: int) -> None:
    """Set the soft limit. A program may raise it for itself, as on an ordinary machine."""
    if sys.platform != "linux":
        return
    hard = resource.getrlimit(resource.RLIMIT_STACK)[1]
    try:
        resource.setrlimit(resource.RLIMIT_STACK, (size, hard if hard < 0 else max(hard, size)))
    except ValueError:
        raise OSError(
            f"grader.limits.stack is {size // 1024} KB, and this shell allows {hard // 1024} KB. "
            "Raise its hard limit (`ulimit -Hs`), or lower that key"
        ) from None


def main(size: str, *command: str) -> NoReturn:
    try:
        set_stack(int(size))
    except OSError as error:
        sys.exit(f"{error}.")
    os.execv(command[0], command)
