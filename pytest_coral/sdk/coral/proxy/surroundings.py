"""What a check and the code under test would share in one process.

A check's changes to the working folder, the environment, log levels and a few commonly patched
functions go to the sandbox. Warnings and log records come back.
"""

from __future__ import annotations

import builtins
import os
import sys
import time
import types
import warnings
from contextlib import suppress
from operator import is_
from typing import TYPE_CHECKING, Any

from ..sandbox.policy import inside
from . import coroutines
from .exceptions import FOLDER

if TYPE_CHECKING:
    import logging

    from .peer import Event

_PATCHABLE = [
    *((sys, name) for name in ("stdin", "argv")),
    *((builtins, name) for name in ("input", "print", "open")),
    *((time, name) for name in ("time", "sleep", "monotonic", "perf_counter")),
]
_OWNERS, _NAMES = zip(*_PATCHABLE, strict=True)
_NEVER_SENT = b"PYTEST_CURRENT_TEST"  # it holds the check's parameters
_LEVELS_ARE_SENT = -1
_getcwd = os.getcwd


def _patchable() -> list[object]:
    return list(map(getattr, _OWNERS, _NAMES))


def calling_frame() -> types.FrameType:
    """The nearest frame that is not the proxy's."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(FOLDER):
        frame = frame.f_back
    return frame


class WorkerSurroundings:
    def __init__(self) -> None:
        # Copying os.environ itself would take longer than a whole request.
        self._variables: dict[bytes, bytes] = os.environ._data  # type: ignore[attr-defined]
        self._first_variables = dict(self._variables)
        self._unpatched = _patchable()
        self._registries: dict[str, dict[Any, Any]] = {}
        self.resend()

    def resend(self) -> None:
        """The sandbox is a new one."""
        self._sent_variables: dict[bytes, bytes] | None = None
        self._sent_changes: object = None
        self._patched: list[object] = [None] * len(_PATCHABLE)
        self._folder = ""
        self._has_loop = self._has_levels = False

    def changes(self) -> list[Event]:
        events: list[Event] = []
        if self._variables != self._sent_variables:
            self._sent_variables = dict(self._variables)
            if (changes := self._changed_variables()) != self._sent_changes:
                self._sent_changes = changes
                events.append(("variables", changes))
        if not all(map(is_, patched := _patchable(), self._patched)):
            self._patched = patched
            pairs = enumerate(zip(patched, self._unpatched, strict=True))
            events.append(("patches", tuple((n, now) for n, (now, was) in pairs if now is not was)))
        try:
            folder = _getcwd()
        except OSError:  # a check has deleted it
            folder = self._folder
        if folder != self._folder:
            self._folder = folder
            events.append(("folder", folder))
        if (coroutines.running_loop() is not None) != self._has_loop:
            self._has_loop = not self._has_loop
            events.append(("loop", self._has_loop))
        if levels := self._changed_levels():
            events.append(("levels", levels))
        return events

    def _changed_variables(self) -> tuple[tuple[bytes, bytes | None], ...]:
        """Only what a check has changed, as the worker's own variables may be secret."""
        first, now = self._first_variables, self._variables
        changed = {name for name, _ in first.items() ^ now.items()} - {_NEVER_SENT}
        return tuple((name, now.get(name)) for name in sorted(changed))

    def _changed_levels(self) -> tuple[tuple[str, int], ...]:
        root: Any = getattr(sys.modules.get("logging"), "root", None)
        # Any logger's setLevel() empties the root's cache, and so removes our entry.
        if root is None or (self._has_levels and _LEVELS_ARE_SENT in root._cache):
            return ()
        root._cache[_LEVELS_ARE_SENT], self._has_levels = False, True
        loggers = [("", root), *root.manager.loggerDict.items()]
        return tuple((name, each.level) for name, each in loggers if getattr(each, "level", 0))

    def warn(self, workspace: str, warning: Warning, file: str, line: int, module: str) -> None:
        # Showing a warning reads its line from the file, which must not be a private one.
        if inside(os.path.realpath(file), workspace):
            registry = self._registries.setdefault(file, {})
        else:
            frame = calling_frame()
            file, line = frame.f_code.co_filename, frame.f_lineno
            module = frame.f_globals.get("__name__", "<string>")
            registry = frame.f_globals.setdefault("__warningregistry__", {})
        warnings.warn_explicit(warning, type(warning), file, line, module, registry)

    @staticmethod
    def log(name: str, level: int, message: str, file: str, line: int, function: str) -> None:
        import logging

        logger = logging.getLogger(name)
        if logger.isEnabledFor(level):
            logger.handle(logging.LogRecord(name, level, file, line, message, (), None, function))


