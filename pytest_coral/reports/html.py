"""The report as one HTML file that needs no network. The page is drawn by the files in assets/."""

from __future__ import annotations

import base64
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import jinja2

from pytest_coral import __version__
from pytest_coral.reports import datasets
from pytest_coral.reports.attachments import Attachments
from pytest_coral.reports.notes import change_text, gist, notes, tally
from pytest_coral.reports.tables import board_setting, row_score
from pytest_coral.reports.terminal import summary_lines
from pytest_coral.reports.text import visible
from pytest_coral.results import stats
from pytest_coral.results.changes import changes_of, count_trends, trend_of
from pytest_coral.results.items import Item, show_score, worst_of
from pytest_coral.results.model import Check, Result
from pytest_coral.results.ranking import Board, Row, leaderboards
from pytest_coral.results.report import Report, audit_outcome
from pytest_coral.results.rollup import difficulties, is_pack, rollup_entry
from pytest_coral.results.scoring import can_be_passed
from pytest_coral.sdk.coral.text import cut

ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = (
    *("dom.js", "table.js", "chart.js", "detail.js", "scores.js", "panel.js", "overview.js"),
    *("pack.js", "dataset.js", "board.js", "address.js", "report.js"),
)
_MAX_SHOWN_FOLDER = 12
_TEXT_BUDGET = 20 * 2**20
"""Characters of feedback, and again of output, shared equally among the results."""


def render(report: Report) -> str:
    style = (ASSETS / "coral.css").read_text("utf-8")
    script = "\n".join((ASSETS / name).read_text("utf-8") for name in _SCRIPTS)
    pages = jinja2.Environment(loader=jinja2.FileSystemLoader(ASSETS), autoescape=True)
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return pages.get_template("report.html.jinja").render(
        data=_Page(report).data(),
        summary="\n".join(summary_lines(report)),
        style=style,
        script=script,
        style_hash=_hash(style),
        script_hash=_hash(script),
        version=__version__,
    )


def _hash(source: str) -> str:
    """The page's policy allows its own style and script, by these hashes, and nothing else."""
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"


def _shared_folder(names: list[str]) -> str:
    """The folder that every name starts with, if it is long enough for tables to omit."""
    prefix = os.path.commonprefix([name.rstrip("/") for name in names])  # noqa: RUF071
    folder = prefix.rpartition("/")[0]
    return f"{folder}/" if len(folder) > _MAX_SHOWN_FOLDER else ""


def _number(shown: str) -> float | None:
    """A score as the terminal shows it. JavaScript would round some ties the other way."""
    return None if shown == "-" else float(shown)


def _counts(rows: Sequence[Row]) -> dict[str, object]:
    """How many results are behind the rows' mean."""
    return {
        "scored": sum(len(row.scores) - len(row.missing) for row in rows),
        "missing": sum(len(row.missing) for row in rows),
        "graded": sum(row.total for row in rows),
        "left_out": sum(row.counts.left_out for row in rows),
    }


class _Page:
    """The data that the page draws. It is ranked here, so that every report agrees."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._max_text = max(1000, _TEXT_BUDGET // max(len(report.results), 1))
        self._attachments = Attachments()
        self._order = {id(result): index for index, result in enumerate(report.results)}
        self._checks: dict[Check, int] = {}
        self._difficulties = difficulties(report.results)

    def data(self) -> dict[str, object]:
        report = self._report
        names = {r.task for r in report.results} | {entry["task"] for entry in report.audit}
        return {
            "title": visible(names.pop()) if len(names) == 1 else f"{len(names)} tasks",
            "status": report.exit_status,
            "tally": tally(report),
            "trends": count_trends(report.items, report.datasets),
            "started_at": report.started_at,
            "duration_s": report.duration_s,
            "notes": [(note.level, visible(note.text)) for note in notes(report)],
            "audit": [{**entry, "outcome": audit_outcome(entry)} for entry in report.audit],
            "datasets": datasets.page_data(report, self._max_text),
            "boards": [self._board(board) for board in leaderboards(report.items, report.missing)],
        }

    def _board(self, board: Board) -> dict[str, object]:
        results = [result for row in board.rows for result in row.results]
        worst = worst_of(results)
        self._checks = {}
        rows = [self._row(row) for row in board.rows]
        mean = stats.mean_or_none([score for row in board.rows for score in row.scores])
        return {
            "task": visible(board.example.task),
            "path": visible(board.example.task_path),
            "trends": count_trends(item for row in board.rows for item in row.items),
            "setting": visible(" · ".join([board.example.task_path, *board_setting(board)])),
            "folder": _shared_folder([visible(row.worst.submission) for row in board.rows]),
            "minimize": board.example.direction == "minimize",
            "has_cases": any(row.has_cases for row in board.rows),
            "loss_is_zero": any(row.loss_is_zero for row in board.rows),
            "ranks_by_passes": board.rows[0].loss_is_zero and can_be_passed(results),
            "mean": _number(show_score(mean, 6)),
            **_counts(board.rows),
            "tally": tally(Report(results, "", 0)),
            "worst": {"verdict": worst.verdict, "reason": worst.reason},
            "rows": rows,
            # Most results have the same checks, and a copy in each would double the page's size.
            "checks": list(map(vars, self._checks)),
        }

    def _row(self, row: Row) -> dict[str, object]:
        items = list(map(self._item, row.items))
        score = _number(row_score(row))
        data = {"rank": row.rank, "score": score, **_counts([row]), "items": items}
        if not row.has_cases:
            return data
        entries = stats.statistics_of(row.items, row.missing)
        rollup = None
        if is_pack(row.results):
            rollup = rollup_entry(row.results, row.missing, self._difficulties)
        return data | {
            "passed": row.passed,
            "tasks": row.tasks,
            "stats": entries[-1] if entries else None,
            "rollup": rollup,
        }

    def _item(self, item: Item) -> dict[str, object]:
        row = Row([item])
        return {
            "score": _number(row_score(row)),
            "margin": stats.margin(row.scores),
            **_counts([row]),
            "stats": stats.statistics_of([item])[0] if len(item) > 1 else None,
            "trend": trend_of(item),
            "change": change_text(item),
            "changes": [list(map(visible, change)) for change in changes_of(item)],
            "gist": visible(gist(row.worst)[:300]),
            "worst": item.index(row.worst),
            "results": list(map(self._result, item)),
        }

    def _result(self, result: Result) -> dict[str, object]:
        baseline = result.baseline
        data = result.to_dict() | {
            "order": self._order[id(result)],
            "submission": visible(result.submission),
            "case": result.case and visible(result.case),
            "score": _number(show_score(result.score)),
            "baseline": baseline and {name: baseline.get(name) for name in ("score", "change")},
            "checks": [self._checks.setdefault(c, len(self._checks)) for c in result.checks],
            "feedback": visible(cut(result.feedback, self._max_text)),
            "output": visible(cut(result.output, self._max_text)),
            "files": self._attachments.read(result.logs),
        }
        for name in ("id", "task", "task_path", "direction", "success", "workspace"):
            del data[name]
        return {name: value for name, value in data.items() if value not in (None, "", [], {})}
