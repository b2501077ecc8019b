"""Turn an exception that ended a grader into an answer that says whose fault it was."""

from __future__ import annotations

import ast
import errno
import linecache
import os
import subprocess
import sys
import traceback
from importlib import import_module
from types import ModuleType

from ..errors import GraderUnavailable, MissingEvidence, SubmissionError
from ..sandbox.policy import BOOT, SDK, inside
from ..sandbox.runner import Runner
from ..text import cut, ending, timed_out
from .job import Answer, Host

ERROR_REASONS = ("grader", "unavailable", "missing_evidence")
_FRAMEWORK_PATHS = ("<frozen ", "/importlib/", "/_pytest/", "/pluggy/", "/hypothesis/", SDK)
# By name, as the grader's environment may lack the libraries: urllib, requests, httpx and others.
_NETWORK_ERRORS = frozenset(
    {"ConnectionError", "URLError", "gaierror", "herror", "SSLError", "HTTPException", "HTTPError"}
    | {"RequestException", "ClientError", "APIError", "RpcError"}
)
_MACHINE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EMFILE, errno.ENFILE, errno.ENOMEM)
_NO_ROUTE = (errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTDOWN, errno.EHOSTUNREACH)


class GraderMistake(Exception):
    """The grader is wrong in a way that a sentence explains better than a traceback."""


def is_framework_file(filename: str) -> bool:
    return any(part in filename for part in _FRAMEWORK_PATHS)


def raised_by_sdk(error: BaseException) -> bool:
    frames = list(traceback.walk_tb(error.__traceback__))
    file = frames[-1][0].f_code.co_filename if frames else ""
    # These two wrap other libraries' functions, whose errors are not ours.
    return file.startswith(SDK) and not file.endswith(("/comparisons.py", "/reads.py"))


def is_outage(error: BaseException) -> bool:
    """Whether a service that the grader itself uses has failed, directly or as an error's cause."""
    if not isinstance(error, Exception) or isinstance(error, (SubmissionError, AssertionError)):
        return False
    link: BaseException | None = error
    for _ in range(20):  # causes can form a loop
        if link is None or isinstance(link, SubmissionError):
            break
        if _is_network_error(link):
            return True
        link = link.__cause__ or link.__context__
    return False


def _is_network_error(error: BaseException) -> bool:
    if isinstance(error, TimeoutError):  # a future that waits for the submission raises it too
        files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
        return any(os.path.basename(file) in ("socket.py", "ssl.py") for file in files)
    if isinstance(error, BrokenPipeError):  # usually, the submission has closed its input
        return False
    if isinstance(error, OSError) and error.errno in _NO_ROUTE:
        return True
    return any(kind.__name__ in _NETWORK_ERRORS for kind in type(error).__mro__)


def is_about_workspace(error: BaseException, runner: Runner) -> bool:
    file = error.filename if isinstance(error, OSError) else None
    if not isinstance(file, str):
        return False
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if "/" not in file and frames and frames[-1].f_globals.get("__name__") == "subprocess":
        return False  # a program that was looked for on PATH
    return inside(os.path.abspath(file), runner.paths["workspace"])


def has_imported_submission(runner: Runner) -> bool:
    """Whether the grader has loaded a file of the workspace into its own process."""
    modules = [module for module in list(sys.modules.values()) if type(module) is ModuleType]
    files = [str(module.__file__) for module in modules if vars(module).get("__file__")]
    return any(inside(os.path.abspath(file), runner.paths["workspace"]) for file in files)


def is_out_of_resources(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in _MACHINE_ERRNOS
    return isinstance(error, MemoryError)


def is_machine_error(error: BaseException, runner: Runner) -> bool:
    """Whether the grader's own code ran out of a resource, or failed on a file of its own."""
    has_file = isinstance(error, OSError) and isinstance(error.filename, str)
    return is_out_of_resources(error) or (has_file and not is_about_workspace(error, runner))


def note_error(runner: Runner, error: BaseException, answer: Answer) -> None:
    """Where an exception gives an `error`, note whether the submission may have caused it."""
    if answer["reason"] in ERROR_REASONS:
        if is_about_workspace(error, runner):
            runner.note_received()
        runner.note_error(depends_on_submission=not isinstance(error, GraderUnavailable))


def author_traceback(error: BaseException) -> str:
    """The traceback, with none of our frames or pytest's."""
    summary = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = summary
    while link:
        link.stack[:] = [f for f in link.stack if not is_framework_file(f.filename)]
        link = link.__cause__ or link.__context__
    return "".join(summary.format()).rstrip()


def grader_failed(error: BaseException) -> Answer:
    if isinstance(error, GraderMistake):
        return {"reason": "grader", "feedback": str(error)}
    text = f"Evaluation failed:\n{cut(author_traceback(error), 6000)}"
    return {"reason": "grader", "feedback": text}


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
    if is_outage(error):
        text = f"A service that the grader uses has failed.\n{cut(author_traceback(error), 6000)}"
        return {"reason": "unavailable", "feedback": text}
    return grader_failed(error)


def _assert_statement(error: AssertionError) -> str:
    """The source of the `assert` that failed, all its lines."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    source = "".join(linecache.getlines(frame.filename))
    line = frame.lineno or 0
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Assert) and node.lineno <= line <= (node.end_lineno or 0):
            return ast.get_source_segment(source, node) or ""
    return frame.line or "An assertion of the grader failed."


def post_mortem(error: BaseException, host: Host) -> None:
    """Stop in the author's innermost frame. The deadline no longer applies."""
    host.tell("debugging")
    print(author_traceback(error))
    last = step = error.__traceback__
    while step:
        if not is_framework_file(step.tb_frame.f_code.co_filename):
            last = step
        step = step.tb_next
    if last:
        last.tb_next = None
    import_module("pdb").post_mortem(error.__traceback__)
