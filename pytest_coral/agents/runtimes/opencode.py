"""OpenCode, whose models are named `provider/model`."""

from __future__ import annotations

import json
from pathlib import Path

from pytest_coral.agents.runtimes.protocol import Event, Invocation, Turn, json_object, text_at
from pytest_coral.data import dig

_ENDPOINTS = {
    "anthropic": "https://api.anthropic.com/v1",
    "openai": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
}


class OpenCode:
    name = "opencode"
    instructions_file = "AGENTS.md"

    def invocation(self, turn: Turn) -> Invocation:
        argv = ["opencode", "run", "--format", "json", "--auto"]
        if turn.model:
            argv += ["--model", turn.model]
        if turn.session:
            argv += ["--session", turn.session]
        provider = (turn.model or "").partition("/")[0]
        env = {"OPENCODE_DISABLE_AUTOUPDATE": "1"}
        if base_url := turn.options.get("base_url"):
            override = {"provider": {provider: {"options": {"baseURL": base_url}}}}
            env["OPENCODE_CONFIG_CONTENT"] = json.dumps(override)
        config = turn.user_folder("XDG_CONFIG_HOME", ".config") / "opencode"
        data = turn.user_folder("XDG_DATA_HOME", ".local/share") / "opencode"
        return Invocation(
            argv=[*argv, "--", turn.prompt],
            install_hint="Install it with `npm install -g opencode-ai`.",
            inherit=("OPENCODE_*", f"{provider.upper().replace('-', '_')}_API_KEY"),
            env=env,
            read=(Path("/etc/opencode"),),  # An administrator's rules still apply.
            settings={
                f".config/opencode/{name}": config / name
                for name in ("opencode.json", "opencode.jsonc")
            },
            credentials={".local/share/opencode/auth.json": data / "auth.json"},
            endpoint=str(base_url) if base_url else _ENDPOINTS.get(provider),
        )

    def read_line(self, line: str) -> Event:
        data = json_object(line)
        if data is None:
            return Event(line)
        session = text_at(data, "sessionID") or None
        if kind := text_at(data, "error", "name"):
            problem = text_at(data, "error", "data", "message") or kind
            code = dig(data, "error", "data", "statusCode")
            if kind == "ProviderAuthError" or code == 401:
                return Event(problem, session, fatal=problem)
            return Event(problem, session, status="rate_limited" if code == 429 else "working")
        if tool := text_at(data, "part", "tool"):
            return Event(
                f"{tool}: {text_at(data, 'part', 'state', 'title')}", session, status="working"
            )
        return Event(text_at(data, "part", "text"), session)
