"""Every result as it arrives, and each submission's files, in `history.db`."""

from __future__ import annotations

import hashlib
import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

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


class Stored(NamedTuple):
    """A result, and the number that the history gave it. Numbers are never used twice."""

    number: int
    result: Result


class History:
    """Safe from many threads and processes. Opening checks the file, so do it before grading.

    A damaged file raises UsageError, and one that cannot be written UnavailableError. If the file
    is deleted while it is open, a new one is started.
    """

    def __init__(self, coral_dir: Path) -> None:
        self.path = Path(coral_dir).absolute() / FILE_NAME
        self._lock = threading.Lock()
        self._closed = False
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
        with self._lock:
            self._closed = True
            self._connection.close()

    def add(
        self, result: Result, listing: Listing | None = None, outside: str | None = None
    ) -> None:
        """Store a result with its submission's files. One that came from here is passed over.

        `outside` stands for whatever else went into the score. `find` must be given the same.
        """
        if result.cached:
            return
        row = (
            time.time(),
            *map(_storable, (result.task, result.task_path, result.case, result.submission)),
            result.submission_digest,
            result.grader_version,
            result.verdict,
            _storable(result.logs),
            None if result.verdict == "error" else _resume_key(result, outside),
            json.dumps(result.to_dict(), separators=(",", ":"), allow_nan=False),
        )
        new_files = listing if listing is not None and self._add_files(listing) else None
        names = new_files and (new_files.digest, contents.describe(new_files))
        with self._writing() as connection:
            connection.execute("INSERT INTO results VALUES (NULL,?,?,?,?,?,?,?,?,?,?,?)", row)
            if names:
                connection.execute("INSERT OR IGNORE INTO submissions VALUES (?, ?)", names)
        if new_files:
            # Until now no result named these contents, so a prune may have taken some.
            self._add_contents(new_files)

    def _add_files(self, listing: Listing) -> bool:
        """Store a submission's contents if it is new. Returns whether it is new and now whole."""
        with self._using() as connection:
            is_new = not contents.has_submission(connection, listing.digest)
        return is_new and self._add_contents(listing)

    def _add_contents(self, listing: Listing) -> bool:
        """Files are read and compressed between transactions, so that other writers get in."""

        def is_stored(key: str) -> bool:
            with self._using() as connection:
                return contents.has_content(connection, key)

        # A file may have changed since it was graded. The result is still worth keeping.
        with suppress(SetupError):
            for rows in contents.new_contents(listing, is_stored):
                with self._writing() as connection:
                    connection.executemany("INSERT OR IGNORE INTO contents VALUES (?, ?)", rows)
            return True
        return False

    def find(self, probe: Result, outside: str | None = None) -> Result | None:
        """The latest result of the very grading that `probe` describes, under the probe's names.

        It is never an `error`, and it still carries its old verdict: apply today's gate to it.
        """
        with self._using() as connection:
            row = connection.execute(
                "SELECT result FROM results WHERE resume_key = ? ORDER BY number DESC LIMIT 1",
                [_resume_key(probe, outside)],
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

    def query(
        self,
        *,
        number: int | None = None,
        task: str | None = None,
        case: str | None = None,
        submission: str | None = None,
        verdict: str | None = None,
        grader_version: str | None = None,
        since: float | None = None,
        before: float | None = None,
        limit: int | None = None,
    ) -> list[Stored]:
        """The results that meet every filter given, newest first.

        `task` is a name or a path, `submission` a name or a glob, `grader_version` the start of
        a digest, and `since` and `before` are seconds since 1970.
        """
        version = grader_version and f"sha256:{grader_version.removeprefix('sha256:')}"
        filters: dict[str, tuple[str, Any]] = {
            "number": ("number = :number", number),
            "task": (":task IN (task, task_path)", _storable(task)),
            "case": ("pack_case = :case", _storable(case)),
            "name": ("(submission = :name OR submission GLOB :name)", _storable(submission)),
            "verdict": ("verdict = :verdict", verdict),
            "version": ("instr(grader_version, :version) = 1", version),
            "since": ("stored_at >= :since", since),
            "before": ("stored_at < :before", before),
        }
        where = " AND ".join(test for test, value in filters.values() if value is not None) or "1"
        values = {name: value for name, (_, value) in filters.items()}
        with self._using() as connection:
            rows = connection.execute(
                f"SELECT number, result FROM results WHERE {where} ORDER BY number DESC LIMIT :n",
                values | {"n": -1 if limit is None else limit},
            ).fetchall()
        return [Stored(number, self._decode(text)) for number, text in rows]

    def best(self, limit: int | None = None, **filters: Any) -> list[Stored]:
        """The best `limit` of each group of results that may be compared with each other."""
        found = self.query(**filters)[::-1]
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
        with self._using() as connection:
            contents.restore(connection, digest, target, seed)

    def remove(self, doomed: Sequence[Stored]) -> None:
        """Delete results, with the files and logs that no other needs; give the space back."""
        with self._using() as connection:
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                rows = [(stored.number,) for stored in doomed]
                connection.executemany("DELETE FROM results WHERE number = ?", rows)
                contents.drop_unused(connection)
                kept = connection.execute("SELECT DISTINCT logs FROM results WHERE logs NOT NULL")
                # Gradings that left the same files share one folder.
                needed = {Path(logs).name for (logs,) in kept}
            connection.execute("VACUUM")
        for stored in doomed:
            logs = self.with_logs(stored.result).logs
            if logs and Path(logs).name not in needed:
                remove_tree(logs)

    @contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                if not self._closed and not self._is_in_place():
                    # SQLite would go on writing to the deleted file, and every result be lost.
                    self._connection.close()
                    self._open()
                yield self._connection
            except sqlite3.Error as error:
                raise database.explain(self.path, error) from None

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._using() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def _is_in_place(self) -> bool:
        try:
            return self._opened is not None and os.path.samestat(self._opened, self.path.stat())
        except OSError:
            return False

    def _decode(self, text: str) -> Result:
        try:
            return Result.from_dict(json.loads(text))
        except (ValueError, TypeError, AttributeError) as error:
            raise database.damaged(self.path, f"a result cannot be read: {error}") from None


def _resume_key(result: Result, outside: str | None) -> bytes | None:
    if result.submission_digest is None or result.grader_version is None:
        return None
    grading = result.task, result.case, result.repeat, result.submission_digest
    setting = result.grader_version, result.conditions, result.sandbox, *filter(None, [outside])
    return hashlib.sha256(json.dumps([grading, setting], sort_keys=True).encode()).digest()[:16]


def _storable(text: str | None) -> str | None:
    """SQLite refuses the lone surrogates that stand for a file name's odd bytes."""
    return text and text.encode(errors="backslashreplace").decode()
