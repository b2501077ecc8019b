"""Claude Code, Codex and OpenCode themselves, from npm, against a scripted model on loopback."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.agents.model_server import KEY, ModelServer
from tests.project import serving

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
    def start(runtime, *words, key, turns=1):
        project.write("t/answers.txt", "CANARY")
        project.task(private=["answers.txt"])
        project.write(".codex/config.toml", QUIET_CODEX)
        url = model.url if runtime == "claude_code" else f"{model.url}/v1"
        runs.configure(
            runtime=runtime,
            model=MODELS[runtime],
            runtime_options={"base_url": url, "env": ["npm_config_offline"]},
            stop={"max_real_attempts": turns, "max_seconds": 120},
        )
        path = os.pathsep.join([str(programs), os.path.dirname(shutil.which("node")), os.defpath])
        keys = {"ANTHROPIC_API_KEY": key, "OPENAI_API_KEY": key} if key else {}
        return runs.start_bare(*words, PATH=path, **QUIET, **model.proxy_settings(), **keys)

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
