"""Count and end the descendants of this process, which must have adopted its orphans."""

from __future__ import annotations

import os
import re
import signal
from collections.abc import Collection, Iterator
from contextlib import suppress

from .handlers import set_handler

_PAGE = os.sysconf("SC_PAGE_SIZE")
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
# One mapping of /proc/PID/smaps: its device, its share of pages, and the pages that it has copied.
_MAPPING = rb"(?ms)^\w+-\w+ \S+ \w+ (\w+):(\w+) .*?^Pss: +(\d+).*?^Anonymous: +(\d+)"
_LISTS_CHILDREN = os.path.exists("/proc/thread-self/children")


def _read(path: str) -> bytes:
    """A file of /proc; empty where its process has gone."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def _entries(folder: str) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if name.isdigit()]
    except OSError:
        return []


def _status(pid: int | str) -> list[bytes]:
    """The fields of /proc/PID/stat from the third on."""
    return _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()


def children(pid: int) -> list[int]:
    if not _LISTS_CHILDREN:
        return [int(n) for n in _entries("/proc") if _status(n)[1:2] == [str(pid).encode()]]
    tasks = f"/proc/{pid}/task"
    return [int(n) for task in _entries(tasks) for n in _read(f"{tasks}/{task}/children").split()]


def descendants() -> Iterator[int]:
    waiting = children(os.getpid())
    while waiting:
        pid = waiting.pop()
        yield pid
        waiting += children(pid)


def is_descendant(pid: int) -> bool:
    while fields := _status(pid):
        if (pid := int(fields[1])) == os.getpid():
            return True
    return False


def threads_and_memory(pid: int) -> tuple[int, int]:
    fields = _status(pid)
    if not fields:
        return 0, 0
    if fields[0] == b"Z":  # its first thread has ended, and the others may hold memory still
        pages = [_status(f"{pid}/task/{task}")[21:22] for task in _entries(f"/proc/{pid}/task")]
        return int(fields[17]), max((int(n[0]) for n in pages if n), default=0) * _PAGE
    return int(fields[17]), int(fields[21]) * _PAGE


def cpu_seconds(pid: int) -> float:
    """The user and system time of a process, and of the children that it has reaped."""
    return sum(map(int, _status(pid)[11:15])) / _TICKS_PER_SECOND


def proportional_memory(pid: int, counted: Collection[int]) -> int:
    """Memory, with each shared page divided among its sharers. This is slow to read.

    It leaves out the pages of files on the devices that are `counted` already.
    """
    text = _read(f"/proc/{pid}/smaps" if counted else f"/proc/{pid}/smaps_rollup")
    if not text:
        return threads_and_memory(pid)[1]
    total = 0
    for major, minor, share, copied in re.findall(_MAPPING, text):
        in_a_file = os.makedev(int(major, 16), int(minor, 16)) in counted
        total += min(int(share), int(copied)) if in_a_file else int(share)
    return total * 1024


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def wake_on_child_exit() -> tuple[int, int]:
    """Return the two ends of a pipe that becomes readable whenever a child ends."""
    read_end, write_end = os.pipe()
    os.set_blocking(write_end, False)
    signal.set_wakeup_fd(write_end, warn_on_full_buffer=False)
    set_handler(signal.SIGCHLD, lambda *_: None)
    return read_end, write_end


def reap() -> Iterator[tuple[int, int]]:
    """Collect the children that have ended, and yield the id and exit status of each."""
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            yield ended[0], os.waitstatus_to_exitcode(ended[1])


def kill_descendants(spare: Collection[int] = ()) -> None:
    """Kill and reap every child but those spared, and then each orphan that this leaves.

    A child's id cannot be reused before we reap it, so no other process is hit. Killing its group
    too stops a program that forks faster than it can be listed.
    """
    while targets := [pid for pid in children(os.getpid()) if pid not in spare]:
        killed = []
        for pid in targets:
            with suppress(ProcessLookupError, PermissionError):
                group = os.getpgid(pid)
                if group != os.getpgrp() and group not in spare:
                    kill_group(group)
                os.kill(pid, signal.SIGKILL)
                killed.append(pid)
        if not killed:  # only what became another user's is left, as under sudo
            return
        for pid in killed:
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)
