"""What the user asked to have graded: paths, globs, git revisions and their names."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from pytest_coral.errors import UsageError, nearest_file
from pytest_coral.tasks.entries import Entry
from pytest_coral.tasks.files import SKIPPED_NAMES, bytes_digest


@dataclass(frozen=True)
class Submission:
    """One thing to grade. Its content is read when it is graded."""

    name: str
    kind: Literal["seed", "file", "folder", "git", "source", "files", "listed", "agent"]
    path: Path | None = None
    """Absolute: the file, the folder, or the top of the repository."""
    revision: str | None = None
    """For `git`: the object's id, so that a branch which moves during a run changes nothing."""
    subpath: str = ""
    """For `git`: the folder or file in that revision, from the top of the repository."""
    sample: int | None = field(default=None, compare=False)
    """Where it is one of several attempts at a case, its number among them, from 0."""
    files: tuple[tuple[str, str | bytes], ...] = field(default=(), repr=False)
    """For `source` and `files`: each name with its content."""
    entries: tuple[Entry, ...] = field(default=(), repr=False)
    """For `listed`: the whole workspace, as another machine has listed and checked it."""
    agent: str = ""
    """For `agent`: its name, which the task's format must know."""


SEED = Submission("seed", "seed")
AGENT_FILE = ".coral"
"""The one file in an agent's workspace. No other submission can have one of this name."""


def agent_submission(name: str, description: bytes) -> Submission:
    """An agent that the task's grader runs. `description` is for the grader and for the digest."""
    entry = Entry(AGENT_FILE, bytes_digest(description), len(description), content=description)
    return Submission(name, "listed", entries=(entry,))


def resolve_submissions(specs: Sequence[str], base: Path) -> list[Submission]:
    """Turn `--coral-submission` values into submissions with distinct names, in their order.

    Paths are relative to `base`. What exists under a spec's very text is always a path.
    """
    by_name: dict[str, Submission] = {}
    for spec in specs:
        for submission in _named(os.fspath(spec), base):
            if by_name.setdefault(submission.name, submission) != submission:
                raise UsageError(
                    f"Two submissions are named {submission.name!r}. "
                    "Give each a name of its own, as NAME=PATH."
                )
    return list(by_name.values()) or [SEED]


def _named(spec: str, base: Path) -> list[Submission]:
    name, equals, rest = spec.partition("=")
    is_name = equals and name and not spec.startswith("git:") and not _is_glob(name)
    if not is_name or os.path.lexists(_locate(spec, base)) or _matches(spec, base):
        return _unnamed(spec, base)
    found = _unnamed(rest, base)
    if len(found) > 1:
        raise UsageError(
            f"The name {name!r} is for one submission, but {rest} matches {len(found)}. "
            f"Leave out `{name}=`, or narrow the pattern."
        )
    return [replace(found[0], name=name)]


def _unnamed(spec: str, base: Path) -> list[Submission]:
    if not spec.strip():
        raise UsageError("A submission is empty. Name a file, a folder, a glob or git:REV.")
    path = _locate(spec, base)
    if os.path.lexists(path):
        return [_at(spec, base)]
    if spec == SEED.name:
        return [SEED]
    if spec == "nop" or spec.startswith("agent:"):
        return [Submission(spec, "agent", agent=spec.removeprefix("agent:"))]
    if spec.startswith("git:"):
        from pytest_coral.tasks.git import pin

        revision, _, subpath = spec.removeprefix("git:").partition(":")
        return [Submission(spec, "git", *pin(revision, subpath, base))]
    if matches := _matches(spec, base):
        return [_at(match, base) for match in matches]
    if _is_glob(spec):
        raise UsageError(f"No submission matches {spec} in {base}. Check the pattern.")
    hint = nearest_file(path) or f" Paths are relative to {base}."
    raise UsageError(f"The submission {spec} does not exist.{hint}")


def _is_glob(text: str) -> bool:
    return any(mark in text for mark in "*?[")


def _matches(pattern: str, base: Path) -> list[str]:
    if not _is_glob(pattern):
        return []
    import glob

    found = glob.glob(os.path.expanduser(pattern), root_dir=base, recursive=True)
    clutter = SKIPPED_NAMES.difference(pattern.split("/"))
    return sorted(match for match in found if clutter.isdisjoint(match.split("/")))


def _locate(spec: str, base: Path) -> Path:
    return base.absolute() / os.path.expanduser(spec)


def _at(spec: str, base: Path) -> Submission:
    """The last name stays unresolved, so that a submission which is a link is seen to be one."""
    path = _locate(spec, base)
    path = path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name
    return Submission(spec, "folder" if os.path.isdir(path) else "file", path)
