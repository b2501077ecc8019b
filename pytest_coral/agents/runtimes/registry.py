"""Find a runtime by its name."""

from __future__ import annotations

from pytest_coral.agents.runtimes.claude_code import ClaudeCode
from pytest_coral.agents.runtimes.codex import Codex
from pytest_coral.agents.runtimes.command import Command
from pytest_coral.agents.runtimes.opencode import OpenCode
from pytest_coral.agents.runtimes.protocol import Runtime
from pytest_coral.errors import UsageError, nearest

BUILT_IN: tuple[Runtime, ...] = (ClaudeCode(), Codex(), OpenCode(), Command())


def find_runtime(name: str) -> Runtime:
    """One of ours, else one that an installed package adds."""
    known = {runtime.name: runtime for runtime in BUILT_IN}
    if name not in known:
        from pytest_coral.extensions import installed

        for added in installed().hook.pytest_coral_runtimes():
            known = {runtime.name: runtime for runtime in added} | known
    if name not in known:
        raise UsageError(
            f"there is no runtime {name!r}.{nearest(name, known)} The runtimes are"
            f" {', '.join(sorted(known))}. Any other program runs through `command`."
        )
    return known[name]
