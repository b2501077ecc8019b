"""Turn an exception that ended a grader into an answer that says whose fault it was."""

from __future__ import annotations

import ast
import linecache
import subprocess
import traceback

from ..errors import GraderUnavailable, MissingEvidence, SubmissionError
from ..sandbox.policy import BOOT, SDK
from ..text import cut, ending, timed_out
from .job import Answer

_MACHINERY = ("<frozen ", "/importlib/", "/_pytest/", "/pluggy/", "/hypothesis/", SDK)


class GraderMistake(Exception):
    """The grader is wrong in a way that a sentence explains better than a traceback."""


def is_machinery(filename: str) -> bool:
    return any(part in filename for part in _MACHINERY)


def raised_by_sdk(error: BaseException) -> bool:
    frames = list(traceback.walk_tb(error.__traceback__))
    return bool(frames) and frames[-1][0].f_code.co_filename.startswith(SDK)


def author_traceback(error: BaseException) -> str:
    """The traceback, with none of our frames or pytest's."""
    summary = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = summary
    while link:
        link.stack[:] = [f for f in link.stack if not is_machinery(f.filename)]
        link = link.__cause__ or link.__context__
    return "".join(summary.format()).rstrip()


def grader_failed(error: BaseException) -> Answer:
    if isinstance(error, GraderMistake):
        return {"reason": "grader", "feedback": str(error)}
    return {
        "reason": "grader",
        "feedback": f"Evaluation failed:\n{cut(author_traceback(error), 6000)}",
    }


def explain(error: BaseException) -> Answer:
    """The answer for an exception that ended `evaluate()` or a suite's fixture."""
    if isinstance(error, SubmissionError):
        return {"reason": error.reason, "feedback": str(error)}
    if isinstance(error, AssertionError):
        return {"reason": "rejected", "feedback": str(error) or _assert_statement(error)}
    if isinstance(error, GraderUnavailable):
        return {"reason": "unavailable", "feedback": str(error)}
    if isinstance(error, MissingEvidence):
        return {"reason": "missing_evidence", "feedback": str(error)}
    if isinstance(error, subprocess.TimeoutExpired) and BOOT in str(error.cmd):
        return {"reason": "timeout", "feedback": timed_out(error.timeout)}
    if isinstance(error, subprocess.CalledProcessError) and BOOT in str(error.cmd):
        text = f"The submission's Python {ending(error.returncode)}.\n{error.stderr or ''}"
        return {"reason": "crashed", "feedback": cut(text.strip(), 4000)}
    return grader_failed(error)


def _assert_statement(error: AssertionError) -> str:
    """The source of the `assert` that failed, all its lines."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    source = "".join(linecache.getlines(frame.filename))
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Assert) and node.lineno <= (frame.lineno or 0) <= (
            node.end_lineno or 0
        ):
            return ast.get_source_segment(source, node) or ""
    return frame.line or "An assertion of the grader failed."
