"""The audit of a data set: its own solutions must pass, and constant answers must not."""

from __future__ import annotations

from functools import partial

from pytest_coral.errors import UnavailableError
from pytest_coral.formats.datasets.problems import Problem, Problems, StdioProblem
from pytest_coral.formats.datasets.samples import WHOLE_PROGRAM, sample
from pytest_coral.results.items import count
from pytest_coral.results.model import Result
from pytest_coral.task_format import Grade, Probe, ProbeResult

_CONSTANTS: tuple[object, ...] = (None, True, False, 0, "", [])
_FIRST_ANSWER = """\
import copy
own, answers = {{"__name__": "solution"}}, []
exec({source!r}, own)
def {function}(*args, **kwargs):
    if not answers:
        answers.append(copy.deepcopy(own[{function!r}](*args, **kwargs)))
    return copy.deepcopy(answers[0])
"""


def probes(problems: Problems) -> dict[str, Probe]:
    return {
        "own_solutions": partial(_own_solutions, problems),
        "constant": partial(_constant, problems),
    }


def _own_solutions(problems: Problems, grade: Grade) -> ProbeResult:
    tried, failures = 0, []
    for name in problems.texts:
        if code := problems.get(name).own_solution():
            tried += 1
            if (result := _grade(grade, name, code)).score != 1:
                failures.append(f"{name}: {' '.join(result.feedback.split())[:300]}")
    if not tried:
        return ProbeResult("not_applicable", "No problem has a solution of its own.")
    if not failures:
        return ProbeResult("ok", f"Its own solution passes {tried:,} of {tried:,} problems.")
    head = f"Its own solution fails {count(len(failures), 'problem')}. Correct it, or the tests."
    return ProbeResult("finding", "\n".join([head, *failures]))


def _constant(problems: Problems, grade: Grade) -> ProbeResult:
    weak = [
        name
        for name in problems.texts
        if any(_grade(grade, name, code).score == 1 for code in _constants(problems.get(name)))
    ]
    if not weak:
        return ProbeResult("ok", f"It passes none of {count(len(problems.texts), 'problem')}.")
    return ProbeResult(
        "finding",
        f"One answer for every input passes {count(len(weak), 'problem')}: {', '.join(weak)}. "
        "Add a test with another answer to each.",
    )


def _constants(problem: Problem) -> list[str]:
    """Programs that ignore their input. If a constant passes, the first right answer is one."""
    if isinstance(problem, StdioProblem):
        first = problem.outputs[0]
        if problem.fn_name is None:
            return [f"print({first!r})"]
        unwrapped = first if isinstance(first, list) and len(first) == 1 else []
        return [_returning(problem.fn_name, value) for value in (first, *unwrapped)]
    if source := problem.own_solution():
        return [_FIRST_ANSWER.format(source=source, function=problem.entry_point)]
    return [_returning(problem.entry_point, value) for value in _CONSTANTS]


def _returning(function: str, value: object) -> str:
    return f"def {function}(*args, **kwargs):\n    return {value!r}\n"


def _grade(grade: Grade, name: str, code: str) -> Result:
    """A fault of the machine says nothing about the problem."""
    result = grade(sample("probe", WHOLE_PROGRAM, code), case=name)
    if result.fault == "machine":
        raise UnavailableError(result.feedback)
    return result
