"""Submissions' files in the history: each stored once by digest, and written out again."""

from __future__ import annotations

import contextlib
import json
import math
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Required, TypedDict

from pytest_coral.errors import MissingEvidenceError, SetupError
from pytest_coral.tasks.files import bytes_digest, copy_tree

if TYPE_CHECKING:
    from pytest_coral.tasks.entries import Entry
    from pytest_coral.tasks.workspace import Listing

MAX_FILE_BYTES = 256 * 2**20
PIECE_BYTES = 4 * 2**20
"""A larger file is stored in pieces, and a transaction takes about this much of the files."""
_MAX_BATCH_ROWS = 500


class _Record(TypedDict, total=False):
    """One name in a stored workspace."""

    name: Required[str]
    folder: bool
    fixed: bool
    link: str
    digest: str
    x: bool  # Executable.
    pieces: int


def has(connection: sqlite3.Connection, table: str, digest: str) -> bool:
    """Whether `submissions` or `contents` has a row for this digest."""
    found = connection.execute(f"SELECT 1 FROM {table} WHERE digest = ?", [digest])
    return found.fetchone() is not None


def describe(listing: Listing) -> str:
    """A workspace's names, as the `submissions` table holds them."""
    return json.dumps(list(map(_record, listing.entries)), separators=(",", ":"))


def _record(entry: Entry) -> _Record:
    if entry.is_dir:
        return {"name": entry.name, "folder": True}
    if entry.fixed:
        return {"name": entry.name, "fixed": True}
    if entry.link is not None:
        return {"name": entry.name, "link": entry.link}
    record: _Record = {"name": entry.name, "digest": entry.digest, "x": entry.executable}
    if PIECE_BYTES < entry.size <= MAX_FILE_BYTES:
        record["pieces"] = math.ceil(entry.size / PIECE_BYTES)
    return record


def _keys(record: _Record) -> list[str]:
    """Where a file's content is in the `contents` table."""
    if "pieces" in record:
        return [f"{record['digest']}/{number}" for number in range(record["pieces"])]
    return [record["digest"]] if "digest" in record else []


def new_contents(listing: Listing, is_stored: Callable[[str], bool]) -> Iterator[dict[str, bytes]]:
    """Read and compress what is not stored yet, in batches that are each quick to write.

    Raises SetupError for a file that has changed since it was listed.
    """
    batch: dict[str, bytes] = {}
    size = 0
    for entry in listing.entries:
        if entry.size > MAX_FILE_BYTES:
            continue
        keys = enumerate(_keys(_record(entry)))
        wanted = [(number, key) for number, key in keys if key not in batch and not is_stored(key)]
        content = memoryview(entry.read() if wanted else b"")
        for number, key in wanted:
            piece = content[number * PIECE_BYTES : (number + 1) * PIECE_BYTES]
            batch[key] = zlib.compress(piece, 1)
            size += len(piece)
            if size >= PIECE_BYTES or len(batch) >= _MAX_BATCH_ROWS:
                yield batch
                batch, size = {}, 0
    if batch:
        yield batch


def is_small(listing: Listing) -> bool:
    """Whether it is so quick to compress that other writers can wait for that."""
    return len(listing.entries) <= _MAX_BATCH_ROWS // 16 and listing.size <= PIECE_BYTES // 16


def add_small(connection: sqlite3.Connection, listing: Listing) -> None:
    """Store a submission inside the caller's transaction."""
    if has(connection, "submissions", listing.digest):
        return
    # If a file changed after it was graded, its result is still worth keeping.
    with contextlib.suppress(SetupError):
        for batch in new_contents(listing, partial(has, connection, "contents")):
            connection.executemany("INSERT OR IGNORE INTO contents VALUES (?, ?)", batch.items())
        row = (listing.digest, describe(listing))
        connection.execute("INSERT INTO submissions VALUES (?, ?)", row)


def restore(connection: sqlite3.Connection, digest: str, target: Path, seed: Path | None) -> None:
    """Write a stored workspace into a new folder. `fixed` files come from the seed."""
    query = "SELECT entries FROM submissions WHERE digest = ?"
    row = connection.execute(query, [digest]).fetchone()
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


def _content(connection: sqlite3.Connection, entry: _Record, seed: Path | None) -> bytes:
    name, digest = entry["name"], entry["digest"]
    query = "SELECT deflated FROM contents WHERE digest = ?"
    rows = [row for key in _keys(entry) for row in connection.execute(query, [key])]
    content = b""
    with contextlib.suppress(zlib.error, OSError):  # The digest check below reports it.
        if rows:
            content = b"".join(zlib.decompress(deflated) for (deflated,) in rows)
        elif seed is not None:
            content = (seed / name).read_bytes()
    if bytes_digest(content) != digest:
        cause = "is damaged" if rows else f"was not kept: it is over {MAX_FILE_BYTES // 2**20} MB"
        raise MissingEvidenceError(f"The history's copy of {name} {cause}.")
    return content


def drop_unused(connection: sqlite3.Connection) -> None:
    """Delete the submissions that no result names, and the contents that none of the rest has."""
    connection.execute(
        "DELETE FROM submissions WHERE digest NOT IN"
        " (SELECT submission_digest FROM results WHERE submission_digest IS NOT NULL)"
    )
    used = {
        key
        for (entries,) in connection.execute("SELECT entries FROM submissions")
        for entry in json.loads(entries)
        for key in _keys(entry)
    }
    stored = connection.execute("SELECT digest FROM contents")
    unused = [row for row in stored if row[0] not in used]
    connection.executemany("DELETE FROM contents WHERE digest = ?", unused)
