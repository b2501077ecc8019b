"""One agent's process: start it, watch it, interrupt it when silent, restart it when it exits."""

from __future__ import annotations

import signal
import time
from collections.abc import Callable

from pytest_coral.agents.folders import AgentFolders
from pytest_coral.agents.instructions import prompt
from pytest_coral.agents.restarts import Backoff
from pytest_coral.agents.state import AgentState, RunState
from pytest_coral.agents.transcript import Transcript
from pytest_coral.engine.confine import Confined
from pytest_coral.errors import UnavailableError
from pytest_coral.sdk.coral.text import ending
from pytest_coral.sdk.coral.types import Attempt

GRACE_SECONDS = 3
"""How long an agent has to save its session after it is interrupted."""


class Agent:
    def __init__(
        self, folders: AgentFolders, run_state: RunState, announce: Callable[[str], None]
    ) -> None:
        self._folders, self._announce = folders, announce
        self._instructions = folders.prepare_copy(run_state)
        self._backoff = Backoff(folders.settings.restarts)
        self._process: tuple[Confined, Transcript] | None = None
        self._last_attempt: Attempt | None = None
        self.state = AgentState(folders.agent.id, folders.agent.runtime, folders.agent.model)
        for saved in run_state.agents:
            if (saved.id, saved.runtime) == (self.state.id, self.state.runtime):
                self.state.session, self.state.restarts = saved.session, saved.restarts
        self.notices: list[str] = []
        self.deadline = 0.0
        """When to start the process or, once it has been interrupted, when to kill it."""
        self.level: str | None = None
        self.failure = ""
        self._secrets: tuple[str, ...] = ()

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process[0].poll() is None

    def record_attempt(self, attempt: Attempt) -> None:
        self._last_attempt = attempt
        self._backoff.made_attempt()

    def poll(self, pending: Attempt | None) -> None:
        """Take the next step, if one is due. `pending` is its attempt that awaits a score."""
        now = time.monotonic()
        if self._process is None:
            if self.state.state != "failed" and now >= self.deadline:
                self._start(pending or self._last_attempt)
            return
        process, transcript = self._process
        if pending:
            transcript.last_output_at = now  # Waiting for a score is not a stall.
        timeout = self._folders.settings.stall_seconds
        if (status := process.poll()) is not None or transcript.fatal:
            self._exited(status or 0, transcript)
        elif self.state.state == "stalled":
            if now >= self.deadline:
                self._exited(-signal.SIGKILL, transcript)
        elif timeout and now - transcript.last_output_at > timeout:
            self._announce(f"{self.state.id} was silent for {timeout:g}s, and is interrupted.")
            self.notices.append(f"You were silent for {timeout:g} seconds, and were interrupted.")
            self.state.state, self.deadline = "stalled", now + GRACE_SECONDS
            self.interrupt()
        elif transcript.status == "rate_limited":
            self.state.state = "rate_limited"  # The program is retrying by itself.
        else:
            self.state.state = "evaluating" if pending else "working"

    def interrupt(self) -> None:
        if self._process:
            self._process[0].signal(signal.SIGINT)

    def end(self) -> None:
        """Kill the agent's process and every process that it started."""
        if self._process:
            (process, transcript), self._process = self._process, None
            process.stop()
            transcript.finish()
        if self.state.state != "failed":
            self.state.state = "stopped"

    def _start(self, last: Attempt | None) -> None:
        text = prompt(self._instructions, last, self.notices)
        launch = self._folders.launch(text, self.state.session)
        self._secrets = launch.secrets
        log = self._folders.run.log(self.state.id)
        transcript = Transcript(log, self._folders.runtime, launch.redact, self.state)
        try:
            process = self._folders.confine(launch, transcript.writer)
        finally:
            transcript.start()
        self._process, self.level, self.notices = (process, transcript), process.level, []
        if self.state.state not in ("waiting", "rate_limited"):
            self.state.restarts += 1
        self.state.state = "working"

    def _exited(self, status: int, transcript: Transcript) -> None:
        stalled, name = self.state.state == "stalled", self.state.id
        self.end()
        if transcript.fatal:
            self._fail_unless_login_changed(transcript.fatal)
            status = 0
        elif transcript.status == "rate_limited":
            self._wait_for_limit(transcript.retry_at)
            return
        expected = stalled or transcript.status == "finished"
        now, crashed = time.monotonic(), status != 0 and not expected
        self.state.state, wait = self._backoff.exited(clean=not crashed, now=now)
        self.deadline = now + wait
        if self._backoff.crashes_in_a_row > 1:
            self.state.session = None  # The saved conversation may be what makes it crash.
        ended = ending(status)
        if self.state.state == "failed":
            said = "".join(f"\n  {line}" for line in list(transcript.last_lines)) or " nothing."
            times = self._backoff.crashes_in_a_row
            self.failure = f"{name} {ended}, and has failed {times} times in a row. It said:{said}"
            self._announce(f"{name} keeps failing, and is not restarted. It last {ended}.")
        elif crashed:
            verb = "is paused for" if self.state.state == "paused" else "starts again in"
            self._announce(f"{name} {ended}, and {verb} {wait:g}s.")

    def _fail_unless_login_changed(self, message: str) -> None:
        """The user may have renewed the login since the agent was given its copy."""
        launch = self._folders.launch("", self.state.session)
        if set(launch.secrets) == set(self._secrets):
            self.state.state = "failed"
            raise UnavailableError(
                f"{self._folders.runtime.name} cannot work for {self.state.id}. It says:"
                f" {message}\n{launch.login_hint}. Then run `coral resume`."
            )

    def _wait_for_limit(self, retry_at: float | None) -> None:
        wait = self._backoff.rate_limited(retry_at and retry_at - time.time())
        self.state.state, self.deadline = "rate_limited", time.monotonic() + wait
        until = time.strftime("%H:%M:%S UTC", time.gmtime(time.time() + wait))
        self.state.activity = f"Waiting until {until}. {self.state.activity}"
        self._announce(f"{self.state.id} is rate limited. {self.state.activity}")
