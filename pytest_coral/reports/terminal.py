"""Reports for a terminal or a CI log: as readable for one result as for ten thousand."""

from __future__ import annotations

from pytest_coral.reports.notes import baseline_summary, change_text, label, notes, outcome, tally
from pytest_coral.reports.tables import NUMERIC, Table, tables
from pytest_coral.reports.text import clip, display_width, one_line, plain
from pytest_coral.results.changes import trend_of
from pytest_coral.results.items import show_score
from pytest_coral.results.model import Check, Result
from pytest_coral.results.report import Report

_MAX_ROWS = 20
_MIN_COLUMN_WIDTH = 16
_RED, _GREEN, _YELLOW, _BOLD, _DIM = "31", "32", "33", "1", "2"
_COLOURS = {
    **dict.fromkeys(("passed", "ok", "better"), _GREEN),
    **dict.fromkeys(("failed", "finding", "regressed", "problem"), _RED),
    **dict.fromkeys(("error", "warning", "incomparable"), _YELLOW),
}
_PROSE = {"note", "detail", "title", "last said"}
"""Columns that take whatever width is left."""


def summary_lines(
    report: Report, *, verbose: int = 0, width: int = 100, colour: bool = False
) -> list[str]:
    """The ranked tables and the notes. `verbose` adds every row, and each result's checks."""
    lines = []
    if summary := baseline_summary(report):
        lines += [_coloured(summary, _BOLD, colour), ""]
    if verbose > 0:
        for result in report.results:
            if result.checks:
                lines += [one_line(f"Checks of {label(result)} on {result.task}:")]
                lines += [*map(_check_line, result.checks), ""]
    for table in tables(report, None if verbose > 0 else _MAX_ROWS):
        lines += [*table_lines(table, width=width, colour=colour, wrap=verbose > 0), ""]
    for note in notes(report):
        code = _COLOURS.get(note.level)
        lines += [_coloured(line, code, colour) for line in _wrap(note.text, width)]
    status = {0: _GREEN, 1: _RED}.get(report.exit_status, _YELLOW)
    return [*lines, _coloured(tally(report), f"{_BOLD};{status}", colour)]


def table_lines(
    table: Table, *, width: int = 100, colour: bool = False, wrap: bool = False
) -> list[str]:
    """Lay a table out. Its last column is cut to the width, or with `wrap` continued below."""
    headings = table.headings
    grid = [[one_line(cell) for cell in row] for row in table.rows]
    sizes = [max(map(display_width, column)) for column in zip(headings, *grid, strict=True)]
    prose = bool(headings) and headings[-1] in _PROSE
    spare = width - sum(size + 2 for size in (sizes[:-1] if prose else sizes))
    if spare < 0 and "submission" in headings:
        place = headings.index("submission")
        sizes[place] = max(sizes[place] + spare, min(sizes[place], _MIN_COLUMN_WIDTH))
    if prose:
        room = spare - 2
        if room < min(sizes[-1], _MIN_COLUMN_WIDTH) and headings[-1] == "note" and not wrap:
            # Whole names matter more than the first words of a note.
            headings, grid, sizes = headings[:-1], [row[:-1] for row in grid], sizes[:-1]
            prose = False
        else:
            sizes[-1] = max(room, _MIN_COLUMN_WIDTH)

    def lay_out(row: list[str]) -> str:
        cells = []
        for heading, size, cell in zip(headings, sizes, row, strict=True):
            text = clip(cell, size, keep_end=heading == "submission")
            padding = " " * (size - display_width(text))
            if heading in ("verdict", "outcome", "status") and row is not headings:
                text = _coloured(text, _COLOURS.get(text.partition("/")[0]), colour)
            right = heading in NUMERIC or heading.startswith(("pass@", "pass^"))
            cells.append(padding + text if right else text + padding)
        return f"  {'  '.join(cells)}".rstrip()

    lines = [_coloured(one_line(table.title), _BOLD, colour)] if table.title else []
    lines.append(_coloured(lay_out(headings), _DIM, colour))
    for row, given in zip(grid, table.rows, strict=True):
        # What a probe found, or why it did not apply, is the point of its row: it is never cut.
        whole = wrap or (headings[-1] == "detail" and "ok" not in row)
        parts = [part for part in given[-1].splitlines() if part.strip()]
        if prose and whole and (len(parts) > 1 or display_width(row[-1]) > sizes[-1]):
            lines.append(lay_out([*row[:-1], ""]))
            lines += [line for part in parts for line in _wrap(part, width, " " * 6)]
        else:
            lines.append(lay_out(row))
    return lines + [line for text in table.footer for line in _wrap(text, width, "  ")]


def describe(result: Result) -> str:
    """Why a result did not pass, in full, for whoever must fix it."""
    score = "" if result.score is None else f", score {show_score(result.score)}"
    is_one_of_several = result.repeat > 1 or " repeats" in (result.gate or "")
    repeat = f" (repeat {result.repeat})" if is_one_of_several else ""
    lines = [f"{label(result)}{repeat}: {outcome(result)}{score}"]
    if result.gate and result.score is not None:
        lines.append(f"Gate: {result.gate}.")
    if result.score is None and trend_of([result]) == "worse":
        lines.append(f"Against the baseline: {change_text([result])}.")
    if result.feedback.strip():
        lines.append(result.feedback.rstrip())
    if result.logs:
        lines.append(f"Logs: {result.logs}")
    return plain("\n".join(lines))


def details(result: Result) -> str:
    """Everything that is known about one result."""
    facts = {
        "Task": f"{result.task} ({result.task_path})",
        "Fault": result.fault,
        "Started": result.started_at,
        "Took": f"{result.duration_s:.3g} s",
        "Submission": result.submission_digest,
        "Grader": result.grader_version,
        "Isolation": f"{result.isolation} ({result.sandbox or 'no sandbox'})",
        "Conditions": ", ".join(f"{name}={value}" for name, value in result.conditions.items()),
        "Scores": ", ".join(f"{name}={value}" for name, value in result.scores.items()),
    }
    lines = [describe(result), "", *(f"{name + ':':<12}{v}" for name, v in facts.items() if v)]
    lines += [f"Warning: {text}" for text in result.warnings]
    if result.checks:
        lines += ["", "Checks:", *map(_check_line, result.checks)]
    if result.output.strip():
        lines += ["", "Output:", result.output.rstrip()]
    return plain("\n".join(lines))


def _check_line(check: Check) -> str:
    marks = [name for name in ("mandatory", "hidden") if getattr(check, name)]
    if check.isolation == "shared":
        marks.append("shared")
    if check.weight != 1:
        marks.append(f"weight {check.weight:g}")
    if 0 < check.credit < 1:
        marks.append(f"credit {check.credit:.4g}")
    suffix = f" ({', '.join(marks)})" if marks else ""
    return f"  {check.outcome:<8}{one_line(check.name)}{suffix}"


def _wrap(text: str, width: int, indent: str = "") -> list[str]:
    """Wrapping can bring `::` to the start of a line, so each line is escaped afterwards."""
    text = one_line(text)
    if len(indent) + len(text) <= width:
        return [indent + text]
    import textwrap

    lines = textwrap.wrap(
        text,
        max(width, 40),
        initial_indent=indent,
        subsequent_indent=indent or "  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [plain(line) for line in lines]


def _coloured(text: str, code: str | None, colour: bool) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if colour and code else text
