"""Notice a grader that runs the submission outside the sandbox, so that `isolation` says so.

This is for honest graders written in an old style. It cannot see every way to run code.
"""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress
from typing import Any

from ..sandbox.policy import BOOT, inside
from ..sandbox.runner import Runner
from ..sandbox.runners import runs_tests

# These run what they find in the working folder, with no file named on their command line.
_BUILD_TOOLS = r"python[\d.]*|pytest|uv|make|cmake|cargo|go|npm|npx|mvn|gradle"
START_EVENTS = {"subprocess.Popen", "os.exec", "os.posix_spawn", "os.system"}
EVENTS = START_EVENTS | {"open", "compile", "exec", "import", "ctypes.dlopen", "pickle.find_class"}
_MAX_PROGRAM_BYTES = 2**22


def command_of(event: str, args: tuple[object, ...]) -> list[str]:
    """The command line in one of the START_EVENTS."""
    command = args[0] if event == "os.system" else args[1]
    parts = command if isinstance(command, (list, tuple)) else [command]
    return [os.fsdecode(part) for part in parts if isinstance(part, (str, bytes, os.PathLike))]


class IsolationWatcher:
    def __init__(self, runner: Runner, *, can_start: bool = True) -> None:
        """Without `can_start`, a later audit hook refuses every new process."""
        self._runner, self._can_start = runner, can_start
        self._opened: set[str] = set()
        self._compiled: set[str] = set()

    def on_event(self, event: str, args: tuple[Any, ...]) -> None:
        with suppress(OSError, ValueError, TypeError):  # the call itself will report these
            if self._runs_submission(event, args):
                self._runner.journal.note("isolation", "none")
                if not self._is_own_snippet(event, args):
                    self._runner.note_received()

    def _is_own_snippet(self, event: str, args: tuple[object, ...]) -> bool:
        """A `python -c` could import the submission, but as a rule it is the grader's helper."""
        return event in START_EVENTS and command_of(event, args)[:2] == [sys.executable, "-c"]

    def _runs_submission(self, event: str, args: tuple[Any, ...]) -> bool:
        if event in START_EVENTS:
            return self._can_start and self._starts_submission(event, args)
        if event == "open":
            if not isinstance(args[0], int) and self._is_submitted(args[0]):
                self._opened.add(os.path.abspath(os.fsdecode(args[0])))
        elif event == "compile":
            if self._opened and self._is_text_of_submission(args[0]):
                self._compiled.add(str(args[1]))
        elif event == "exec":
            name = getattr(args[0], "co_filename", "")
            return name in self._compiled or (name[:1] not in "<" and self._is_submitted(name))
        elif event == "pickle.find_class":
            return any(name.endswith((".pkl", ".pickle", ".joblib")) for name in self._opened)
        else:  # a native library
            path = args[1] if event == "import" else args[0]
            return bool(path) and self._is_submitted(path)
        return False

    def _is_submitted(self, path: str | bytes) -> bool:
        full = os.path.abspath(os.fsdecode(path))
        return inside(full, self._runner.paths["workspace"]) and os.path.isfile(full)

    def _is_text_of_submission(self, source: object) -> bool:
        """Whether this is a file that the grader read, or copied, out of the workspace."""
        text = source.encode() if isinstance(source, str) else source
        if not isinstance(text, bytes):
            return False
        for path in self._opened:
            if path.endswith(".py") and os.path.getsize(path) < _MAX_PROGRAM_BYTES:
                with open(path, "rb") as file:
                    if (program := file.read().strip()) and program in text:
                        return True
        return False

    def _starts_submission(self, event: str, args: tuple[Any, ...]) -> bool:
        command = command_of(event, args)
        line = " ".join(command)
        if BOOT in line:
            return False
        words = line.split()
        if words[1:2] == ["-c"] and os.path.basename(words[0]) in ("sh", "bash"):
            words = words[2:]
        uses_cwd = bool(words and re.fullmatch(_BUILD_TOOLS, os.path.basename(words[0])))
        if self._runner.shared and not uses_cwd:
            return False  # usually a wrapper script around get_python_command()
        workspace = self._runner.paths["workspace"]
        cwd = args[2] if event == "subprocess.Popen" else None
        folder = os.fsdecode(cwd or os.getcwd())
        in_workspace = inside(os.path.abspath(folder), workspace)
        named = [os.path.join(folder, word.strip("'\";")) for word in words]
        if workspace in line or any(map(self._is_submitted, named)):
            return True
        if in_workspace and runs_tests(command):
            return True
        if uses_cwd and words[0].rpartition("/")[2].startswith("python"):
            # With -c or -m, any import may find a file of the working folder first.
            uses_cwd = bool({"-c", "-m"} & set(words)) and not {"-P", "-I"} & set(words)
        return (uses_cwd and in_workspace) or self._runs_copy(named)

    def _runs_copy(self, paths: list[str]) -> bool:
        copied = {os.path.basename(path) for path in self._opened}
        return any(os.path.basename(path) in copied and os.path.isfile(path) for path in paths)
