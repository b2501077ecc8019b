"""What every report says in words, beside its tables."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pytest_coral.results.changes import count_trends, trend_of
from pytest_coral.results.grouping import group_by
from pytest_coral.results.items import Item, count, sandbox_level, show_score
from pytest_coral.results.model import Result
from pytest_coral.results.pass_rates import key_of
from pytest_coral.results.report import Report, audit_outcome
from pytest_coral.results.scoring import is_left_out, warnings_of

_MAX_WARNINGS = 10
_EXCEPTION = re.compile(r"^[\w.<>]+(: .*)?$", re.MULTILINE)
_NOT_SEALED = {
    "shared": "the grader ran the submission in one process with its own script "
    "(get_python_command or run_script), where it could read the answers or forge its result. "
    "Use self.call() or self.run_program() to seal it.",
    "none": "the sandbox was off or unavailable, or the grader ran the submission in a way of "
    "its own. Trust such a score only as far as you trust the submission.",
}
_SHARED_CONTAINER = (
    "the verifier ran in the submission's own container, where it could forge its reward. "
    'In task.toml, set [verifier] environment_mode = "separate".'
)


class Note(NamedTuple):
    level: Literal["problem", "warning", "note"]
    text: str


def outcome(result: Result) -> str:
    """The verdict and its reason, as in `failed/timeout`."""
    return f"{result.verdict}/{result.reason}" if result.reason else result.verdict


def label(result: Result) -> str:
    """The submission, with the pack's task where there is one."""
    if result.case is None:
        return result.submission
    sample = "" if result.sample is None else f", sample {result.sample}"
    return f"{result.submission} [{result.case}{sample}]"


def tally(report: Report) -> str:
    """One line for the whole run, as in `2 passed, 1 failed`."""
    counts, parts = report.summary, []
    if samples := [result.verdict for result in report.results if result.sample is not None]:
        parts.append(f"{samples.count('passed'):,} of {count(len(samples), 'sample')} passed")
        for verdict in ("passed", "failed"):
            counts[verdict] -= samples.count(verdict)
    parts += [
        count(number, verdict) if verdict == "error" else f"{number:,} {verdict}"
        for verdict, number in counts.items()
        if number
    ]
    if report.audit:
        probes = Counter(map(audit_outcome, report.audit))
        found = [count(probes["finding"], "finding"), f"{probes['ok']} ok"]
        if probes["not_applicable"]:
            found.append(f"{probes['not_applicable']} not applicable")
        if probes["error"]:
            found.append(count(probes["error"], "error"))
        parts.append(f"audit: {', '.join(found)}")
    if reused := sum(result.cached for result in report.results):
        parts.append(f"{reused:,} reused from the history")
    if report.problems:
        parts.append("but the run as a whole fails")
    elif not report.complete:
        parts.append("incomplete")
    shard = f" (shard {report.shard[0]}/{report.shard[1]})" if report.shard else ""
    return (", ".join(parts) or "no results") + shard


def baseline_summary(report: Report) -> str:
    trends = count_trends(report.items, report.datasets)
    return f"Against the baseline: {trends}" if trends else ""


def change_text(item: Item) -> str:
    """The difference from the baseline's score, or words where there is no difference to give."""
    baseline = item[0].baseline
    if not baseline:
        return ""
    change, score = baseline.get("change"), baseline.get("score")
    if change is not None:
        return f"{change:+.4g}" if change else "0"
    if trend_of(item) == "worse":
        return "regressed" if score is None else f"regressed, was {show_score(score)}"
    return "" if baseline["status"] == "no_score" else str(baseline["status"])


def notes(report: Report) -> list[Note]:
    """What fails the run as a whole, then warnings, then what the scores do not show."""
    found = [Note("problem", problem) for problem in report.problems]
    if not report.complete:
        found.append(Note("problem", "This run is incomplete: some items have no result."))
    found += [Note("warning", text) for text in (*_warnings(report), *_mixed_sandboxes(report))]
    for entry in report.datasets:
        found += [Note("warning", f"{key_of(entry)}: {text}") for text in entry["warnings"]]
    found += [Note("note", text) for text in report.notes]
    scored = [result for result in report.results if result.score is not None]
    found += [Note("warning", f"Not sealed: {text}") for text in _not_sealed(scored)]
    # A single result has no mean or rank to be left out of.
    if len(report.results) > 1 and (left_out := sum(map(is_left_out, report.results))):
        text = "Left out of every mean, rank and pass rate, as the grader's or the machine's fault"
        found.append(Note("note", f"{text}: {count(left_out, 'result')}."))
    ungated = [result for result in scored if result.gate is None and result.sample is None]
    if ungated:
        tasks = {result.task for result in ungated}
        where = "" if len(ungated) == len(scored) else f" for {', '.join(sorted(tasks))}"
        checks = " if every check does" if any(result.checks for result in ungated) else ""
        text = f"No gate is set{where}, so any score passes{checks}."
        found.append(Note("note", f"{text} A task's pass_score sets one."))
    return found


