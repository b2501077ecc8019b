"""List, show, restore or prune the results that earlier runs stored.

  coral history [list]         the newest results, or with --best the best
  coral history show N         everything about result N
  coral history restore N DIR  write the files of its submission into a new folder
  coral history prune          delete the results that match the filters, with their files and logs

Example:
  coral history --task examples/erdos --best --limit 5
  coral history prune --before 30d --keep 100
"""

from __future__ import annotations

import argparse
import re
import time
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from pytest_coral.cli import _output, _terminal
from pytest_coral.cli._folder import coral_dir
from pytest_coral.errors import UsageError
from pytest_coral.reports.notes import gist, outcome
from pytest_coral.reports.tables import Table
from pytest_coral.reports.terminal import details
from pytest_coral.reports.text import plain
from pytest_coral.results.grouping import group_by
from pytest_coral.results.history import FILE_NAME, FILTERS, History, Stored
from pytest_coral.results.items import count, short_digest, show_score
from pytest_coral.results.report import Report, strict_json
from pytest_coral.tasks.files import need_new_folder

_OPERANDS = {"list": [], "show": ["N"], "restore": ["N", "DIR"], "prune": []}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DEFAULT_LIMIT = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", nargs="?", default="list", choices=_OPERANDS)
    add("operands", nargs="*", metavar="N [DIR]", help="a result's number, and a new folder")
    add("--dir", type=Path, help="the history's folder (default: coral_dir, else .coral)")
    add("--task", metavar="NAME", help="only this task, by name or path")
    add("--submission", metavar="GLOB", help="only submissions whose name matches")
    add("--case", metavar="ID", help="only this case, such as a task of a pack")
    add("--verdict", choices=("passed", "failed", "error"), help="only this verdict")
    add("--grader", dest="grader_version", metavar="DIGEST", help="only this grader version")
    add("--since", type=_timestamp, metavar="WHEN", help="an age, as 12h or 30d, or a date")
    add("--before", type=_timestamp, metavar="WHEN", help="an age or a date, as for --since")
    add("--best", action="store_true", help="the best of each task and grader version first")
    add(
        "--limit",
        type=_count,
        metavar="N",
        help=f"list N (default: {_DEFAULT_LIMIT}); 0 for all",
    )
    add(
        "--keep",
        type=_count,
        metavar="N",
        help="prune: keep each task's newest N; 0 for none",
    )
    add("--dry-run", action="store_true", help="prune: only say what would be deleted")
    _output.add_targets(parser)


def run(args: argparse.Namespace) -> int:
    if len(args.operands) != len(_OPERANDS[args.action]):
        raise UsageError(f"Write: coral history {' '.join([args.action, *_OPERANDS[args.action]])}")
    folder = coral_dir(args.dir)
    if not (file := folder / FILE_NAME).exists():
        raise UsageError(f"{file}: there is no history. Grade something, or use --dir.")
    filters = {k: v for k, v in vars(args).items() if k in FILTERS and v is not None}
    if args.task and Path(args.task).exists():
        filters["task"] = Path(args.task.removesuffix("task.yaml")).as_posix()
    with History(folder) as history:
        if args.action == "list":
            _list(history, filters, args)
        elif args.action == "prune":
            _prune(history, filters, args)
        elif args.action == "restore":
            _restore(history, _by_number(history, args.operands[0]), Path(args.operands[1]))
        elif args.json or args.html or args.markdown:
            _export([_by_number(history, args.operands[0])], history, args)
        else:
            print(details(_by_number(history, args.operands[0]).result))
    return 0


def _list(history: History, filters: dict[str, str | float], args: argparse.Namespace) -> None:
    exporting = args.json or args.html or args.markdown
    limit = args.limit or None
    if args.limit is None and not exporting:
        limit = _DEFAULT_LIMIT
    found = history.best(limit, **filters) if args.best else history.query(limit, **filters)
    if exporting:
        _export(found, history, args)
    elif not found:
        print("No stored result matches.")
    else:
        footer = ["--limit 0 lists them all."] if len(found) == limit else []
        _terminal.print_tables([Table.of("", list(map(_cells, found)), footer)])


def _cells(stored: Stored) -> dict[str, str]:
    number, result = stored
    return {
        "N": str(number),
        "started": (result.started_at or "")[:19].replace("T", " "),
        "task": result.task,
        "grader": short_digest(result.grader_version)[:8],
        "submission": result.submission,
        "case": result.case or "",
        "score": show_score(result.score),
        "verdict": outcome(result),
        "fault": str(result.fault) if result.verdict == "error" else "",
        "note": gist(result),
    }


def _export(found: Sequence[Stored], history: History, args: argparse.Namespace) -> None:
    """As a report, oldest first, so that its chart shows the score across runs."""
    ordered = found if args.best else sorted(found, key=lambda stored: stored.number)
    results = [history.with_logs(stored.result) for stored in ordered]
    started = min((r.started_at for r in results if r.started_at), default="1970-01-01T00:00:00Z")
    report = Report(results, started, sum(result.duration_s for result in results))
    _output.targets(args).write(report)
    if args.json == _output.STDOUT:
        data = report.to_dict()
        for stored, result in zip(ordered, data["results"], strict=True):
            result["number"] = stored.number
        print(strict_json(data, indent=2))
    else:
        print(f"Wrote a report of {count(len(results), 'result')}.")


def _by_number(history: History, word: str) -> Stored:
    found = history.query(number=int(word)) if re.fullmatch(r"[0-9]{1,18}", word) else []
    if not found:
        raise UsageError(f"There is no result {word}. `coral history` lists their numbers.")
    return found[0]


def _restore(history: History, stored: Stored, target: Path) -> None:
    try:
        need_new_folder(target)
        if stored.result.submission_digest is None:
            raise UsageError(f"Result {stored.number} has no files: its submission was never read.")
        history.restore(stored.result.submission_digest, target, None)
    except OSError as error:
        raise UsageError(f"{target}: this cannot be written ({error.strerror}).") from None
    print(plain(f"Wrote {stored.result.submission} to {target}, except workspace.fixed files."))


def _prune(history: History, filters: dict[str, str | float], args: argparse.Namespace) -> None:
    if args.best or args.limit is not None:
        raise UsageError("--best and --limit are for listing. To keep some results, use --keep N.")
    if not filters and args.keep is None:
        raise UsageError("Say what to prune, as with --before 30d or --keep 100; --keep 0 is all.")
    by_task = group_by(history.query(None, **filters), lambda stored: stored.result.task)
    selected = [stored for newest_first in by_task.values() for stored in newest_first[args.keep :]]
    if not args.dry_run:
        history.remove(selected)
    print(f"{'Would delete' if args.dry_run else 'Deleted'} {count(len(selected), 'result')}.")


def _timestamp(text: str) -> float:
    if age := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text.strip().lower()):
        return time.time() - float(age[1]) * _SECONDS[age[2]]
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError:
        message = f"{text!r} is not an age, such as 12h or 30d, or a date, such as 2026-01-31"
        raise argparse.ArgumentTypeError(message) from None


def _count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, 0 or more")
    return int(text)
