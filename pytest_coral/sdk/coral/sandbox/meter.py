"""Measure a running program against `grader.limits`.

Memory is measured, not capped with RLIMIT_AS: JAX, the JVM and CUDA reserve far more address
space than they use. Processes are counted, as RLIMIT_NPROC is for a whole user and not for root.
"""

from __future__ import annotations

import math
import os
import time
from itertools import islice

from . import tree
from .policy import DISK_FACTOR, MAX_FILES, THREADS_PER_PROCESS, LaunchLimits

INTERVAL = 0.02
_DISK_INTERVAL = 0.1


class Meter:
    def __init__(self, limits: LaunchLimits, scratch: list[str], in_memory: list[int]) -> None:
        """The files of the file systems `in_memory` count as memory, mapped or not."""
        self._limits = limits
        self._scratch = scratch
        self._in_memory = in_memory
        self._cpu_left = math.inf
        self._started = time.time()
        self._next_disk_check = time.monotonic() + _DISK_INTERVAL

    def limit_cpu_time(self, seconds: float) -> None:
        self._cpu_left = seconds or math.inf

    def charge(self, seconds: float) -> bool:
        """Count the CPU time of a process that has ended. Return whether that was too much."""
        self._cpu_left -= seconds
        return self._cpu_left < 0

    def exceeded_limit(self) -> str | None:
        max_processes = self._limits["processes"]
        pids = list(islice(tree.descendants(), max_processes + 1))
        if len(pids) > max_processes:
            return "processes"
        # Parents are read first, so a child that is reaped meanwhile is not counted twice.
        if self._cpu_left < math.inf and sum(map(tree.cpu_seconds, pids)) > self._cpu_left:
            return "cpu_time"
        usage = [tree.threads_and_memory(pid) for pid in pids]
        if sum(threads for threads, _ in usage) > max(max_processes * THREADS_PER_PROCESS, 1024):
            return "processes"
        in_files = sum(map(_used, self._in_memory))
        room = self._limits["memory"] - in_files
        counted = [os.fstat(fd).st_dev for fd in self._in_memory] if in_files else []
        if sum(memory for _, memory in usage) > room and (
            sum(tree.proportional_memory(pid, counted) for pid in pids) > room
        ):
            return "memory"
        if (now := time.monotonic()) < self._next_disk_check:
            return None
        broken = self._disk()
        self._next_disk_check = now + max(_DISK_INTERVAL, 20 * (time.monotonic() - now))
        return broken

    def _disk(self) -> str | None:
        """Add up the files that changed since the launch. A program cannot set a ctime."""
        files = written = 0
        folders = list(self._scratch)
        while folders:
            try:
                with os.scandir(folders.pop()) as entries:
                    for entry in entries:
                        status = entry.stat(follow_symlinks=False)
                        if entry.is_dir(follow_symlinks=False):
                            folders.append(entry.path)
                        if status.st_ctime >= self._started:
                            files += 1
                            written += min(status.st_size, status.st_blocks * 512)
            except OSError:  # the program is changing these folders as we walk them
                continue
        max_bytes = DISK_FACTOR * self._limits["file_size"]
        return "disk" if files > MAX_FILES or written > max_bytes else None


def _used(file_system: int) -> int:
    status = os.fstatvfs(file_system)
    return (status.f_blocks - status.f_bfree) * status.f_frsize
