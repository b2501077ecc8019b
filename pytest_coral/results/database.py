"""The history's SQLite file: its format, and how it is opened without harm to a damaged one."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from pytest_coral.errors import CoralError, UnavailableError, UsageError
from pytest_coral.results.mounts import is_local

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"CORL")
_LOCK_TIMEOUT_S = 60
_MAX_CHECKED_BYTES = 4 * 2**20
"""Reading every page of a larger file would slow each run; its damage is found on use."""

_TABLES = (
    """CREATE TABLE results (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        stored_at REAL NOT NULL,
        task TEXT NOT NULL,
        task_path TEXT NOT NULL,
        pack_case TEXT,
        submission TEXT NOT NULL,
        submission_digest TEXT,
        grader_version TEXT,
        verdict TEXT NOT NULL,
        logs TEXT,
        resume_key BLOB,
        result TEXT NOT NULL
    )""",
    "CREATE INDEX results_by_resume_key ON results (resume_key)",
    "CREATE TABLE submissions (digest TEXT PRIMARY KEY, entries TEXT NOT NULL)",
    "CREATE TABLE contents (digest TEXT PRIMARY KEY, deflated BLOB NOT NULL)",
)


def connect(path: Path) -> sqlite3.Connection:
    """Open the history, creating it if the file is absent or empty. Raises sqlite3.Error."""
    if path.exists() and path.stat().st_size == 1:  # SQLite would take this for an empty file.
        raise damaged(path, "file is not a database")
    # WAL is quicker, but needs memory that all writers share, which two machines cannot have.
    use_wal = is_local(path.parent)
    if not use_wal:
        _retry_while_busy(lambda: _leave_wal(path))
    connection = sqlite3.connect(
        path, timeout=_LOCK_TIMEOUT_S, isolation_level=None, check_same_thread=False
    )
    try:
        if _is_ours(connection, path):
            _check(connection, path)
        else:
            # Only ever for a new file: a folder that is local here may be served to other machines.
            if use_wal:
                _retry_while_busy(lambda: connection.execute("PRAGMA journal_mode = WAL"))
            _create(connection, path)
        if _is_wal(connection):
            # A kill loses nothing. A power cut may lose the last results, but not the file.
            connection.execute("PRAGMA synchronous = NORMAL")
    except BaseException:
        connection.close()
        raise
    return connection


def _leave_wal(path: Path) -> None:
    """Move the log's results into the file and switch to a rollback journal, if it is in WAL."""
    with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as connection:
        # In this mode SQLite reads the log without shared memory, and only if no one has it open.
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        if _is_ours(connection, path) and _is_wal(connection):
            _check(connection, path)
            connection.execute("PRAGMA journal_mode = DELETE")


def _is_wal(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute("PRAGMA journal_mode").fetchone() == ("wal",))


def _check(connection: sqlite3.Connection, path: Path) -> None:
    if path.stat().st_size < _MAX_CHECKED_BYTES:
        (finding,) = connection.execute("PRAGMA quick_check(1)").fetchone()
        if finding != "ok":
            raise damaged(path, finding.splitlines()[-1])


def _retry_while_busy(action: Callable[[], object]) -> None:
    """SQLite's own timeout does not apply to changing the journal mode."""
    deadline = time.monotonic() + _LOCK_TIMEOUT_S
    while True:
        try:
            action()
            return
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _is_ours(connection: sqlite3.Connection, path: Path) -> bool:
    """False for a database with nothing in it yet; anything else that is not ours is refused."""
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if (application, version, tables) == (0, 0, 0):
        return False
    if application != _APPLICATION_ID:
        raise damaged(path, "it is some other program's database")
    if version > FORMAT:
        raise UsageError(
            f"{path}: the history has format {version}, from a newer pytest-coral; this one reads "
            f"format {FORMAT}. Upgrade pytest-coral, or move the file away to start a new history."
        )
    return True


def _create(connection: sqlite3.Connection, path: Path) -> None:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        if not _is_ours(connection, path):
            for statement in _TABLES:
                connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {FORMAT}")


def explain(path: Path, error: sqlite3.Error) -> CoralError:
    """SQLite's error as a message with the file, the cause and the fix."""
    code = _code(error)
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
        return damaged(path, str(error))
    if code == sqlite3.SQLITE_BUSY:
        fix = f"Another program has held it for {_LOCK_TIMEOUT_S} s; stop that program."
    else:
        fix = "Check that the disk has room and that the folder can be written."
    return UnavailableError(
        f"{path}: the history cannot be used ({error}). {fix} The ini option coral_dir moves it."
    )


def damaged(path: Path, cause: str) -> UsageError:
    return UsageError(
        f"{path}: the history is damaged ({cause}). It has been left as it is. Move it away to "
        f'start a new one; `sqlite3 {path} ".recover"` may save what it holds.'
    )


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
