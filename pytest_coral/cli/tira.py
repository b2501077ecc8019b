"""Check a TIRA dataset, or let an agent write software for its tasks and score that software.

Software that exists already is graded as any submission is: `coral grade TASK FOLDER`.

Example:
  coral tira check examples/tira_demo
  coral tira run examples/tira_demo
  coral tira run examples/tira_demo --agent Agents.md --runtime claude_code --model sonnet
"""

from __future__ import annotations

import argparse
import math
import shlex
from dataclasses import replace
from pathlib import Path

from pytest_coral.agents.runtimes.registry import find_runtime
from pytest_coral.cli._grading import add_options, finish, run_items, say, settings_from
from pytest_coral.cli._parsers import add_command
from pytest_coral.errors import InvalidTaskError, NoScoreError, UsageError
from pytest_coral.formats.tira import validity
from pytest_coral.formats.tira.agent import TiraAgent
from pytest_coral.formats.tira.card import read_card
from pytest_coral.formats.tira.format import BACKENDS, TiraFormat
from pytest_coral.formats.tira.leaks import find_leaks
from pytest_coral.loading import find_tasks
from pytest_coral.session.plan import Item
from pytest_coral.session.run import ItemResults, Session
from pytest_coral.tasks.files import read_text
from pytest_coral.tasks.submissions import Submission

_NOT_HERE = ("submission", "audit", "check", "tune", "resume", "repeat", "k")


def configure(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    jobs = {
        "check": (_check, "validate cards, splits and formats, find leaks and score the baseline"),
        "run": (_run, "let an agent work on each task, and score the software that it leaves"),
    }
    for name, (job, summary) in jobs.items():
        command = add_command(commands, name, summary, f"coral tira {name} mydataset")
        command.add_argument("dataset", type=Path, help="a task's folder, or a folder of tasks")
        command.add_argument("--backend", choices=BACKENDS, help="auto: containers, if Docker runs")
        if name == "run":
            _add_agent_options(command)
        add_options(command, without=_NOT_HERE)
        command.set_defaults(job=job)


def _add_agent_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the agent").add_argument
    add("--agent", type=Path, metavar="FILE", help="its instructions (default: DATASET/Agents.md)")
    add("--runtime", default="command", help="claude_code, codex, opencode or command (default)")
    add("--command", help="what `command` runs (default: python and the agent.py beside FILE)")
    add("--model", help="the model's name")
    add("--endpoint", metavar="URL", help="the model's base URL (default: the runtime's own)")
    add("--env", action="append", default=[], metavar="NAME", help="a variable to pass on")
    add("--time-limit", type=float, default=3600, metavar="SECONDS", help="a task; default: 3600")
    add("--name", help="the submission's name in reports (default: FILE)")


def run(args: argparse.Namespace) -> int:
    if not args.dataset.exists():
        raise UsageError(f"The dataset {args.dataset} does not exist. Name its folder.")
    found = find_tasks(args.dataset, required=False)
    if not (cards := [file for file in found if TiraFormat().claims(file)]):
        raise UsageError(
            f"No README.md in or under {args.dataset} starts with a card that has `tira_configs`."
            " `coral init NAME --template tira` makes one."
        )
    chosen = [f"backend={args.backend}"] if args.backend else []
    with Session(settings_from(args, arg=[*(args.coral_arg or ()), *chosen])) as session:
        session.plan(cards)
        status: int = args.job(session, args)
    return status


def _check(session: Session, args: argparse.Namespace) -> int:
    leaks: list[str] = []
    problems: dict[Path, NoScoreError] = {}
    for file in dict.fromkeys(item.file for item in session.items if item.task):
        card = read_card(file)
        leaks += [f"{file.parent}: {leak}" for leak in find_leaks(card)]
        try:
            validity.validate(card)
            if not card.baseline.folder:
                notes = ["The task is valid. Its baseline is not local, so it was not run."]
                for note in notes + validity.upload_warnings(card, None):
                    say(f"{file.parent}: {note}")
        except NoScoreError as error:
            problems[file] = error
    items = [replace(item, problem=problems.get(item.file, item.problem)) for item in session.items]
    session.set_items([item for item in items if item.problem or (item.task and item.task.seed)])

    def check(item: Item) -> ItemResults:
        if problem := session.refusal(item):
            return session.fail(item, problem)
        pipeline = session.pipeline(item)
        outcome = pipeline.run(item.submission, case=item.case)
        output = Path(outcome.logs, "output") if outcome.logs else None
        more = validity.upload_warnings(read_card(item.file), output)
        return ItemResults(pipeline.conclude([replace(outcome, warnings=outcome.warnings + more)]))

    report = run_items(session, check)
    return finish(replace(report, problems=[*report.problems, *leaks]), session.settings, args)


def _run(session: Session, args: argparse.Namespace) -> int:
    from pytest_coral.formats.tira.phases import Phases

    folder = args.dataset if args.dataset.is_dir() else args.dataset.parent
    file = args.agent or folder / "Agents.md"
    if not args.agent and not file.is_file():
        raise UsageError(f"There is no Agents.md in {folder}. Name the file with --agent.")
    phases = Phases(session, _agent(file, args), say)
    submission = Submission(args.name or str(file), "folder", None)
    session.set_items([replace(item, submission=submission) for item in session.items])
    return finish(run_items(session, phases.run), session.settings, args)


def _agent(file: Path, args: argparse.Namespace) -> TiraAgent:
    if not 0 < args.time_limit < math.inf:
        raise UsageError(f"--time-limit takes seconds, more than 0, not {args.time_limit}.")
    runtime = find_runtime(args.runtime)
    try:
        instructions, command = read_text(file, 2**20), shlex.split(args.command or "")
    except (InvalidTaskError, ValueError) as error:
        raise UsageError(f"--agent or --command cannot be read: {error}") from None
    if command and runtime.name != "command":
        raise UsageError("--command goes with `--runtime command`. Leave one of them out.")
    if runtime.name == "command" and not command:
        if not (script := file.with_name("agent.py")).is_file():
            raise UsageError(
                f"There is no scripted agent at {script}. Choose --runtime claude_code, codex or"
                " opencode, or name a program with --command."
            )
        say(f"The agent is the script {script}; --runtime chooses a real one.")
        command = ["python3", str(script.absolute())]
    return TiraAgent(
        instructions=instructions,
        runtime=runtime,
        time_limit=args.time_limit,
        model=args.model,
        endpoint=args.endpoint,
        command=command,
        env=tuple(args.env),
    )
