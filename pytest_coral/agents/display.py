"""What a supervisor in the foreground shows: a line per event and, in a terminal, a table."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from pytest_coral.agents.attempts import SHORT_HASH
from pytest_coral.agents.run import AgentRun
from pytest_coral.agents.state import RunState
from pytest_coral.agents.views import show_status, status_lines
from pytest_coral.reports.text import clip, one_line, plain
from pytest_coral.results.items import show_score
from pytest_coral.sdk.coral.types import Attempt

_STYLES = {"improved": "green", "crashed": "red", "timeout": "red"}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Keep the run going when the program that reads its output exits."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class TerminalDisplay:
    """A terminal that has been closed fails every write, and the run must still end in order."""

    def __init__(self, run: AgentRun) -> None:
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

    def announce(self, text: str, style: str = "") -> None:
        with suppress(OSError):
            self._console.print(Text(plain(text), style))

    def graded(self, attempt: Attempt) -> None:
        result = (
            f"{attempt.commit_hash[:SHORT_HASH]} {show_score(attempt.score)} {show_status(attempt)}"
        )
        line = f"{attempt.agent_id} {result}: {clip(attempt.title, 100)}"
        self.announce(one_line(line), _STYLES.get(attempt.status, ""))

    def refresh(self, state: RunState, attempts: list[Attempt]) -> None:
        if self._live.is_started:
            heading, *rest = status_lines(self._run, state, attempts, self._console.width)
            text = Text.assemble("\n", (heading, "bold"), "\n", "\n".join(rest), no_wrap=True)
            with suppress(OSError):
                self._live.update(text, refresh=True)
