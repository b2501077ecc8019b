"""Every result as it arrives, and each submission's files, in `history.db`."""

from __future__ import annotations

import hashlib
import json
import os
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from pytest_coral.errors import SetupError, UnavailableError
from pytest_coral.results import contents, database
from pytest_coral.results.folder import make_coral_dir
from pytest_coral.results.logs import logs_within
from pytest_coral.results.model import Result
from pytest_coral.results.ranking import leaderboards
from pytest_coral.tasks.files import remove_tree

if TYPE_CHECKING:
    from pytest_coral.tasks.workspace import Listing

FILE_NAME = "history.db"
_INSERT_RESULT = "INSERT INTO results VALUES (NULL,?,?,?,?,?,?,?,?,?,?,?)"
FILTERS = {
    "number": "number = :number",
    "task": ":task IN (task, task_path)",
    "case": "pack_case = :case",
    "submission": "(submission = :submission OR submission GLOB :submission)",
    "verdict": "verdict = :verdict",
    "grader_version": "instr(grader_version, 'sha256:' || replace(:grader_version, 'sha256:', ''))",
    "since": "stored_at >= :since",
    "before": "stored_at < :before",
}


class Stored(NamedTuple):
    """A result, and the number that the history gave it. Numbers are never used twice."""

    number: int
    result: Result


class NewResult(NamedTuple):
    """The arguments of `History.add`."""

    result: Result
    listing: Listing | None
    external_inputs: str | None


@dataclass(eq=False)
class _Pending:
    row: tuple[object, ...]
    listing: Listing | None
    is_stored: bool = False


