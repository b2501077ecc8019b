"""A samples file's entry in the report."""

from __future__ import annotations

from pytest_coral.formats.datasets.problems import Problems
from pytest_coral.results import pass_rates
from pytest_coral.results.artifact import DatasetPlan, EarlierRates
from pytest_coral.task_format import Graded, Summary
from pytest_coral.tasks.model import Task


def summarize(task: Task, problems: Problems, graded: Graded) -> Summary:
    gate, sampled = graded.gate, set(graded.cases)
    has_threshold = (gate.min_score, gate.max_score) != (None, None)
    plan: DatasetPlan = {
        "unsampled": [name for name in problems.texts if name not in sampled],
        "k": list(graded.k),
        "has_base": problems.format == "evalplus",
        "min_score": gate.min_score if has_threshold else task.pass_score,
        "max_score": gate.max_score,
        "baseline": _earlier(graded),
    }
    total = len(sampled) + len(plan["unsampled"])
    entry = pass_rates.summarize(graded.key, total, plan, graded.results, is_shard=graded.is_shard)
    if gate.baseline and not plan["baseline"]:
        entry["warnings"].append("It is new: the baseline has no such samples file.")
    return Summary(problems=pass_rates.gate_problems([entry]), dataset=entry)


def _earlier(graded: Graded) -> EarlierRates | None:
    baseline = graded.gate.baseline
    if not (baseline and (found := baseline.samples_file(graded.key))):
        return None
    entry, results = found
    return {
        "submission": entry["submission"],
        "rates": pass_rates.rates_of(results, entry["plan"]["unsampled"]),
        "tolerance": graded.gate.tolerance,
        "incomparable": pass_rates.why_not_comparable(entry, results, graded.results),
    }
