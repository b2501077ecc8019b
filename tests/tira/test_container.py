"""The container back end's commands, as the real `docker` client reads them.

The daemon is a stand-in, so nothing here shows that a container runs: test_real_engine.py does.
"""

import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from pytest_coral import grade, open_task
from pytest_coral.cli import main
from tests.project import serving
from tests.tira.engine import IMAGE, Engine, mounts
from tests.tira.model import KEY

pytestmark = [
    pytest.mark.peers,
    pytest.mark.skipif(not shutil.which("docker"), reason="the docker client is not installed"),
]


@pytest.fixture
def engine(monkeypatch, sentiment):
    def answer(container):
        output, _ = mounts(container)["/tira-data/output"]
        container["inputs"] = os.listdir(mounts(container)["/tira-data/input"][0])
        Path(output, "p.jsonl").write_text("\n".join(sentiment.lines("test-truths.jsonl")[:45]))
        return 0

    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Engine(f"{folder}/engine.sock")) as server,
    ):
        server.on_start = server.answer = answer
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/engine.sock")
        monkeypatch.setenv("DOCKER_CONFIG", folder)
        monkeypatch.setenv("DOCKER_BUILDKIT", "0")
        yield server


def assert_confined(container):
    host = container["HostConfig"]
    assert (host["NetworkMode"], host["Privileged"], host["CapDrop"]) == ("none", False, ["ALL"])
    assert (host["Memory"], host["PidsLimit"], host["Binds"]) == (8 * 2**30, 512, None)


def test_software_is_built_and_run_with_its_inputs_alone(engine, sentiment):
    result = grade(sentiment.folder)
    assert (result.score, result.sandbox, result.metadata["image"]) == (0.75, "container", IMAGE)
    assert "No image" not in result.feedback
    assert sorted(engine.builds[0]["files"]) == ["Dockerfile", "predict.py"]
    (container,) = engine.containers
    assert_confined(container)
    assert container["Entrypoint"] == ["sh"]
    assert container["Cmd"] == ["-c", "python predict.py /tira-data/input /tira-data/output"]
    assert "TIRA_OUTPUT_DIR=/tira-data/output" in container["Env"]
    read_only = {target: flag for target, (_, flag) in mounts(container).items()}
    assert read_only == {"/tira-data/input": True, "/tira-data/output": False}
    assert container["inputs"] == ["test-inputs.jsonl"]


def test_a_named_image_is_pulled_and_brings_its_own_packages(engine, sentiment):
    files = {"requirements.txt": "-e ./my-package\n"}
    result = grade(sentiment.folder, sentiment.software("run", files, image="team/system:2"))
    assert result.score == 0.75, result.feedback
    assert ["/".join(name.split("/")[-2:]) for name in engine.pulled] == ["team/system:2"]


def test_no_command_means_the_entry_point(engine, sentiment):
    sentiment.edit("python predict.py $inputDataset $outputDir", "null")
    assert grade(sentiment.folder).score == 0.75
    assert engine.containers[0]["Cmd"] == ["-c", "/run.sh /tira-data/output"]


@pytest.mark.parametrize(
    ("build_error", "status", "verdict", "reason"),
    [
        ("COPY failed: file not found", 0, "failed", "rejected"),
        ("no space left on device", 0, "error", "setup"),
        (None, 1, "failed", "crashed"),
        (None, 125, "error", "setup"),
        (None, None, "failed", "timeout"),
    ],
)
def test_whose_fault_a_failure_is(engine, sentiment, build_error, status, verdict, reason):
    engine.build_error, engine.on_start = build_error, lambda _: status
    result = grade(sentiment.folder, timeout=3 if status is None else None)
    assert (result.verdict, result.reason, result.score) == (verdict, reason, None)
    assert engine.removed == [container["name"] for container in engine.containers]


def test_an_engine_that_stops_midway_is_the_machines_fault(engine, sentiment):
    with open_task(sentiment.folder) as task:
        assert task.grade().sandbox == "container"
        os.unlink(engine.server_address)
        result = task.grade()
    assert (result.verdict, result.fault) == ("error", "machine"), result.feedback


def test_a_build_that_prints_a_fault_of_the_machine_is_still_a_loss(engine, sentiment):
    engine.build_error = "no space left on device"
    assert grade(sentiment.folder).fault == "unclear"


