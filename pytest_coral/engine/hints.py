"""Add to a grader's feedback what the user can try next."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from itertools import islice

from pytest_coral.engine.outcome import Outcome
from pytest_coral.sdk.coral.sandbox.journal import Notes, hint, refusals
from pytest_coral.sdk.coral.sandbox.paths import SandboxPaths, usual_paths
from pytest_coral.sdk.coral.text import cut
from pytest_coral.tasks.files import SKIPPED_NAMES
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.version import grader_version

MAX_FEEDBACK = 20_000
_MAX_NAMES = 200_000


def with_hints(outcome: Outcome, notes: Notes, paths: SandboxPaths) -> str:
    """The feedback, cut to a length that reports can hold, with the hints that apply."""
    lines = [cut(outcome.feedback, MAX_FEEDBACK - 1000)]
    if "tune" in notes:
        lines.insert(0, f"[--tune mode] {notes['tune'][0]}")
    refused, level = set(notes.get("refusal", ())), paths["policy"]["level"]
    if level and outcome.reason in ("rejected", "crashed"):
        refused.update(refusals(outcome.feedback, usual_paths(paths)))
    lines += [hint(refused, level), *_missing_module_hints(outcome)]
    return "\n".join(filter(None, lines))


def _missing_module_hints(outcome: Outcome) -> Iterator[str]:
    """Never suggest installing a task's own module: on an index, that name is someone else's."""
    missing = re.search(r"No module named '(\w{1,100})[.']", outcome.feedback)
    if not missing:
        return
    assert outcome.inputs.listing
    name = missing[1]
    paths = [outcome.request.program_file or "", "solution", "coral"]
    paths += [entry.name for entry in outcome.inputs.listing.entries]
    paths += islice(_task_files(outcome.request.task), _MAX_NAMES)
    own = {part.partition(".")[0].lower() for path in paths for part in path.split("/")}
    if name.lower() in own:
        yield f"{name} is a name from the task or the submission. Do not install it from an index."
    elif name not in sys.stdlib_module_names:
        yield (
            f"If {name} is a package, declare it (in pyproject.toml for a submission, in "
            f"grader.setup for a grader), or try --coral-with {name}."
        )
    if outcome.reason == "grader":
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
