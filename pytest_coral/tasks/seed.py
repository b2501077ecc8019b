"""Listing the seed. It is the task's own, so its links are trusted where a submission's are not."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator

from pytest_coral.errors import InvalidTaskError
from pytest_coral.sdk.coral.sandbox.policy import inside
from pytest_coral.tasks.entries import Entry, file_entry, is_covered
from pytest_coral.tasks.files import SKIPPED_NAMES
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.sources import results_folder, secret_paths

_HELD_BYTES = 2**14


def seed_entries(task: Task, only_fixed: bool = False) -> dict[str, Entry]:
    """The seed by name, or only `workspace.fixed` and the folders above it.

    A link that stays inside the seed is kept. One that leads out, or has to do with a fixed
    path, is replaced by what it leads to. A dangling one is left out.
    """
    if task.seed is None or (only_fixed and not task.fixed):
        return {}
    seed = str(task.seed)
    secrets = [str(path) for path in secret_paths(task)]
    left_out = {*secrets, str(task.file)}
    if inside(str(task.folder), seed):
        left_out.add(results_folder(task))

    def walk(folder: str, prefix: str, above: tuple[str, ...]) -> Iterator[Entry]:
        for child in os.listdir(folder):
            name, path = prefix + child, f"{folder}/{child}"
            fixed = is_covered(name, task.fixed)
            matters = fixed or any(other.startswith(f"{name}/") for other in task.fixed)
            if child in SKIPPED_NAMES or path in left_out or (only_fixed and not matters):
                continue
            mode = os.lstat(path).st_mode
            if stat.S_ISLNK(mode):
                if not os.path.exists(path):
                    continue
                path = os.path.realpath(path)
                if any(inside(path, secret) for secret in secrets):
                    raise InvalidTaskError(
                        f"{folder}/{child}: this link in the seed leads to {path}, which only "
                        "the grader may read. Remove the link, or put a public copy in its place."
                    )
                if inside(path, seed) and not matters:
                    yield Entry(name, link=os.path.relpath(path, f"{seed}/{prefix}"))
                    continue
                mode = os.stat(path).st_mode
            if stat.S_ISREG(mode):
                yield file_entry(name, path, _HELD_BYTES, fixed)
            elif stat.S_ISDIR(mode) and path not in above:
                yield Entry(name, is_dir=True, fixed=fixed)
                yield from walk(path, f"{name}/", (*above, path))

    try:
        return {entry.name: entry for entry in walk(seed, "", (seed,))}
    except OSError as error:
        raise InvalidTaskError(
            f"{error.filename}: cannot read this part of the seed: {error.strerror}. "
            "Check that it exists and may be read."
        ) from None
