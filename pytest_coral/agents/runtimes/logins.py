"""Lending the user's login to an agent without putting it at risk.

A refresh token can be exchanged only once. Claude Code would save the next one in the agent's
home, and Codex would fail to save it at all, so the user would be left with a spent token.
"""

from __future__ import annotations

import json
import re
from pathlib import Path

_REFRESH_TOKEN = re.compile("refresh_?token$", re.IGNORECASE)


def login_copy(name: str, login: Path) -> dict[str, str]:
    """The `Invocation.files` for a copy of a JSON login that works until it expires."""

    def without_refresh_tokens(fields: dict[str, object]) -> dict[str, object]:
        return {key: "" if _REFRESH_TOKEN.search(key) else value for key, value in fields.items()}

    try:
        copy = json.loads(login.read_bytes(), object_hook=without_refresh_tokens)
    except (OSError, ValueError):  # With no login, the program says what it needs.
        return {}
    return {name: json.dumps(copy)}
