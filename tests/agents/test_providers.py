"""Limits and logins, with a stand-in for Claude Code that prints the lines of the real program."""

import json
import os
import sys
import textwrap
import time

import pytest

from pytest_coral.agents.runtimes.registry import find_runtime
from tests.project import eventually

STAND_IN = """
import json, os, subprocess, sys, time
from pathlib import Path

login = Path.home() / ".claude/.credentials.json"

def say(text, **more):
    message = {"content": [{"type": "text", "text": text}]}
    print(json.dumps({"type": "assistant", "message": message, **more}), flush=True)
"""


@pytest.fixture
def start(project, runs):
    def start(script, *, wait=True, **settings):
        text = f"#!{sys.executable}\n{STAND_IN}{textwrap.dedent(script)}"
        project.write("bin/claude", text).chmod(0o755)
        stop = {"max_real_attempts": 1}
        runs.configure(runtime="claude_code", restart_burst_threshold=1, stop=stop, **settings)
        return runs.start_bare(wait=wait, PATH=f"{project.root / 'bin'}{os.pathsep}{os.defpath}")

    return start


def test_a_usage_limit_is_a_wait_until_its_reset(project, runs, start):
    reset = int(time.time()) + 1800
    script = f"""
    info = {{"status": "rejected", "resetsAt": {reset}}}
    print(json.dumps({{"type": "rate_limit_event", "rate_limit_info": info}}))
    say("You've hit your 5-hour limit", error="rate_limit")
    sys.exit("a warning as it exits")
    """
    start(script, wait=False)
    assert eventually(lambda: "Waiting until" in runs.agent()["activity"])
    [agent] = json.loads(project.coral("status", "--json").stdout)["agents"]
    assert (agent["state"], agent["restarts"]) == ("rate_limited", 0)
    clocks = [time.strftime("%H:%M:%S", time.gmtime(reset + late)) for late in (-1, 0, 1)]
    assert agent["activity"].split()[2] in clocks


def test_no_restart_is_counted_after_a_429_and_a_later_crash_is_still_a_crash(runs, start):
    script = """
    say("API Error: Request rejected (429)", error="rate_limit")
    if Path("limited").exists():
        say("The limit is over.")
    Path("limited").touch()
    sys.exit(1)
    """
    done = start(script)
    assert done.status == 3
    assert done.stdout.count("agent-1 is rate limited") == 1
    assert "The limit is over." in done.stderr
    assert runs.agent()["restarts"] == 0


def test_max_turns_is_no_crash(runs, start):
    script = """
    if "--resume" in sys.argv:
        subprocess.run(["coral", "eval", "--again", "-m", "the seed"])
    print(json.dumps({"type": "result", "subtype": "error_max_turns", "session_id": "s"}))
    sys.exit(1)
    """
    done = start(script, max_turns=1)
    assert (done.status, len(runs.attempts())) == (0, 1)
    assert "exited with status" not in done.stdout


def test_an_agent_gets_no_refresh_token_and_picks_up_a_login_that_the_user_renews(
    project, runs, start
):
    def log_in(token):
        tokens = {"accessToken": token, "refreshToken": "REFRESH-CANARY"}
        fields = {"claudeAiOauth": tokens, "mcpOAuth": {"server": tokens}}
        return project.write(".claude/.credentials.json", json.dumps(fields))

    users_login = log_in("made-up-first-token")
    script = """
    say(login.read_text())
    while not Path(".coral/notes/renewed").exists():
        time.sleep(0.05)
    if "first" in login.read_text():
        say("Failed to authenticate.", error="authentication_failed")
        sys.exit(1)
    subprocess.run(["coral", "eval", "--again", "-m", "the seed"])
    """
    supervisor = start(script, wait=False)
    assert eventually(lambda: "accessToken" in runs.output())
    log_in("made-up-second-token")
    (runs.public / "notes" / "renewed").touch()
    assert supervisor.wait(120) == 0
    assert "REFRESH-CANARY" not in runs.output()
    assert "made-up" not in runs.output()
    assert "REFRESH-CANARY" in users_login.read_text()


@pytest.mark.parametrize(
    ("runtime", "line", "is_limit"),
    [
        ("codex", {"message": "exceeded retry limit, last status: 429 Too Many Requests"}, True),
        ("codex", {"error": {"message": "You\u2019ve hit your usage limit. Try again."}}, True),
        ("codex", {"item": {"text": "The site said 429 Too Many Requests."}}, False),
        ("opencode", {"error": {"name": "APIError", "data": {"statusCode": 429}}}, True),
        ("opencode", {"error": {"name": "APIError", "data": {"statusCode": 500}}}, False),
        ("claude_code", {"subtype": "api_retry", "error": "rate_limit"}, True),
        ("claude_code", {"type": "rate_limit_event", "rate_limit_info": {"status": "ok"}}, False),
    ],
)
def test_only_the_providers_own_errors_are_limits(runtime, line, is_limit):
    event = find_runtime(runtime).read_line(json.dumps(line))
    assert (event.status == "rate_limited", event.fatal) == (is_limit, None)
