"""Submissions' files in the history: each stored once by digest, and written out again."""

from __future__ import annotations

import contextlib
import json
import sqlite3
import zlib
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from pytest_coral.errors import MissingEvidenceError, SetupError
from pytest_coral.tasks.files import bytes_digest, copy_tree

if TYPE_CHECKING:
    from pytest_coral.tasks.workspace import Listing

LARGEST_FILE = 256 * 2**20


def store(connection: sqlite3.Connection, listing: Listing) -> None:
    """Store a workspace's names, and those of its contents that are new and not `fixed`."""
    if connection.execute(
        "SELECT 1 FROM submissions WHERE digest = ?", [listing.digest]
    ).fetchone():
        return
    entries: list[dict[str, Any]] = []
    for entry in listing.entries:
        if entry.is_dir:
            entries.append({"name": entry.name, "folder": True})
        elif entry.fixed:
            entries.append({"name": entry.name, "fixed": True})
        elif entry.link is not None:
            entries.append({"name": entry.name, "link": entry.link})
        else:
            entries.append({"name": entry.name, "digest": entry.digest, "x": entry.executable})
            known = connection.execute("SELECT 1 FROM contents WHERE digest = ?", [entry.digest])
            if not known.fetchone() and entry.size <= LARGEST_FILE:
                try:
                    row = entry.digest, zlib.compress(entry.read(), 1)
                except SetupError:
                    return  # It has changed since it was graded. The result is still worth keeping.
                connection.execute("INSERT INTO contents VALUES (?, ?)", row)
    row_of_names = listing.digest, json.dumps(entries, separators=(",", ":"))
    connection.execute("INSERT INTO submissions VALUES (?, ?)", row_of_names)


def restore(connection: sqlite3.Connection, digest: str, target: Path, seed: Path | None) -> None:
    """Write a stored workspace into a new folder. `fixed` files come from the seed."""
    row = connection.execute(
        "SELECT entries FROM submissions WHERE digest = ?", [digest]
    ).fetchone()
    if row is None:
        raise MissingEvidenceError(f"The history does not hold the files of submission {digest}.")
    target.mkdir(parents=True, exist_ok=True)
    # Links come last, so that no file is written through one.
    for entry in sorted(json.loads(row[0]), key=lambda entry: "link" in entry):
        name = PurePosixPath(entry["name"])
        path = target / name
        if not path.parent.resolve().is_relative_to(target.resolve()) or ".." in name.parts:
            raise MissingEvidenceError(f"The stored submission {digest} has a bad name: {name}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        if entry.get("folder"):
            path.mkdir(exist_ok=True)
        elif entry.get("fixed"):
            if seed is not None and (seed / name).exists():
                copy_tree(seed / name, path)
        elif "link" in entry:
            path.symlink_to(entry["link"])
        else:
            path.write_bytes(_content(connection, entry, seed))
            path.chmod(0o755 if entry["x"] else 0o644)


def _content(connection: sqlite3.Connection, entry: dict[str, Any], seed: Path | None) -> bytes:
    name, digest = entry["name"], entry["digest"]
    row = connection.execute("SELECT deflated FROM contents WHERE digest = ?", [digest]).fetchone()
    content = b""
    with contextlib.suppress(zlib.error, OSError):  # The digest then tells that it went wrong.
        if row:
            content = zlib.decompress(row[0])
        elif seed is not None:
            content = (seed / name).read_bytes()
    if bytes_digest(content) != digest:
        cause = "is damaged" if row else f"was not kept: it is over {LARGEST_FILE // 2**20} MB"
        raise MissingEvidenceError(f"The history's copy of {name} {cause}.")
    return content


def drop_unused(connection: sqlite3.Connection) -> None:
    """Delete the submissions that no result names, and the contents that none of the rest has."""
    connection.execute(
        "DELETE FROM submissions WHERE digest NOT IN"
        " (SELECT submission_digest FROM results WHERE submission_digest IS NOT NULL)"
    )
    used = {
        entry.get("digest")
        for (entries,) in connection.execute("SELECT entries FROM submissions")
        for entry in json.loads(entries)
    }
    unused = [
        row for row in connection.execute("SELECT digest FROM contents") if row[0] not in used
    ]
    connection.executemany("DELETE FROM contents WHERE digest = ?", unused)
