"""Grade a task's stored submissions under today's grader, and show which scores and ranks moved.

The history and the last report are left as they are. The exit status is 3 if a submission could
not be graded, and otherwise 0.

Example:
  coral regrade mytask -n auto
"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pytest_coral.audit import lock
from pytest_coral.audit.regrade import Move, regrade, stored_results
from pytest_coral.cli import _terminal
from pytest_coral.cli._grading import add_options, settings_from
from pytest_coral.errors import UsageError
from pytest_coral.executor import Executor
from pytest_coral.loading import find_task, load_task
from pytest_coral.options import OPTIONS
from pytest_coral.pipeline import Pipeline
from pytest_coral.reports.notes import gist
from pytest_coral.reports.tables import Table
from pytest_coral.reports.text import plain
from pytest_coral.results.history import FILE_NAME, History
from pytest_coral.results.items import count, sandbox_change, short_digest, show_score, tier_of
from pytest_coral.results.model import Result
from pytest_coral.results.report import strict_json
from pytest_coral.tasks.files import write_atomic

_OPTIONS = {"arg", "tune", "with", "sandbox", "locked", "dir", "json"}
_MAX_ROWS = 40


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", help="a task's folder, or its task.yaml")
    parser.add_argument(
        "--from",
        dest="version",
        metavar="VERSION",
        help="compare with what this grader version gave (default: each one's latest result)",
    )
    add_options(parser, without={option.name for option in OPTIONS} - _OPTIONS)


def run(args: argparse.Namespace) -> int:
    settings, file = settings_from(args), find_task(Path(args.task))
    task, folder = load_task(file), settings.options.coral_dir
    if settings.locked:
        lock.verify(task)
    if args.coral_json not in (None, "-"):
        settings.targets.check()
    nothing = f"{folder} holds no such results of {task.name}. `coral grade` stores them."
    if not (folder / FILE_NAME).exists():
        raise UsageError(nothing)
    with tempfile.TemporaryDirectory(prefix="coral-logs-") as logs, History(folder) as history:
        options = replace(settings.options, coral_dir=Path(logs), hide=(folder,))
        with Executor(settings.workers, settings.printers) as executor:
            pipeline = Pipeline(task, executor, options, file=file)
            if not (olds := stored_results(history, pipeline, args.version)):
                raise UsageError(nothing)
            moves = regrade(history, pipeline, olds)
    moves.sort(key=lambda move: (move.new.case or "", move.new_rank is None, move.new_rank or 0))
    data = {"schema": 1, "task": task.name, "items": [move.to_dict() for move in moves]}
    if args.coral_json == "-":
        print(strict_json(data, indent=2))
    else:
        _show(moves, args.verbose)
        if args.coral_json:
            write_atomic(Path(args.coral_json), strict_json(data, indent=2) + "\n")
    return 3 if any(move.new.verdict == "error" for move in moves) else 0


def _show(moves: Sequence[Move], everything: bool) -> None:
    moved = [move for move in moves if move.has_moved]
    shown = moves if everything or len(moves) <= _MAX_ROWS else moved[:_MAX_ROWS]
    left_out = f"... and {count(len(moves) - len(shown), 'more submission')}; -v shows all."
    today = moves[0].new
    title = f"{today.task}, under grader {short_digest(today.grader_version)}"
    footer = [left_out] if len(shown) < len(moves) else []
    _terminal.print_tables([Table.of(title, list(map(_cells, shown)), footer)])
    versions = list(dict.fromkeys(short_digest(move.old.grader_version) for move in moves))
    if len(versions) > 1:
        print(
            f"The old scores come from {len(versions)} grader versions ({', '.join(versions)}), "
            "so their ranks mix them. --from picks one."
        )
    for warning in dict.fromkeys(sandbox_change(move.old, move.new) for move in moves):
        if warning:
            print(plain(f"Warning: {warning}"))
    scores = sum(move.old.score != move.new.score for move in moves)
    ranks = sum(move.old_rank != move.new_rank for move in moves)
    total = count(len(moves), "stored submission")
    print(f"Of {total}, {count(scores, 'score')} and {count(ranks, 'rank')} moved.")


def _cells(move: Move) -> dict[str, str]:
    old, new = move.old, move.new
    change = new.score - old.score if old.score is not None and new.score is not None else 0
    ranks = dict.fromkeys(str(rank or "-") for rank in (move.old_rank, move.new_rank))
    notes = [f"{old.verdict} -> {new.verdict}"] if old.verdict != new.verdict else []
    if notes and old.gate != new.gate and old.score is not None and old.score == new.score:
        notes.append("another gate")
    before, now = ({**side.conditions.get("args", {}), "tier": None} for side in (old, new))
    if before != now:
        notes.append("other arguments")
    if tiers := [str(tier) for tier in map(tier_of, (old, new)) if tier is not None]:
        notes.append(f"tier {' -> '.join(dict.fromkeys(tiers))}")
    if new.score is None:
        notes.append(gist(new))
    return {
        "submission": f"{old.submission} ({short_digest(old.submission_digest)[:6]})",
        "case": old.case or "",
        "was": _score(old),
        "now": _score(new),
        "change": f"{change:+.4g}" if change else "",
        "rank": " -> ".join(ranks),
        "note": "; ".join(notes),
    }


def _score(result: Result) -> str:
    if result.score is None:
        return result.reason or result.verdict
    return show_score(result.score)
