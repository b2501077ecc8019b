"""The report as GitHub-flavoured Markdown, in which all text from a grading stays text."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pytest_coral.reports.notes import baseline_summary, label, notes, outcome, tally
from pytest_coral.reports.tables import NUMERIC, Table, tables
from pytest_coral.reports.terminal import describe
from pytest_coral.reports.text import clip, one_line
from pytest_coral.results.items import count, failures_of
from pytest_coral.results.report import Report
from pytest_coral.sdk.coral.text import cut

_MAX_ROWS = 100
_MAX_FAILURES = 30
_MAX_FEEDBACK_LENGTH = 6000
_HEADLINES = {0: "✅ Passed", 1: "❌ Failed", 3: "⚠️ Error"}
_MARKS = {"passed": "✅", "ok": "✅", "failed": "❌", "finding": "❌", "error": "⚠️"}
_TRUNCATED = "*The rest did not fit. The JSON report has everything.*\n"
# Besides Markdown's own syntax: `$` starts maths, `@` a mention, and `:` or `www.` a link or emoji.
_SPECIAL = re.compile(r"[\\`*\[\]<>|~&$@#!]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=]")


def render(report: Report, max_bytes: int | None = None) -> str:
    """The whole report, or as many of its parts as fit: a part is never cut in two."""
    parts: list[str] = []
    size = len(_TRUNCATED)
    for part in _parts(report):
        size += len(part.encode()) + 2
        if max_bytes is not None and size > max_bytes:
            return "".join([*parts, _TRUNCATED]) if max_bytes >= len(_TRUNCATED) else ""
        parts.append(f"{part}\n\n")
    return "".join(parts).removesuffix("\n")


def _parts(report: Report) -> Iterator[str]:
    yield f"## {_HEADLINES[report.exit_status]}: {tally(report)}"
    if summary := baseline_summary(report):
        yield f"**{summary}**"
    for note in notes(report):
        text = _escape(note.text)
        yield f"> **{text}**" if note.level == "problem" else f"> {text}"
    yield from map(_table, tables(report, _MAX_ROWS))
    failures = failures_of(report.deciding_items)
    if failures:
        yield "### What did not pass"
    for result in failures[:_MAX_FAILURES]:
        title = _escape(f"{label(result)} on {result.task}")
        yield f"**{title}**: {outcome(result)}\n\n{_fence(describe(result))}"
    if len(failures) > _MAX_FAILURES:
        yield f"... and {count(len(failures) - _MAX_FAILURES, 'more item')}, in the JSON report."


def _table(table: Table) -> str:
    rules = ["--:" if heading in NUMERIC else ":--" for heading in table.headings]
    rows = [list(map(_cell, table.headings, row)) for row in table.rows]
    lines = [f"| {' | '.join(row)} |" for row in (table.headings, rules, *rows)]
    return "\n\n".join(
        [f"### {_escape(table.title)}", "\n".join(lines), *map(_escape, table.footer)]
    )


def _cell(heading: str, text: str) -> str:
    if heading in NUMERIC:
        return text if re.fullmatch(r"[-+.\w ,]*", text) else _escape(text)
    mark = _MARKS.get(text.partition("/")[0]) if heading in ("verdict", "outcome") else None
    text = _escape(clip(text, 1000 if heading == "detail" else 200))
    return f"{mark} {text}" if mark else text


def _escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", one_line(text))


def _fence(text: str) -> str:
    text = cut(text, _MAX_FEEDBACK_LENGTH)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
