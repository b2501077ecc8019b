"""List, show, restore or prune the results that earlier runs stored.

  coral history [list]         the newest results, or with --best the best
  coral history show N         all that is known of result N
  coral history restore N DIR  write the files of its submission into a new folder
  coral history prune          delete the results that meet the filters, with their files and logs

Example:
  coral history --task examples/erdos --best --limit 5
  coral history prune --before 30d --keep 100
"""

from __future__ import annotations

import argparse
import re
import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from pytest_coral.cli import _reading, _terminal
from pytest_coral.cli._folder import coral_dir
from pytest_coral.errors import UsageError
from pytest_coral.reports.notes import gist, outcome
from pytest_coral.reports.tables import Table
from pytest_coral.reports.terminal import details
from pytest_coral.reports.text import plain
from pytest_coral.results.history import FILE_NAME, History, Stored
from pytest_coral.results.items import count, short_digest, show_score
from pytest_coral.results.report import Report, strict_json
from pytest_coral.tasks.files import need_new_folder

_OPERANDS = {"list": [], "show": ["N"], "restore": ["N", "DIR"], "prune": []}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_FILTERS = ("task", "submission", "case", "verdict", "grader_version", "since", "before")
_USUAL_LIMIT = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", nargs="?", default="list", choices=_OPERANDS)
    add("operands", nargs="*", metavar="N [DIR]", help="a result's number, and a new folder")
    add("--dir", type=Path, help="the history's folder (default: coral_dir, else .coral)")
    add("--task", metavar="NAME", help="only this task, by name or path")
    add("--submission", metavar="GLOB", help="only submissions with such a name")
    add("--case", metavar="ID", help="only this task of a pack")
    add("--verdict", choices=("passed", "failed", "error"), help="only this verdict")
    add("--grader", dest="grader_version", metavar="DIGEST", help="only this grader version")
    add("--since", type=_moment, metavar="WHEN", help="an age, as 12h or 30d, or a date")
    add("--before", type=_moment, metavar="WHEN", help="likewise")
    add("--best", action="store_true", help="the best of each task and grader version first")
    add("--limit", type=_whole, metavar="N", help=f"list N (default: {_USUAL_LIMIT}); 0 for all")
    add("--keep", type=_whole, metavar="N", help="prune: spare each task's newest N; 0 for none")
    add("--dry-run", action="store_true", help="prune: only say what would be deleted")
    _reading.add_targets(parser)


def run(args: argparse.Namespace) -> int:
    if len(args.operands) != len(_OPERANDS[args.action]):
        raise UsageError(f"Write: coral history {' '.join([args.action, *_OPERANDS[args.action]])}")
    folder = coral_dir(args.dir)
    if not (folder / FILE_NAME).exists():
        raise UsageError(
            f"{folder / FILE_NAME}: there is no history. Grade something, or use --dir."
        )
    filters = {name: getattr(args, name) for name in _FILTERS if getattr(args, name) is not None}
    if args.task and Path(args.task).exists():
        filters["task"] = Path(args.task.removesuffix("task.yaml")).as_posix()
    with History(folder) as history:
        if args.action == "list":
            _list(history, filters, args)
        elif args.action == "prune":
            _prune(history, filters, args)
        elif args.action == "restore":
            _restore(history, _one(history, args.operands[0]), Path(args.operands[1]))
        elif args.json or args.html or args.markdown:
            _export([_one(history, args.operands[0])], history, args)
        else:
            print(details(_one(history, args.operands[0]).result))
    return 0


def _list(history: History, filters: dict[str, Any], args: argparse.Namespace) -> None:
    exporting = args.json or args.html or args.markdown
    usual = 0 if exporting else _USUAL_LIMIT
    limit = (usual if args.limit is None else args.limit) or None
    found = history.best(limit, **filters) if args.best else history.query(limit=limit, **filters)
    if exporting:
        _export(found, history, args)
    elif not found:
        print("No stored result matches.")
    else:
        headings = [
            "N",
            "started",
            "task",
            "grader",
            "submission",
            "case",
            "score",
            "verdict",
            "fault",
            "note",
        ]
        footer = ["--limit 0 lists them all."] if len(found) == limit else []
        _terminal.print_tables([Table("", headings, list(map(_cells, found)), footer)])


def _cells(stored: Stored) -> list[str]:
    number, result = stored
    return [
        str(number),
        (result.started_at or "")[:19].replace("T", " "),
        result.task,
        short_digest(result.grader_version)[:8],
        result.submission,
        result.case or "",
        show_score(result.score),
        outcome(result),
        result.fault if result.fault and result.verdict == "error" else "",
        gist(result),
    ]


def _export(found: Sequence[Stored], history: History, args: argparse.Namespace) -> None:
    """As a report, oldest first, so that its chart shows the score across runs."""
    ordered = found if args.best else sorted(found, key=lambda stored: stored.number)
    results = [history.with_logs(stored.result) for stored in ordered]
    started = min((r.started_at for r in results if r.started_at), default="1970-01-01T00:00:00Z")
    report = Report(results, started, sum(result.duration_s for result in results))
    _reading.targets(args).write(report)
    if args.json == _reading.STDOUT:
        data = report.to_dict()
        for stored, result in zip(ordered, data["results"], strict=True):
            result["number"] = stored.number
        print(strict_json(data, indent=2))
    else:
        print(f"Wrote a report of {count(len(results), 'result')}.")


def _one(history: History, word: str) -> Stored:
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
    print(plain(f"Wrote {stored.result.submission} to {target}, less any workspace.fixed files."))


def _prune(history: History, filters: dict[str, Any], args: argparse.Namespace) -> None:
    if args.best or args.limit is not None:
        raise UsageError("--best and --limit are for listing. To spare results, use --keep N.")
    if not filters and args.keep is None:
        raise UsageError("Say what to prune, as with --before 30d or --keep 100; --keep 0 is all.")
    seen: Counter[str] = Counter()
    doomed = []
    for stored in history.query(**filters):
        seen[stored.result.task] += 1
        if seen[stored.result.task] > (args.keep or 0):
            doomed.append(stored)
    if not args.dry_run:
        history.remove(doomed)
    print(f"{'Would delete' if args.dry_run else 'Deleted'} {count(len(doomed), 'result')}.")


def _moment(text: str) -> float:
    if age := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text.strip().lower()):
        return time.time() - float(age[1]) * _SECONDS[age[2]]
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError:
        message = f"{text!r} is not an age, such as 12h or 30d, or a date, such as 2026-01-31"
        raise argparse.ArgumentTypeError(message) from None


def _whole(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, 0 or more")
    return int(text)
