"""`grader.requires`: what the machine must have, and what a submission needs to use it."""

from __future__ import annotations

import glob
import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from pytest_coral.engine.request import Request
from pytest_coral.errors import UnavailableError
from pytest_coral.sdk.coral.docker import engine_problem

SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin")
PREFIX_PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share")

# Only named parts of an installation are opened: its owner's credentials may be beside them.
_MORE_PARTS = {
    "go": ("src", "pkg", "go.env", "VERSION"),
    "java": ("conf", "release"),
    "javac": ("conf", "release", "jmods"),
}
_BESIDE_SHIMS = ("shims", "bin", "libexec", "plugins", "version", "versions")  # pyenv, rbenv, asdf


def check(request: Request) -> None:
    for name in request.needs.requires:
        if problem := lacking(name):
            if name == "gpu" and "device" in request.args:
                problem += " --coral-arg device=cpu runs it without."
            raise UnavailableError(f"{request.task.name} requires {name}, and {problem}")


def lacking(name: str) -> str | None:
    """Why this machine does not meet a requirement, or None where it does."""
    if name == "gpu":
        return None if gpu_devices() else "this machine has no GPU."
    if name == "docker":
        problem = engine_problem()
        return f"{problem}. Docker inside Docker is not supported." if problem else None
    return None if shutil.which(name) else "no such program is on PATH. Install it."


def gpu_devices() -> list[str]:
    if not (glob.glob("/dev/nvidia[0-9]*") or glob.glob("/dev/kfd") or glob.glob("/dev/dxg")):
        return []
    others = filter(os.path.exists, ("/dev/kfd", "/dev/dri", "/dev/dxg"))
    return [*glob.glob("/dev/nvidia*"), *others]


def program_homes(names: Iterable[str]) -> tuple[list[str], list[str]]:
    """For required programs that are not the system's: the folders for PATH, and those to read."""
    path, read = [], []
    for found in map(os.path.abspath, filter(None, map(shutil.which, names))):
        folder, name = os.path.split(os.path.realpath(found))
        rustup = _rustup_home(os.path.dirname(found), os.environ)
        if rustup and not Path.home().resolve().is_relative_to(os.path.realpath(rustup)):
            read.append(rustup)
        if rustup or os.path.dirname(found) not in SYSTEM_PATH:
            path.append(os.path.dirname(found))
        if folder not in SYSTEM_PATH:
            parts = {"bin": PREFIX_PARTS + _MORE_PARTS.get(name, ()), "shims": _BESIDE_SHIMS}
            prefix, last = os.path.split(folder)
            read += [found, *(f"{prefix}/{part}" for part in parts.get(last, ()))]
    return path, [part for part in read if not part.endswith("/.local/share")]


def toolchain_variables(path: Iterable[str], host: Mapping[str, str]) -> dict[str, str]:
    """A shim looks for its toolchains under HOME, and a submission has a HOME of its own."""
    for folder in path:
        if home := _rustup_home(folder, host):
            chosen = {name: host[name] for name in ("RUSTUP_TOOLCHAIN",) if name in host}
            return {"RUSTUP_HOME": home, **chosen}
    return {}


def _rustup_home(folder: str, host: Mapping[str, str]) -> str | None:
    """Where the toolchains are, if this folder holds rustup's shims."""
    if not (folder.endswith("/.cargo/bin") or os.path.exists(f"{folder}/rustup")):
        return None
    return os.path.abspath(host.get("RUSTUP_HOME") or os.path.expanduser("~/.rustup"))
