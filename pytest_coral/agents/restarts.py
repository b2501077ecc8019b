"""How long an agent that has exited waits before it is started again, and when to give up."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

_FIRST_WAIT = 0.5
_MAX_WAIT = 60.0
_MAX_BURSTS = 3
_FIRST_LIMIT_WAIT = 5.0
_MAX_LIMIT_WAIT = 300.0
_MAX_RESET_WAIT = 3600.0
"""A limit can be lifted before the time that the provider gave, so ask again every hour."""


@dataclass(frozen=True)
class RestartRules:
    """`burst` crashes within `window` seconds pause an agent for `pause` seconds."""

    burst: int = 3
    window: float = 30
    pause: float = 300


@dataclass
class Backoff:
    """One agent's exits since it last made an attempt."""

    rules: RestartRules
    has_attempts: bool = False
    exits: int = 0
    crashes: list[float] = field(default_factory=list)
    crashes_in_a_row: int = 0
    limit_wait: float = 0

    def made_attempt(self) -> None:
        """Crashes still count towards a pause, so an agent cannot crash in a tight loop."""
        self.has_attempts, self.exits, self.crashes_in_a_row = True, 0, 0
        self.limit_wait = 0

    def rate_limited(self, reset_in: float | None) -> float:
        """The seconds to wait for a provider's limit, which it says will end in `reset_in`."""
        self.limit_wait = min(2 * self.limit_wait or _FIRST_LIMIT_WAIT, _MAX_LIMIT_WAIT)
        return max(self.limit_wait, min(reset_in or 0, _MAX_RESET_WAIT))

    def exited(
        self, *, clean: bool, now: float
    ) -> tuple[Literal["restarting", "paused", "failed"], float]:
        """The agent's next state, and the seconds until it starts again."""
        self.exits, self.limit_wait = self.exits + 1, 0
        self.crashes_in_a_row = 0 if clean else self.crashes_in_a_row + 1
        # An agent that has never made an attempt is set up wrongly, which waiting will not fix.
        bursts = _MAX_BURSTS if self.has_attempts else 1
        if self.crashes_in_a_row >= self.rules.burst * bursts:
            return "failed", 0
        if not clean:
            self.crashes = [at for at in self.crashes if now - at <= self.rules.window] + [now]
            if len(self.crashes) >= self.rules.burst:
                self.crashes = []
                return "paused", self.rules.pause
        return "restarting", min(_FIRST_WAIT * 2 ** min(self.exits - 1, 16), _MAX_WAIT)
