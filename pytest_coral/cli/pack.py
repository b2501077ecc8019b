"""Generate or check a task pack, or grade runs that another harness recorded.

Live agents are graded as any submission is: `coral grade PACK agent.py`.

Example:
  coral pack generate mypack --tasks 90 --seed 7
  coral pack check mypack
  coral pack grade mypack runs.jsonl
"""

from __future__ import annotations

import argparse
import json
import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_coral.cli import _grading
from pytest_coral.cli._parsers import add_command
from pytest_coral.errors import UsageError
from pytest_coral.reports.text import plain
from pytest_coral.results.items import Key, Missing, missing_problems

if TYPE_CHECKING:
    from pytest_coral.formats.packs.model import Pack


def configure(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, job: str, example: str) -> argparse.ArgumentParser:
        return add_command(commands, name, job, f"coral pack {name} {example}")

    generate = add("generate", "write a new gated release pack", "mypack --tasks 90 --seed 7")
    generate.add_argument("out", metavar="OUT", type=Path, help="a new or empty folder")
    generate.add_argument("--tasks", metavar="N", type=int, default=63, help="default: 63")
    generate.add_argument("--seed", metavar="S", type=int, default=0, help="default: 0")
    generate.set_defaults(job=_generate)

    check = add("check", "validate a pack, and look for ways to pass without the work", "mypack")
    check.add_argument("pack", metavar="PACK", type=Path, help="its folder or task.yaml")
    check.add_argument("--json", metavar="FILE", nargs="?", const="-", help="print or write JSON")
    check.set_defaults(job=_check)

    grade = add("grade", "replay and grade recorded runs", "mypack runs.jsonl --html runs.html")
    grade.add_argument("pack", metavar="PACK", type=Path, help="its folder or task.yaml")
    grade.add_argument("runs", metavar="RUNS", type=Path, nargs="+", help="JSONL files of runs")
    _grading.add_options(
        grade, ("submission", "arg", "tune", "with", "repeat", "check", "audit", "k")
    )
    grade.set_defaults(job=_grade)


def run(args: argparse.Namespace) -> int:
    status: int = args.job(args)
    return status


def _generate(args: argparse.Namespace) -> int:
    from pytest_coral.formats.packs.gated_release.generate import generate

    if args.tasks < 1:
        raise UsageError(f"--tasks must be at least 1, but it is {args.tasks}.")
    try:
        generate(args.out, args.tasks, args.seed)
    except OSError as error:
        raise UsageError(
            f"Cannot write {args.out}: {error.strerror}. Name another folder."
        ) from None
    out = shlex.quote(str(args.out))
    print(f"Wrote {args.tasks} generated tasks to {out}. Next:")
    print(f"  coral grade {out} {out}/agents/careful.py {out}/agents/hasty.py")
    return 0


def _check(args: argparse.Namespace) -> int:
    from pytest_coral.formats.packs.check import review
    from pytest_coral.formats.packs.load import open_pack
    from pytest_coral.tasks.files import write_atomic

    found = review(open_pack(args.pack))
    as_json = json.dumps(found.to_dict(), indent=2)
    print(as_json if args.json == "-" else plain("\n".join(found.lines())))
    if args.json not in (None, "-"):
        try:
            write_atomic(Path(args.json), as_json + "\n")
        except OSError as error:
            raise UsageError(f"Cannot write {args.json}: {error.strerror}.") from None
    return int(found.findings > 0)


def _grade(args: argparse.Namespace) -> int:
    from pytest_coral.formats.packs.load import open_pack
    from pytest_coral.formats.packs.recorded import read_runs
    from pytest_coral.formats.packs.replay import Replay
    from pytest_coral.session.run import Session

    settings = _grading.settings_from(args)
    pack = open_pack(args.pack)
    runs = [run for path in args.runs for run in read_runs(path, pack)]
    file = args.pack / "task.yaml" if args.pack.is_dir() else args.pack
    with tempfile.TemporaryDirectory(prefix="coral-runs-") as scratch, Session(settings) as session:
        replay = Replay(session, file, runs, Path(scratch))
        report = _grading.run_items(session, replay.grade)
        missing = _missing(pack, [item.key for item in session.items])
        problems = [*report.problems, *missing_problems(missing)]
        return _grading.finish(replace(report, missing=missing, problems=problems), settings, args)


def _missing(pack: Pack, recorded: Sequence[Key]) -> list[Missing]:
    """Each agent's tasks that have no run. A line that names no task of the pack makes no agent."""
    agents = dict.fromkeys(key.without_case() for key in recorded if key.case in pack.tasks)
    have_runs = set(recorded)
    return [
        Missing(agent.task, agent.task_path, case, agent.submission, task.difficulty)
        for agent in agents
        for case, task in pack.tasks.items()
        if agent._replace(case=case) not in have_runs
    ]
