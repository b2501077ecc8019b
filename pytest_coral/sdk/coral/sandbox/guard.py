"""Check what a launch did to its folders, leaving out the grader's own changes.

The guard fails closed. Where it finds a workspace unsafe, or cannot finish its check, it moves
that workspace away and leaves an empty folder in its place.
"""

from __future__ import annotations

import os
import stat
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from . import linux
from .fixed import FixedFiles
from .journal import violation
from .paths import SandboxPaths
from .policy import DISK_FACTOR, MAX_FILES, Ending, inside
from .workspace import Links, UnsafeWorkspace, walk

Violation = tuple[str, str]
"""The kind and the text of a note that overrides the grader."""

_CLOCK_REALTIME_COARSE = 5
_SMALL_FILE_LIMIT = 64 * 2**20
_GRACE_S = 2.0
_FIXED_FILE_CHANGED = "it changed a file of workspace.fixed while the grader could read it"


class _OutOfTime(Exception):
    """The grading's deadline passed during a walk."""


class Guard:
    def __init__(self, paths: SandboxPaths, deadline: float | None = None) -> None:
        self._workspace, self._temp = paths["workspace"], paths["temp"]
        self._limits = paths["policy"]["limits"]
        self._enabled = not paths["own_folder"]
        self.deadline = deadline
        self._lock = threading.Lock()
        self._running = 0
        self._since_ns = 0
        self._fixed = FixedFiles(paths["workspace"], paths["seed"], paths["fixed"])
        self._grader_entries: set[tuple[str, str | None]] = set()
        """The grader's own pipes and sockets, and its links that lead out, with their targets."""
        self._grader_entries_known = True
        self._grader_edited_fixed = self._grader_edited_parent = False
        self.watched = False
        """Whether the `grader_*` methods are told of all that the grader does to the workspace.
        That saves a walk before each launch."""
        self.working_thread: int | None = None
        self.quarantined = False

    def grader_made_special_file(self) -> None:
        """The grader has made or moved a link, a pipe or a socket, or may have."""
        self._grader_entries_known = False

    def grader_wrote(self, path: str) -> None:
        self._grader_edited_fixed |= self._fixed.covers(path)
        self._grader_edited_parent |= self._fixed.is_parent(os.path.dirname(path))

    def before_launch(self, *, no_links: bool = False) -> Violation | None:
        def prepare() -> None:
            if no_links:  # or the submission could move one of these into the workspace
                self._remove_links(self._temp)
            # While a launch runs, the grader's files cannot be told from the submission's.
            if not self._running:
                if not (self.watched and self._grader_entries_known):
                    self._list_grader_entries()
                self._since_ns = _file_time(exact=self._limits["file_size"] < _SMALL_FILE_LIMIT)
            self._running += 1

        return self._check(prepare, secret=True)

    def launch_failed(self) -> None:
        with self._lock:
            self._running -= 1

    def after_launch(
        self, ending: Ending, *, secret: bool, threaded: bool = False
    ) -> Violation | None:
        """Make the workspace safe to read. `threaded` says that the grader ran meanwhile."""

        def inspect() -> None:
            self._running -= 1
            self._inspect(ending)
            self._restore_fixed(threaded=threaded)

        found = self._check(inspect, secret=secret)
        return violation(ending, self._limits) or found

    def after_call(self, *, secret: bool, threaded: bool) -> Violation | None:
        """Put the fixed files back, though the process that answered the call lives on."""

        def restore() -> None:
            self._fixed.remember_parents()
            if self._fixed.are_few:
                self._restore_fixed(threaded=threaded)

        return self._check(restore, secret=secret)

    def before_call(self, *, thorough: bool, threaded: bool) -> Violation | None:
        """Reject a live process that has changed a fixed file since its last call."""

        def compare() -> None:
            if not self._running or self._grader_edited_fixed:
                return
            if (thorough or self._fixed.are_few) and self._fixed.changed():
                raise UnsafeWorkspace(_FIXED_FILE_CHANGED)
            if not (threaded or self._grader_edited_parent) and self._fixed.parents_changed():
                raise UnsafeWorkspace("it changed a folder above a fixed file between two calls")

        return self._check(compare, secret=False)

    def quarantine(self) -> str | None:
        """Move the workspace out of the grader's reach, in one step. Return its new path."""
        aside = f"{self._workspace}.rejected"
        if not self._enabled or self.quarantined:
            return None
        if not os.path.exists(aside):  # else an earlier attempt came this far
            with suppress(FileNotFoundError):
                os.rename(self._workspace, aside)
        os.makedirs(self._workspace, exist_ok=True)
        with suppress(FileNotFoundError):
            if inside(os.getcwd(), aside):
                os.chdir(self._workspace)
        self.quarantined = True
        return aside

    def _check(self, step: Callable[[], None], *, secret: bool) -> Violation | None:
        if not self._enabled or self.quarantined:
            return None
        with self._lock:
            self.working_thread = threading.get_ident()
            try:
                step()
                return None
            except _OutOfTime:
                found = "timeout", "The submission's files could not be checked in the time limit."
            except UnsafeWorkspace as error:
                found = rejection("it left its workspace unsafe to read" if secret else str(error))
            except Exception as error:
                cause = getattr(error, "strerror", None) or type(error).__name__
                found = rejection(f"its workspace could not be checked ({cause})")
            finally:
                self.working_thread = None
            if aside := self.quarantine():
                # Another process of the grader's may still have this as its working folder.
                with suppress(OSError, _OutOfTime):
                    self._remove_links(aside)
            return found

    def _walk(self, root: str) -> Iterator[os.DirEntry[str]]:
        # A launch that ran up to the deadline still gets its files checked, if that is quick.
        deadline = self.deadline and self.deadline + _GRACE_S
        for entry in walk(root):
            if deadline and time.monotonic() > deadline:
                raise _OutOfTime
            yield entry

    def _remove_links(self, root: str) -> None:
        for entry in self._walk(root):
            if entry.is_symlink():
                with suppress(FileNotFoundError):
                    os.unlink(entry.path)

    def _list_grader_entries(self) -> None:
        self._grader_entries_known, self._grader_entries = True, set()
        links = Links(self._workspace)
        for entry in self._walk(self._workspace):
            if entry.is_symlink():
                target = os.readlink(entry.path)
                try:
                    links.check(entry.path, target)
                except UnsafeWorkspace:
                    self._grader_entries.add((entry.path, target))
            elif not (entry.is_file() or entry.is_dir()):
                self._grader_entries.add((entry.path, None))

    def _inspect(self, ending: Ending) -> None:
        """Walk both folders once. What changed since the launch began is the submission's."""
        limit, links = self._limits["file_size"], Links(self._workspace)
        count = written = 0
        for root in (self._workspace, self._temp):
            for entry in self._walk(root):
                try:
                    status = entry.stat(follow_symlinks=False)
                except FileNotFoundError:  # another launch has removed it
                    continue
                is_file = stat.S_ISREG(status.st_mode)
                if status.st_ctime_ns >= self._since_ns:
                    count += 1
                    # The kernel stops a file at one byte over the limit. Larger ones are input.
                    if is_file and status.st_size == limit + 1:
                        ending.setdefault("limit", "file_size")
                    elif is_file and status.st_size <= limit:
                        written += min(status.st_size, status.st_blocks * 512)
                if count > MAX_FILES:
                    ending.setdefault("limit", "disk")
                    raise UnsafeWorkspace("it made too many files to check")
                if root is self._workspace and not (is_file or stat.S_ISDIR(status.st_mode)):
                    self._inspect_special_file(entry, links)
        if written > DISK_FACTOR * limit:
            ending.setdefault("limit", "disk")

    def _inspect_special_file(self, entry: os.DirEntry[str], links: Links) -> None:
        with suppress(FileNotFoundError):
            target = os.readlink(entry.path) if entry.is_symlink() else None
            if (entry.path, target) in self._grader_entries:
                return
            if target is None:
                os.unlink(entry.path)  # reading a pipe would hang the grader
            else:
                links.check(entry.path, target)

    def _restore_fixed(self, *, threaded: bool) -> None:
        if threaded and not self._grader_edited_fixed and self._fixed.changed():
            raise UnsafeWorkspace(_FIXED_FILE_CHANGED)
        self._fixed.restore(verify=bool(self._running))
        if self._running:
            self._fixed.remember_parents()
        self._grader_edited_fixed = self._grader_edited_parent = False


def rejection(problem: str) -> Violation:
    return "rejected", f"The submission is refused: {problem}."


def _file_time(*, exact: bool) -> int:
    """The change time that a file would get now. It moves in ticks of a few milliseconds.

    With `exact`, wait until it is later than that of every file so far. Else what the grader wrote
    in the same tick counts as the submission's, which matters only under a small limit.
    """
    now = time.time_ns()
    if not linux.LINUX:
        return now
    while (coarse := time.clock_gettime_ns(_CLOCK_REALTIME_COARSE)) <= now and exact:
        time.sleep(0.0005)
    return coarse