class History:
    """Safe from many threads and processes. Opening checks the file, so do it before grading.

    A damaged file raises UsageError, and one that cannot be written UnavailableError. If the file
    is deleted while it is open, a new one is started.
    """

    def __init__(self, coral_dir: Path) -> None:
        self.path = Path(coral_dir).absolute() / FILE_NAME
        self._lock = threading.Lock()
        self._closed = False
        self._pending, self._batch_lock = deque[_Pending](), threading.Lock()
        self._open()

    def _open(self) -> None:
        self._opened: os.stat_result | None = None
        try:
            make_coral_dir(self.path.parent)
            self._connection = database.connect(self.path)
            self._opened = self.path.stat()
        except sqlite3.Error as error:
            raise database.explain(self.path, error) from None
        except OSError as error:
            raise UnavailableError(
                f"{self.path.parent}: the history's folder cannot be made ({error.strerror}). "
                "Work in a folder that you can write, or move it with the ini option coral_dir."
            ) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """A result that another thread adds later is still stored."""
        with self._lock:
            self._closed = True
            self._connection.close()

    def add(
        self, result: Result, listing: Listing | None = None, external_inputs: str | None = None
    ) -> None:
        """Store a result with its submission's files. One reused from the history is skipped.

        `external_inputs` is a digest of whatever else affected the score; `find` needs the same.
        """
        self.add_many([NewResult(result, listing, external_inputs)])

    def add_many(self, results: Iterable[NewResult]) -> None:
        """As `add`, with one transaction for all whose submissions are small."""
        small = []
        for result, listing, external_inputs in results:
            if result.cached:
                continue
            row = _row(result, external_inputs)
            if listing is None or contents.is_small(listing):
                small.append(_Pending(row, listing))
            else:
                self._add_large(row, listing)
        self._add_in_batch(small)

    def _add_in_batch(self, own: list[_Pending]) -> None:
        """Whichever thread comes first commits for all that wait. None returns before that."""
        self._pending.extend(own)
        with self._batch_lock:
            if all(each.is_stored for each in own):
                return
            waiting = [self._pending.popleft() for _ in range(len(self._pending))]
            # Ours are no longer waiting if they were in a batch that failed.
            batch = [each for each in dict.fromkeys(waiting + own) if not each.is_stored]
            with self._writing() as connection:
                connection.executemany(_INSERT_RESULT, [each.row for each in batch])
                for each in batch:
                    if each.listing:
                        contents.add_small(connection, each.listing)
            for each in batch:
                each.is_stored = True

    def _add_large(self, row: tuple[object, ...], listing: Listing | None) -> None:
        if listing and (self._has("submissions", listing.digest) or not self._add_files(listing)):
            listing = None  # Its files are stored already, or cannot be.
        names = listing and (listing.digest, contents.describe(listing))
        with self._writing() as connection:
            connection.execute(_INSERT_RESULT, row)
            if names:
                connection.execute("INSERT OR IGNORE INTO submissions VALUES (?, ?)", names)
        if listing:
            # Until now no result referred to these files, so a prune may have deleted some.
            self._add_files(listing)

    def _has(self, table: str, digest: str) -> bool:
        with self._connected() as connection:
            return contents.has(connection, table, digest)

    def _add_files(self, listing: Listing) -> bool:
        """Files are read and compressed between transactions, so as not to block other writers."""
        insert = "INSERT OR IGNORE INTO contents VALUES (?, ?)"
        try:
            for batch in contents.new_contents(listing, partial(self._has, "contents")):
                with self._writing() as connection:
                    connection.executemany(insert, batch.items())
        except SetupError:
            return False  # A file changed after it was graded. The result is still worth keeping.
        return True

    def find(self, probe: Result, external_inputs: str | None = None) -> Result | None:
        """The latest result of the same grading that `probe` describes, under the probe's names.

        It is never an `error`, and it still carries its old verdict: apply today's gate to it.
        """
        with self._connected() as connection:
            row = connection.execute(
                "SELECT result FROM results WHERE resume_key = ? ORDER BY number DESC LIMIT 1",
                [_resume_key(probe, external_inputs)],
            ).fetchone()
        if row is None:
            return None
        return replace(
            self._decode(row[0]),
            id=probe.id,
            task_path=probe.task_path,
            submission=probe.submission,
            workspace=None,
            cached=True,
        )

    def query(self, limit: int | None = None, **filters: str | float | None) -> list[Stored]:
        """The results that meet every one of the given `FILTERS`, newest first.

        `task` is a name or a path, `submission` a name or a glob, `grader_version` the start of
        a digest, and `since` and `before` are seconds since 1970.
        """
        values = {k: _storable(v) if isinstance(v, str) else v for k, v in filters.items()}
        where = " AND ".join(FILTERS[name] for name in values if values[name] is not None) or "1"
        with self._connected() as connection:
            rows = connection.execute(
                f"SELECT number, result FROM results WHERE {where} ORDER BY number DESC LIMIT :n",
                values | {"n": -1 if limit is None else limit},
            ).fetchall()
        return [Stored(number, self._decode(text)) for number, text in rows]

    def best(self, limit: int | None = None, **filters: str | float | None) -> list[Stored]:
        """The best `limit` of each group of results that may be compared with each other."""
        found = self.query(None, **filters)[::-1]
        numbers = {id(result): number for number, result in found}
        boards = leaderboards([[result] for _, result in found], by_case=True)
        ranked = (row.worst for board in boards for row in board.rows[:limit])
        return [Stored(numbers[id(result)], result) for result in ranked]

    def with_logs(self, result: Result) -> Result:
        """The result with its logs where they are now, or with none if they are gone."""
        folder = result.logs and logs_within(result.logs, self.path.parent)
        return replace(result, logs=str(folder) if folder else None)

    def restore(self, digest: str, target: Path, seed: Path | None) -> None:
        """Write a stored submission into a new folder, or raise MissingEvidenceError."""
        with self._connected() as connection:
            contents.restore(connection, digest, target, seed)

    def remove(self, results: Sequence[Stored]) -> None:
        """Delete results, with the files and logs that no other needs; free the space."""
        with self._connected() as connection:
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                rows = [(stored.number,) for stored in results]
                connection.executemany("DELETE FROM results WHERE number = ?", rows)
                contents.drop_unused(connection)
                kept = connection.execute("SELECT DISTINCT logs FROM results WHERE logs NOT NULL")
                # Gradings that left the same files share one folder.
                needed = {Path(logs).name for (logs,) in kept}
            connection.execute("VACUUM")
        for stored in results:
            logs = self.with_logs(stored.result).logs
            if logs and Path(logs).name not in needed:
                remove_tree(logs)

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                # SQLite would go on writing to a deleted file, and every result be lost.
                if self._closed or not self._file_still_exists():
                    self._connection.close()
                    self._open()
                yield self._connection
            except sqlite3.Error as error:
                raise database.explain(self.path, error) from None
            finally:
                if self._closed:
                    self._connection.close()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._connected() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def _file_still_exists(self) -> bool:
        try:
            return self._opened is not None and os.path.samestat(self._opened, self.path.stat())
        except OSError:
            return False

    def _decode(self, text: str) -> Result:
        try:
            return Result.from_dict(json.loads(text))
        except (ValueError, TypeError, AttributeError) as error:
            raise database.damaged(self.path, f"a result cannot be read: {error}") from None


def _row(result: Result, external_inputs: str | None) -> tuple[object, ...]:
    return (
        time.time(),
        *map(_storable, (result.task, result.task_path, result.case, result.submission)),
        result.submission_digest,
        result.grader_version,
        result.verdict,
        _storable(result.logs),
        None if result.verdict == "error" else _resume_key(result, external_inputs),
        json.dumps(result.to_dict(), separators=(",", ":"), allow_nan=False),
    )


def _resume_key(result: Result, inputs: str | None) -> bytes | None:
    if result.submission_digest is None or result.grader_version is None:
        return None
    grading = result.task, result.case, result.repeat, result.submission_digest
    setting = result.grader_version, result.conditions, result.sandbox, *filter(None, [inputs])
    return hashlib.sha256(json.dumps([grading, setting], sort_keys=True).encode()).digest()[:16]


def _storable(text: str | None) -> str | None:
    """SQLite refuses the lone surrogates that represent a file name's non-UTF-8 bytes."""
    return text and text.encode(errors="backslashreplace").decode()
