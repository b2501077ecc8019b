"""Walk a folder that a submission has written, and follow its links, in bounded time and memory."""

from __future__ import annotations

import os
from collections.abc import Iterator

from .policy import inside

MAX_HOPS = 40
"""Linux follows no more links than this in one path."""
MAX_STEPS = 250_000
"""How many parts of paths all the links of a workspace may lead through."""


class UnsafeWorkspace(Exception):
    """The grader must not read this workspace. The text says why."""


def unlock(folder: str) -> None:
    # Not os.access, which always says yes to root. The sandbox drops that privilege.
    if os.stat(folder).st_mode & 0o700 != 0o700:
        os.chmod(folder, 0o700)


def walk(root: str) -> Iterator[os.DirEntry[str]]:
    """Every entry under a folder, following no link. Folders are unlocked on the way."""
    # Whole paths can be 16 times as long as names, so pending folders are kept by name.
    levels = [("", [root])]
    while levels:
        parent, waiting = levels[-1]
        if not waiting:
            levels.pop()
            continue
        folder = os.path.join(parent, waiting.pop())
        try:
            unlock(folder)
            entries = os.scandir(folder)
        except (FileNotFoundError, NotADirectoryError):  # another launch has removed it
            continue
        below: list[str] = []
        levels.append((folder, below))
        with entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    below.append(entry.name)
                yield entry


class Links:
    """Follows the links of one walk. `os.path.realpath` has no bound on its time or recursion."""

    def __init__(self, workspace: str) -> None:
        self._workspace = workspace
        self._steps = 0

    def check(self, link: str, target: str) -> None:
        """Raise UnsafeWorkspace unless a link stays inside, wherever it may later be moved.

        A link with `..` in it is rewritten to the absolute path that it resolves to.
        """
        end = self.follow(link, target)
        if ".." in target.split("/"):
            os.unlink(link)
            os.symlink(end, link)

    def follow(self, link: str, target: str | None) -> str:
        """The path at which a link ends. Raises UnsafeWorkspace."""
        top, here, hops = self._workspace, os.path.dirname(link), 0
        name = link.removeprefix(f"{top}/")
        leads_out = UnsafeWorkspace(f"{name} is a link that leads out of the submission")
        ahead: list[str] = []
        while target is not None or ahead:
            if target is not None:
                if (hops := hops + 1) > MAX_HOPS:
                    raise UnsafeWorkspace(f"{name} is a loop, or a chain of over {MAX_HOPS} links")
                if target.startswith("/"):
                    if not inside(target, top):
                        raise leads_out
                    here, target = top, target.removeprefix(top)
                ahead += reversed(target.split("/"))
            self._steps += 1
            if self._steps > MAX_STEPS:
                raise UnsafeWorkspace("its links are too many or too long to follow")
            part, target = ahead.pop(), None
            if part == "..":
                if here == top:
                    raise leads_out
                here = os.path.dirname(here)
            elif part not in ("", ".") and (target := _target(here, part)) is None:
                here = f"{here}/{part}"
        return here


def _target(folder: str, name: str) -> str | None:
    """What a link holds, or None where this is no link."""
    path = f"{folder}/{name}"
    if os.path.isdir(folder):
        unlock(folder)  # the walk may not have come here yet, and a locked folder hides its links
    return os.readlink(path) if os.path.islink(path) else None
