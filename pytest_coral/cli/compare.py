"""Show what changed from report A to report B, item by item and check by check.

Results are matched and judged as a baseline's are. The exit status is 1 if an item regressed or
is missing from B, and 3 if one cannot be compared or has an error in B.

Example:
  coral compare main.json .coral/report.json --tolerance=1%
"""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pytest_coral.cli import _terminal
from pytest_coral.reports.tables import Table
from pytest_coral.reports.text import plain
from pytest_coral.results.baseline import Tolerance
from pytest_coral.results.differences import Difference, differences
from pytest_coral.results.grouping import group_by
from pytest_coral.results.items import Key, count, show_score
from pytest_coral.results.pass_rates import key_of
from pytest_coral.results.report import Report, strict_json
from pytest_coral.results.scoring import Counts

_MAX_ROWS = 40
_PROBLEMS = ("error", "incomparable", "regressed", "missing")
_WORST_FIRST = (*_PROBLEMS, "tolerated", "better", "new", "same")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="A", help="the earlier JSON report")
    parser.add_argument("new", type=Path, metavar="B", help="the later JSON report")
    parser.add_argument(
        "--tolerance", default="0", metavar="X", help="how much worse B may be: 0.01, or 2%%"
    )
    parser.add_argument("--json", action="store_true", help="print the differences as JSON")
    parser.add_argument("-v", "--verbose", action="store_true", help="show every row")


def run(args: argparse.Namespace) -> int:
    tolerance = Tolerance.parse(args.tolerance)
    old, new = Report.load(args.old), Report.load(args.new)
    found = differences(old, new, tolerance)
    if new.shard:  # The other shards have the rest.
        found = [difference for difference in found if difference.status != "missing"]
    statuses = Counter(difference.status for difference in found)
    cut_short = [path for path, side in ((args.old, old), (args.new, new)) if not side.complete]
    if args.json:
        data = {"schema": 1, "complete": not cut_short, "items": list(map(_as_data, found))}
        print(strict_json(data, indent=2))
    else:
        samples_files = set(map(key_of, new.datasets))
        _terminal.print_tables(_tables(found, samples_files, None if args.verbose else _MAX_ROWS))
        lines = [f"Warning: {text}" for text in dict.fromkeys(d.warning for d in found) if text]
        lines += [f"{path} is from a run that was cut short." for path in cut_short]
        lines.append(", ".join(f"{statuses[s]:,} {s}" for s in _WORST_FIRST if statuses[s]))
        print(plain("\n".join(lines)))
    if any(difference.errors for difference in found) or statuses["incomparable"] or cut_short:
        return 3
    return 1 if statuses["regressed"] or statuses["missing"] else 0


def _as_data(difference: Difference) -> dict[str, object]:
    data = {**difference.key._asdict(), **vars(difference)}
    del data["key"]
    for name in ("before_counts", "after_counts"):
        data[name] = data[name] and data[name]._asdict()
    return data | {"checks": [change._asdict() for change in difference.checks]}


def _tables(found: Sequence[Difference], samples_files: set[Key], limit: int | None) -> list[Table]:
    ordered = sorted(found, key=lambda d: (_WORST_FIRST.index(d.status), not d.checks))
    tasks = group_by(ordered, lambda d: f"{d.key.task} ({d.key.task_path})")
    tables = []
    for title, everything in tasks.items():
        shown = everything[:limit]
        left_out = count(len(everything) - len(shown), "more item")
        footer = [f"... and {left_out}; -v shows all."] if len(shown) < len(everything) else []
        tables.append(Table.of(title, list(map(_cells, shown)), footer))
        checks = [[_name(d), d.key.case or "", *change] for d in shown for change in d.checks]
        if checks:
            noun = "problem" if any(d.key in samples_files for d in shown) else "check"
            headings = ["submission", "case", noun, "in A", "in B"]
            tables.append(Table(f"{noun.capitalize()}s that changed", headings, checks))
    return tables


def _cells(difference: Difference) -> dict[str, str]:
    return {
        "submission": _name(difference),
        "case": difference.key.case or "",
        "A": _figure(difference.before, difference.before_counts),
        "B": _figure(difference.after, difference.after_counts),
        "change": f"{difference.change:+.4g}" if difference.change else "",
        "status": difference.status,
        "note": difference.text,
    }


def _figure(mean: float | None, counts: Counts | None) -> str:
    if counts is None or sum(counts) == 1:
        return show_score(mean)
    left_out = f", {counts.left_out} left out" if counts.left_out else ""
    return f"{show_score(mean)} ({counts.scored} of {sum(counts)} scored{left_out})"


def _name(difference: Difference) -> str:
    old, new = difference.old_submission, difference.key.submission
    return new if old in (None, new) else f"{old} -> {new}"
