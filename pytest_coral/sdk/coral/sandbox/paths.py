"""The folders, interpreter and variables that one grading gives its submission."""

from __future__ import annotations

import os
import zlib
from collections.abc import Mapping
from typing import TypedDict

from .policy import LaunchRequest, Policy, inside
from .short_path import shorten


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
    """Whether the workspace is the user's own folder, not a copy, and so must not be tidied."""
    stream: bool
    trace_stdout: bool
    """Whether the trace event of a program holds what it printed."""


def checksums(variables: Mapping[str, str]) -> dict[str, int]:
    return {name: zlib.crc32(os.fsencode(value)) for name, value in variables.items()}


def shared_request(paths: SandboxPaths, argv: list[str]) -> LaunchRequest:
    """A launch that holds the grader's own script too, and so needs some of what it can see."""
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
        **request,
        "env": env,
        "site_dirs": paths["packages"],
        "read": [*outside, *request.get("read", ())],
        "write": [*own, *request.get("write", ())],
        "scratch": [*own, *request.get("write", ())],
    }
