"""What the sandbox lets in from outside the task. It can change a score, and no version."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice

from pytest_coral.tasks.files import SKIPPED_NAMES, Status, status_of
from pytest_coral.tasks.model import SandboxSettings

_MAX_FILES = 200_000


def external_digest(sandbox: SandboxSettings, variables: Mapping[str, str]) -> str | None:
    """A text that changes with the passed variables and the readable files; None with neither.

    The files may be huge, so their status is used in place of their content. Where they are too
    many to look at, the digest is one that no other run has.
    """
    if not (variables or sandbox.read):
        return None
    written = set(map(str, sandbox.write))
    found = (entry for path in sandbox.read for entry in _files(str(path), written))
    files = sorted(islice(found, _MAX_FILES + 1))
    if len(files) > _MAX_FILES:
        return os.urandom(32).hex()
    return hashlib.sha256(ascii([sorted(variables.items()), files]).encode()).hexdigest()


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
