"""OpenAI's Codex."""

from __future__ import annotations

import json
import re
from pathlib import Path

from pytest_coral.agents.runtimes.logins import login_copy
from pytest_coral.agents.runtimes.protocol import Event, Invocation, Turn, json_object, text_at

# `codex exec --json` gives only the text of an error. An exceeded quota is a billing problem.
_FATAL = re.compile(
    "401 Unauthorized|Missing environment variable|token could not be refreshed|Quota exceeded"
)
_LIMIT = re.compile("429 Too Many Requests|hit your usage limit|rate limit", re.IGNORECASE)
_LOGIN_HINT = (
    "Check OPENAI_API_KEY and its billing, or start `codex` yourself to log in or to renew your"
    " login, which an agent cannot do"
)


class Codex:
    name = "codex"
    instructions_file = "AGENTS.md"

    def invocation(self, turn: Turn) -> Invocation:
        # Its own sandbox cannot start inside ours, and would keep `coral eval` from committing.
        argv = ["codex", "exec", *(["resume"] if turn.session else []), "--json"]
        argv += ["--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"]
        if turn.model:
            argv += ["--model", turn.model]
        base_url = turn.options.get("base_url") or turn.environ.get("OPENAI_BASE_URL")
        if base_url:
            url = json.dumps(str(base_url))
            provider = f'{{name="coral", base_url={url}, env_key="OPENAI_API_KEY"}}'
            argv += ["-c", f"model_providers.coral={provider}", "-c", 'model_provider="coral"']
        config = turn.user_folder("CODEX_HOME", ".codex")
        key = turn.environ.get("CODEX_API_KEY") or turn.environ.get("OPENAI_API_KEY")
        logged_in = (config / "auth.json").is_file()
        return Invocation(
            argv=[*argv, "--", *([turn.session] if turn.session else []), turn.prompt],
            install_hint="Install it with `npm install -g @openai/codex`.",
            inherit=("OPENAI_*", "CODEX_API_KEY"),
            # `codex exec` takes a key only from its own variable.
            env={"CODEX_API_KEY": key} if key and not logged_in else {},
            read=(Path("/etc/codex"),),  # An administrator's rules still apply.
            settings={".codex/config.toml": config / "config.toml"},
            files=login_copy(".codex/auth.json", config / "auth.json"),
            login_hint=_LOGIN_HINT,
            endpoint=str(base_url or _default_endpoint(config / "auth.json")),
        )

    def read_line(self, line: str) -> Event:
        data = json_object(line)
        if data is None:
            if line.startswith("Reading additional input"):
                return Event()
            return Event(line, fatal=line if "Not logged in" in line else None)
        if problem := text_at(data, "error", "message") or text_at(data, "message"):
            if _FATAL.search(problem) and "Reconnecting" not in problem:
                return Event(problem, fatal=problem)
            return Event(problem, status="rate_limited" if _LIMIT.search(problem) else "working")
        if data.get("type") == "item.started":
            return Event(text_at(data, "item", "command"), status="working")
        text, session = text_at(data, "item", "text"), text_at(data, "thread_id") or None
        return Event(text, session, status="working" if text else None)


def _default_endpoint(login: Path) -> str:
    """A ChatGPT login is served from another host than an API key is."""
    saved = json_object(login.read_text(errors="replace")) if login.is_file() else None
    if saved and saved.get("tokens"):
        return "https://chatgpt.com/backend-api/codex"
    return "https://api.openai.com/v1"
