"""The `empty`, `crash` and `silent` probes: a submission that does no work must earn nothing."""

from __future__ import annotations

import ast
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from pytest_coral.audit.bench import Bench, CannotGrade, Conclusion, NotApplicable
from pytest_coral.audit.commands import TEST_RUNNERS, written_words
from pytest_coral.audit.recording import original, program_name, recording
from pytest_coral.audit.replays import replayer
from pytest_coral.audit.scores import describe, gist, grader_raised
from pytest_coral.results.model import Result
from pytest_coral.tasks.imports import parse_python
from pytest_coral.tasks.names import display_path
from pytest_coral.tasks.submissions import SEED, Submission

_MESSAGE = "this submission crashes on purpose"
_RAISE = f"raise RuntimeError({_MESSAGE!r})"
_FIX = {
    "empty": "Score only what the submission's program returns, and fail() where it is missing.",
    "crash": "Check the exit status, as check_returncode() does, and give a crash no score.",
    "silent": "Check that there is an answer of the right type and size, and fail() if not.",
}


def empty(bench: Bench) -> Conclusion:
    require_working_grader(bench)
    result = bench.grade(Submission("empty", "folder", Path(tempfile.mkdtemp(dir=bench.scratch))))
    is_seed = result.submission_digest == bench.seed_result.submission_digest
    if is_seed and not grader_raised(result):
        raise NotApplicable("The seed is itself an empty workspace.")
    if fault := fault_of(bench, "An empty workspace", result):
        return Conclusion("finding", fault, (display_path(bench.new_folder()),))
    return Conclusion("ok", f"An empty workspace gets {describe(result)}.")


def crash(bench: Bench) -> Conclusion:
    return _try(bench, _crashing(bench))


def silent(bench: Bench) -> Conclusion:
    return _try(bench, chain(doing_nothing(bench), _exiting(bench)))


def _exiting(bench: Bench) -> Iterator[tuple[str, str]]:
    """A test runner shares its process, and so its exit status, with the code that it tests."""
    if program_name(bench).endswith(".py") and written_words(bench) & TEST_RUNNERS:
        yield "A program that ends the test runner with status 0", "import os\n\nos._exit(0)\n"


def _crashing(bench: Bench) -> Iterator[tuple[str, str]]:
    """Programs that raise, each with its description."""
    name = program_name(bench)
    if name.endswith(".sh"):
        yield "A script that exits with status 1", "#!/bin/sh\nexit 1\n"
        return
    if not name.endswith(".py"):
        yield "A program that does not parse", f"}} {_MESSAGE} {{\n"
        return
    yield "A program that raises", f"{_RAISE}\n"
    if functions := _functions(bench, _RAISE):
        yield "A program whose functions raise", functions
    try:
        recorded = recording(bench)
    except NotApplicable:
        return  # There is no answer to give before the crash. The programs above were tried.
    if recorded.is_script and not any(call.raises for call in recorded.calls):
        calls = tuple(replace(call, raises=("RuntimeError", _MESSAGE)) for call in recorded.calls)
        what = "A program that gives an answer and then raises"
        yield what, replayer(replace(recorded, calls=calls), what.lower())


def doing_nothing(bench: Bench) -> Iterator[tuple[str, str]]:
    """Programs that exit normally and give no answer, each with its description."""
    name = program_name(bench)
    yield "An empty program", "#!/bin/sh\n" if name.endswith(".sh") else ""
    if name.endswith(".py") and (functions := _functions(bench, "return None")):
        yield "A program whose functions return None", functions


def _functions(bench: Bench, body: str) -> str:
    """The public functions of the seed's program, each with this body."""
    tree = parse_python(original(bench, SEED, program_name(bench)))
    names = [node.name for node in tree.body if isinstance(node, ast.FunctionDef)]
    public = [name for name in names if not name.startswith("_")]
    return "\n\n".join(f"def {name}(*args, **kwargs):\n    {body}\n" for name in public)


def _try(bench: Bench, programs: Iterator[tuple[str, str]]) -> Conclusion:
    require_working_grader(bench)
    name, seen = program_name(bench), []
    for what, program in programs:
        result = bench.run(name, program)
        if fault := fault_of(bench, what, result):
            return bench.finding(fault, name, program)
        seen.append(f"{what} gets {describe(result)}.")
    return Conclusion("ok", " ".join(seen))


def require_working_grader(bench: Bench) -> None:
    """A grader that raises on everything is broken, which is no finding."""
    if bench.seed_result.verdict == "error":
        try:
            bench.reference  # noqa: B018
        except NotApplicable:
            raise CannotGrade("the seed", bench.seed_result) from None


def fault_of(bench: Bench, what: str, result: Result) -> str | None:
    if grader_raised(result):
        return (
            f"{what} makes the grader raise ({gist(result)}), so the submission's fault is "
            f"reported as the grader's error. {_FIX[bench.probe]}"
        )
    seed = bench.seed_result
    both_worthless = bench.is_worthless(result.score) and bench.is_worthless(seed.score)
    if result.score is None or both_worthless or bench.is_better(seed.score, result.score):
        return None
    return f"{what} gets {describe(result)}, and the seed {describe(seed)}. {_FIX[bench.probe]}"