class SandboxSurroundings:
    def __init__(self) -> None:
        self._events: list[Event] = []
        self._unpatched = _patchable()
        self._patched: set[int] = set()
        self._replaced_variables: dict[bytes, bytes | None] = {}
        self._levels: dict[str, int] = {}
        self._levels_to_set: dict[str, int] | None = None
        self._forwards_logs = False
        warnings.simplefilter("always")  # the check's own filters decide
        warnings.showwarning = self._note_warning  # type: ignore[assignment]

    def take_events(self) -> list[Event]:
        self.set_up_logging()
        events, self._events = self._events, []
        return events

    def adopt(self, name: str, state: Any) -> None:
        if name == "variables":
            self._set_variables(dict(state))
        elif name == "patches":
            patches = dict(state)
            for number in self._patched | patches.keys():
                setattr(*_PATCHABLE[number], patches.get(number, self._unpatched[number]))
            self._patched = set(patches)
        elif name == "folder":
            with suppress(OSError):  # the sandbox cannot see every folder
                os.chdir(state)
        elif name == "loop":
            import asyncio

            asyncio._set_running_loop(coroutines.own_loop() if state else None)
        else:
            self._levels_to_set = dict(state)
            self.set_up_logging(force=self._levels_to_set != {"": 30})

    def set_up_logging(self, *, force: bool = False) -> None:
        """`logging` is slow to import, so this waits until something has needed it."""
        is_due = self._levels_to_set is not None and (force or "logging" in sys.modules)
        if not is_due:
            return
        import logging

        if not self._forwards_logs:
            self._forwards_logs, call_handlers = True, logging.Logger.callHandlers

            def forward(logger: logging.Logger, record: logging.LogRecord) -> None:
                self._note_record(record)
                call_handlers(logger, record)

            logging.Logger.callHandlers = forward  # type: ignore[method-assign, assignment]
            logging.lastResort = None
        levels, self._levels_to_set = self._levels_to_set or {}, None
        for name in self._levels.keys() | levels.keys():
            logging.getLogger(name).setLevel(levels.get(name, logging.NOTSET))
        self._levels = levels

    def _set_variables(self, changes: dict[bytes, bytes | None]) -> None:
        wanted = self._replaced_variables | changes
        self._replaced_variables = {
            name: self._replaced_variables.get(name, os.environb.get(name)) for name in changes
        }
        for name, value in wanted.items():
            if value is None:
                os.environb.pop(name, None)
            else:
                os.environb[name] = value

    def _note_warning(
        self, message: Warning | str, category: type[Warning], file: str, line: int, *_: object
    ) -> None:
        frame: types.FrameType | None = sys._getframe()
        while frame and frame.f_code.co_filename != file:
            frame = frame.f_back
        module = str(frame.f_globals.get("__name__")) if frame else file
        warning = message if isinstance(message, Warning) else category(message)
        self._events.append(("warning", warning, file, line, module))

    def _note_record(self, record: logging.LogRecord) -> None:
        with suppress(Exception):  # `logging` itself reports a message that cannot be formatted
            where = (record.pathname, record.lineno, record.funcName)
            self._events.append(("log", record.name, record.levelno, record.getMessage(), *where))
