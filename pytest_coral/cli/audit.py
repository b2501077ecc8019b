"""Look for holes in a task's grader: grade its known cases, and try submissions that cheat.

Each finding says how to fix the grader, and names a saved submission that shows it. The exit
status is 1 if there is a finding, and 3 if the task is broken or this machine cannot run it.

Example:
  coral audit mytask --approve
"""

from __future__ import annotations

import argparse
from contextlib import suppress
from pathlib import Path

from pytest_coral.audit import lock
from pytest_coral.cli._grading import add_options, finish, run_items, say, settings_from
from pytest_coral.errors import InvalidTaskError, UsageError
from pytest_coral.loading import find_tasks
from pytest_coral.results.grouping import group_by
from pytest_coral.results.items import short_digest
from pytest_coral.session.plan import Item
from pytest_coral.session.run import ItemResults, Session
from pytest_coral.tasks.names import display_path, task_argument
from pytest_coral.tasks.version import GraderVersion, grader_version

_NOT_FOR_AUDITS = {"submission", "min-score", "max-score", "baseline", "tolerance", "repeat"}
_NOT_FOR_AUDITS |= {"k", "resume", "keep", "check", "audit"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "task", help="a task's folder or file, a problems file, or a folder of tasks"
    )
    parser.add_argument(
        "--approve", action="store_true", help="if the audit is clean, write grader.lock"
    )
    add_options(parser, without=_NOT_FOR_AUDITS)


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args, audit=True, locked=args.coral_locked and not args.approve)
    if args.approve and settings.shard:
        raise UsageError("--approve needs the whole audit. Leave out --shard.")
    done: dict[Item, ItemResults] = {}
    with Session(settings) as session:
        session.plan(find_tasks(Path(args.task)))
        versions = _versions(session.items) if args.approve else {}
        report = run_items(session, lambda item: done.setdefault(item, session.run(item)))
    status = finish(report, settings, args)
    if not args.approve:
        return status
    for file, items in group_by(session.items, lambda item: item.file).items():
        entries = [done[item].audit or {"verdict": "error"} for item in items]
        task, why = items[0].task, lock.objection(entries)
        if task and file in versions and not why:
            path = display_path(lock.approve(task, versions[file]))
            say(f"Approved version {short_digest(versions[file].digest)} in {path}. Commit it.")
        else:
            why = why or "its files cannot be read"
            say(f"Not approved: {task_argument(str(file))}, since {why}.")
            status = status or 3
    return status


def _versions(items: list[Item]) -> dict[Path, GraderVersion]:
    """Taken before the audit, so that an edit made during it is never approved."""
    versions = {}
    for item in items:
        with suppress(InvalidTaskError):  # The audit hits the same error, and reports it.
            if item.task:
                versions[item.file] = grader_version(item.task)
    return versions
