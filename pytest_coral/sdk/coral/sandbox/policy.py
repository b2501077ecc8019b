"""What a confined program may do. These records travel between processes as JSON."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TypedDict

# `file_size` limits each file; all that a program writes may come to this many times as much.
DISK_FACTOR = 4
MAX_FILES = 200_000
THREADS_PER_PROCESS = 16
DEFAULT_STACK = 8 * 2**20

SDK = os.path.dirname(os.path.dirname(__file__)) + os.sep
"""How the path of each of this package's files starts."""
BOOT = os.path.normpath(f"{SDK}../boot.py")


class LaunchLimits(TypedDict):
    memory: int
    output: int
    file_size: int
    processes: int
    stack: int
    cpu_time: float


class Policy(TypedDict):
    """The rules for every launch of one server. Paths are real: they pass through no link.

    Of two paths that hold a file, the longer decides whether it is hidden.
    """

    level: str | None
    read: list[str]
    write: list[str]
    hide: list[str]
    links: dict[str, str]
    """The links on the way to the allowed paths, with their targets."""
    listed: list[str]
    """Folders that must stay listable even where they hold something hidden."""
    devices: list[str]
    gpu: list[str]
    """Those of the devices that belong to a GPU."""
    network: bool
    limits: LaunchLimits
    staging: str
    """An empty folder on which a new root can be mounted."""
    short_link: str
    """A link to the folder that holds the gradings, if its own path is too long. Else empty."""


class LaunchRequest(TypedDict, total=False):
    """One launch. It runs `argv`, or `script` as Python, or else serves calls on descriptor 3."""

    argv: list[str]
    script: list[str]
    proxy: bool
    """Whether the calls on descriptor 3 are those of `coral.proxy`."""
    spin: bool
    """Whether it may keep a core busy while it waits for the next of those."""
    cwd: str
    env: dict[str, str]
    read: list[str]
    write: list[str]
    scratch: list[str]
    """The folders whose growth is limited."""
    site_dirs: list[str]
    """More folders of Python packages."""
    cpu_time: float
    """The limit in seconds on it and all that it starts; 0 is none."""
    no_links: bool
    listen: list[int]
    port: int
    """The TCP port on which the program will serve a check."""
    chdir: str
    """Where the program starts, if not in `cwd`. Failing to get there is its own failure."""
    fds: list[int]
    """The number that each descriptor sent with the request gets in the program."""


class Ending(TypedDict, total=False):
    status: int
    limit: str
    """The key of `grader.limits` that the program exceeded, or `disk`."""
    fault: str
    """Why the sandbox itself failed."""
    may_have_run: bool
    """Whether the program may have caused the fault, as by exhausting memory."""


def inside(path: str, folder: str) -> bool:
    """Whether a path is a folder or is inside it. This compares text, and follows no link."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def inside_any(path: str, folders: Iterable[str]) -> bool:
    return any(inside(path, folder) for folder in folders)
