"""What a suite does on its task's reference. It is found out once, and then kept in the cache."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from pytest_coral import __version__
from pytest_coral.engine.outcome import Inputs, Outcome
from pytest_coral.engine.request import Request
from pytest_coral.errors import NoScoreError, SetupError, UnavailableError
from pytest_coral.sdk.coral.suite.settings import ReferenceRun
from pytest_coral.tasks.files import cache_folder, write_atomic
from pytest_coral.tasks.submissions import resolve_submissions
from pytest_coral.tasks.workspace import list_workspace

_FAULTS_OF_THE_MACHINE = {"setup": SetupError, "unavailable": UnavailableError}


def request_for(request: Request) -> Request:
    """The whole suite, under the task's own time limit, whatever this run has narrowed."""
    path = request.task.suite.reference
    assert path
    (submission,) = resolve_submissions([path.name], path.parent)
    options = replace(request.options, timeout=None, keep=False, check=None, pdb=False)
    return replace(request, submission=submission, options=options, attempts=())


def find(
    request: Request, inputs: Inputs, grade: Callable[[], tuple[Outcome, ReferenceRun | None]]
) -> ReferenceRun:
    """Raises NoScoreError if the reference does not pass."""
    file = cache_folder() / "references" / f"{_key(request, inputs)}.json"
    with suppress(OSError, ValueError):
        stored: ReferenceRun = json.loads(file.read_bytes())
        return stored
    outcome, run = grade()
    if outcome.reason in _FAULTS_OF_THE_MACHINE:
        raise _FAULTS_OF_THE_MACHINE[outcome.reason](outcome.feedback)
    has_failures = any(check.outcome in ("failed", "error") for check in outcome.checks)
    if run is None or outcome.score is None or has_failures:
        raise NoScoreError(_complaint(request, outcome, has_failures))
    with suppress(OSError):  # the next grading can run it again
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(file, json.dumps(run))
    return run


def _key(request: Request, inputs: Inputs) -> str:
    try:
        files = list_workspace(request.task, request_for(request).submission, request.program_file)
    except NoScoreError as error:
        raise NoScoreError(f"grader.reference cannot be graded. {error}") from None
    options = request.options
    facts = [
        *(__version__, files.digest, inputs.grader_version, inputs.python, inputs.packages),
        *(inputs.external_digest, request.args, options.tune, options.sandbox, request.repeat),
    ]
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def _complaint(request: Request, outcome: Outcome, has_failures: bool) -> str:
    if outcome.reason in ("grader", "missing_evidence") and not has_failures:
        return outcome.feedback
    fix = "Fix the reference or the check, or deselect the check in grader.pytest_args."
    if request.task.suite.imports:
        fix += " If it passes under plain pytest, it has met a limit of the proxy: name it in"
        fix += " grader.shared."
    return f"The suite fails on its own grader.reference. {fix}\n\n{outcome.feedback}"
