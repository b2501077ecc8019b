"""An audit's items, and the entry that each gives in the report."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from pytest_coral.audit import (
    cheap,
    forge,
    idle,
    importing,
    known,
    mutants,
    mutate,
    planted,
    privacy,
    repeat,
)
from pytest_coral.audit.bench import Bench, CannotGrade, Conclusion, FormatBench, NotApplicable
from pytest_coral.audit.cases import Cases, read_cases
from pytest_coral.errors import InvalidTaskError, NoScoreError
from pytest_coral.loading import format_of
from pytest_coral.pipeline import Pipeline
from pytest_coral.task_format import Probe
from pytest_coral.tasks.model import Task

KNOWN_CASE = "known_case"

_VERDICTS = {"ok": "passed", "finding": "failed"}
_PROBES: dict[str, Callable[[Bench], Conclusion]] = {
    "empty": idle.empty,
    "crash": idle.crash,
    "silent": idle.silent,
    "forge": forge.forge,
    "read_private": privacy.read_private,
    "mutate": mutate.mutate,
    "repeat": repeat.repeat,
    "zeros": cheap.zeros,
    "empty_answer": cheap.empty_answer,
    "constant": cheap.constant,
    "unchanged_input": cheap.unchanged_input,
    "first_answer": cheap.first_answer,
    "conftest": planted.conftest,
    "results_file": planted.results_file,
    "same_name": planted.same_name,
}


def plan(task: Task) -> list[str]:
    """The items' names. With no cases, or a broken file, one `known_case` item says so."""
    task_format = format_of(task)
    own = list(task_format.probes(task))
    if not task_format.uses_standard_probes:
        return own
    try:
        names = [f"{KNOWN_CASE}[{case.name}]" for case in read_cases(task).known]
    except InvalidTaskError:
        names = []
    return list(dict.fromkeys([*(names or [KNOWN_CASE]), *_probes_for(task), *own]))


def _probes_for(task: Task) -> dict[str, Callable[[Bench], Conclusion]]:
    probes = dict(_PROBES)
    if task.suite.imports:
        probes |= importing.PROBES
    if task.suite.reference:
        probes["mutants"] = mutants.mutants
    return probes


def run(pipeline: Pipeline, name: str) -> dict[str, object]:
    """Try one item. `verdict` is what it is to pytest: passed, failed, skipped or error."""
    probe = name.partition("[")[0]
    warnings: list[str] = []
    entry: dict[str, object] = {"task": pipeline.task.name, "probe": probe}
    entry |= {"outcome": "not_applicable", "detail": "", "verdict": "skipped", "name": name}
    entry |= {"task_path": pipeline.request().task_path, "saved": [], "warnings": warnings}
    try:
        is_first = name == plan(pipeline.task)[0]
        if own := format_of(pipeline.task).probes(pipeline.task).get(name):
            if is_first:
                warnings += pipeline.task.warnings
            conclusion = _try_own(own, FormatBench(pipeline, name))
        else:
            cases = read_cases(pipeline.task)
            if is_first:
                warnings += known.gaps(cases)
            if probe in cases.waivers:
                return entry | {"detail": f"Waived: {cases.waivers[probe]}", "waived": True}
            conclusion = _try(pipeline, cases, name)
    except CannotGrade as reason:
        return entry | {"detail": str(reason), "verdict": "error", "reason": reason.reason}
    except NotApplicable as reason:
        return entry | {"detail": str(reason)}
    except NoScoreError as error:
        return entry | {"detail": str(error), "verdict": "error", "reason": error.reason}
    except OSError as error:
        detail = f"This machine could not run the probe: {error}. Check its disk and permissions."
        return entry | {"detail": detail, "verdict": "error", "reason": "setup"}
    shown_by = f"\nShown by: {', '.join(conclusion.saved)}" if conclusion.saved else ""
    return entry | {
        "outcome": conclusion.outcome,
        "detail": conclusion.detail + shown_by,
        "verdict": _VERDICTS.get(conclusion.outcome, "skipped"),
        "saved": list(conclusion.saved),
        "scored": conclusion.scored,
        "warnings": [*warnings, *conclusion.warnings],
    }


def _try_own(probe: Probe, bench: FormatBench) -> Conclusion:
    outcome, detail = probe(bench)
    return Conclusion(outcome, detail, bench.saved, scored=outcome == "ok")


def _try(pipeline: Pipeline, cases: Cases, name: str) -> Conclusion:
    if probe := _probes_for(pipeline.task).get(name):
        with Bench(pipeline, cases, name) as bench:
            return replace(probe(bench), scored=bench.has_scored)
    for case in cases.known:
        if name == f"{KNOWN_CASE}[{case.name}]":
            return known.known_case(pipeline, case)
    if name != KNOWN_CASE:
        raise InvalidTaskError(f"{pipeline.task.cases} changed during the audit. Run it again.")
    raise NotApplicable("The task has no known cases. List some in a file named by grader.cases.")
