"""Anthropic's Claude Code."""

from __future__ import annotations

from pathlib import Path

from pytest_coral.agents.runtimes.protocol import Event, Invocation, Turn, json_object, text_at
from pytest_coral.data import dig

# Nobody is there to answer a prompt, and our sandbox already confines the agent.
_TOOLS = "Bash,Read,Edit,Write,Glob,Grep,WebFetch,WebSearch"
_FATAL = ("authentication_failed", "billing_error")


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
            credentials={".claude/.credentials.json": config / ".credentials.json"},
            endpoint=str(base_url or "https://api.anthropic.com"),
        )

    def read_line(self, line: str) -> Event:
        data = json_object(line)
        if data is None:
            return Event(line, fatal=line if "Please run /login" in line else None)
        if data.get("subtype") == "api_retry":
            text = f"The API answers {data.get('error_status')}: {data.get('error')}"
            # It retries a bad key for minutes, and only the first tries may renew a token.
            hopeless = data.get("error") in _FATAL and data.get("attempt") not in (1, 2)
            return Event(text, fatal=text if hopeless else None)
        text, blocks = "", dig(data, "message", "content")
        if data.get("type") == "assistant" and isinstance(blocks, list):
            text = "\n".join(filter(None, map(_describe, blocks)))
        error = data.get("error")
        fatal = (text or str(error)) if error in _FATAL else None
        return Event(text, text_at(data, "session_id") or None, fatal)


def _describe(block: object) -> str:
    if tool := text_at(block, "name"):
        subject = text_at(block, "input", "command") or text_at(block, "input", "file_path")
        return f"{tool}: {subject}" if subject else tool
    return text_at(block, "text")
