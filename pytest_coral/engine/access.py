"""Decide what a confined program may read and write."""

from __future__ import annotations

import glob
import os
import shutil
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import cast

from pytest_coral.engine.environments import Environment
from pytest_coral.engine.requires import gpu_devices
from pytest_coral.engine.variables import SDK_FOLDER, SYSTEM_PATH
from pytest_coral.sdk.coral.sandbox import policy
from pytest_coral.tasks.files import cache_folder
from pytest_coral.tasks.model import Limits

# Never all of /usr or /etc: people keep projects in /usr/src and /usr/local, and secrets in /etc.
_PARTS = "bin sbin lib lib32 lib64 libexec include share"
_SYSTEM = [
    *(f"{top}/{part}" for top in ("", "/usr", "/usr/local") for part in _PARTS.split()),
    *("/usr/local/cuda*", "/usr/*-linux-gnu", "/nix/store"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/passwd", "/etc/group", "/etc/hosts"),
    *("/etc/nsswitch.conf", "/etc/localtime", "/etc/mime.types", "/etc/os-release", "/etc/fonts"),
    *("/etc/python3*", "/etc/java*", "/etc/ssl/openssl.cnf"),
    *("/sys/devices/system", "/sys/fs/cgroup", "/sys/kernel/mm"),
]
_FOR_NETWORK = ["/etc/resolv.conf", "/etc/gai.conf", "/etc/services", "/etc/ssl/certs"]
_FOR_NETWORK += ["/etc/ssl/cert.pem", "/etc/pki/tls/certs", "/etc/pki/ca-trust"]
_DEVICES = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"]
_MOST_LINKS = 40

Paths = Iterable[str | Path]


def make_policy(
    environment: Environment,
    staging: Path,
    *,
    read: Paths = (),
    write: Paths = (),
    hide: Paths = (),
    aliases: Paths = (),
    network: bool = False,
    gpu: bool = False,
    limits: Limits | None = None,
) -> policy.Policy:
    """The system and the interpreter, and what is named. With no `limits`, there are none.

    `aliases` are other names of allowed paths. Their links will work, and they allow nothing more.
    """
    links: dict[str, str] = {}

    def real(paths: Paths) -> list[str]:
        return sorted({_resolve(str(path), links) for path in paths if os.path.exists(path)})

    others = [Path.home(), Path.cwd(), cache_folder(), staging.parent, *hide]
    hidden = {os.path.realpath(path) for path in others} | {*map(os.path.realpath, environment.own)}
    system = [path for pattern in _SYSTEM for path in glob.glob(pattern)]
    python = [environment.python, SDK_FOLDER, *environment.sites]
    for prefix in environment.prefixes:
        # `python -m venv .` makes a project its own prefix, and /usr/local may hold one.
        whole = os.path.realpath(prefix) not in {*hidden, "/", "/usr", "/usr/local"}
        python += [prefix] if whole else [f"{prefix}/{p}" for p in (*_PARTS.split(), "pyvenv.cfg")]
    allowed = real([*system, *python, *(_FOR_NETWORK * network), *(["/sys"] * gpu), *read])
    writable = real(write)
    graphics = real(gpu_devices() if gpu else ())
    real(aliases)
    covered = hidden.difference(allowed, writable)
    no_limits = Limits(2**50, 2**50, 2**50, 2**22)
    return policy.Policy(
        level=None,
        read=allowed,
        write=writable,
        hide=sorted(p for p in covered if policy.inside_any(p, [*allowed, *writable, "/dev/shm"])),
        links=links,
        listed=real(environment.sites),
        devices=[*real(_DEVICES), *graphics],
        gpu=graphics,
        network=network,
        limits=cast(policy.Limits, asdict(limits or no_limits)),
        staging=str(staging),
        short_link="",
    )


def program_homes(names: Iterable[str]) -> tuple[list[str], list[str]]:
    """For required programs that are not the system's: the folders for PATH, and those to read."""
    path, read = [], []
    for found in filter(None, map(shutil.which, names)):
        folder = os.path.dirname(os.path.realpath(found))
        if os.path.dirname(found) not in SYSTEM_PATH:
            path.append(os.path.dirname(found))
        if folder not in SYSTEM_PATH:
            # Its libraries are beside its bin folder, and so may be its owner's credentials.
            beside = [f"{os.path.dirname(folder)}/{part}" for part in _PARTS.split()]
            read += [found, *(beside if folder.endswith("/bin") else [])]
    return path, [part for part in read if not part.endswith("/.local/share")]


def _resolve(path: str, links: dict[str, str]) -> str:
    """Return a real path, and note each link on the way, since a new root must have them too."""
    done, waiting, followed = "/", os.path.abspath(path).split("/")[::-1], 0
    while waiting:
        step = os.path.normpath(os.path.join(done, waiting.pop()))
        if os.path.islink(step) and followed < _MOST_LINKS:
            links[step] = target = os.readlink(step)
            waiting += target.split("/")[::-1]
            done, followed = "/" if target.startswith("/") else done, followed + 1
        else:
            done = step
    return done
