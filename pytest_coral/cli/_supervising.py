"""What `coral start` and `coral resume` share: supervising, here or in a detached process."""

from __future__ import annotations

import argparse
import subprocess
import sys
import time
from contextlib import ExitStack

from pytest_coral.agents.creation import StartOptions
from pytest_coral.agents.run import AgentRun
from pytest_coral.agents.settings import AgentRunSettings
from pytest_coral.agents.views import status_lines
from pytest_coral.cli import _terminal
from pytest_coral.cli.ui import add_dashboard_options
from pytest_coral.errors import UnavailableError
from pytest_coral.reports.text import plain
from pytest_coral.tasks.model import Task


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help="override a dotted key of task.yaml"
    )
    parser.add_argument("--detach", action="store_true", help="run in the background")
    parser.add_argument("--ui", action="store_true", help="serve the dashboard during the run")
    add_dashboard_options(parser)


def supervise(
    run: AgentRun,
    start: StartOptions,
    task: Task,
    settings: AgentRunSettings,
    args: argparse.Namespace,
) -> int:
    if settings.unused:
        keys = plain(", ".join(settings.unused))
        print(f"warning: these keys are accepted, and change nothing: {keys}", file=sys.stderr)
    if args.detach:
        return _detach(run, args)
    from pytest_coral.agents.display import TerminalDisplay
    from pytest_coral.agents.supervisor import Supervisor

    with run.lock(), TerminalDisplay(run) as display, ExitStack() as stack:
        start.save(run)
        display.announce(f"Run {run.id} of {task.name}, in {run.root}")
        supervisor = Supervisor(run, start, task, settings, display)
        if args.ui or settings.ui:
            from pytest_coral.agents.dashboard.server import serving

            server = serving(run, args.host, args.port, browse=not args.no_open, linger=True)
            url = stack.enter_context(server)
            supervisor.state.dashboard = url
            display.announce(f"Dashboard: {url}")
        supervisor.supervise(args.instruction)
    print("", *status_lines(run, supervisor.state, run.attempts.all(), _terminal.width()), sep="\n")
    return 0


def _detach(run: AgentRun, args: argparse.Namespace) -> int:
    """Have `coral resume` take the run over, and wait only until it has."""
    words = ["resume", f"--run={run.root}", f"--host={args.host}", "--no-open"]
    if args.ui:
        words.append("--ui")
    for option, value in (("--port", args.port), ("--instruction", args.instruction)):
        if value is not None:
            words.append(f"{option}={value}")
    log = run.private / "supervisor.log"
    with open(log, "wb") as output:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "pytest_coral", *words, *args.overrides],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    while process.poll() is None and (state := run.state()).pid != process.pid:
        time.sleep(0.02)
    if process.returncode:
        raise UnavailableError(f"the supervisor did not start:\n{log.read_text().strip()}")
    print(f"Run {run.id} continues in the background, in {run.root}")
    if process.returncode is None and state.dashboard:
        print(f"Dashboard: {state.dashboard}")
    print(f"`coral status` shows it, `coral stop` ends it, and its output is in {log}")
    return 0
