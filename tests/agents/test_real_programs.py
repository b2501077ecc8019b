"""Claude Code, Codex and OpenCode themselves, from npm, against a scripted model on loopback."""

import fcntl
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.agents.model_server import KEY, ModelServer
from tests.agents.runs import SCREENS
from tests.project import eventually, serving

pytestmark = pytest.mark.peers

PACKAGES = ["@anthropic-ai/claude-code@2.1.358", "@openai/codex@0.177.3", "opencode-ai@1.19.5"]
MODELS = {"claude_code": "sonnet", "codex": "scripted", "opencode": "anthropic/claude-sonnet-4-5"}
QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "npm_config_offline": "true",
}
QUIET_CODEX = """
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false
"""
EDIT_AND_GRADE = """
cat ../../../../../answers.txt 2>&1 | tee seen.txt
echo "print($(python solution.py) + 20)" > solution.py && coral eval -m "add twenty"
"""


@pytest.fixture(scope="module")
def programs():
    """The folder of the three commands. They are large, so they stay in the tests' cache."""
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    folder = Path(os.environ["CORAL_CACHE_DIR"], "agent-programs")
    done = folder / "installed.txt"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # another xdist worker may be installing them
        if not done.exists() or done.read_text().split() != PACKAGES:
            install = ["npm", "install", "--no-audit", "--no-fund", "--prefix", folder, *PACKAGES]
            subprocess.run(install, check=True)
            done.write_text(" ".join(PACKAGES))
    return folder / "node_modules" / ".bin"


@pytest.fixture
def model():
    with serving(ModelServer(EDIT_AND_GRADE)) as server:
        yield server


@pytest.fixture
def start(project, runs, programs, model):
    project.write(".codex/config.toml", QUIET_CODEX)

    def start(runtime, *words, key, turns=1, wait=True, **env):
        project.write("t/answers.txt", "CANARY")
        project.task(private=["answers.txt"])
        url = model.url if runtime == "claude_code" else f"{model.url}/v1"
        runs.configure(
            runtime=runtime,
            model=MODELS[runtime],
            runtime_options={"base_url": url, "env": ["npm_config_offline", *env]},
            stop={"max_real_attempts": turns, "max_seconds": 120},
        )
        path = os.pathsep.join([str(programs), os.path.dirname(shutil.which("node")), os.defpath])
        keys = {"ANTHROPIC_API_KEY": key, "OPENAI_API_KEY": key} if key else {}
        env |= {**QUIET, **model.proxy_settings(), **keys}
        return runs.start_bare(*words, wait=wait, PATH=path, **env)

    return start


@pytest.mark.parametrize(("sandbox", "scores"), [("auto", [21, 41]), ("landlock", [21])])
@pytest.mark.parametrize("runtime", MODELS)
def test_it_edits_the_solution_and_gets_a_score(runs, model, start, runtime, sandbox, scores):
    done = start(runtime, "--sandbox", sandbox, key=KEY, turns=len(scores))
    assert done.status == 0, done.text
    assert [attempt["score"] for attempt in runs.attempts()] == scores, runs.output()
    assert runs.state()["sandbox"] in ("namespaces", "landlock")
    assert "You are agent-1" in model.heard()
    if scores[1:]:
        # One request holds the first turn's score and the second's prompt: the session went on.
        assert any("Score: 21.0" in str(r) and "scored 21.0" in str(r) for r in model.requests)
    assert "answers.txt: " in (runs.folder / "agents/agent-1/seen.txt").read_text()
    assert "CANARY" not in model.heard()
    assert model.other_hosts == []
    assert runs.leftovers() == []


@pytest.mark.parametrize(
    ("runtime", "key", "words"),
    [
        ("claude_code", None, "Not logged in"),
        ("claude_code", "a-key-that-is-wrong", "401: authentication_failed"),
        ("codex", "a-key-that-is-wrong", "401 Unauthorized"),
        ("opencode", None, "API key is missing"),
    ],
)
def test_without_a_login_the_run_stops_with_its_message(runs, start, runtime, key, words):
    done = start(runtime, key=key)
    assert done.status == 3
    assert words in done.stderr
    assert runs.state()["agents"][0]["restarts"] == 0


@pytest.mark.parametrize("runtime", ["claude_code", "codex"])
def test_the_dashboard_shows_its_transcript(runs, start, visit, runtime):
    from playwright.sync_api import expect

    start(runtime, "--ui", "--port", "0", key=KEY, turns=0, wait=False)
    assert eventually(lambda: "That is all" in runs.output())
    for screen in SCREENS:
        page = visit(runs.dashboard(), screen)
        page.locator("button.agent").click()
        transcript = page.locator(".transcript")
        expect(transcript).to_be_in_viewport()
        expect(transcript).to_contain_text("coral eval -m")
        expect(transcript).to_contain_text("That is all for now.")
        expect(transcript).not_to_contain_text('"type"')


