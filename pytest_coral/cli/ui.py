"""Serve a run's dashboard until you press Ctrl-C. It is read-only, and updates while the run lasts.

Example:
  coral ui --port 9000 --no-open
"""

from __future__ import annotations

import argparse
import signal
from contextlib import suppress

from pytest_coral.cli._runs import add_run_options, chosen_run, refuse_agents


def add_dashboard_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=int, help="the dashboard's port (default: 8420, or any if that is taken)"
    )
    parser.add_argument("--host", default="127.0.0.1", help="its address (default: 127.0.0.1)")
    parser.add_argument("--no-open", action="store_true", help="do not open a browser")


def configure(parser: argparse.ArgumentParser) -> None:
    add_dashboard_options(parser)
    add_run_options(parser)


def run(args: argparse.Namespace) -> int:
    from pytest_coral.agents.dashboard.server import serving

    refuse_agents()
    chosen = chosen_run(args)
    with serving(chosen, args.host, args.port, browse=not args.no_open) as url:
        print(f"Dashboard: {url}", flush=True)
        with suppress(KeyboardInterrupt):
            while True:
                signal.pause()
    return 0
