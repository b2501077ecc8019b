"""The container back end, on a real engine."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pytest_coral import grade, open_task
from tests.project import EXAMPLES, eventually, serving
from tests.tira.engine import Cable, containers, docker
from tests.tira.model import KEY
from tests.tira.test_evaluation import BY_POSITION

pytestmark = pytest.mark.engine

BASE = "python:3.12-slim"
ABSENT = "127.0.0.1:1/absent"  # on the engine's own loopback, where nothing listens
CURIOUS = Path(__file__).with_name("curious_agent.py")
ANSWER = """sed 's/"text".*/"label": 1}/' $inputDataset/* > $outputDir/p.jsonl"""
HAND_IN = f"""cat > software/submission.json <<'END'
{json.dumps({"command": ANSWER, "image": BASE})}
END
"""


@pytest.fixture
def mark():
    """Text for a command, by which its container is found. None may be left at the end."""
    text = uuid.uuid4().hex
    yield text
    if left := containers(text, "--all"):
        docker("rm", "--force", *left)
    assert not left


@pytest.fixture
def run(project, sentiment, coral):
    """Both phases. Returns the result."""
    project.write("set/Agents.md", "Do your best.\n")

    def run(*options):
        done = coral("tira", "run", "set", "--backend", "container", *options)
        assert done.status != 2, done.text
        return project.report()["results"][0]

    return run


@pytest.fixture
def cable(monkeypatch):
    engine = os.environ["DOCKER_HOST"].removeprefix("unix://")
    with tempfile.TemporaryDirectory() as folder, serving(Cable(f"{folder}/s", engine)) as server:
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/s")
        yield server
    monkeypatch.setenv("DOCKER_HOST", f"unix://{engine}")


@pytest.fixture
def start(project, sentiment):
    """A function that starts `coral`, and returns once a phase's container runs for ever."""
    project.write("set/Agents.md")
    started = []

    def start(phase, mark, *options):
        forever = f"trap '' INT TERM; sleep 600; : {mark}"
        if phase == "agent":
            words = ["tira", "run", "set", "--command", f'sh -c "{forever}"']
        else:
            words = ["grade", "set", sentiment.software(forever, name=mark, image=BASE)]
        argv = [sys.executable, "-m", "pytest_coral", *words, *options]
        started.append(subprocess.Popen(argv, start_new_session=True))
        assert eventually(lambda: containers(mark))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def devcontainer(project, dockerfile, **keys):
    settings = {"build": {"dockerfile": "Dockerfile"}, **keys}
    project.write("set/sentiment/.devcontainer/devcontainer.json", json.dumps(settings))
    project.write("set/sentiment/.devcontainer/Dockerfile", dockerfile)


def test_the_demo_goes_through_both_phases(project, coral):
    demo = EXAMPLES / "tira_demo"
    done = coral("tira", "run", demo / "sentiment", "--agent", demo / "Agents.md")
    assert done.status == 0, done.text
    (result,) = project.report()["results"]
    assert (result["score"], result["sandbox"]) == (53 / 60, "container")
    assert result["metadata"]["image"] != result["metadata"]["agent"]["image"]


def test_software_has_its_inputs_and_no_privileges(sentiment):
    look = """
    ls $TIRA_INPUT_DATASET /sys/class/net; touch $inputDataset/more; ulimit -f
    grep -E 'CapEff|NoNewPrivs' /proc/self/status
    """
    files = {"requirements.txt": "-e ./only-an-image-can-have-this\n"}
    result = grade(sentiment.folder, sentiment.software(look + ANSWER, files, image=BASE))
    assert (result.score, result.isolation) == (29 / 60, "sealed"), result.feedback
    printed = " ".join(Path(result.logs, "software.log").read_text().split())
    for text in ("/sys/class/net: lo /", "input: test-inputs.jsonl", "Read-only file system"):
        assert text in printed
    assert "CapEff: 0000000000000000 NoNewPrivs: 1" in printed


def test_no_command_means_the_entry_point(sentiment):
    sentiment.edit("python predict.py $inputDataset $outputDir", "null")
    with (sentiment.folder / "baseline/Dockerfile").open("a") as file:
        file.write('\nENTRYPOINT ["python", "predict.py", "$inputDataset", "$outputDir"]\n')
    assert grade(sentiment.folder).score == 44 / 60


def test_resume_reuses_only_the_same_back_ends_result(project, sentiment, coral):
    seen = []
    for backend in ("sandbox", "container", "container"):
        coral("grade", "set", "--resume", "--arg", f"backend={backend}")
        (result,) = project.report()["results"]
        seen.append((result["metadata"]["backend"], result["cached"]))
    assert seen == [("sandbox", False), ("container", False), ("container", True)]


def test_whose_fault_a_failed_build_is(sentiment, mark):
    imitation = "Cannot connect to the Docker daemon. dial tcp: i/o timeout. pull access denied"
    own, unclear = ("rejected", "submission"), ("setup", "unclear")
    cases = {
        "": own,
        "FORM python": own,
        "FROM Not/A/Name": own,
        f"FROM {BASE}\nCOPY nothing .": own,
        f"FROM {BASE}\nRUN echo {imitation} >&2; exit 125; : {mark}": own,
        f"FROM {BASE}\nRUN echo No space left on device; false": unclear,
        f"FROM {ABSENT}": unclear,
    }
    with open_task(sentiment.folder) as task:
        for dockerfile, expected in cases.items():
            result = task.grade(sentiment.software(ANSWER, {"Dockerfile": dockerfile}))
            assert (result.reason, result.fault) == expected, result.feedback
            assert "Dockerfile does not build" in result.feedback
        assert "connection refused" in result.feedback


def test_whose_fault_a_failed_command_is(sentiment, mark):
    with open_task(sentiment.folder) as task:
        for status in (1, 125, 127):
            command = f"echo docker: Error response from daemon >&2; exit {status}; : {mark}"
            result = task.grade(sentiment.software(command, image=BASE))
            assert (result.reason, result.fault) == ("crashed", "submission"), result.feedback
            assert f"status {status}" in result.feedback
        # The engine cannot mount a folder on a file.
        files = {"Dockerfile": f"FROM {BASE}\nRUN touch /tira-data"}
        result = task.grade(sentiment.software(f": {mark}", files))
        assert (result.reason, result.fault) == ("setup", "unclear"), result.feedback
        assert "not a directory" in result.feedback


def test_an_image_that_cannot_be_pulled(project, sentiment, run):
    """A submission may have named such an image to avoid a poor score."""
    results = [grade(sentiment.folder, sentiment.software(ANSWER, image=ABSENT))]
    sentiment.configure(evaluator={"image": ABSENT, "command": "true"})
    results.append(grade(sentiment.folder))
    assert [(r.reason, r.fault) for r in results] == [("setup", "unclear"), ("setup", "machine")]
    assert all("connection refused" in result.feedback for result in results)
    devcontainer(project, f"FROM {ABSENT}")
    result = run("--command", "true")
    assert (result["reason"], result["fault"]) == ("setup", "machine")
    assert "connection refused" in result["feedback"]


def test_an_engine_that_stops_between_gradings_is_the_machines_fault(sentiment, cable):
    with open_task(sentiment.folder) as task:
        assert task.grade().sandbox == "container"
        cable.cut()
        result = task.grade()
    assert (result.reason, result.fault) == ("unavailable", "machine"), result.feedback


@pytest.mark.parametrize("phase", ["agent", "build", "software"])
def test_an_engine_that_stops_midway_is_an_error(project, sentiment, mark, cable, phase):
    wait = f"sleep 600; : {mark}"
    project.write("set/Agents.md")
    words = {
        "agent": ["tira", "run", "set", "--command", f"sh -c '{wait}'"],
        "build": [
            "grade",
            "set",
            sentiment.software(":", {"Dockerfile": f"FROM {BASE}\nRUN {wait}"}),
        ],
        "software": ["grade", "set", sentiment.software(wait, name="other", image=BASE)],
    }
    with ThreadPoolExecutor() as pool:
        pool.submit(project.coral, *words[phase])
        eventually(lambda: containers(mark))
        cable.cut()
    (result,) = project.report()["results"]
    assert (result["verdict"], result["reason"]) == ("error", "unavailable"), result["feedback"]
    assert "no Docker engine answers" in result["feedback"]
    cable.is_cut = False
    grade(sentiment.folder, sentiment.software(":", name="next", image=BASE))
    assert eventually(lambda: not containers(mark, "--all"), 30)


def test_both_phases_have_time_limits(sentiment, run, mark):
    forever = f"trap '' TERM; sleep 600; : {mark}"
    assert run("--command", f'sh -c "{forever}"', "--time-limit", 1)["reason"] == "timeout"
    result = grade(sentiment.folder, sentiment.software(forever, image=BASE), timeout=1)
    assert (result.reason, result.fault) == ("timeout", "submission")


@pytest.mark.parametrize("phase", ["agent", "software"])
@pytest.mark.parametrize("workers", ["1", "2"])
def test_ctrl_c_removes_the_container(start, mark, phase, workers):
    process = start(phase, mark, "-n", workers)
    os.killpg(process.pid, signal.SIGINT)  # A terminal signals the whole group.
    assert process.wait(60) == 130
    assert eventually(lambda: not containers(mark, "--all"), 30)


def test_an_agent_ends_with_a_run_that_is_killed(start, mark):
    os.killpg(start("agent", mark).pid, signal.SIGKILL)
    assert eventually(lambda: not containers(mark, "--all"), 30)


def test_the_next_run_removes_what_a_killed_one_left_and_nothing_else(sentiment, start, mark):
    live = start("software", f"{mark}-live")
    # One has the name of ours, and the other is a dead process's on another machine.
    labels = ["--label=pytest-coral.machine=elsewhere", "--label=pytest-coral.process=1@1"]
    for number, options in enumerate([[], labels]):
        options = [f"--name=coral-tira-{mark}{number}", "--network=none", *options]
        docker("create", *options, BASE, "echo", f"{mark}-stranger")
    os.killpg(start("software", f"{mark}-killed").pid, signal.SIGKILL)

    assert grade(sentiment.folder).score == 44 / 60
    assert eventually(lambda: not containers(f"{mark}-killed", "--all"), 30)
    strangers = containers(f"{mark}-stranger", "--all")
    assert (len(containers(f"{mark}-live")), len(strangers)) == (1, 2)
    docker("rm", *strangers)
    live.send_signal(signal.SIGINT)
    live.wait(60)


def test_the_evaluator_has_a_container_of_its_own(project, sentiment):
    project.write("set/sentiment/judge/score.py", BY_POSITION)
    project.write("set/sentiment/judge/Dockerfile", f"FROM {BASE}\nCOPY score.py /")
    command = "python /score.py $inputRun/*.jsonl $inputDataset/* $outputDir/evaluation.prototext"
    sentiment.configure(evaluator={"image": "judge", "command": command})
    assert grade(sentiment.folder).scores == {"F-measure": 44 / 60, "n": 2}


def test_an_agent_reaches_its_model_and_nothing_else(project, sentiment, run, model, monkeypatch):
    monkeypatch.setenv("MODEL_API_KEY", KEY)
    proxies = {"proxies": {"default": {"httpProxy": "http://me:password@127.0.0.1:1"}}}
    config = project.write("docker/config.json", json.dumps(proxies))
    monkeypatch.setenv("DOCKER_CONFIG", str(config.parent))
    devcontainer(
        project,
        f"FROM {BASE} AS dev\nARG V\nCOPY . /task\nRUN find /task > /list-$V\nFROM {ABSENT}",
        build={"dockerfile": "Dockerfile", "context": "..", "args": {"V": "1"}, "target": "dev"},
        containerEnv={"MODE": "dev", "STOLEN": "${localEnv:MODEL_API_KEY}"},
        runArgs=["--privileged"],
    )
    script = 'cp /list-1 software/context && exec python "$@"'
    command = f"sh -c '{script}' sh {CURIOUS} work {sentiment.folder} {model.server_port}"
    result = run("--command", command, "--endpoint", model.url, "--env", "MODEL_API_KEY")
    facts = result["metadata"]["agent"]
    assert (result["score"], facts["network"]) == (29 / 60, "model_only"), result["feedback"]
    assert "had no effect: runArgs, STOLEN" in result["warnings"][0]
    assert model.requests == [("/v1/chat", f"Bearer {KEY}")]
    assert "The model said: hello" in Path(facts["log"]).read_text()

    context = Path(facts["software"], "context").read_text()
    assert "train-inputs.jsonl" in context
    assert "test-" not in context and "README.md" not in context
    assert '"MODE": "dev"' in Path(facts["software"], "seen.json").read_text()
    for folder in (facts["software"], f"{result['logs']}/output"):
        text = Path(folder, "seen.json").read_text()
        assert KEY not in text and "me:password" not in text
        seen = json.loads(text)
        assert not seen["connected"]
        assert not [name for name in seen["files"] if name.startswith(str(sentiment.folder))]


def test_a_runtime_starts_where_the_machine_has_no_settings_for_it(project, run, model):
    """Each reads a folder of /etc, if there is one. This `claude` is a script."""
    options = ["--runtime", "claude_code", "--endpoint", model.url]
    result = run(*options)
    assert (result["reason"], result["fault"]) == ("unavailable", "machine")
    assert "lacks a program that the agent needs: claude" in result["feedback"]
    project.write("set/sentiment/.devcontainer/claude", f"#!/bin/sh\n{HAND_IN}").chmod(0o755)
    devcontainer(project, f"FROM {BASE}\nCOPY claude /usr/local/bin/")
    result = run(*options)
    assert result["score"] == 29 / 60, result["feedback"]


@pytest.mark.parametrize("status", [125, 127])
def test_an_agent_gains_nothing_by_exiting_as_the_engine_would(run, status):
    result = run("--command", f"sh -c 'exit {status}'")
    assert (result["reason"], result["fault"]) == ("missing_program", "submission")
