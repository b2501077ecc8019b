"""What a supervisor in the foreground shows: a line an event, and in a terminal a live table."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from pytest_coral.agents.run import Run
from pytest_coral.agents.state import RunState
from pytest_coral.agents.views import attempt_line, status_lines, summarize
from pytest_coral.reports.text import plain
from pytest_coral.sdk.coral.types import Attempt

_STYLES = {"improved": "green", "crashed": "red", "timeout": "red"}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A run outlives whoever was reading its output."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class TerminalDisplay:
    """A terminal that has been closed fails every write, and the run must still end in order."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._console = _Console(soft_wrap=True)
        self._live = Live(console=self._console, auto_refresh=False, transient=True)

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self._live.stop()

    def announce(self, text: str) -> None:
        self._print(Text(plain(text)))

    def graded(self, attempt: Attempt) -> None:
        self._print(Text(attempt_line(attempt), _STYLES.get(attempt.status, "")))

    def refresh(self, state: RunState, attempts: list[Attempt]) -> None:
        if self._live.is_started:
            heading, *rest = status_lines(
                summarize(self._run, state, attempts), self._console.width
            )
            text = Text.assemble("\n", (heading, "bold"), "\n", "\n".join(rest), no_wrap=True)
            with suppress(OSError):
                self._live.update(text, refresh=True)

    def _print(self, text: Text) -> None:
        with suppress(OSError):
            self._console.print(text)
