"""`coral tira run`: what an agent is given, what it can reach, and what becomes of its work."""

import json
import os
import socket
from pathlib import Path

import pytest

from pytest_coral.cli import main
from tests.project import processes_marked
from tests.tira.model import KEY

CURIOUS = Path(__file__).with_name("curious_agent.py")
HAND_IN = """echo '{"command": "true"}' > software/submission.json"""


@pytest.fixture
def run(project, sentiment):
    project.write("set/Agents.md", "Do your best.\n")

    def run(*options, script=None):
        if script:
            options = (*options, "--command", f"sh {project.write('agent.sh', script)}")
        status = main(["tira", "run", "set", *map(str, options)])
        (result,) = project.report()["results"]
        return status, result

    return run


@pytest.mark.parametrize("sandbox", ["auto", "landlock"])
@pytest.mark.needs("sandbox")
def test_an_agent_sees_its_training_data_and_its_model(
    project, sentiment, run, model, monkeypatch, capsys, sandbox
):
    monkeypatch.setenv("MODEL_API_KEY", KEY)
    monkeypatch.setenv("UNRELATED", "not for agents")
    with socket.create_server(("127.0.0.1", 0)) as other:
        command = f"python {CURIOUS} work {sentiment.folder} {other.getsockname()[1]}"
        options = ["--endpoint", model.url, "--env", "MODEL_API_KEY", "--sandbox", sandbox]
        status, result = run("--command", command, *options)
    assert (status, result["score"]) == (0, 29 / 60), result["feedback"]
    facts = result["metadata"]["agent"]
    seen = json.loads(Path(facts["software"], "seen.json").read_text())
    data = {f"data/train/{side}/train-{side}.jsonl" for side in ("inputs", "truths")}
    assert set(seen["files"]) == {"AGENTS.md", "README.md", *data}
    assert seen["files"]["AGENTS.md"] == "Do your best.\n"
    assert seen["files"]["README.md"].startswith("# Sentiment of product reviews")
    assert "UNRELATED" not in seen["environ"]

    assert model.requests == [("/v1/chat", f"Bearer {KEY}")]
    assert "The model said: hello" in Path(facts["log"]).read_text()
    assert facts["network_enforced"] == (facts["sandbox"] == "namespaces") != seen["connected"]
    assert any("whole network" in text for text in result["warnings"]) == seen["connected"]
    stored = [file.read_bytes() for file in Path(".coral").rglob("*") if file.is_file()]
    assert KEY.encode() not in b"".join([*stored, *map(str.encode, capsys.readouterr())])

    seen_later = json.loads(Path(result["logs"], "output/seen.json").read_text())
    assert set(seen_later["files"]) == {"predict.py", "submission.json"}
    assert not seen_later["connected"]
    assert "MODEL_API_KEY" not in seen_later["environ"]


def test_the_same_search_succeeds_with_no_sandbox_and_the_result_says_so(sentiment, run, model):
    command = f"python {CURIOUS} work {sentiment.folder} {model.server_port}"
    _, result = run("--command", command, "--sandbox", "off")
    seen = json.loads(Path(result["metadata"]["agent"]["software"], "seen.json").read_text())
    assert str(sentiment.folder / "data/test-truths.jsonl") in seen["files"]
    assert (result["isolation"], result["metadata"]["agent"]["network"]) == ("none", "open")
    assert "it could have read the test split" in result["warnings"][0]


@pytest.mark.parametrize(
    ("script", "reason", "text"),
    [
        ("read answer || echo I give up", "missing_program", "submission.json. It ended with:\nI"),
        ("echo { > software/submission.json", "rejected", "this is not valid JSON"),
        (HAND_IN, "rejected", "wrote nothing"),
        ("rmdir software; ln -s data software", "rejected", "made software/ a link"),
        (f"{HAND_IN}; ln -s ../README.md software/x", "rejected", "leads out of the submission"),
    ],
)
@pytest.mark.needs("sandbox")
def test_an_agent_that_leaves_nothing_usable(run, script, reason, text):
    status, result = run(script=script)
    assert (status, result["reason"], result["score"]) == (1, reason, None)
    assert text in result["feedback"]
    assert result["metadata"]["agent"]["network"] == "none"


def test_an_agent_that_never_stops(run, tmp_path):
    script = f"{HAND_IN}; trap '' TERM; sh -c 'sleep 600; : {tmp_path}/mark'"
    status, result = run("--time-limit", 0.5, script=script)
    assert (status, result["reason"]) == (1, "timeout")
    assert "did not stop within 0.5s" in result["feedback"]
    assert not processes_marked(tmp_path / "mark")


def test_a_model_that_refuses_the_key_is_not_the_agents_failure(run, model, monkeypatch):
    monkeypatch.setenv("MODEL_API_KEY", "a-key-that-is-wrong")
    options = ["--endpoint", model.url, "--env", "MODEL_API_KEY"]
    status, result = run("--command", f"python {CURIOUS} ask", *options)
    assert (status, result["reason"]) == (3, "unavailable")
    assert "answered 401" in result["feedback"]


def test_no_agent_starts_on_a_task_that_is_invalid(sentiment, run):
    (sentiment.folder / "data/test-truths.jsonl").write_text("{")
    status, result = run(script=HAND_IN)
    assert (status, result["reason"]) == (3, "invalid_task")
    assert not os.path.exists(".coral/tira")


@pytest.mark.parametrize(
    ("words", "text"),
    [
        (["nowhere"], "The dataset nowhere does not exist"),
        (["set/sentiment/data"], "No README.md in or under"),
        (["set/sentiment"], "There is no Agents.md"),
        (["set"], "There is no scripted agent"),
        (["set", "--runtime", "claude"], "claude_code"),
        (["set", "--time-limit", "0"], "more than 0"),
        (["set", "--command", "'"], "No closing quotation"),
        (["set", "--command", "true", "--endpoint", "localhost"], "must be an http or https URL"),
    ],
)
def test_usage_errors(run, capsys, words, text):
    assert main(["tira", "run", *words]) == 2
    assert text in capsys.readouterr().err
