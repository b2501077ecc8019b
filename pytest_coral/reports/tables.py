"""A report's tables as rows of text, which the terminal and Markdown each lay out."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import itemgetter

from pytest_coral.reports import datasets
from pytest_coral.reports.notes import change_text, gist, label, outcome
from pytest_coral.results import stats
from pytest_coral.results.artifact import Audit, Rollup, Stats
from pytest_coral.results.changes import changes_of, trend_of
from pytest_coral.results.grouping import group_by
from pytest_coral.results.items import Item, count, scores_of, short_digest, show_score, tier_of
from pytest_coral.results.ranking import Board, Row, leaderboards
from pytest_coral.results.report import Report, audit_outcome

NUMERIC = {
    *("#", "N", "A", "B", "score", "mean", "stdev", "95% +/-", "change"),
    *("runs", "passed", "scored", "lost", "left out", "no run"),
    *("problems", "samples", "missing", "errors"),
}
"""The headings of the columns that are aligned to the right."""


@dataclass
class Table:
    title: str
    headings: list[str]
    rows: list[list[str]]
    footer: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, title: str, rows: list[dict[str, str]], footer: Sequence[str] = ()) -> Table:
        """From rows that each map the same headings to their cells."""
        headings = list(rows[0]) if rows else []
        return cls(title, headings, [list(row.values()) for row in rows], list(footer))

    def without_empty_columns(self) -> Table:
        used = [i for i in range(len(self.headings)) if any(row[i] for row in self.rows)]
        rows = [[row[i] for i in used] for row in self.rows]
        return Table(self.title, [self.headings[i] for i in used], rows, self.footer)


def tables(report: Report, limit: int | None) -> list[Table]:
    """Every table of a report. A long one keeps about `limit` rows, and says what it left out."""
    found = [_leaderboard(board, limit) for board in leaderboards(report.items, report.missing)]
    for (task, path), files in group_by(report.datasets, itemgetter("task", "task_path")).items():
        found.append(
            Table.of(f"{task} ({path})", datasets.rows(files), datasets.footer(files, limit))
        )
    found.append(_changed_checks(report.items, limit))
    found += [_repeats(report.stats, limit), *_rollup(report.rollup, limit), *_audit(report.audit)]
    return [table.without_empty_columns() for table in found if table.rows]


def board_setting(board: Board) -> list[str]:
    """What a reader must know to read a board's scores, and to tell it from the task's others."""
    result = board.example
    setting = ["tune mode"] if result.conditions.get("tune") else []
    if check := result.conditions.get("check"):
        setting.append(f"only the checks that match {check!r}")
    if board.split:
        setting.append(f"grader {short_digest(result.grader_version)}")
        if args := result.conditions.get("args"):
            setting.append(f"arguments {json.dumps(args, ensure_ascii=False)}")
    if board.is_outdated:
        setting.append("cases whose data has changed since")
    if tier_of(result) is not None:
        setting.append(f"tier {tier_of(result)}")
    if any(row.scores for row in board.rows):
        setting.append(f"{'higher' if result.direction == 'maximize' else 'lower'} is better")
    return setting


def _footer(board: Board) -> list[str]:
    """The mean, with the number of results in it, and the count of each outcome."""
    results = [result for row in board.rows for result in row.results]
    if len(board.rows) == 1:
        gate = board.rows[0].worst.gate
        return [f"Gate: {gate}."] if gate and not board.rows[0].has_cases else []
    scores = [score for row in board.rows for score in row.scores]
    mean = f"Mean {stats.mean(scores):.6g}" if scores else "No mean"
    outcomes = Counter(map(outcome, results)).most_common()
    breakdown = ", ".join(f"{number:,} {name}" for name, number in outcomes)
    zeros = len(scores) - len(scores_of(results))
    as_zero = f", {zeros:,} of them counted as 0" if zeros else ""
    total = sum(row.total for row in board.rows)
    if total > len(results):
        breakdown += f", {total - len(results):,} with no run"
    return [f"{mean} ({len(scores):,} of {total:,} scored{as_zero}); {breakdown}."]


def _leaderboard(board: Board, limit: int | None) -> Table:
    rows = board.rows
    if limit is not None and len(rows) > limit:
        # The best, and the worst of the rest that did not pass: errors sort last.
        bad = [row for row in rows[limit - limit // 4 :] if row.worst.verdict != "passed"]
        bad = bad[-(limit // 4) :]
        rows = rows[: limit - len(bad)] + bad
    several = any(row.total > 1 for row in rows)
    footer = _omitted(len(board.rows) - len(rows), "JSON and HTML reports") + _footer(board)
    title = f"{board.example.task} ({board.example.task_path})"
    if setting := board_setting(board):
        title += f": {', '.join(setting)}"
    return Table.of(title, [_cells(row, several) for row in rows], footer)


def row_score(row: Row) -> str:
    """A mean of scores that differ is less certain than one score, so it has fewer figures."""
    return show_score(row.score, 10 if len(set(row.scores)) < 2 else 6)


def _cells(row: Row, with_counts: bool) -> dict[str, str]:
    result = row.worst
    margin = None if row.has_cases else stats.margin(row.scores)
    note = gist(result)
    if row.has_cases and len(row.items) > 1:
        note = "" if result.verdict == "passed" else f"{result.case}: {note}"
    if row.ungraded:
        note = f"not run on {count(row.ungraded, 'task')} that others were"
    counts = {
        "scored": f"{len(row.scores) - len(row.missing)} of {row.total}",
        "passed": f"{row.passed} of {row.tasks}" if row.has_cases and result.sample is None else "",
        **_unscored(row.counts.lost, row.counts.left_out, len(row.missing)),
    }
    return {
        "#": "-" if row.rank is None else str(row.rank),
        "submission": result.submission,
        "mean" if with_counts else "score": row_score(row),
        "95% +/-": "" if margin is None else f"{margin:.3g}",
        **(counts if with_counts else {"passed": counts["passed"]}),
        "change": _change(row),
        "verdict": outcome(result),
        "note": note,
    }


def _unscored(lost: int, left_out: int, missing: int) -> dict[str, str]:
    numbers = {"lost": lost, "left out": left_out, "no run": missing}
    return {heading: f"{number:,}" if number else "" for heading, number in numbers.items()}


def _change(row: Row) -> str:
    if len(row.items) == 1:
        return change_text(row.items[0])
    trends = Counter(filter(None, map(trend_of, row.items)))
    moved = [f"{n} {trend.replace('_', ' ')}" for trend, n in trends.items() if trend != "same"]
    if moved:
        return ", ".join(moved)
    return "0" if trends else ""


def _changed_checks(items: Sequence[Item], limit: int | None) -> Table:
    several = len({item[0].task for item in items}) > 1
    rows = [
        {
            "task": item[0].task if several else "",
            "submission": label(item[0]),
            "check": change.name,
            "baseline": change.before,
            "now": change.after,
        }
        for item in sorted(items, key=lambda item: trend_of(item) != "worse")
        for change in changes_of(item)
    ]
    omitted = _omitted(len(rows) - len(rows[:limit]), "JSON and HTML reports", "change")
    return Table.of("Checks that changed", rows[:limit], omitted)


def _repeats(entries: Sequence[Stats], limit: int | None) -> Table:
    whole = [entry for entry in entries if entry["case"] is None]
    last = max((len(entry["pass_at_k"]) for entry in whole), default=0)
    ks = [k for k in sorted({1, 2, 3, 4, last}) if 0 < k <= last]
    tasks = {entry["task"] for entry in whole}
    rows = [
        {
            "task": entry["task"] if len(tasks) > 1 else "",
            "submission": entry["submission"],
            "stdev": _figure(entry["stdev"], ".3g"),
            **{f"pass@{k}": _figure(entry["pass_at_k"].get(str(k))) for k in ks if k in (1, last)},
            **{f"pass^{k}": _figure(entry["pass_hat_k"].get(str(k))) for k in ks},
        }
        for entry in whole[:limit]
    ]
    title = "Repeats"
    if last:
        title += ": the chance that one of k passes (pass@k), and that all do (pass^k)"
    footer = _omitted(len(whole) - len(rows))
    if any(entry["cases"] > 1 for entry in whole[:limit]):
        footer = [*footer, "For a task with cases, stdev is that of the cases' means."]
    return Table.of(title, rows, footer)


def _figure(number: float | None, spec: str = ".3f") -> str:
    return "-" if number is None else format(number, spec)


def _rollup(rollup: dict[str, Rollup], limit: int | None) -> list[Table]:
    shown = list(rollup.items())[:limit]
    levels, labels = [], []
    for name, entry in shown:
        for level, tally in entry["by_difficulty"].items():
            total = tally["runs"] + tally["missing"]
            scored = f"{tally['scored']} of {total}"
            passed = f"{tally['passed']} of {total - tally['left_out']}"
            unscored = _unscored(tally["lost"], tally["left_out"], tally["missing"]).values()
            levels.append([name, level, passed, _figure(tally["mean"]), scored, *unscored])
        if rest := entry["runs"] - sum(tally["runs"] for tally in entry["by_difficulty"].values()):
            levels.append([name, "not judged", "-", "-", f"0 of {rest}", "", f"{rest:,}", ""])
        labels += [[name, text, str(runs)] for text, runs in entry["by_label"].items()]
    footer = _omitted(len(rollup) - len(shown))
    headings = ["submission", "difficulty", "passed", "mean", "scored", *_unscored(0, 0, 0)]
    return [
        Table("By difficulty", headings, levels, footer),
        Table("By failure label", ["submission", "label", "runs"], labels, footer),
    ]


def _audit(entries: Sequence[Audit]) -> list[Table]:
    """One table. That of several tasks explains only the findings and the errors."""
    by_task = group_by(entries, lambda entry: (entry["task"], entry.get("task_path")))
    headings = ["probe", "outcome", "detail"]
    if len(by_task) < 2:
        return [Table(f"Audit of {task}", headings, _audit_rows(entries)) for task, _ in by_task]
    rows = []
    for (task, _), own in by_task.items():
        trouble = [entry for entry in own if audit_outcome(entry) in ("finding", "error")]
        rows += [[task, *row] for row in _audit_rows(trouble)]
        for result in ("ok", "not_applicable"):
            names = [e.get("name", e["probe"]) for e in own if audit_outcome(e) == result]
            if names:
                rows.append([task, count(len(names), "probe"), result, ", ".join(names)])
    return [Table(f"Audit of {len(by_task)} tasks", ["task", *headings], rows)]


def _audit_rows(entries: Sequence[Audit]) -> list[list[str]]:
    rows, last_error = [], None
    for entry in entries:
        detail = entry.get("detail", "")
        if audit_outcome(entry) == "error":
            # A broken task gives every probe the same traceback.
            error = entry["task"], detail
            if error == last_error:
                detail = "As above."
            last_error = error
        rows.append([entry.get("name", entry["probe"]), audit_outcome(entry), detail])
    return rows


def _omitted(number: int, where: str = "JSON report", noun: str = "submission") -> list[str]:
    return [f"... and {count(number, f'more {noun}')}, in the {where}."] if number else []
