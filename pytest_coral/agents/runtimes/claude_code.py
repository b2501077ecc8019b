"""Anthropic's Claude Code."""

from __future__ import annotations

from pathlib import Path

from pytest_coral.agents.runtimes.logins import login_copy
from pytest_coral.agents.runtimes.protocol import Event, Invocation, Turn, json_object, text_at
from pytest_coral.data import dig

# Nobody is there to answer a prompt, and our sandbox already confines the agent.
_TOOLS = "Bash,Read,Edit,Write,Glob,Grep,WebFetch,WebSearch"
_FATAL = ("authentication_failed", "billing_error")
_LOGIN_HINT = (
    "Set ANTHROPIC_API_KEY, or start `claude` yourself to log in or to renew your login, which an"
    " agent cannot do. For a long run, put a token from `claude setup-token` in"
    " CLAUDE_CODE_OAUTH_TOKEN"
)


class ClaudeCode:
    name = "claude_code"
    instructions_file = "CLAUDE.md"

    def invocation(self, turn: Turn) -> Invocation:
        argv = ["claude", "-p", "--output-format", "stream-json", "--verbose"]
        if mode := turn.options.get("permission_mode"):
            argv += ["--permission-mode", str(mode)]
        else:
            argv += ["--permission-mode", "acceptEdits", "--allowedTools", _TOOLS]
        if turn.model:
            argv += ["--model", turn.model]
        if turn.max_turns:
            argv += ["--max-turns", str(turn.max_turns)]
        if turn.session:
            argv += ["--resume", turn.session]
        config = turn.user_folder("CLAUDE_CONFIG_DIR", ".claude")
        base_url = turn.options.get("base_url") or turn.environ.get("ANTHROPIC_BASE_URL")
        return Invocation(
            argv=[*argv, "--", turn.prompt],
            install_hint="Install it with `npm install -g @anthropic-ai/claude-code`.",
            inherit=(
                "ANTHROPIC_*",
                "CLAUDE_CODE_OAUTH_TOKEN",
                "CLAUDE_CODE_USE_*",
                "CLAUDE_CODE_DISABLE_*",
                "CLAUDE_CODE_MAX_*",
                "DISABLE_*",
            ),
            env={
                "DISABLE_AUTOUPDATER": "1",
                # `coral eval` waits for its grading, which may outlast the default two minutes.
                "BASH_DEFAULT_TIMEOUT_MS": str(24 * 3600 * 1000),
                **({"ANTHROPIC_BASE_URL": str(base_url)} if base_url else {}),
            },
            read=(Path("/etc/claude-code"),),  # An administrator's rules still apply.
            settings={
                ".claude/settings.json": config / "settings.json",
                ".claude.json": turn.user_folder("CLAUDE_CONFIG_DIR", "") / ".claude.json",
            },
            files=login_copy(".claude/.credentials.json", config / ".credentials.json"),
            login_hint=_LOGIN_HINT,
            endpoint=str(base_url or "https://api.anthropic.com"),
        )

    def read_line(self, line: str) -> Event:
        data = json_object(line)
        if data is None:
            return Event(line, fatal=line if "Please run /login" in line else None)
        session, kind = text_at(data, "session_id") or None, data.get("type")
        if data.get("subtype") == "error_max_turns":
            return Event("Reached agents.max_turns.", session, status="finished")
        if kind == "rate_limit_event" and dig(data, "rate_limit_info", "status") == "rejected":
            reset = dig(data, "rate_limit_info", "resetsAt")
            retry_at = reset if isinstance(reset, int | float) else None
            return Event("", session, status="rate_limited", retry_at=retry_at)
        error, blocks = data.get("error"), dig(data, "message", "content")
        text, is_fatal = "", error in _FATAL
        if data.get("subtype") == "api_retry":
            text = f"The API answers {data.get('error_status')}: {error}"
            # It retries a bad key for minutes. The first two tries may yet succeed.
            is_fatal = is_fatal and data.get("attempt") not in (1, 2)
        elif kind == "assistant" and isinstance(blocks, list):
            text = "\n".join(filter(None, map(_describe, blocks)))
        if is_fatal:
            return Event(text, session, fatal=text or str(error))
        if error == "rate_limit" or data.get("api_error_status") == 429:
            return Event(text, session, status="rate_limited")
        return Event(text, session, status="working" if text else None)


def _describe(block: object) -> str:
    if tool := text_at(block, "name"):
        subject = text_at(block, "input", "command") or text_at(block, "input", "file_path")
        return f"{tool}: {subject}" if subject else tool
    return text_at(block, "text")
