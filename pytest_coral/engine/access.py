"""Decide what a confined program may read and write, and digest what it gets from outside."""

from __future__ import annotations

import glob
import hashlib
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import cast

from pytest_coral.engine.interpreter import Environment
from pytest_coral.engine.requires import PREFIX_PARTS, gpu_devices
from pytest_coral.engine.variables import SDK_FOLDER
from pytest_coral.sdk.coral.sandbox import policy
from pytest_coral.tasks.files import SKIPPED_NAMES, Status, cache_folder, status_of
from pytest_coral.tasks.model import Limits, Task

# Never all of /usr or /etc: people keep projects in /usr/src and /usr/local, and secrets in /etc.
_SYSTEM = [
    *(f"{top}/{part}" for top in ("", "/usr", "/usr/local") for part in PREFIX_PARTS),
    *("/usr/local/cuda*", "/usr/*-linux-gnu", "/nix/store"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/passwd", "/etc/group", "/etc/hosts"),
    *("/etc/nsswitch.conf", "/etc/localtime", "/etc/mime.types", "/etc/os-release", "/etc/fonts"),
    *("/etc/python3*", "/etc/java*", "/etc/ssl/openssl.cnf"),
    *("/etc/gitattributes", "/etc/inputrc", "/etc/terminfo", "/etc/magic", "/etc/protocols"),
    *("/etc/timezone", "/etc/locale.alias", "/etc/debian_version", "/etc/lsb-release"),
    *("/sys/devices/system", "/sys/fs/cgroup", "/sys/kernel/mm"),
]
# At the landlock level a tool sees that these exist, and may fail if it cannot open them.
_TOOL_SETTINGS = ["/etc/gitconfig", "/etc/mercurial/hgrc", "/etc/wgetrc", "/etc/bash.bashrc"]
_SECRET = re.compile(rb"(?im)^(?![ \t]*#).*(passw|token|secret|auth|key|header|cookie|://\S*@)")
_FOR_NETWORK = ["/etc/resolv.conf", "/etc/gai.conf", "/etc/services", "/etc/ssl/certs"]
_FOR_NETWORK += ["/etc/ssl/cert.pem", "/etc/pki/tls/certs", "/etc/pki/ca-trust"]
_DEVICES = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"]
_MAX_LINKS = 40
_MAX_EXTERNAL_FILES = 200_000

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
    """Allow the system's files, the interpreter and the named paths. No `limits` means none.

    `aliases` are other names of allowed paths. Their links will work, and they allow nothing more.
    """
    links: dict[str, str] = {}

    def real(paths: Paths) -> list[str]:
        return sorted({_resolve(str(path), links) for path in paths if os.path.exists(path)})

    private = [cache_folder(), staging.parent, *hide]
    others = [Path.home(), Path.cwd(), *private]
    hidden = {os.path.realpath(path) for path in others} | {*map(os.path.realpath, environment.own)}
    system = [path for pattern in _SYSTEM for path in glob.glob(pattern)]
    system += filter(_shows_no_secret, _TOOL_SETTINGS)
    system += _library_folders(private, staging, gpu=gpu)
    python = [environment.python, SDK_FOLDER, *environment.sites]
    for prefix in environment.prefixes:
        # `python -m venv .` makes a project its own prefix, and /usr/local may hold one.
        whole = os.path.realpath(prefix) not in {*hidden, "/", "/usr", "/usr/local"}
        python += [prefix] if whole else [f"{prefix}/{p}" for p in (*PREFIX_PARTS, "pyvenv.cfg")]
    if network:
        system += _FOR_NETWORK
    if gpu:
        system.append("/sys")
    allowed = real([*system, *python, *read])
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
        limits=cast(policy.LaunchLimits, asdict(limits or no_limits)),
        staging=str(staging),
        short_link="",
    )


def _shows_no_secret(file: str) -> bool:
    with suppress(OSError):
        is_public = os.stat(file).st_mode & stat.S_IROTH
        return bool(is_public) and not _SECRET.search(Path(file).read_bytes())
    return False


def _library_folders(private: Paths, staging: Path, *, gpu: bool) -> list[str]:
    """The folders that the user's variables name, less those that would expose too much."""
    named = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    if gpu:
        named.append(os.environ.get("CUDA_HOME", ""))
    closed = [os.path.realpath(path) for path in private]
    # Other runs keep their private files beside our staging folder.
    never_around = [os.path.realpath(path) for path in (Path.home(), staging, "/usr/local")]
    folders = []
    for folder in filter(os.path.isabs, named):
        real = os.path.realpath(folder)
        too_wide = real == os.getcwd() or any(policy.inside(path, real) for path in never_around)
        if not (too_wide or policy.inside_any(real, closed)):
            folders.append(folder)
    return folders


def _resolve(path: str, links: dict[str, str]) -> str:
    """Return a real path, and note each link on the way, since a new root must have them too."""
    done, waiting, followed = "/", os.path.abspath(path).split("/")[::-1], 0
    while waiting:
        step = os.path.normpath(os.path.join(done, waiting.pop()))
        if os.path.islink(step) and followed < _MAX_LINKS:
            links[step] = target = os.readlink(step)
            waiting += target.split("/")[::-1]
            followed += 1
            if target.startswith("/"):
                done = "/"
        else:
            done = step
    return done


def external_digest(task: Task, variables: Mapping[str, str]) -> str | None:
    """A text that changes with the passed variables, the readable files and `workspace.setup`.

    These can change a score without changing the grader version. The files may be huge, so only
    their status counts. If there are too many, the digest is one that no other run has.
    """
    sandbox = task.sandbox
    if not (variables or sandbox.read or task.workspace_setup):
        return None
    written = set(map(str, sandbox.write))
    found = (entry for path in sandbox.read for entry in _files(str(path), written))
    files = sorted(islice(found, _MAX_EXTERNAL_FILES + 1))
    if len(files) > _MAX_EXTERNAL_FILES:
        return os.urandom(32).hex()
    inputs = [sorted(variables.items()), files, *task.workspace_setup]
    return hashlib.sha256(ascii(inputs).encode()).hexdigest()


def _files(top: str, left_out: set[str]) -> Iterator[tuple[str, Status]]:
    """A link counts as what it leads to. What we cannot read, no submission can."""
    for folder, folders, names in os.walk(top) if os.path.isdir(top) else [("", [], [top])]:
        folders[:] = [
            n for n in folders if n not in SKIPPED_NAMES and f"{folder}/{n}" not in left_out
        ]
        links = [name for name in folders if os.path.islink(f"{folder}/{name}")]
        for path in {os.path.join(folder, name) for name in (*names, *links)} - left_out:
            with suppress(OSError):
                yield path, status_of(os.stat(path))
