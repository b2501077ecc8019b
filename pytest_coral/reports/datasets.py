"""What the reports show of samples files: pass@k, and each problem's failures."""

from __future__ import annotations

from collections.abc import Sequence

from pytest_coral.reports.text import visible
from pytest_coral.results import pass_rates
from pytest_coral.results.artifact import Dataset
from pytest_coral.results.grouping import group_by
from pytest_coral.results.items import some
from pytest_coral.results.model import Result
from pytest_coral.results.report import Report
from pytest_coral.sdk.coral.text import cut


def rows(entries: Sequence[Dataset]) -> list[dict[str, str]]:
    """The samples files of one data set, best first, as the cells of a table."""
    ks = sorted({k for entry in entries for k in entry["pass_at"]}, key=int)
    return [
        {
            "submission": entry["submission"],
            "problems": f"{entry['problems']:,}",
            "samples": f"{entry['samples']:,}",
            **{name: f"{entry[name]:,}" if entry[name] else "" for name in ("missing", "errors")},
            **{f"pass@{k}": _rate(entry["pass_at"].get(k)) for k in ks},
            "95% of pass@1": _interval(entry),
            **{f"pass@{k} base": _rate(entry.get("base_pass_at", {}).get(k)) for k in ks},
            "verdict": entry["verdict"] if entry["gate"] else "",
        }
        for entry in sorted(entries, key=lambda entry: -entry["pass_at"].get("1", 0))
    ]


def footer(entries: Sequence[Dataset], limit: int | None) -> list[str]:
    """The gate's finding, and the problems that were gained and lost since the baseline."""
    lines = []
    for entry in entries:
        prefix = f"{entry['submission']}: " if len(entries) > 1 else ""
        if entry["gate"] and entry["verdict"] == "passed":  # a failure is among the notes
            lines.append(f"{prefix}Gate: {entry['gate']}.")
        if change := entry["baseline"]:
            for word, names in (("Gained", change["gained"]), ("Lost", change["lost"])):
                if names:
                    shown = some(names, limit or len(names))
                    lines.append(f"{prefix}{word} {len(names):,}: {shown}.")
    return lines


def page_data(report: Report, max_text: int) -> list[dict[str, object]]:
    """For the HTML report."""
    results = pass_rates.by_file(report.results)
    return [
        {
            **{name: value for name, value in entry.items() if name != "plan"},
            "task": visible(entry["task"]),
            "submission": visible(entry["submission"]),
            "rows": _problems(entry, results.get(pass_rates.key_of(entry), []), max_text),
        }
        for entry in report.datasets
    ]


def _problems(entry: Dataset, results: Sequence[Result], max_text: int) -> list[dict[str, object]]:
    trials, change = pass_rates.trials_of(results), entry["baseline"]
    moved = {name: word for word in ("gained", "lost") if change for name in change[word]}
    cases = group_by(results, lambda result: result.case or "")
    return [
        {
            "name": visible(name),
            **trials.get(name, pass_rates.Trials(0, 0))._asdict(),
            "change": moved.get(name),
            "failures": _failures(cases.get(name, []), max_text),
        }
        for name in (*cases, *entry["plan"]["unsampled"])
    ]


def _failures(results: Sequence[Result], max_text: int) -> list[dict[str, object]]:
    """Samples that failed in the same way share an entry."""
    failed = (result for result in results if result.verdict != "passed")
    return [
        {
            "samples": list(dict.fromkeys(result.sample for result in alike)),
            "verdict": alike[0].verdict,
            "reason": reason,
            "checks": [visible(c.name) for c in alike[0].checks if c.outcome != "passed"],
            "feedback": visible(cut(feedback, max_text)),
        }
        for (reason, feedback), alike in group_by(failed, lambda r: (r.reason, r.feedback)).items()
    ]


def _rate(rate: float | None) -> str:
    return "" if rate is None else f"{rate:.4f}"


def _interval(entry: Dataset) -> str:
    return " to ".join(f"{end:.3f}" for end in entry["ci95"] or ())
