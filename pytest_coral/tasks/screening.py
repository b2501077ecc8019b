"""What a submission may not hold: too much, special files, outside links, the task's files."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from pytest_coral.data import dig
from pytest_coral.errors import InvalidTaskError, RefusedError
from pytest_coral.sdk.coral.sandbox.policy import inside
from pytest_coral.tasks.document import parse_yaml
from pytest_coral.tasks.entries import Entry
from pytest_coral.tasks.files import bytes_digest, decode_text, file_digest
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.sources import secret_paths

MAX_BYTES = 2**30
MAX_FILES = 20_000
MAX_DEPTH = 64
MAX_NAME_BYTES = 2048
MAX_TASK_FILE_BYTES = 4 * 2**20
"""For all of a submission's `task.yaml` files together. YAML is slow to parse."""
_MAX_HOPS = 40
_MAX_STEPS = 500_000
"""How many parts of paths all the links of one submission may lead through."""


class SizeLimits:
    """Counts a submission against the limits. Files that the seed has, at that size, are free."""

    def __init__(self, task: Task) -> None:
        self._seed = task.seed
        self._unchecked: list[tuple[str, int | None]] = []
        self._files = self._bytes = 0

    def count(self, name: str, size: int | None) -> None:
        """Count a file, or with no size a folder or a link."""
        raw = os.fsencode(name)
        too_long = len(raw) > MAX_NAME_BYTES or len(raw.rpartition(b"/")[2]) > 255
        if too_long or name.count("/") >= MAX_DEPTH:
            raise RefusedError(
                f"The submission's path {name[:80]}... is too long, or over {MAX_DEPTH} folders "
                "deep. Shorten it."
            )
        self._unchecked.append((name, size))
        self._files += 1
        self._bytes += size or 0
        while self._unchecked and (self._files > MAX_FILES or self._bytes > MAX_BYTES):
            if self._is_in_seed(*(earlier := self._unchecked.pop())):
                self._files -= 1
                self._bytes -= earlier[1] or 0
        if self._files > MAX_FILES or self._bytes > MAX_BYTES:
            limit = f"{MAX_FILES:,} files" if self._files > MAX_FILES else f"{MAX_BYTES >> 30} GB"
            raise RefusedError(
                f"The submission holds over {limit} of its own, counting up to {name}. Submit "
                "only what the task needs; data belongs in the seed, under workspace.fixed."
            )

    def _is_in_seed(self, name: str, size: int | None) -> bool:
        path = f"{self._seed}/{name}"
        if self._seed is None or not os.path.exists(path):
            return False
        return size is None or os.path.getsize(path) == size


def special_file(name: str) -> RefusedError:
    return RefusedError(
        f"The submission's {name} is a pipe, a socket or a device. Submit plain files and folders."
    )


def leads_out(name: str, target: str) -> RefusedError:
    return RefusedError(
        f"The link {name} leads out of the submission, to {target}. "
        "Remove it, or put the file itself in its place."
    )


def check_links(entries: dict[str, Entry]) -> None:
    """Refuse links that lead out, and point each link that has `..` straight at its final target.

    After this a link either only descends, or climbs plain folders and then descends. So no
    chain of them leads out, whatever else is later put in the workspace.
    """
    links = {name: entry.link for name, entry in entries.items() if entry.link is not None}
    for name, target in links.items():
        if not target or "\0" in target or target.startswith("/"):
            raise leads_out(name, target)
    steps = iter(range(_MAX_STEPS))
    for name, target in links.items():
        end = _follow(name, links, steps)
        if end is None:
            raise leads_out(name, target)
        if ".." in target.split("/"):
            relative = os.path.relpath(f"/{end}", f"/{os.path.dirname(name)}")
            entries[name] = replace(entries[name], link=relative)


def _follow(name: str, links: dict[str, str], steps: Iterator[int]) -> str | None:
    """Resolve a name as the system would. None means that it leaves the top on the way."""
    here: list[str] = []
    ahead = name.split("/")[::-1]
    hops = 0
    while ahead:
        part = ahead.pop()
        if next(steps, None) is None or len(here) > 2 * MAX_DEPTH:
            raise RefusedError(
                f"The submission's links are too long to follow, counting up to {name}. "
                "Put the files themselves in their place."
            )
        if part == "..":
            if not here:
                return None
            here.pop()
        elif (target := links.get("/".join([*here, part]))) is not None:
            if (hops := hops + 1) > _MAX_HOPS:
                raise RefusedError(f"The submission's link {name} is part of a loop. Remove it.")
            ahead += target.split("/")[::-1]
        elif part not in ("", "."):
            here.append(part)
    return "/".join(here)


class OwnFiles:
    """`names` holds the paths to leave out of a submission, relative to its top.

    The task may be in it as itself, at the same place in another checkout or revision, or
    anywhere else, where a `task.yaml` with its name identifies it.
    """

    def __init__(self, task: Task, top: str, below: str = "") -> None:
        """`top` is where the submission is on disk; `below` its path within a repository."""
        self._task = task
        self._secrets = [*map(str, secret_paths(task)), str(task.file)]
        self._homes: set[str] = set()
        self._parsed = 0
        self.names: set[str] = set()
        self._add(os.path.relpath(path, top) for path in self._secrets if inside(path, top))
        if inside(str(task.folder), top):
            self._homes.add(os.path.relpath(task.folder, top))
        checkout = next((p for p in task.folder.parents if os.path.lexists(f"{p}/.git")), None)
        if checkout and not os.path.lexists(f"{task.folder}/.git"):
            home = os.path.relpath(task.folder, checkout / below)
            self._homes.add(home)
            # Only names inside the task's folder: elsewhere, the same name proves nothing.
            own = [path for path in self._secrets if inside(path, str(task.folder))]
            self._add(f"{home}/{os.path.relpath(path, task.folder)}" for path in own)

    def add_task_file(self, name: str, content: bytes) -> None:
        """Read a `task.yaml` of the submission. It can only add to what is left out."""
        home = os.path.dirname(name) or "."
        self._parsed += len(content)
        if self._parsed > MAX_TASK_FILE_BYTES:
            raise RefusedError(
                f"The submission's task.yaml files hold over {MAX_TASK_FILE_BYTES >> 20} MB, "
                f"counting up to {name}. Submit only what the task needs."
            )
        try:
            data = parse_yaml(decode_text(content, name), Path(name)).data
        except InvalidTaskError:
            data = None  # A submission may hold any file under this name.
        is_known = home in self._homes or dig(data, "task", "name") == self._task.name
        if not is_known and bytes_digest(content) != file_digest(self._task.file):
            return
        self._add(f"{home}/{os.path.relpath(path, self._task.folder)}" for path in self._secrets)
        # In another revision, the task may have kept its secrets under other names.
        written = ["eval", "grader"] if dig(data, "task", "name") else []
        for key in ("private", "tests", "cases"):
            value = dig(data, "grader", key)
            written += value if isinstance(value, list) else [value]
        paths = (os.path.normpath(f"{home}/{path}") for path in written if isinstance(path, str))
        self._add(path for path in paths if path != home)

    def _add(self, names: Iterable[str]) -> None:
        normal = map(os.path.normpath, names)
        self.names.update(name for name in normal if name.partition("/")[0] not in (".", ".."))
