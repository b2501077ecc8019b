"""Copying, removing and digesting files in awkward states."""

import hashlib
import os
import time
from pathlib import Path

import pytest

from pytest_coral.tasks.files import copy_tree, file_digest, remove_tree, write_atomic


def test_a_deep_locked_tree_is_removed_and_what_it_links_to_is_kept(project):
    kept = project.write("kept/file")
    folder = os.open(project.write("tree/x").parent, os.O_RDONLY)
    os.symlink(kept.parent, "link", dir_fd=folder)
    for _ in range(1200):
        os.mkdir("deeper", dir_fd=folder)
        inner = os.open("deeper", os.O_RDONLY, dir_fd=folder)
        os.fchmod(folder, 0)
        os.close(folder)
        folder = inner
    os.close(folder)
    remove_tree(project.root / "tree")
    remove_tree(project.root / "tree")
    assert os.listdir() == ["kept"]
    assert kept.exists()


def test_a_copy_follows_good_links_and_skips_the_rest(project):
    project.write("store/data", "data").chmod(0o555)
    project.write("source/__pycache__/x.pyc")
    for name, target in {"good": "../store", "dangling": "gone", "loop": "."}.items():
        os.symlink(target, f"source/{name}")
    copy_tree(Path("source"), Path("a/copy"))
    assert os.listdir("a/copy") == ["good"]
    assert not Path("a/copy/good").is_symlink()
    assert Path("a/copy/good/data").read_text() == "data"
    assert Path("a/copy/good/data").stat().st_mode & 0o700 == 0o700


def test_a_large_files_digest_is_cached_on_disk_until_it_changes(project, monkeypatch):
    monkeypatch.setenv("CORAL_CACHE_DIR", "cache")
    for byte in (b"0", b"1"):
        path = project.write("large", byte * 2**24)
        time.sleep(0.05)
        assert file_digest(path) == f"sha256:{hashlib.sha256(byte * 2**24).hexdigest()}"
    assert len(os.listdir("cache/digests")) == 2


def test_a_failed_write_leaves_the_old_file_and_nothing_else(project):
    write_atomic(Path("a/file"), "old")
    with pytest.raises(UnicodeEncodeError):
        write_atomic(Path("a/file"), "\ud800")
    assert [path.read_text() for path in Path("a").iterdir()] == ["old"]
