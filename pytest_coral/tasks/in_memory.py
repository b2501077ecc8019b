"""Submissions that are given as text or bytes, and never exist as files of their own."""

from __future__ import annotations

import os
from collections.abc import Mapping

from pytest_coral.errors import RefusedError, UsageError
from pytest_coral.tasks.entries import Entry, is_covered
from pytest_coral.tasks.files import SKIPPED_NAMES, bytes_digest
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.screening import SizeLimits
from pytest_coral.tasks.submissions import Submission

Content = str | bytes


def from_source(source: Content, name: str = "source") -> Submission:
    """A program that replaces the task's program file."""
    if not isinstance(source, Content):
        raise UsageError(f"source must be str or bytes, not {type(source).__name__}.")
    return Submission(name, "source", files=(("solution.py", source),))


def from_files(files: Mapping[str, Content]) -> Submission:
    """Files by relative path, which are laid over the seed."""
    if not isinstance(files, Mapping) or not files:
        raise UsageError("files must map at least one path to its text, as in {'a.py': '...'}.")
    for name, content in files.items():
        if not (isinstance(name, str) and isinstance(content, Content)):
            raise UsageError(
                f"files must map str paths to str or bytes, but it maps {name!r} to "
                f"{type(content).__name__}."
            )
    return Submission("files", "files", files=tuple(files.items()))


def memory_entries(task: Task, submission: Submission) -> list[Entry]:
    """A model may have chosen the names too, so a bad one is the submission's fault."""
    limits, entries = SizeLimits(task), dict[str, Entry]()
    for given, content in submission.files:
        name = os.path.normpath(given)
        if os.path.isabs(name) or name.partition("/")[0] in (".", "..") or "\0" in name:
            raise RefusedError(f"{given!r} is no file inside the workspace. Use a relative path.")
        try:
            name.encode()
            data = content.encode() if isinstance(content, str) else content
        except UnicodeEncodeError:
            raise RefusedError(f"{given!r} holds a lone surrogate. Submit valid text.") from None
        limits.count(name, len(data))
        if SKIPPED_NAMES.isdisjoint(name.split("/")):
            entries[name] = Entry(name, bytes_digest(data), len(data), content=data)
    for name in entries:
        if is_covered(os.path.dirname(name), entries):
            raise RefusedError(f"A folder of {name!r} is also given as a file. Rename one of them.")
    return list(entries.values())
