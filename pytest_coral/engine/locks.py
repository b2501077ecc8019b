"""Locks between processes. The system frees them when their holder dies, however it dies."""

from __future__ import annotations

import fcntl
import hashlib
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pytest_coral.tasks.files import cache_folder
from pytest_coral.tasks.model import Task

_this_thread = threading.local()


def take(path: Path, *, shared: bool = False, wait: bool = True) -> int | None:
    """Return a descriptor that holds the lock, or None where it is busy and we may not wait."""
    if path.is_dir():
        fd = os.open(path, os.O_RDONLY)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o644)
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    try:
        fcntl.flock(fd, mode if wait else mode | fcntl.LOCK_NB)
    except BaseException as error:
        os.close(fd)
        if isinstance(error, BlockingIOError):
            return None
        raise
    return fd


def is_taken(path: Path) -> bool:
    """Whether a process holds this lock exclusively. This needs no permission to write."""
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def release(fd: int | None) -> None:
    """Free a lock, also for any child that has inherited its descriptor."""
    if fd is not None:
        fcntl.flock(fd, fcntl.LOCK_UN)
        os.close(fd)


@contextmanager
def slot(task: Task) -> Iterator[None]:
    """Wait until `grader.parallel.max_workers` allows one more grading, in any process."""
    if task.max_workers is None or getattr(_this_thread, "slot", None) == task.file:
        yield
        return
    name = hashlib.sha256(os.fsencode(task.file)).hexdigest()[:20]
    paths = [cache_folder() / "locks" / f"{name}.turn.{n}" for n in range(task.max_workers)]
    held = take(paths[0]) if len(paths) == 1 else None
    while held is None:
        attempts = (take(path, wait=False) for path in paths)
        held = next((fd for fd in attempts if fd is not None), None)
        if held is None:
            time.sleep(0.02)
    _this_thread.slot = task.file
    try:
        yield
    finally:
        _this_thread.slot = None
        release(held)
