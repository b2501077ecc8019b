"""Files in a folder that an agent can write.

An agent may swap any name in there for a link, a pipe or a huge file at any moment. So each name
is opened relative to its parent's descriptor, and no link is ever followed.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

_FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW | os.O_CLOEXEC


@dataclass(frozen=True)
class UntrustedFolder:
    """A folder whose own path is ours and whose contents are not. Methods raise `OSError`."""

    root: Path

    def names(self, folder: str = "") -> list[str]:
        """The sorted names in a folder; none if it is absent, or is not a real folder."""
        try:
            with self._opened(folder.split("/") if folder else []) as descriptor:
                return sorted(os.listdir(descriptor))
        except OSError:
            return []

    def status(self, name: str) -> os.stat_result:
        with self._parent(name) as (parent, leaf):
            return os.stat(leaf, dir_fd=parent, follow_symlinks=False)

    def chunks(self, name: str, limit: int) -> Iterator[bytes]:
        """The content of a regular file of at most `limit` bytes."""
        with self._parent(name) as (parent, leaf):
            descriptor = os.open(leaf, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
        try:
            status = os.fstat(descriptor)
            # A hard link could be another name for a file of the user's.
            if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1:
                raise OSError(f"{name} is not a regular file")
            size = 0
            while chunk := os.read(descriptor, 2**20):
                size += len(chunk)
                if max(size, status.st_size) > limit:
                    raise OSError(f"{name} is larger than {limit} bytes")
                yield chunk
        finally:
            os.close(descriptor)

    def read(self, name: str, limit: int) -> bytes:
        return b"".join(self.chunks(name, limit))

    def write(self, name: str, data: bytes) -> None:
        """Replace whatever has this name with a new file, atomically."""
        temporary = f".{os.urandom(8).hex()}.tmp"
        with self._parent(name, create=True) as (parent, leaf):
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with open(os.open(temporary, flags, 0o600, dir_fd=parent), "wb") as file:
                file.write(data)
            os.replace(temporary, leaf, src_dir_fd=parent, dst_dir_fd=parent)

    def link(self, name: str, target: Path) -> None:
        """Replace whatever has this name with a link."""
        temporary = f".{os.urandom(8).hex()}.tmp"
        with self._parent(name, create=True) as (parent, leaf):
            os.symlink(target, temporary, dir_fd=parent)
            os.replace(temporary, leaf, src_dir_fd=parent, dst_dir_fd=parent)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError), self._parent(name) as (parent, leaf):
            os.unlink(leaf, dir_fd=parent)

    @contextmanager
    def _parent(self, name: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
        *parents, leaf = parts = name.split("/")
        if {"", ".", ".."} & set(parts) or "\0" in name:
            raise FileNotFoundError(f"{name!r} is not a name inside the folder")
        with self._opened(parents, create=create) as descriptor:
            yield descriptor, leaf

    @contextmanager
    def _opened(self, parts: list[str], *, create: bool = False) -> Iterator[int]:
        descriptor = os.open(self.root, _FOLDER_FLAGS)
        try:
            for part in parts:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(part, 0o700, dir_fd=descriptor)
                parent, descriptor = descriptor, os.open(part, _FOLDER_FLAGS, dir_fd=descriptor)
                os.close(parent)
            yield descriptor
        finally:
            os.close(descriptor)
