"""Reading a revision with git's plumbing alone, so that no hook, filter or attribute acts on it."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_coral.errors import RefusedError, SetupError, UsageError

_BATCH_BYTES = 32 * 2**20
_MAX_LISTING_BYTES = 96 * 2**20
"""About a million paths. Trees can repeat each other, so a tiny revision can hold billions."""


class TreeItem(NamedTuple):
    """One line of `git ls-tree`. The name is from the top of the repository."""

    name: str
    mode: int
    object_id: str
    size: int


class _GitFailed(SetupError):
    """git ran, and ended with an error."""


def _command(folder: Path, *arguments: str) -> list[str]:
    return ["git", "--no-replace-objects", "--literal-pathspecs", "-C", str(folder), *arguments]


def _git(folder: Path, *arguments: str, feed: bytes = b"") -> bytes:
    command = _command(folder, *arguments)
    try:
        done = subprocess.run(command, input=feed, capture_output=True, check=False)
    except FileNotFoundError:
        raise SetupError("git is not on PATH. Install it to grade a git: submission.") from None
    if done.returncode:
        detail = done.stderr.decode(errors="replace").strip()
        raise _GitFailed(f"`git {arguments[0]}` failed in {folder}: {detail}")
    return done.stdout


def _line(folder: Path, *arguments: str) -> str:
    return os.fsdecode(_git(folder, *arguments)).removesuffix("\n")


def ask(*arguments: str, folder: Path = Path()) -> str | None:
    """What git prints, or None if it fails."""
    try:
        return _line(folder, *arguments)
    except _GitFailed:
        return None


def pin(revision: str, subpath: str, base: Path) -> tuple[Path, str, str]:
    """Return the repository's top, the revision's object id, and the path from that top.

    As in git, the path is from the top unless it starts with `./` or `../`.
    """
    try:
        bare = _line(base, "rev-parse", "--is-bare-repository") == "true"
        top = Path(_line(base, "rev-parse", "--absolute-git-dir" if bare else "--show-toplevel"))
    except SetupError as error:
        raise UsageError(f"git:{revision} needs the working folder's repository. {error}") from None
    try:
        pinned = _line(base, "rev-parse", "--verify", "--end-of-options", revision)
        _git(base, "cat-file", "-e", "--end-of-options", f"{pinned}^{{tree}}")
    except SetupError:
        raise UsageError(
            f"The repository {top} has no revision {revision!r}. Write git:HEAD, git:BRANCH or "
            "git:COMMIT; in a shallow clone, fetch it first."
        ) from None
    if subpath.partition("/")[0] in (".", ".."):
        subpath = os.path.relpath(base.resolve() / subpath, top)
    subpath = os.path.normpath(subpath).strip("/")
    subpath = "" if subpath == "." else subpath
    is_outside = subpath.partition("/")[0] == ".."
    if is_outside or (subpath and not _git(top, "ls-tree", "--full-tree", pinned, "--", subpath)):
        raise UsageError(
            f"The revision {revision} has no {subpath}. The path is from the top of the "
            "repository, unless it starts with ./"
        )
    return top, pinned, subpath


def list_tree(top: Path, revision: str, subpath: str) -> list[TreeItem]:
    """Everything at or below `subpath`, each folder before what it holds."""
    options = ["-r", "-t", "-l", "-z", "--full-tree", revision]
    if subpath:
        options += ["--", subpath]
    items = []
    for record in _listing(top, options).split(b"\0")[:-1]:
        facts, _, raw_name = record.partition(b"\t")
        mode, _, object_id, size = facts.decode().split()
        name = os.fsdecode(raw_name)
        if not subpath or f"{name}/".startswith(f"{subpath}/"):
            length = int(size) if size.isdigit() else 0
            items.append(TreeItem(name, int(mode, 8), object_id, length))
    return items


def _listing(top: Path, options: list[str]) -> bytes:
    command = _command(top, "ls-tree", *options)
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as git:
            assert git.stdout
            listing = git.stdout.read(_MAX_LISTING_BYTES + 1)
            if len(listing) > _MAX_LISTING_BYTES:
                git.kill()
                raise RefusedError(
                    "The revision has too many paths: about a million is the most. "
                    "Name a folder in it, as git:REVISION:FOLDER."
                )
        if git.returncode:
            errors.seek(0)
            detail = errors.read().decode(errors="replace").strip()
            raise SetupError(f"`git ls-tree` failed in {top}: {detail}")
    return listing


def read_blob(top: Path, object_id: str) -> bytes:
    """One file's content, exactly as it was committed."""
    return _git(top, "cat-file", "blob", object_id)


def read_blobs(top: Path, items: Sequence[TreeItem]) -> Iterator[bytes]:
    """The content of each file in turn, fetched in batches of bounded size."""
    start = size = 0
    for end, item in enumerate(items, 1):
        size += item.size
        if size >= _BATCH_BYTES or end == len(items):
            yield from _batch(top, items[start:end])
            start, size = end, 0


def _batch(top: Path, items: Sequence[TreeItem]) -> Iterator[bytes]:
    feed = "".join(f"{item.object_id}\n" for item in items).encode()
    output = _git(top, "cat-file", "--batch", feed=feed)
    position = 0
    for item in items:
        start = output.index(b"\n", position) + 1
        header = output[position:start].split()
        if header[1] != b"blob":
            raise SetupError(f"The repository {top} lacks the content of {item.name}. Fetch it.")
        position = start + int(header[2]) + 1
        yield output[start : position - 1]
