"""An audit's items, and the entry that each gives in the report."""

from __future__ import annotations

from collections.abc import Callable, Sequence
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
from pytest_coral.audit.cases import ALL_PROBES, Cases, read_cases
from pytest_coral.errors import InvalidTaskError, NoScoreError
from pytest_coral.loading import format_of
from pytest_coral.pipeline import Pipeline
from pytest_coral.task_format import Probe
from pytest_coral.tasks.model import Task

KNOWN_CASE = "known_case"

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
    usual = [name for name in ALL_PROBES if name in _probes_for(task)]
    return list(dict.fromkeys([*(names or [KNOWN_CASE]), *usual, *own]))


def _probes_for(task: Task) -> dict[str, Callable[[Bench], Conclusion]]:
    probes = _PROBES | importing.PROBES if task.suite.imports else dict(_PROBES)
    return probes | {"mutants": mutants.mutants} if task.suite.reference else probes


def run(pipeline: Pipeline, name: str) -> dict[str, object]:
    """Try one item. `verdict` is what it is to pytest: passed, failed, skipped or error."""
    probe = name.partition("[")[0]
    entry: dict[str, object] = {"task": pipeline.task.name, "probe": probe}
    entry |= {"outcome": "not_applicable", "detail": "", "verdict": "skipped", "name": name}
    entry |= {"task_path": pipeline.request().task_path, "saved": [], "warnings": []}
    try:
        if own := format_of(pipeline.task).probes(pipeline.task).get(name):
            if name == plan(pipeline.task)[0]:
                entry["warnings"] = list(pipeline.task.warnings)
            return entry | _try_own(own, FormatBench(pipeline, name))
        cases = read_cases(pipeline.task)
        gaps = known.gaps(cases) if name == plan(pipeline.task)[0] else []
        entry["warnings"] = gaps
        if probe in cases.waivers:
            return entry | {"detail": f"Waived: {cases.waivers[probe]}", "waived": True}
        outcome = _try(pipeline, cases, name)
    except CannotGrade as reason:
        return entry | {"detail": str(reason), "verdict": "error", "reason": reason.reason}
    except NotApplicable as reason:
        return entry | {"detail": str(reason)}
    except NoScoreError as error:
        return entry | {"detail": str(error), "verdict": "error", "reason": error.reason}
    except OSError as error:
        detail = f"This machine could not run the probe: {error}. Check its disk and permissions."
        return entry | {"detail": detail, "verdict": "error", "reason": "setup"}
    return entry | {
        "outcome": outcome.outcome,
        "detail": outcome.detail + _shown_by(outcome.saved),
        "verdict": "failed" if outcome.outcome == "finding" else "passed",
        "saved": list(outcome.saved),
        "scored": outcome.scored,
        "warnings": [*gaps, *outcome.warnings],
    }


def _shown_by(saved: Sequence[str]) -> str:
    return f"\nShown by: {', '.join(saved)}" if saved else ""


def _try_own(probe: Probe, bench: FormatBench) -> dict[str, object]:
    outcome, detail = probe(bench)
    return {
        "outcome": outcome,
        "detail": detail + _shown_by(bench.saved),
        "verdict": {"ok": "passed", "finding": "failed"}.get(outcome, "skipped"),
        "saved": bench.saved,
        "scored": outcome == "ok",
    }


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