def _mixed_sandboxes(report: Report) -> Iterator[str]:
    """Shards from different machines, or a history, can put several levels on one leaderboard."""
    sandboxed = filter(sandbox_level, report.results)
    for task, results in group_by(sandboxed, lambda result: result.task).items():
        levels = sorted({str(sandbox_level(result)) for result in results})
        if len(levels) > 1:
            yield (
                f"The results of {task} are from different sandbox levels ({', '.join(levels)}), "
                "which alone may change a score. To compare them, grade all with the same "
                "--sandbox."
            )


def _warnings(report: Report) -> Iterator[str]:
    pairs = [(text, label(result)) for result in report.results for text in warnings_of(result)]
    pairs += [(text, entry["task"]) for entry in report.audit for text in entry.get("warnings", ())]
    times, sources = Counter(text for text, _ in pairs), dict(pairs)
    for text, number in times.most_common(_MAX_WARNINGS):
        source = sources[text] if number == 1 else count(number, "time")
        yield f"Warning ({source}): {text}"
    if len(times) > _MAX_WARNINGS:
        yield f"The JSON report has {count(len(times) - _MAX_WARNINGS, 'more warning')}."


def _not_sealed(scored: list[Result]) -> Iterator[str]:
    others = [r for r in scored if not (_shares_container(r) or _has_shared_checks(r))]
    for level, cause in _NOT_SEALED.items():
        if number := sum(result.isolation == level for result in others):
            yield f"{count(number, 'score')} with isolation {level!r}: {cause}"
    if number := sum(map(_shares_container, scored)):
        yield f"{count(number, 'score')} with isolation 'shared': {_SHARED_CONTAINER}"
    if mixed := [result for result in scored if _has_shared_checks(result)]:
        counted = [check for check in mixed[0].checks if not check.is_left_out]
        shared = sum(check.isolation == "shared" for check in counted)
        yield (
            f"{count(len(mixed), 'score')} with isolation 'shared'. In "
            f"{mixed[0].task}, {shared} of {count(len(counted), 'check')} ran beside the "
            "submission (grader.shared), where it could forge their results."
        )


def _shares_container(result: Result) -> bool:
    return (result.isolation, result.sandbox) == ("shared", "container")


def _has_shared_checks(result: Result) -> bool:
    return {"sealed", "shared"} <= {check.isolation for check in result.checks}


def gist(result: Result) -> str:
    """The one line that best explains a result."""
    if result.gate and result.reason in ("below_threshold", "regressed", "missing_evidence"):
        return result.gate.partition(" is ")[2] or result.gate  # The row has the score already.
    if result.verdict == "failed" and result.pack_run and result.pack_run.get("failure_labels"):
        return ", ".join(result.pack_run["failure_labels"])
    if result.reason == "checks_failed":
        scored = [check for check in result.checks if not check.is_left_out]
        failed = [check.name for check in scored if check.outcome != "passed"]
        return f"{len(failed)} of {count(len(scored), 'check')} failed: {', '.join(failed)}"
    return point_of(result)


def point_of(result: Result) -> str:
    """The most informative line of the feedback."""
    if result.score is None and result.feedback.partition("\n")[0].endswith(" checks passed."):
        # A suite's feedback starts with a count. The check that cost the score says why.
        at_fault = ("failed",) if result.verdict == "failed" else ("error", "skipped")
        checks = [check for check in result.checks if check.outcome in at_fault]
        if check := max(checks, key=lambda check: check.mandatory, default=None):
            return f"{check.name}: {_main_line(check.message)}" if check.message else check.name
    return _main_line(result.feedback)


def _main_line(text: str) -> str:
    """The first line; or of a traceback, the line with the exception."""
    _, header, frames = text.rpartition("Traceback (most recent call last):\n")
    lines = text.strip().removeprefix("Evaluation failed:\n").splitlines() or [""]
    if not header:
        return lines[0].strip()
    exception = _EXCEPTION.search(frames)
    return (exception[0] if exception else lines[-1]).strip()
