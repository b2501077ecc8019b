"""What happened around a grading, kept where the host finds it even if the worker is killed."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from ..text import size
from .policy import DISK_FACTOR, MAX_FILES, Ending, LaunchLimits, inside_any

_REFUSALS = {
    "network": r"Network is unreachable|name resolution|Name or service not known|"
    r"Connection refused|Could not resolve host",
    "write": r"Read-only file system|Permission denied",
    "read": r"Permission denied",
    "env": r"environ\[.*\n(?:.*\n){0,5}KeyError",
    "tmp": r"Permission denied: b?['\"]/tmp/|/tmp/[^\s:]*'?(: | \()Permission denied|"
    r"(?i:tmpfile|createTempFile)",
    "unix": r"(AF_UNIX|_socket\.socket\.__init__).*\n(?:.*\n){0,4}"
    r"(Permission|ConnectionRefused)Error",
    "ipc": r"out of pty devices|openpty|/dev/ptmx|shmget|semget|msgget|mq_open",
}
_HINTS = {
    "network": "the network (grader.sandbox.network: true allows it)",
    "read": "reading outside the workspace (grader.sandbox.read allows more paths)",
    "write": "writing outside the workspace (grader.sandbox.write allows more paths)",
    "env": "most environment variables (grader.sandbox.env passes more on)",
}
_ONLY_AT_LANDLOCK = {
    "network": "loopback (127.0.0.1), even between a program's own processes",
    "tmp": "writing in /tmp (the folder in TMPDIR works)",
    "unix": "some kinds of Unix socket",
    "ipc": "terminals and System V IPC",
}
_NOT_FOUND = r"No such file or directory: b?['\"]((?:/|\.\./)[^'\"]*)|(/[^\s:'\"]+)'?: No such file"


Notes = dict[str, list[Any]]
"""The values of the notes, by their kind."""


class Journal:
    """A file of notes, one JSON pair a line. The worker and its launchers all append to it.

    The kinds `fault`, `grader`, `limit`, `rejected` and `timeout` override the grader's answer.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self._seen: set[str] = set()

    def note(self, kind: str, value: object) -> None:
        line = _line(kind, value)
        if line not in self._seen:
            self._seen.add(line)
            fd = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            with open(fd, "wb") as file:
                file.write(line.encode())

    def has_noted(self, kind: str, value: object) -> bool:
        """Whether this process has."""
        return _line(kind, value) in self._seen

    def read(self) -> Notes:
        notes: Notes = {}
        with suppress(FileNotFoundError), open(self.path, "rb", buffering=0) as file:
            *lines, _unfinished = file.read().split(b"\n")  # its writer may have been killed
            for kind, value in json.loads(b"[%b]" % b",".join(lines)):
                notes.setdefault(kind, []).append(value)
        return notes


def _line(kind: str, value: object) -> str:
    return json.dumps([kind, value]) + "\n"


def sandbox_failed(why: object) -> str:
    return f"The sandbox failed: {why}. Try `coral doctor`."


def violation(ending: Ending, limits: LaunchLimits) -> tuple[str, str] | None:
    """The kind and the text of the note for a launch that exceeded a limit or could not start."""
    if "fault" in ending:
        return "fault", sandbox_failed(ending["fault"])
    if "limit" not in ending:
        return None
    if ending["limit"] == "cpu_time":
        return "timeout", (
            f"The submission used more than {limits['cpu_time']:g} s of CPU time, "
            "which is over the limit (grader.limits.cpu_time)."
        )
    key, what = {
        "memory": ("memory", f"used more than {size(limits['memory'])} of memory"),
        "output": ("output", f"printed more than {size(limits['output'])} of output"),
        "processes": ("processes", f"ran more than {limits['processes']} processes at once"),
        "file_size": ("file_size", f"wrote a file of more than {size(limits['file_size'])}"),
        "disk": (
            "file_size",
            f"wrote more than {size(DISK_FACTOR * limits['file_size'])} or {MAX_FILES:,} files",
        ),
    }[ending["limit"]]
    return "limit", f"The submission {what}, which is over the limit (grader.limits.{key})."


def refusals(text: str, allowed: list[str]) -> list[str]:
    """What the sandbox may have refused, judging by the errors in a program's text."""
    text = text[-4000:]
    keys = [key for key, pattern in _REFUSALS.items() if re.search(pattern, text)]
    missing = [os.path.normpath(a or b) for a, b in re.findall(_NOT_FOUND, text)]
    if any(not inside_any(path, allowed) for path in missing):  # hidden paths are simply absent
        keys += ["read", "write"]
    return keys


def hint(refused: Collection[str], level: str | None) -> str:
    """What to do about the results of `refusals`. Empty where this level refuses none of them."""
    general = {key: text for key, text in _HINTS.items() if key in refused}
    of_level = [text for key, text in _ONLY_AT_LANDLOCK.items() if key in refused]
    lines = []
    if level == "landlock" and of_level:
        lines.append(
            f"At the landlock level it refuses {'; '.join(of_level)}. The namespaces level allows "
            "that: use --coral-sandbox=namespaces, and `coral doctor` says how to get it."
        )
        if general.pop("network", None):
            lines.append("Only a program that must reach other hosts needs grader.sandbox.network.")
    if general:
        lines.append(f"It refuses {'; '.join(general.values())}.")
    return " ".join(["The sandbox may be the cause.", *lines]) if lines else ""
