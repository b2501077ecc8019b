"""The folders, interpreter and variables that one grading gives its submission."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TypedDict

from .policy import LaunchRequest, Policy, inside

_MAX_FOLDER_BYTES = 40  # this leaves room for a grading's folders, and for multiprocessing's names


class SandboxPaths(TypedDict):
    """Where one grading's submission runs. Like a `Policy`, it travels as JSON."""

    policy: Policy
    python: str
    env: dict[str, str]
    workspace: str
    temp: str
    packages: list[str]
    """Folders of packages beyond the interpreter's own."""
    seed: str | None
    fixed: list[str]
    journal: str
    shared_read: list[str]
    shared_write: list[str]
    inherited: dict[str, int]
    """A checksum of each variable that the worker began with. The grader added the others."""
    own_folder: bool
    """Whether the workspace is the user's own folder, not a copy, and so must not be cleaned up."""
    stream: bool
    trace_stdout: bool
    """Whether the trace event of a program holds what it printed."""


def checksums(variables: Mapping[str, str]) -> dict[str, int]:
    return {name: zlib.crc32(os.fsencode(value)) for name, value in variables.items()}


def shared_request(paths: SandboxPaths, argv: list[str]) -> LaunchRequest:
    """A launch that also runs the grader's script, and so needs its variables and folders."""
    now = checksums(os.environ)
    added = {name: os.environ[name] for name in now if paths["inherited"].get(name) != now[name]}
    added.setdefault("PYTHONINTMAXSTRDIGITS", "0")  # as for the rest of the grader's code
    return {
        "argv": argv,
        "env": added,
        "read": paths["shared_read"],
        "write": paths["shared_write"],
    }


def usual_paths(paths: SandboxPaths) -> list[str]:
    """Where a missing file is really missing, and not hidden by the sandbox."""
    temp = shorten(paths["temp"], paths["policy"])
    return [paths["workspace"], paths["temp"], temp, "/usr/bin", "/usr/lib"]


def complete_request(paths: SandboxPaths, request: LaunchRequest) -> LaunchRequest:
    """Add what every launch of a grading has: its folders and its environment."""
    own = [paths["workspace"], paths["temp"]]
    temp = shorten(paths["temp"], paths["policy"])
    env = {**paths["env"], "HOME": temp, "TMPDIR": temp, **request.get("env", {})}
    if paths["packages"]:
        env["PYTHONPATH"] = ":".join(filter(None, [env.get("PYTHONPATH"), *paths["packages"]]))
    outside = [path for path in paths["packages"] if not inside(path, paths["workspace"])]
    return {
        "cwd": paths["workspace"],
        "cpu_time": paths["policy"]["limits"]["cpu_time"],
        **request,
        "env": env,
        "site_dirs": paths["packages"],
        "read": [*outside, *request.get("read", ())],
        "write": [*own, *request.get("write", ())],
        "scratch": [*own, *request.get("write", ())],
    }


@contextmanager
def short_link(policy: Policy) -> Iterator[None]:
    """Keep a link in /tmp to the folder that holds the gradings, and note it in the policy.

    The path of a Unix socket holds about 100 bytes, and multiprocessing makes sockets in TMPDIR.
    """
    folder = os.path.dirname(policy["staging"])
    if len(os.fsencode(folder)) > _MAX_FOLDER_BYTES:
        link = f"{os.path.realpath('/tmp')}/coral-{os.urandom(6).hex()}"
        with suppress(OSError):  # where /tmp cannot be written, use the long name
            os.symlink(folder, link)
            policy["short_link"], policy["links"][link] = link, folder
    try:
        yield
    finally:
        with suppress(OSError):
            os.unlink(policy["short_link"])


def shorten(path: str, policy: Policy) -> str:
    """Another name for a path, which works both inside the sandbox and outside it."""
    folder, link = os.path.dirname(policy["staging"]), policy["short_link"]
    if link and inside(path, folder) and os.path.islink(link):
        return link + path.removeprefix(folder)
    return path
