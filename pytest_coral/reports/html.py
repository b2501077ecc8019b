"""The report as one HTML file that needs no network. The page is drawn by the files in assets/."""

from __future__ import annotations

import base64
import hashlib
from pathlib import Path
from typing import Any

import jinja2

from pytest_coral import __version__
from pytest_coral.reports.attachments import Attachments
from pytest_coral.reports.notes import gist, notes, tally
from pytest_coral.reports.tables import board_setting
from pytest_coral.reports.terminal import summary_lines
from pytest_coral.reports.text import visible
from pytest_coral.results import stats
from pytest_coral.results.items import Item, Key, worst_of
from pytest_coral.results.model import Result
from pytest_coral.results.ranking import Board, Row, leaderboards
from pytest_coral.results.report import Report, audit_outcome
from pytest_coral.results.rollup import difficulties, entry_of
from pytest_coral.results.scoring import Counts, counted_scores
from pytest_coral.sdk.coral.text import cut

ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("dom.js", "table.js", "chart.js", "detail.js", "pack.js", "board.js", "report.js")
_LONGEST_FOLDER = 12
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
    """The start of every name, which tables leave out where it would crowd out the rest."""
    folder = names[0].rstrip("/").rpartition("/")[0]
    while folder and not all(name.rstrip("/").startswith(f"{folder}/") for name in names):
        folder = folder.rpartition("/")[0]
    return f"{folder}/" if len(folder) > _LONGEST_FOLDER else ""


class _Page:
    """The data that the page draws. It is ranked here, so that every report agrees."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._longest = max(1000, _TEXT_BUDGET // max(len(report.results), 1))
        self._attachments = Attachments()
        self._places = {id(result): place for place, result in enumerate(report.results)}
        self._difficulties = difficulties(report.results)

    def data(self) -> dict[str, Any]:
        report = self._report
        names = {r.task for r in report.results} | {entry["task"] for entry in report.audit}
        return {
            "title": visible(names.pop()) if len(names) == 1 else f"{len(names)} tasks",
            "status": report.exit_status,
            "tally": tally(report),
            "started_at": report.started_at,
            "duration_s": report.duration_s,
            "notes": [(note.level, visible(note.text)) for note in notes(report)],
            "audit": [{**entry, "outcome": audit_outcome(entry)} for entry in report.audit],
            "boards": [self._board(board) for board in leaderboards(report.items, report.missing)],
        }

    def _board(self, board: Board) -> dict[str, Any]:
        results = [result for row in board.rows for result in row.results]
        scores, worst = [score for row in board.rows for score in row.scores], worst_of(results)
        missing = sum(len(row.missing) for row in board.rows)
        return {
            "task": visible(board.sample.task),
            "setting": visible(" · ".join([board.sample.task_path, *board_setting(board)])),
            "folder": _shared_folder([visible(row.worst.submission) for row in board.rows]),
            "minimize": board.sample.direction == "minimize",
            "pack": any(row.is_pack for row in board.rows),
            "mean": stats.mean(scores) if scores else None,
            "scored": len(scores) - missing,
            "missing": missing,
            "graded": sum(row.total for row in board.rows),
            "left_out": Counts.of(results).left_out,
            "tally": tally(Report(results, "", 0)),
            "worst": {"verdict": worst.verdict, "reason": worst.reason},
            "rows": [self._row(row) for row in board.rows],
        }

    def _row(self, row: Row) -> dict[str, Any]:
        entries = {
            Key(*(entry[name] for name in Key._fields)): entry
            for entry in stats.statistics_of(row.items, row.missing)
        }
        items = [self._item(item, entries.get(Key.of(item[0]))) for item in row.items]
        data: dict[str, Any] = {
            "rank": row.rank,
            "score": row.score,
            "scored": len(row.scores) - len(row.missing),
            "missing": len(row.missing),
            "graded": row.total,
            "left_out": row.counts.left_out,
            "items": items,
        }
        if row.is_pack:
            data |= {
                "passed": row.passed,
                "tasks": row.tasks,
                "stats": entries.get(Key.of(row.worst)._replace(case=None)),
                "rollup": entry_of(row.results, row.missing, self._difficulties),
            }
        return data

    def _item(self, item: Item, entry: dict[str, Any] | None) -> dict[str, Any]:
        scores, worst = counted_scores(item), worst_of(item)
        return {
            "score": stats.mean(scores) if scores else None,
            "margin": stats.margin(scores),
            "scored": len(scores),
            "graded": len(item),
            "left_out": Counts.of(item).left_out,
            "stats": entry,
            "gist": visible(gist(worst)[:300]),
            "worst": item.index(worst),
            "results": [self._result(result) for result in item],
        }

    def _result(self, result: Result) -> dict[str, Any]:
        data = result.to_dict() | {
            "place": self._places[id(result)],
            "submission": visible(result.submission),
            "feedback": visible(cut(result.feedback, self._longest)),
            "output": visible(cut(result.output, self._longest)),
            "files": self._attachments.read(result.logs),
        }
        for name in ("id", "task", "task_path", "direction", "success", "workspace"):
            del data[name]
        return {name: value for name, value in data.items() if value not in (None, "", [], {})}