def test_exiting_with_the_engines_own_status_is_still_a_loss(engine, sentiment):
    engine.on_start = lambda _: 125
    assert grade(sentiment.folder).fault == "unclear"


@pytest.mark.parametrize("options", [[], ["-n", "2"]])
def test_the_container_is_removed_after_ctrl_c(engine, sentiment, options):
    started = threading.Event()
    engine.on_start = lambda _: started.set()  # It gives no status, so it runs until it is removed.
    command = [sys.executable, "-m", "pytest_coral", "grade", sentiment.folder, *options]
    with subprocess.Popen(command, start_new_session=True) as coral:
        try:
            assert started.wait(120)
            assert engine.removed == []
        finally:
            os.killpg(coral.pid, signal.SIGINT)  # A terminal signals the whole group.
    assert coral.returncode != 0
    assert engine.removed == [engine.containers[0]["name"]]


def test_the_evaluator_has_a_container_of_its_own(engine, sentiment):
    def evaluate(container):
        found = mounts(container)
        if "/tira-data/eval_output" not in found:
            return engine.answer(container)
        container["truths"] = os.listdir(found["/tira-data/input_truth"][0])
        file = Path(found["/tira-data/eval_output"][0], "evaluation.prototext")
        file.write_text('measure { key: "mine" value: "7" }')
        return 0

    engine.on_start = evaluate
    command = "/eval $inputRun $inputDataset $outputDir"
    sentiment.configure(
        evaluator={"image": "org/judge:1", "command": command}, truth_format={"name": "*.jsonl"}
    )
    assert grade(sentiment.folder).scores == {"mine": 7}
    _, container = engine.containers
    assert_confined(container)
    assert container["truths"] == ["test-truths.jsonl"]
    paths = "/tira-data/input-run /tira-data/input_truth /tira-data/eval_output"
    assert container["Cmd"] == ["-c", f"/eval {paths}"]


def test_an_agent_works_in_the_devcontainer(project, engine, sentiment, model, monkeypatch):
    def work(container):
        if not container["WorkingDir"]:
            return engine.answer(container)
        env = dict(entry.split("=", 1) for entry in container["Env"])
        connection = http.client.HTTPConnection("model")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(mounts(container)[container["Cmd"][3]][0])
        connection.request("POST", "/v1/chat", "hi", {"Authorization": env["MODEL_API_KEY"]})
        connection.getresponse().read()
        manifest = Path(container["WorkingDir"], "software/submission.json")
        manifest.write_text('{"command": "run", "image": "python:3.12"}')
        return 0

    engine.on_start = work
    monkeypatch.setenv("MODEL_API_KEY", KEY)
    devcontainer = {
        "build": {"dockerfile": "Dockerfile", "context": "..", "args": {"V": "1"}, "target": "dev"},
        "containerEnv": {"MODE": "dev", "STOLEN": "${localEnv:MODEL_API_KEY}"},
        "runArgs": ["--privileged"],
    }
    project.write("set/sentiment/.devcontainer/devcontainer.json", json.dumps(devcontainer))
    project.write("set/sentiment/.devcontainer/Dockerfile", "FROM python AS dev\nCOPY . .\n")
    project.write("set/Agents.md")
    options = ["--command", "my-agent", "--endpoint", model.url, "--env", "MODEL_API_KEY"]
    assert main(["tira", "run", "set", *options]) == 0
    (result,) = project.report()["results"]
    facts = result["metadata"]["agent"]
    assert (result["score"], facts["image"], facts["network"]) == (0.75, IMAGE, "model_only")
    assert "had no effect: runArgs, STOLEN" in result["warnings"][0]
    assert model.requests == [("/v1/chat", KEY)]

    (build,) = engine.builds
    assert (build["target"], json.loads(build["buildargs"][0])) == (["dev"], {"V": "1"})
    assert "data/train-inputs.jsonl" in build["files"]
    assert not [name for name in build["files"] if "test-" in name or name == "README.md"]
    agent = engine.containers[0]
    assert_confined(agent)
    assert "MODE=dev" in agent["Env"]
    assert KEY not in str(agent)
    assert not [path for path, _ in mounts(agent).values() if str(project.root) in path]


def test_containers_can_be_required(sentiment):
    result = grade(sentiment.folder, args={"backend": "container"})
    assert (result.verdict, result.reason) == ("error", "unavailable")
