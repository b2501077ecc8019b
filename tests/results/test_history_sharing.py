"""The history beside other writers, on a network file system, and when its folder is deleted."""

import random
import shutil
import sqlite3
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from pytest_coral import open_task
from pytest_coral.errors import UnavailableError, UsageError
from pytest_coral.results import contents, database, mounts
from pytest_coral.results.history import History
from tests.results.samples import result
from tests.results.test_history import FILE, rows, scribble, store
from tests.results.test_stored import STORED


def journal_mode(path=FILE):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA journal_mode").fetchone()[0]


@pytest.fixture
def mount(project, monkeypatch):
    """A function that has the table of mounts give the project's folder a file system."""
    table = project.root.parent / "mounts"
    monkeypatch.setattr(mounts, "MOUNTS", table)
    return lambda kind: table.write_text(f"a / ext4 rw 0 0\nb {project.root} {kind} rw 0 0\n")


@pytest.fixture
def large(project, monkeypatch):
    """The content of `large/data.bin`, which is stored in eleven pieces."""
    monkeypatch.setattr(contents, "PIECE_BYTES", 1000)
    project.task()
    project.write("large/solution.py", "print(1)")
    return project.write("large/data.bin", random.Random(0).randbytes(10_500)).read_bytes()


def while_compressing(monkeypatch, action):
    compress = zlib.compress
    monkeypatch.setattr(zlib, "compress", lambda *args: action() or compress(*args))


@pytest.mark.parametrize("kind", ["ext4", "nfs4"])
def test_others_store_results_while_a_large_submission_is_stored(
    project, monkeypatch, mount, large, kind
):
    mount(kind)
    monkeypatch.setattr(database, "_LOCK_TIMEOUT_S", 0)  # Any wait for the lock is then an error.
    with History(FILE.parent) as history, History(FILE.parent) as other:
        while_compressing(monkeypatch, lambda: other.add(result(2.0)))
        digest = store(project, history, "large")
        history.restore(digest, project.root / "out", None)
    assert (rows("results"), rows("contents")) == (13, 12)
    assert (project.root / "out/data.bin").read_bytes() == large


def test_pieces_are_shared_and_survive_a_prune_even_while_they_are_stored(
    project, monkeypatch, large
):
    with History(FILE.parent) as history, History(FILE.parent) as other:
        while_compressing(monkeypatch, lambda: other.remove([]))
        digest = store(project, history, "large")
        project.write("large/solution.py", "print(2)")
        store(project, history, "large")
        assert rows("contents") == 13
        history.remove(history.query(limit=1))
        history.restore(digest, project.root / "out", None)
        history.remove(history.query())
    assert ((project.root / "out/data.bin").read_bytes(), rows("contents")) == (large, 0)


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("xfs", "wal"), *((kind, "delete") for kind in ("nfs", "cifs", "lustre", "fuse.sshfs", "9p"))],
)
def test_wal_is_used_only_on_a_local_disk(mount, kind, mode):
    mount(kind)
    History(FILE.parent).close()
    assert journal_mode() == mode


def test_the_innermost_and_latest_mount_decides(project, mount):
    home = project.root / "my home"
    (project.root / "link").symlink_to(home)
    assert not mounts.is_local(home)  # There is no table.
    escaped = str(home).replace(" ", r"\040")
    lines = ["/ ext4", f"{escaped} autofs", f"{escaped} nfs4", f"{escaped}/scratch tmpfs"]
    mounts.MOUNTS.write_text("".join(f"device {line} rw 0 0\n" for line in lines))
    names = ["my home/a", "link/a", "my home/scratch/a", "my home2"]
    assert [mounts.is_local(Path(name)) for name in names] == [False, False, True, True]


def test_a_history_in_wal_is_converted_with_the_results_still_in_its_log(project, mount):
    mount("ext4")
    shutil.copytree(STORED / "history", "live")
    with History(Path("live")) as live:
        live.add(result(7.0))
        before = live.query()
        shutil.copytree("live", FILE.parent)  # What a killed run leaves.
    assert Path(f"{FILE}-wal").stat().st_size > 0
    mount("nfs4")

    def read(_):
        with History(FILE.parent) as history:
            return history.query()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, range(4))) == [before] * 4
    assert (len(before), journal_mode(), Path(f"{FILE}-wal").exists()) == (9, "delete", False)
    mount("ext4")
    read(None)
    assert journal_mode() == "delete"


def test_a_history_in_wal_is_not_converted_while_in_use_or_if_damaged(mount, monkeypatch):
    mount("ext4")
    monkeypatch.setattr(database, "_LOCK_TIMEOUT_S", 0)
    with History(FILE.parent) as first:
        first.add(result(1.0))
        mount("nfs4")
        with pytest.raises(UnavailableError, match="Another program"):
            History(FILE.parent)
        first.add(result(2.0))
    assert (rows("results"), journal_mode()) == (2, "wal")
    scribble(FILE)
    before = FILE.read_bytes()
    with pytest.raises(UsageError, match="is damaged"):
        History(FILE.parent)
    assert FILE.read_bytes() == before


@pytest.mark.parametrize("kind", ["ext4", "nfs4"])
@pytest.mark.parametrize("delete", [lambda: shutil.rmtree(FILE.parent), FILE.unlink])
def test_every_writer_moves_to_the_new_history_after_a_deletion(mount, kind, delete):
    mount(kind)
    with History(FILE.parent) as first, History(FILE.parent) as second:
        first.add(result(0.0))
        second.add(result(0.0))
        delete()
        for score, history in enumerate([first, second, first]):
            history.add(result(score + 1.0))
    with History(FILE.parent) as history:
        assert [stored.result.score for stored in history.query()] == [3, 2, 1]


def test_an_open_task_stores_its_results_after_the_folder_is_deleted(project, coral):
    with open_task(project.task()) as task:
        task.grade()
        shutil.rmtree(".coral")
        assert task.grade().score == 1
    assert (rows("results"), Path(".coral/.gitignore").exists()) == (1, True)
    assert coral("history", "restore", "1", "out").status == 0
