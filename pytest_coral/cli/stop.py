"""Stop a run, and wait until its agents have ended. `coral resume` continues from there.

Example:
  coral stop
"""

from __future__ import annotations

import argparse
import os
import signal
import time
from contextlib import suppress

from pytest_coral.cli._runs import add_run_options, chosen_run, refuse_agents
from pytest_coral.errors import UnavailableError

_TIMEOUT = 60

configure = add_run_options


def run(args: argparse.Namespace) -> int:
    refuse_agents()
    chosen = chosen_run(args)
    if not chosen.is_supervised():
        print(f"Run {chosen.id} is not running: it is {chosen.state().state}.")
        return 0
    deadline, pid = time.monotonic() + _TIMEOUT, None
    while chosen.is_supervised():
        if pid is None and (pid := chosen.supervisor_pid()):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
        if time.monotonic() > deadline:
            raise UnavailableError(
                f"the supervisor, process {pid}, has not stopped in {_TIMEOUT}s. It is"
                " safe to kill: its agents end with it, and no attempt is lost."
            )
        time.sleep(0.05)
    print(f"Run {chosen.id} is stopped.")
    return 0
