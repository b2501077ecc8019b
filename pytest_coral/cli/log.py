"""List a run's attempts, best first. Those in tune mode or with no score come last.

Example:
  coral log -n 5 --agent agent-2
"""

from __future__ import annotations

import argparse
import json

from pytest_coral.agents.attempts import SHORT_HASH, comparable, is_real, ranked
from pytest_coral.agents.views import show_status
from pytest_coral.cli import _terminal
from pytest_coral.cli._runs import add_run_options, chosen_run
from pytest_coral.errors import UsageError
from pytest_coral.reports.tables import Table
from pytest_coral.reports.terminal import table_lines
from pytest_coral.results.items import show_score
from pytest_coral.sdk.coral.types import Attempt

_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-n", type=int, help=f"how many (default: {_SHOWN}; all with --json)")
    parser.add_argument("--recent", action="store_true", help="newest first")
    parser.add_argument("--agent", help="only this agent's")
    parser.add_argument("--search", metavar="TEXT", help="only with this in the title or feedback")
    parser.add_argument("--json", action="store_true", help="print a list of attempts")
    add_run_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.n is not None and args.n < 1:
        raise UsageError(f"-n must be 1 or more, not {args.n}.")
    chosen = chosen_run(args)
    state, attempts = chosen.state(), chosen.attempts.all()
    agents = {agent.id for agent in state.agents} | {attempt.agent_id for attempt in attempts}
    if args.agent and args.agent not in agents:
        raise UsageError(
            f"the run has no agent {args.agent!r}. It has {', '.join(sorted(agents))}."
        )
    wanted = (args.search or "").casefold()
    ordered = attempts[::-1] if args.recent else ranked(attempts, state.direction)
    found = [
        attempt
        for attempt in ordered
        if args.agent in (None, attempt.agent_id)
        and wanted in f"{attempt.title}\n{attempt.feedback}".casefold()
    ]
    if args.json:
        print(json.dumps([attempt.to_dict() for attempt in found[: args.n]], indent=2))
    elif found:
        shown = found[: args.n or _SHOWN]
        print(*table_lines(_table(shown, attempts), width=_terminal.width()), sep="\n")
        if len(found) > len(shown):
            print(f"{len(shown)} of {len(found)} attempts; -n shows more.")
    else:
        print("No attempt matches." if attempts else "There are no attempts yet.")
    return 0


def _table(shown: list[Attempt], attempts: list[Attempt]) -> Table:
    current = {attempt.commit_hash for attempt in comparable(attempts)}
    rows = []
    for attempt in shown:
        commit, status = attempt.commit_hash, show_status(attempt)
        if attempt.score is not None and is_real(attempt) and commit not in current:
            status += " (earlier grader)"
        score = show_score(attempt.score)
        rows.append([commit[:SHORT_HASH], score, status, attempt.agent_id, attempt.title])
    return Table("", ["commit", "score", "status", "agent", "title"], rows)
