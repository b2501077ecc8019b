"""What the commands that grade share: their options, running the items, and the report."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Collection, Iterable
from contextlib import closing
from pathlib import Path

from pytest_coral.cli import _terminal
from pytest_coral.cli._folder import coral_dir
from pytest_coral.engine.output import Printers
from pytest_coral.engine.variables import core_count
from pytest_coral.errors import UsageError
from pytest_coral.executor import Executor
from pytest_coral.loading import find_tasks
from pytest_coral.options import OPTIONS
from pytest_coral.reports import github
from pytest_coral.reports.terminal import describe
from pytest_coral.reports.text import plain
from pytest_coral.results.items import worst_of
from pytest_coral.results.report import Report
from pytest_coral.session.plan import Item
from pytest_coral.session.progress import Progress
from pytest_coral.session.run import ItemResults, Session, kept_lines
from pytest_coral.session.settings import RunSettings, read_settings

_MAX_DESCRIBED = 10


def add_options(parser: argparse.ArgumentParser, without: Collection[str] = ()) -> None:
    """Add the options of the plugin, without the `coral-` prefix, except those named."""
    for option in OPTIONS:
        if option.name == "json":
            text = "print the JSON report; --json=FILE writes it there"
            parser.add_argument(
                "--json", dest=option.dest, metavar="FILE", nargs="?", const="-", help=text
            )
        elif option.name not in ("task", *without):
            parser.add_argument(f"--{option.name}", **option.keywords())
    add = parser.add_argument
    add("-n", dest="workers", metavar="N", default="1", help="grade N at once; auto: one a core")
    add("--timeout", type=float, metavar="SECONDS", help="a limit, if smaller than the task's")
    add("-s", dest="stream", action="store_true", help="show what is printed, as it comes")
    add("--pdb", action="store_true", help="stop in the failing check or evaluate()")
    add("-v", "--verbose", action="store_true", help="show set-up commands, every row and check")


def say(text: str) -> None:
    """Progress goes to stderr, so that stdout can hold the JSON report alone."""
    print(plain(text), file=sys.stderr, flush=True)


def settings_from(args: argparse.Namespace, **values: object) -> RunSettings:
    """`values` set options by name, over the command line's."""
    given = {option.name: getattr(args, option.dest, None) for option in OPTIONS} | values
    given["dir"] = coral_dir(args.coral_dir)
    if given["json"] == "-":
        given["json"] = None
    if args.workers != "auto" and not args.workers.isdecimal():
        raise UsageError(f"-n takes a number or `auto`, not {args.workers!r}.")
    workers = core_count() if args.workers == "auto" else max(1, int(args.workers))
    return read_settings(
        given,
        timeout=args.timeout,
        pdb=args.pdb,
        workers=1 if args.pdb else workers,
        printers=Printers(
            output=say if args.stream else None,
            progress=say,
            setup=say if args.verbose else None,
        ),
    )


def grade_tasks(paths: Iterable[str], args: argparse.Namespace, **values: object) -> int:
    """Grade the tasks at these paths, report, and return the exit status."""
    settings = settings_from(args, **values)
    with Session(settings, _executor(settings, args)) as session:
        session.plan(file for path in paths for file in find_tasks(Path(path)))
        return finish(run_items(session), session.settings, args)


def _executor(settings: RunSettings, args: argparse.Namespace) -> Executor:
    if (address := getattr(args, "ray", None)) is not None:
        from pytest_coral.remote.connect import ray_executor

        if settings.audit:
            raise UsageError("An audit runs on this machine. Leave out --ray.")
        workers = settings.workers if args.workers not in ("1", "auto") else None
        return ray_executor(address, workers, settings.options)
    if settings.workers > 1 and not settings.audit:  # an audit's probes work on the warm task
        from pytest_coral.remote.processes import ProcessExecutor

        return ProcessExecutor(settings.workers, settings.printers)
    return Executor(settings.workers, settings.printers)


def run_items(session: Session, run: Callable[[Item], ItemResults] | None = None) -> Report:
    """Run a session's share of the items. After Ctrl-C, the report holds what had ended."""
    session.check_outputs()
    session.mark_report_incomplete()
    items, done = session.shard_items(), dict[Item, ItemResults]()

    def work(item: Item) -> ItemResults:
        progress.start(item.id)
        try:
            return (run or session.run)(item)
        finally:
            progress.finish(item.id)

    with closing(Progress(say, len(items))) as progress:
        try:
            done.update(session.executor.map(work, items))  # this adds them one by one
        except KeyboardInterrupt:
            session.executor.cancel()
            session.settings.targets.write(session.report(done, items))
            raise
    return session.report(done, items)


def finish(report: Report, settings: RunSettings, args: argparse.Namespace) -> int:
    """Print the report, write its files, and return the exit status."""
    printing_json = args.coral_json == "-"
    stream = sys.stderr if printing_json else sys.stdout
    lines = []
    worst = [worst_of(item) for item in report.deciding_items]
    shown = [r for r in worst if r.verdict != "passed" or len(worst) == 1]
    for result in shown if args.verbose else shown[:_MAX_DESCRIBED]:
        lines += [describe(result), ""]
        if result.output.strip() and result.verdict != "passed" and not args.stream:
            lines[-1:] = ["Captured output:", plain(result.output.rstrip()), ""]
    lines += _terminal.summary(report, int(args.verbose), stream)
    lines += [*map(plain, kept_lines(report)), *github.publish(report)]
    try:
        settings.targets.write(report)
    finally:
        print("\n".join(lines), file=stream)
        if printing_json:
            sys.stdout.write(report.to_json())
    return report.exit_status