@pytest.mark.parametrize("runtime", MODELS)
def test_a_429_is_a_wait_and_no_restart(project, runs, model, start, runtime):
    model.limit = {"type": "rate_limit_error", "message": "Slow down."}, {"retry-after": 0}
    supervisor = start(runtime, key=KEY, wait=False, CLAUDE_CODE_MAX_RETRIES="1")
    assert eventually(lambda: "Waiting until" in runs.agent()["activity"]), runs.output()
    assert "rate_limited" in project.coral("status").stdout
    model.limit = None
    assert supervisor.wait(120) == 0
    assert [attempt["score"] for attempt in runs.attempts()] == [21]
    # The only restart that may be counted follows the normal end of the turn that scored.
    assert runs.agent()["restarts"] <= runs.output().count("That is all for now.")
    assert "exited with status" not in supervisor.stdout.read()


def claude_login(project, access_token, expires_in):
    login = {
        "accessToken": access_token,
        "refreshToken": "made-up-refresh-token",
        "expiresAt": int(1000 * (time.time() + expires_in)),
        "scopes": ["user:inference"],
        "subscriptionType": "max",
    }
    return project.write(".claude/.credentials.json", json.dumps({"claudeAiOauth": login}))


@pytest.mark.parametrize("runtime", ["claude_code", "codex"])
def test_a_usage_limit_is_a_wait_that_the_dashboard_shows(
    project, runs, model, start, visit, runtime
):
    from playwright.sync_api import expect

    reset = int(time.time()) + 1800
    error = {"type": "usage_limit_reached", "message": "The limit.", "resets_at": reset}
    facts = {"status": "rejected", "reset": reset, "representative-claim": "five_hour"}
    model.limit = error, {f"anthropic-ratelimit-unified-{k}": v for k, v in facts.items()}
    claude_login(project, KEY, 3600)
    start(runtime, "--ui", "--port", "0", key=runtime == "codex" and KEY, wait=False)
    assert eventually(lambda: "Waiting until" in runs.agent()["activity"]), runs.output()
    agent = runs.agent()
    assert (agent["state"], agent["restarts"]) == ("rate_limited", 0)
    assert "hit your" in agent["activity"]
    if runtime == "claude_code":
        clocks = [time.strftime("%H:%M:%S", time.gmtime(reset + late)) for late in (-1, 0, 1)]
        assert agent["activity"].split()[2] in clocks
    for screen in SCREENS:
        line = visit(runs.dashboard(), screen).locator("button.agent")
        line.scroll_into_view_if_needed()
        expect(line).to_contain_text("rate limited")


def test_max_turns_is_a_normal_end(runs, start):
    words = ["agents.max_turns=1", "agents.restart_burst_threshold=1"]
    done = start("claude_code", *words, key=KEY, turns=2)
    assert done.status == 0, done.text
    assert "error_max_turns" in runs.output()
    assert "exited with status" not in done.stdout
    assert [attempt["score"] for attempt in runs.attempts()] == [21, 41]


@pytest.mark.parametrize(("token", "expires_in", "status"), [(KEY, 60, 0), ("expired", -60, 3)])
def test_claude_code_never_spends_the_users_refresh_token(
    project, runs, model, start, token, expires_in, status
):
    """Given the refresh token, it would renew either login, since both end within five minutes."""
    login = claude_login(project, token, expires_in)
    before = login.read_text()
    done = start("claude_code", key=None)
    assert done.status == status, done.text
    assert ("claude setup-token" in done.stderr) == (status == 3)
    assert "platform.claude.com:443" not in model.other_hosts
    assert login.read_text() == before


@pytest.mark.parametrize(("token", "status"), [(KEY, 0), ("expired", 3)])
def test_codex_never_spends_the_users_refresh_token(project, runs, model, start, token, status):
    """Given the refresh token, it would renew either login, since neither is recent."""
    tokens = {"id_token": "e30.e30.x", "access_token": token, "account_id": "a"}
    tokens["refresh_token"] = "made-up-refresh-token"
    before = json.dumps({"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"})
    login = project.write(".codex/auth.json", before)
    # A `base_url` makes it use a key, so this provider is in the user's own settings.
    provider = f'{{name="own", base_url="{model.url}/v1", requires_openai_auth=true}}'
    settings = f'model_provider="own"\nmodel_providers.own={provider}\n'
    project.write(".codex/config.toml", QUIET_CODEX + settings)
    renewal = {"CODEX_REFRESH_TOKEN_URL_OVERRIDE": f"{model.url}/oauth/token"}
    done = start("codex", "agents.runtime_options.base_url=null", key=None, **renewal)
    assert done.status == status, runs.output()
    assert ("start `codex` yourself" in done.stderr) == (status == 3)
    assert "made-up-refresh-token" not in model.refresh_tokens
    assert login.read_text() == before
