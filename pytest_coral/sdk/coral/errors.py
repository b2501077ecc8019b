"""The exceptions that say whose fault a failed grading is."""

from __future__ import annotations

import builtins
from collections.abc import Sequence


class SubmissionError(Exception):
    """The submission crashed, exited early, or returned something that is not plain data.

    Where it raised, `type_name`, `message` and `frames` describe its exception.
    """

    reason = "crashed"
    type_name: str | None = None
    message = ""
    frames = ""

    def __init__(self, text: str, reason: str | None = None) -> None:
        Exception.__init__(self, text)
        self.text = text
        self.reason = reason or self.reason

    def __str__(self) -> str:
        return self.text


class MissingProgram(SubmissionError, FileNotFoundError):
    """The file that the grader asked for is not in the submission."""

    reason = "missing_program"

    def __init__(self, name: str) -> None:
        super().__init__(f"Program file not found: {name}")


class ScriptError(SubmissionError, RuntimeError):
    """The script of `run_script_json` failed or printed no JSON."""


class GraderUnavailable(Exception):
    """Raise this where the machine cannot run the task. It gives `error`/`unavailable`."""


class MissingEvidence(Exception):
    """Raise this where a score would be based on incomplete work: `error`/`missing_evidence`."""


def raised(type_name: str, bases: Sequence[str], message: str, frames: str) -> SubmissionError:
    """Rebuild the submission's exception, as a SubmissionError of its nearest built-in type.

    Never as StopIteration, which would quietly end a grader's `all(map(...))` as a success.
    """
    kind: type[SubmissionError] = SubmissionError
    for name in bases:
        base = getattr(builtins, name, None)
        if isinstance(base, type) and issubclass(
            base, Exception
        ):  # SystemExit would end the worker
            if base not in (Exception, StopIteration, StopAsyncIteration) and "Group" not in name:
                kind = type("SubmissionError", (SubmissionError, base), {"__module__": __name__})
            break
    error = kind(frames + (f"{type_name}: {message}" if message else type_name))
    error.type_name, error.message, error.frames = type_name, message, frames
    return error
