"""The cache of environments: each is built once, under a lock, and never used damaged."""

from __future__ import annotations

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from pytest_coral.engine import locks
from pytest_coral.engine.interpreter import Environment
from pytest_coral.errors import SetupError
from pytest_coral.tasks.files import cache_folder, remove_tree, write_atomic

_FORMAT = 1
_MANIFEST = "coral-environment.json"
_INVENTORY = "coral-files.json"

Build = Callable[[Path, int], Environment]
"""Fills a folder. It gets the lock for its commands to inherit, so that if we are killed, no other
run builds in that folder until they have ended too."""


def _folder() -> Path:
    return Path(os.path.realpath(cache_folder() / "environments"))


def _lock(folder: Path, purpose: str) -> Path:
    """Locks outlive their environments: one that was deleted could be held twice."""
    return folder.parent.with_name("locks") / f"{folder.name}.{purpose}"


def _inventory(folder: Path) -> dict[str, int]:
    """The size of each file, and of each link itself."""
    paths = (os.path.join(top, name) for top, _, names in os.walk(folder) for name in names)
    return {os.path.relpath(path, folder): os.lstat(path).st_size for path in paths}


def _read(folder: Path) -> Environment | None:
    """The manifest is written last, so an environment with none is half-built."""
    try:
        environment = Environment(**json.loads((folder / _MANIFEST).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    return environment if os.access(environment.python, os.X_OK) else None


def read_verified(folder: Path) -> Environment | None:
    """The environment, if every file is still there with the size that it was built with."""
    with suppress(OSError, ValueError, AttributeError):
        sizes = json.loads((folder / _INVENTORY).read_bytes())
        if all(os.lstat(f"{folder}/{name}").st_size == size for name, size in sizes.items()):
            return _read(folder)
    return None


class Cache:
    """Hands out environments, and keeps them from being pruned until it is closed."""

    def __init__(self) -> None:
        self._in_use: dict[Path, int | None] = {}
        self._verify_after = 0.0

    def get(self, key: object, label: str, build: Build) -> Environment:
        name = hashlib.sha256(json.dumps([_FORMAT, key]).encode()).hexdigest()[:20]
        folder = _folder() / name
        try:
            if folder not in self._in_use:
                self._in_use[folder] = locks.take(_lock(folder, "use"), shared=True)
            environment = read_verified(folder) or self._build(folder, label, build)
            os.utime(folder / _MANIFEST)
        except OSError as error:
            raise SetupError(
                f"Cannot build an environment in {folder.parent}: {error}. "
                "Free some disk space, or set CORAL_CACHE_DIR to a folder that you can write."
            ) from None
        return environment

    def _build(self, folder: Path, label: str, build: Build) -> Environment:
        lock = locks.take(_lock(folder, "build"))
        assert lock is not None
        try:
            if environment := read_verified(folder):  # built while we waited
                return environment
            remove_tree(folder)
            folder.mkdir(parents=True)
            try:
                environment = replace(build(folder, lock), folder=str(folder), label=label)
            except BaseException:
                remove_tree(folder)
                raise
            write_atomic(folder / _INVENTORY, json.dumps(_inventory(folder)))
            write_atomic(folder / _MANIFEST, json.dumps(asdict(environment)))
            return environment
        finally:
            locks.release(lock)

    def intact(self, folders: Iterable[Path]) -> bool:
        """Whether environments that were handed out are undamaged.

        A large one has many files, so checking them all may take at most 1% of a run's time.
        """
        began = time.monotonic()
        if began < self._verify_after:
            return all(map(_read, folders))
        if not all(map(read_verified, folders)):
            return False
        self._verify_after = began + 100 * (time.monotonic() - began)
        return True

    def close(self) -> None:
        while self._in_use:
            locks.release(self._in_use.popitem()[1])


@dataclass(frozen=True)
class CachedEnvironment:
    folder: Path
    label: str
    size: int
    idle_days: float
    in_use: bool


def entries() -> list[CachedEnvironment]:
    """Every cached environment, the most recently used first."""
    found = []
    for folder in _folder().glob("*"):
        lock = locks.take(_lock(folder, "use"), wait=False)
        locks.release(lock)
        environment = _read(folder)
        try:
            used = (folder / _MANIFEST).stat().st_mtime if environment else 0.0
            size = sum(_inventory(folder).values())
        except FileNotFoundError:  # it is being built or pruned
            continue
        label = environment.label if environment else "(unfinished)"
        idle_days = (time.time() - used) / 86400
        found.append(CachedEnvironment(folder, label, size, idle_days, in_use=lock is None))
    return sorted(found, key=lambda entry: entry.idle_days)


def remove(entry: CachedEnvironment) -> bool:
    """Remove an environment unless it is in use. Return whether it was removed."""
    lock = locks.take(_lock(entry.folder, "use"), wait=False)
    if lock is None:
        return False
    try:
        (entry.folder / _MANIFEST).unlink(missing_ok=True)
        remove_tree(entry.folder)
    finally:
        locks.release(lock)
    return True
