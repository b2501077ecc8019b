"""Note which files the grader uses: the task's for its version, and the workspace's for blame.

The guard is also told what the grader changes, so that it does not blame the submission for it.
"""

from __future__ import annotations

import functools
import os
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec

from ..sandbox.policy import SDK, inside, inside_any
from ..sandbox.runner import Runner
from . import watch
from .job import Job

P = ParamSpec("P")

READ_EVENT = "coral.read"
"""An audit event for a file or folder that the grader read before this worker was forked."""
_LISTINGS = {"os.listdir", "os.scandir"}
_READS = _LISTINGS | {READ_EVENT, "sqlite3.connect", "ctypes.dlopen"}
_WRITES = {"os.remove", "os.rmdir", "os.mkdir", "os.chmod", "os.utime", "os.truncate"}
_MOVES = {"os.rename", "os.link", "os.symlink"}
_STARTS = watch.START_EVENTS | {"os.fork"}
_EVENTS = _READS | _WRITES | _MOVES | _STARTS | {"open", "import", "socket.bind"}
_IGNORED_FOLDERS = ("site-packages", ".egg-info", ".dist-info", ".git", ".coral", ".hypothesis")
_MAX_NOTES = 20_000


_listeners: list[_Listener] = []
"""That of the present job, if there is one."""


def start(job: Job, runner: Runner) -> None:
    _add_hooks()
    _listeners[:] = [_Listener(job, runner)]
    runner.launches.in_worker = runner.launches.guard.watched = True


def stop() -> None:
    _listeners.clear()


@functools.cache  # an audit hook cannot be removed, so one serves all of a worker's jobs
def _add_hooks() -> None:
    sys.addaudithook(_on_event)
    # These two raise no audit event.
    os.mkfifo, os.mknod = _making_special_file(os.mkfifo), _making_special_file(os.mknod)


def _on_event(event: str, args: tuple[object, ...]) -> None:
    if _listeners and (event in _EVENTS or event in watch.EVENTS):
        _listeners[0].on_event(event, args)


def _making_special_file(function: Callable[P, None]) -> Callable[P, None]:
    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> None:
        for listener in _listeners:
            listener.note_special_file()
        function(*args, **kwargs)

    return wrapper


class _Listener:
    def __init__(self, job: Job, runner: Runner) -> None:
        self._runner = runner
        self._task_folders = [job["task_folder"]]
        if tests := job["tests"]:
            self._task_folders.append(tests if os.path.isdir(tests) else os.path.dirname(tests))
        # A task's folder may hold an environment, or the temp folder of this grading.
        prefixes = (sys.prefix, sys.base_prefix)
        self._others = [f"{prefix}/{part}" for prefix in prefixes for part in ("lib", "bin")]
        self._others += [os.path.dirname(job["temp"]), os.path.dirname(os.path.dirname(SDK))]
        self._bytecode_folder = job["bytecode_folder"]
        self._others.append(self._bytecode_folder)
        self._others = [p for p in self._others if not inside(job["task_folder"], p)]
        self._isolation = watch.IsolationWatcher(runner, can_start=not job["suite"]["imports"])
        self._grader_code = [*self._task_folders, job["private_dir"]]
        self._noted: set[str] = set()
        self._busy: set[int] = set()

    def note_special_file(self) -> None:
        self._runner.launches.guard.grader_made_special_file()

    def on_event(self, event: str, args: tuple[object, ...]) -> None:
        thread = threading.get_ident()
        if thread in self._busy or thread == self._runner.launches.guard.working_thread:
            return
        try:
            self._busy.add(thread)
            if event in watch.EVENTS:
                self._isolation.on_event(event, args)
            if event in _EVENTS:
                with suppress(FileNotFoundError, ValueError):  # the call itself will report these
                    self._handle(event, args)
        finally:
            self._busy.discard(thread)

    def _handle(self, event: str, args: tuple[object, ...]) -> None:
        guard = self._runner.launches.guard
        if event == "open":
            flags = args[2] if isinstance(args[2], int) else 0
            if flags & os.O_ACCMODE != os.O_RDONLY:
                self._wrote(args[0])
            if flags & os.O_ACCMODE != os.O_WRONLY and not flags & os.O_TRUNC:
                self._read(args[0])
        elif event == "import":  # with a path only for an extension module
            self._read(args[1])
        elif event in _READS:
            is_listing = event in _LISTINGS
            folders = event == READ_EVENT or (is_listing and self._grader_is_listing())
            self._read("." if is_listing and args[0] is None else args[0], folders=folders)
        elif event in _WRITES:
            self._wrote(args[0])
        elif event in _STARTS:
            guard.watched = False  # another process's calls raise no audit events here
            for word in _words(event, args):
                if (path := _absolute(word)) and os.path.exists(path):
                    self._read(path)
        elif not inside(str(args[1]), self._bytecode_folder):
            guard.grader_made_special_file()
            for path_given in args[:2]:
                self._wrote(path_given)

    def _wrote(self, given: object) -> None:
        if path := _absolute(given):
            self._runner.launches.guard.grader_wrote(path)

    def _grader_is_listing(self) -> bool:
        """Python's imports and pytest's collection list the task's folders too."""
        for frame, _ in traceback.walk_stack(sys._getframe()):
            module = frame.f_globals.get("__name__", "").partition(".")[0]
            file = frame.f_code.co_filename
            if module not in ("os", "glob", "pathlib", "shutil") and file != __file__:
                return inside_any(file, self._grader_code) and "site-packages" not in file
        return False

    def _read(self, given: object, *, folders: bool = False) -> None:
        if not (path := _absolute(given)):
            return
        if inside(path, self._runner.paths["workspace"]):
            self._runner.note_received()
        elif inside_any(path, self._task_folders) and not inside_any(path, self._others):
            path = _source_of(path)
            if os.path.isfile(path) or (folders and os.path.isdir(path)):
                self._note_task_file(path)

    def _note_task_file(self, path: str) -> None:
        if path in self._noted or len(self._noted) >= _MAX_NOTES:
            return
        top = next(folder for folder in self._task_folders if inside(path, folder))
        parts = path.removeprefix(top).split("/")
        if not any(part.endswith(_IGNORED_FOLDERS) for part in parts):
            self._noted.add(path)
            self._runner.journal.note("opened", [path, self._runner.secret])


def _absolute(given: object) -> str | None:
    if not isinstance(given, (str, bytes, os.PathLike)):
        return None
    name = os.fsdecode(given)
    # Tracebacks look for the file of code that has none, such as "<string>".
    return os.path.abspath(name) if name and not name.startswith("<") else None


def _words(event: str, args: tuple[object, ...]) -> list[str]:
    if event == "os.fork":
        return []
    texts = watch.command_of(event, args)
    return [*texts, *(word.strip("'\";") for text in texts for word in text.split()[:100])]


def _source_of(path: str) -> str:
    """An import that finds cached bytecode never opens the source."""
    folder, name = os.path.split(path)
    if os.path.basename(folder) == "__pycache__":
        return f"{os.path.dirname(folder)}/{name.partition('.')[0]}.py"
    return path
