"""The container back end on a real engine."""

import json
from pathlib import Path

import pytest

from tests.project import EXAMPLES
from tests.tira.model import KEY

pytestmark = pytest.mark.engine


def test_the_demo_goes_through_both_phases(project):
    done = project.coral("tira", "run", EXAMPLES / "tira_demo", "--backend", "container")
    assert done.status == 0, done.text
    results = project.report()["results"]
    assert [result["score"] for result in results] == pytest.approx([1.0, 53 / 60])
    assert all(r["metadata"]["image"] and r["metadata"]["agent"]["image"] for r in results)


def test_an_agent_reaches_its_model_and_nothing_else(project, sentiment, model):
    agent = Path(__file__).with_name("curious_agent.py")
    project.write("set/Agents.md")
    command = f"python {agent} work {sentiment.folder} {model.server_port}"
    options = ["--backend", "container", "--endpoint", model.url, "--env", "MODEL_API_KEY"]
    done = project.coral(
        "tira", "run", "set", "--command", command, *options, env={"MODEL_API_KEY": KEY}
    )
    assert done.status == 0, done.text
    assert model.requests == [("/v1/chat", f"Bearer {KEY}")]
    (result,) = project.report()["results"]
    for folder in (result["metadata"]["agent"]["software"], f"{result['logs']}/output"):
        seen = json.loads(Path(folder, "seen.json").read_text())
        assert not seen["connected"]
        assert not [name for name in seen["files"] if name.startswith(str(sentiment.folder))]
