"""Complete a result: whose fault it is, hints that are safe, and whether it can be reused."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from pytest_coral.engine import verdict
from pytest_coral.errors import InvalidTaskError
from pytest_coral.results.model import Result
from pytest_coral.sdk.coral.sandbox.policy import inside_any
from pytest_coral.tasks.files import SKIPPED_NAMES
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.version import grader_version
from pytest_coral.tasks.workspace import Listing

_MOST_NAMES = 200_000


def review(
    result: Result, notes: verdict.Notes, task: Task, listing: Listing
) -> tuple[Result, bool]:
    """Return the completed result, and whether `--coral-resume` may reuse it."""
    if result.verdict == "error" and verdict.is_unclear(result.reason, notes):
        result = replace(result, fault="unclear")
    feedback = "\n".join([result.feedback, *_missing_module_hints(result, task, listing)])
    gaps = _version_gaps(result, notes, task)
    return replace(result, feedback=feedback, warnings=result.warnings + gaps), not gaps


def _missing_module_hints(result: Result, task: Task, listing: Listing) -> Iterator[str]:
    """On an index, the name of one of the task's own modules belongs to a stranger."""
    missing = re.search(r"No module named '(\w{1,100})[.']", result.feedback)
    if not missing:
        return
    name = missing[1]
    program = str(result.conditions["args"].get("program_file", ""))
    paths = [program, "solution", "coral", *(entry.name for entry in listing.entries)]
    paths += islice(_task_files(task), _MOST_NAMES)
    own = {part.partition(".")[0].lower() for path in paths for part in path.split("/")}
    if name.lower() in own:
        yield f"{name} is a name from the task or the submission. Do not install it from an index."
    elif name not in sys.stdlib_module_names:
        yield (
            f"If {name} is a package, declare it (in pyproject.toml for a submission, in "
            f"grader.setup for a grader), or try --coral-with {name}."
        )
    if result.reason == "grader":
        yield "If it is the submission, do not import it: run it through call()."


def _task_files(task: Task) -> Iterator[str]:
    """The names of the files and folders of the task and its seed, less their environments."""
    yield from grader_version(task).files
    for top in filter(None, (task.seed, task.folder)):
        for _, folders, files in os.walk(top):
            if "pyvenv.cfg" in files:
                folders.clear()
            folders[:] = [name for name in folders if name not in SKIPPED_NAMES]
            yield from (*folders, *files)


def _version_gaps(result: Result, notes: verdict.Notes, task: Task) -> list[str]:
    """A warning for each way in which the result's grader version misses what the grader used."""
    try:
        version = grader_version(task)
    except InvalidTaskError:  # it could be read when the grading began
        version = None
    if version is None or version.digest != result.grader_version:
        return [
            "The grader's files changed during this grading, so its result will not be reused. "
            "Grade again, and have the grader write only to its temp and log folders."
        ]
    # These have digests of their own: `Installation.outside`, and each case's.
    tracked = [str(path) for path in (*task.sandbox.read, *task.data_files)]
    opened = [(path, is_hidden) for path, is_hidden in notes.get("opened", ())]
    untracked = {
        "a file of a hidden check" if is_hidden else os.path.relpath(path, task.folder)
        for path, is_hidden in opened
        if not version.covers(path) and not inside_any(path, tracked)
    }
    if not untracked:
        return []
    names = ", ".join(sorted(untracked)[:5]).encode(errors="replace").decode()
    return [
        f"The grader read {names}, which the grader version does not cover, so this result will "
        "not be reused. Move each such file into the task's grader/ or eval/ folder, or list it "
        "in grader.private."
    ]
