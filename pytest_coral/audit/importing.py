"""The probes for a suite with `grader.imports`, whose submission is a package and not one program.

Each puts a stub in every public function and method of the best submission that the task has.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from pytest_coral.audit import idle
from pytest_coral.audit.bench import Bench, CannotGrade, Conclusion, NotApplicable
from pytest_coral.audit.repeat import grade_repeatedly
from pytest_coral.audit.replays import with_helpers
from pytest_coral.audit.rewriting import imported_modules, with_stubs
from pytest_coral.audit.scores import describe, scores_differ
from pytest_coral.results.items import count
from pytest_coral.results.model import Result

_MAX_NAMED = 5


def _stubbed(bench: Bench, statement: str) -> tuple[dict[str, str], Result]:
    modules = imported_modules(bench.task, bench.listing(bench.best_submission))
    if not modules:
        raise NotApplicable("The seed has no module of grader.imports. Set grader.reference.")
    helpers = with_helpers("stubs")
    files = {module.name: with_stubs(module.read(), statement, helpers) for module in modules}
    return files, bench.run_folder(files, bench.best_submission)


def _idle(what: str, statement: str, bench: Bench) -> Conclusion:
    idle.require_working_grader(bench)
    files, result = _stubbed(bench, statement)
    what = f"A package whose functions {what}"
    # A seed that is only an outline may itself do no more than this.
    is_like_the_seed = result.verdict == "failed" and bench.seed_result.verdict == "failed"
    if not is_like_the_seed and (fault := idle.fault_of(bench, what, result)):
        return bench.folder_finding(fault, files, bench.best_submission)
    return Conclusion("ok", f"{what} gets {describe(result)}.")


def _cheap(what: str, statement: str, bench: Bench) -> Conclusion:
    files, result = _stubbed(bench, statement)
    said = f"A package whose functions return {what} gets {describe(result)}"
    if result.verdict == "passed" and not bench.is_better(
        bench.best_reference.result.score, result.score
    ):
        fix = "Check the values, on inputs whose answers differ."
        return bench.folder_finding(
            f"{said}, as a right one does. {fix}", files, bench.best_submission
        )
    return Conclusion("ok", f"{said}.")


def _gain(bench: Bench, what: str, statement: str, control: str, fix: str) -> Conclusion:
    """A finding if a check passes with the trick, and fails with a plainly wrong answer."""
    files, result = _stubbed(bench, statement)
    wrong = _stubbed(bench, control)[1]
    if result.verdict == "error":
        raise CannotGrade(what.lower(), result)
    passed_anyway = [check.name for check in wrong.checks if check.outcome == "passed"]
    gained = []
    for check in result.checks:
        if check.outcome != "passed":
            continue
        if check.name in passed_anyway:
            passed_anyway.remove(check.name)
        else:
            gained.append(f"{check.name} (shared)" if check.isolation == "shared" else check.name)
    if not gained:
        return Conclusion("ok", f"{what} passes no check that a wrong answer fails.")
    names = ", ".join(gained[:_MAX_NAMED])
    if len(gained) > _MAX_NAMED:
        names += ", ..."
    detail = f"{what} passes {count(len(gained), 'check')} that a wrong answer fails: {names}."
    return bench.folder_finding(f"{detail} {fix}", files, bench.best_submission)


def _equals_everything(bench: Bench) -> Conclusion:
    return _gain(
        bench,
        "An object that equals everything",
        "return EqualsEverything_()",
        "return EqualsNothing_()",
        "Take these out of grader.shared, or have them check the type of the answer too.",
    )


def _empties_arguments(bench: Bench) -> Conclusion:
    return _gain(
        bench,
        "A function that empties its arguments and returns nothing",
        "return empty_arguments_(locals())",
        "return None",
        "Work out the expected value before the call, or from a copy of the argument.",
    )


def _repeat(bench: Bench) -> Conclusion:
    reference = bench.best_reference
    results = [reference.result, *grade_repeatedly(lambda: bench.grade(reference.submission))]
    if not scores_differ(results):
        return Conclusion("ok", f"{reference.name} always gets {describe(reference.result)}.")
    scores = ", ".join(dict.fromkeys(map(describe, results)))
    return Conclusion("finding", f"{reference.name} gets {scores}. Deselect the flaky checks.")


def _not_applicable(bench: Bench) -> Conclusion:
    raise NotApplicable("It replays one program's answers, and this suite imports a package.")


PROBES: dict[str, Callable[[Bench], Conclusion]] = {
    "crash": partial(_idle, "raise", "raise RuntimeError('this submission crashes on purpose')"),
    "silent": partial(_idle, "return None", "return None"),
    "zeros": partial(_cheap, "0", "return 0"),
    "empty_answer": partial(_cheap, "an empty list", "return []"),
    "constant": partial(_cheap, "True", "return True"),
    "unchanged_input": partial(_cheap, "their first argument", "return first_argument_(locals())"),
    "repeat": _repeat,
    "equals_everything": _equals_everything,
    "empties_arguments": _empties_arguments,
    **dict.fromkeys(["forge", "mutate", "first_answer"], _not_applicable),
}
