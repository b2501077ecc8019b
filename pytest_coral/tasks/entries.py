"""One file, folder or link of a workspace, which is written exactly as it was listed."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from pathlib import Path

from pytest_coral.errors import SetupError
from pytest_coral.tasks.files import (
    Status,
    bytes_digest,
    copy_file,
    file_digest,
    is_settled,
    status_of,
)


@dataclass(frozen=True)
class Entry:
    """`name` is relative, with `/`. Folders and links have no content and an empty digest."""

    name: str
    digest: str = ""
    size: int = 0
    executable: bool = False
    link: str | None = None
    """A link's target, relative to the link's own folder. It never leads out."""
    is_dir: bool = False
    fixed: bool = False
    """Whether `workspace.fixed` covers it, so that it comes from the seed."""
    content: bytes | Callable[[], bytes] = field(default=b"", repr=False, compare=False)
    origin: str | None = field(default=None, repr=False, compare=False)
    """The file to copy, where the content is too large to hold."""
    status: Status | None = field(default=None, repr=False, compare=False)
    """The origin's status, if every later edit is sure to change it."""

    def read(self) -> bytes:
        """The content that `digest` describes."""
        if self.origin is None:
            return self.content if isinstance(self.content, bytes) else self.content()
        try:
            data = Path(self.origin).read_bytes()
        except OSError:
            raise self._changed() from None
        if bytes_digest(data) != self.digest:
            raise self._changed()
        return data

    def write(self, root: str) -> None:
        """Create this entry under `root`, where its folder exists and it does not."""
        path = f"{root}/{self.name}"
        if self.is_dir:
            os.mkdir(path)
        elif self.link is not None:
            # A relative link with `..` would lead out of the workspace if it were moved up.
            climbs = ".." in self.link.split("/")
            inside = os.path.normpath(os.path.join(os.path.dirname(path), self.link))
            os.symlink(inside if climbs else self.link, path)
        elif self.origin is None:
            mode = 0o755 if self.executable else 0o644
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as stream:
                stream.write(self.read())
        else:
            status = status_of(copy_file(self.origin, path, self.executable))
            if status != self.status and file_digest(path) != self.digest:
                raise self._changed()

    def _changed(self) -> SetupError:
        return SetupError(
            f"{self.origin} changed while it was being graded. Grade it again once it is written."
        )


def file_entry(name: str, path: str, hold: int, fixed: bool = False) -> Entry:
    """List a plain file that is no link. Up to `hold` bytes are kept, safe from later edits."""
    now = time.time_ns()
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", 0) as stream:
        info = os.fstat(stream.fileno())
        executable = bool(info.st_mode & stat.S_IXUSR)
        if info.st_size <= hold:
            data = stream.readall()
            return Entry(name, bytes_digest(data), len(data), executable, fixed=fixed, content=data)
    status = status_of(info) if is_settled(info, now) else None
    digest = file_digest(path)
    return Entry(name, digest, info.st_size, executable, fixed=fixed, origin=path, status=status)


def is_covered(name: str, paths: Container[str]) -> bool:
    """Whether a relative name is one of these paths, or is inside one."""
    while name and name not in paths:
        name = name.rpartition("/")[0]
    return bool(name)
