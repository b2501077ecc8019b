"""What a submission needs in order to run the programs that `grader.requires` names."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin")
PREFIX_PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share")

# Only named parts of an installation are opened: its owner's credentials may lie beside them.
_MORE_PARTS = {
    "go": ("src", "pkg", "go.env", "VERSION"),
    "java": ("conf", "release"),
    "javac": ("conf", "release", "jmods"),
}
_BESIDE_SHIMS = ("shims", "bin", "libexec", "plugins", "version", "versions")  # pyenv and its kin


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
