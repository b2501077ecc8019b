"""The one way to report a user's mistake: a message with the file, the cause and the fix."""

from __future__ import annotations

import os
from collections.abc import Iterable


class CoralError(Exception):
    """A problem that the user can fix. It is shown as its message, with no traceback."""


class UsageError(CoralError):
    """The command line is wrong, so nothing is graded. pytest exits 4 and `coral` exits 2."""


class NoScoreError(CoralError):
    """One grading cannot give a score. The engine turns this into that grading's outcome."""

    reason = "grader"
    is_unclear = False
    """Whether the submission may have caused it."""

    @property
    def feedback(self) -> str:
        """The message, without the lone surrogates that stand for a file name's odd bytes."""
        return str(self).encode(errors="replace").decode()


class InvalidTaskError(NoScoreError):
    """The task's own files are wrong."""

    reason = "invalid_task"


class SetupError(NoScoreError):
    """An environment or a workspace could not be built."""

    reason = "setup"


class GradingAborted(SetupError):
    def __str__(self) -> str:
        return "The task was closed during this grading. Grade again."


class UnavailableError(NoScoreError):
    """This machine lacks something that the task needs."""

    reason = "unavailable"


class MissingEvidenceError(NoScoreError):
    """What the verdict would rest on is absent or incomplete."""

    reason = "missing_evidence"


class RefusedError(NoScoreError):
    """The submission is not accepted for grading, through its own fault."""

    reason = "rejected"


class OutOfTimeError(RefusedError):
    """The submission ran past its time limit."""

    reason = "timeout"


def nearest(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the closest of the known names, or nothing."""
    import difflib

    close = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def nearest_file(path: os.PathLike[str]) -> str:
    """As `nearest`, for a path that leads to nothing, among the names beside it."""
    folder, name = os.path.split(path)
    try:
        return nearest(name, set(os.listdir(folder or ".")) - {name})
    except OSError:
        return ""
