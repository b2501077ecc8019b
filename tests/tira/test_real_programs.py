"""Claude Code, Codex and OpenCode in the agent phase, with a scripted model behind the relay."""

import json
import os
import shutil
from pathlib import Path

import pytest

from pytest_coral import grade
from tests.agents.model_server import KEY, ModelServer
from tests.agents.test_real_programs import MODELS, QUIET, programs  # noqa: F401
from tests.project import serving

pytestmark = pytest.mark.peers

COMMAND = 'sed \'s/"text".*/"label": 1}/\' $inputDataset/* > $outputDir/p.jsonl'
WORK = f"""
env; wc -l data/train/*/*
cat > software/submission.json <<'END'
{json.dumps({"command": COMMAND})}
END
"""


@pytest.mark.parametrize("runtime", MODELS)
def test_it_hands_in_software_and_never_holds_the_key(project, sentiment, programs, runtime):  # noqa: F811
    if grade(sentiment.folder, args={"backend": "sandbox"}).sandbox != "namespaces":
        pytest.skip("only namespaces keep these programs from every other host")
    project.write("set/Agents.md", "Always wear a hat.\n")
    path = os.pathsep.join([str(programs), os.path.dirname(shutil.which("node")), os.defpath])
    env = {"PATH": path, "ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY, **QUIET}
    with serving(ModelServer(WORK)) as model:
        url = model.url if runtime == "claude_code" else f"{model.url}/v1"
        options = ["--runtime", runtime, "--model", MODELS[runtime], "--endpoint", url]
        options += ["--env", "npm_config_offline", "--backend", "sandbox", "--time-limit", 300]
        done = project.coral("tira", "run", "set", *options, env=env)
    (result,) = project.report()["results"]
    assert result["score"] == 29 / 60, done.text
    assert (result["metadata"]["agent"]["network"], result["warnings"]) == ("model_only", [])
    assert "Always wear a hat" in model.heard()
    assert "120 data/train/truths" in model.heard()
    assert KEY not in model.heard() + Path(result["metadata"]["agent"]["log"]).read_text()
