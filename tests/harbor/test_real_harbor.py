"""The pinned Harbor, started by `uvx`, on local datasets and with no Docker."""

import json
import os
import shutil
import subprocess
import tempfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import uv

from tests.project import EXAMPLES, serving

pytestmark = pytest.mark.peers

HERE = Path(__file__).parent
ENVIRONMENT = f"{HERE}/local_environment.py:Scratch"
VERIFIER = """\
#!/bin/bash
echo "checking the answer"
[ -e "$ROOT/app/answer" ] && reward=1 || reward=0
echo $reward > "$ROOT/logs/verifier/reward.txt"
"""
SOLVE = "touch answer"


def output(*argv):
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout.strip()


@pytest.fixture(autouse=True)
def _harbor_machine(tmp_path, monkeypatch, harbor_python):
    """A scratch home, and none of the user's keys."""
    monkeypatch.setenv("UV_CACHE_DIR", output(uv.find_uv_bin(), "cache", "dir"))
    monkeypatch.setenv("UV_PYTHON_INSTALL_DIR", output(uv.find_uv_bin(), "python", "dir"))
    monkeypatch.setenv(
        "XDG_CONFIG_HOME", os.environ.get("XDG_CONFIG_HOME", f"{Path.home()}/.config")
    )
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_"))]:
        monkeypatch.delenv(name)
    with tempfile.TemporaryDirectory() as scratch:  # short, for tmux's socket
        monkeypatch.setenv("HARBOR_TEST_SCRATCH", scratch)
        yield


def write_dataset(project, instructions):
    for name, instruction in instructions.items():
        project.write(f"dataset/{name}/instruction.md", instruction)
        project.write(f"dataset/{name}/task.toml", "[agent]\ntimeout_sec = 60\n")
        project.write(f"dataset/{name}/environment/Dockerfile", "FROM scratch\n")
        project.write(f"dataset/{name}/tests/test.sh", VERIFIER)
    return project.root / "dataset"


def options(project, **args):
    args = {"dataset": project.root / "dataset", "environment": ENVIRONMENT, **args}
    return [f"--arg={key}={value}" for key, value in args.items()]


def grade(project, *submissions, task="terminal-bench", **args):
    done = project.coral("grade", EXAMPLES / task, *submissions, *options(project, **args))
    assert "Traceback" not in done.stderr
    return project.report()["results"]


def test_each_tier_runs_its_share_of_a_dataset(project):
    plan = [SOLVE, "true", "crash", SOLVE, "true", *[SOLVE] * 27]
    write_dataset(project, {f"case-{number:02}": step for number, step in enumerate(plan)})
    for tier, size, score in [(1, 5, 2 / 5), (2, 30, 10 * 27 / 30), (3, 32, 100 * 29 / 32)]:
        (result,) = grade(project, HERE / "obedient_agent.py", tier=tier)
        assert result["score"] == pytest.approx(score), result["feedback"]
        assert list(result["metadata"]["rewards"]) == [f"case-{n:02}" for n in range(size)]
        assert "crashed case-02 (RuntimeError: crashed on purpose)" in result["feedback"]
        job = project.root / result["logs"] / result["metadata"]["harbor_job"]
        (summary,) = json.loads((job / "result.json").read_text())["stats"]["evals"].values()
        assert summary["metrics"] == [{"mean": result["metadata"]["raw_score"]}]


def test_lost_trials_are_told_from_the_agents_own_faults(project):
    plan = {"good": SOLVE, "slow": f"{SOLVE}; sleep 60", "no-image": SOLVE, "no-reward": SOLVE}
    dataset = write_dataset(project, plan)
    project.write("dataset/slow/task.toml", "[agent]\ntimeout_sec = 1\n")
    project.write("dataset/no-image/environment/broken")
    project.write("dataset/no-reward/tests/test.sh", "#!/bin/bash\n")
    tasks = [{"name": name, "path": str(dataset / name)} for name in plan]
    entry = {"name": "local", "version": "1.0", "description": "", "tasks": tasks}
    registry = project.write("registry.json", json.dumps([entry]))
    (result,) = grade(project, HERE / "obedient_agent.py", dataset="local@1.0", registry=registry)
    assert (result["reason"], result["score"]) == ("missing_evidence", None)
    assert "passed  slow (AgentTimeoutError" in result["feedback"]
    assert "lost    no-image, to the sandbox (RuntimeError: the image" in result["feedback"]
    assert "lost    no-reward, to the verifier (RewardFileNotFoundError" in result["feedback"]


def test_an_agent_that_cannot_be_built_is_rejected(project):
    write_dataset(project, {"only": SOLVE})
    program = """
        from harbor.agents.nop import NopAgent
        type Syntax = "that Python 3.11 lacks"
        class SolverAgent(NopAgent):
            def __init__(self, **options):
                raise KeyError("my own bug")
    """
    (result,) = grade(project, project.write("solve.py", program))
    assert (result["verdict"], result["reason"]) == ("failed", "rejected")
    assert 'File "solve.py", line 6' in result["feedback"]
    assert "KeyError: 'my own bug'" in result["feedback"]


def test_an_agent_can_import_the_packages_that_it_declares(project):
    write_dataset(project, {"only": SOLVE})
    project.write(
        "agent/solve.py", f"import cowsay, iniconfig\n{(HERE / 'obedient_agent.py').read_text()}"
    )
    project.write("agent/pyproject.toml", '[project]\ndependencies = ["cowsay"]')
    (result,) = grade(project, "agent", "--with", "iniconfig")
    assert result["score"] == 1, result["feedback"]


def test_an_environment_that_cannot_be_built_is_not_the_agents_fault(project):
    write_dataset(project, {"only": SOLVE})
    (result,) = grade(project, HERE / "obedient_agent.py", environment="no_such_module:Env")
    assert (result["verdict"], result["reason"]) == ("error", "missing_evidence")
    assert "no_such_module" in result["feedback"]


class ScriptedModel(BaseHTTPRequestHandler):
    """A chat completions endpoint that types the answer and says that it is done."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.prompts.append(request["messages"][0]["content"])
        commands = [{"keystrokes": f"{SOLVE}\n", "duration": 1}]
        turn = {"analysis": "a", "plan": "p", "commands": commands, "task_complete": True}
        message = {"role": "assistant", "content": json.dumps(turn)}
        reply = {
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


@pytest.fixture
def scripted_model(monkeypatch):
    """The arguments that send an agent to a `ScriptedModel`, and the prompts that it gets."""
    if not all(shutil.which(name, path=os.defpath) for name in ("tmux", "asciinema")):
        pytest.skip("Terminus 2 would try to install tmux and asciinema")
    monkeypatch.setenv("OPENAI_API_KEY", "a-made-up-key")
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel)) as server:
        server.prompts = []
        kwargs = json.dumps({"api_base": f"http://127.0.0.1:{server.server_port}/v1"})
        yield {"model": "openai/scripted", "agent_kwargs": kwargs}, server.prompts


@pytest.mark.parametrize(
    ("task", "own_words"),
    [("terminal-bench", "Before you finish"), ("swebench-verified", "First reproduce the fault")],
)
def test_the_seed_solves_an_instance_with_a_scripted_model(
    project, scripted_model, task, own_words
):
    write_dataset(project, {"only": "Make a file called answer."})
    args, prompts = scripted_model
    (result,) = grade(project, task=task, **args)
    assert result["score"] == 1.0, result["feedback"]
    assert own_words in prompts[0]
    assert result["metadata"]["n_input_tokens"] == 10 * len(prompts)
    (trial,) = (project.root / result["logs"] / "harbor_logs").glob("*/only__*")
    assert SOLVE in (trial / "agent/trajectory.json").read_text()
    assert SOLVE in (trial / "agent/recording.cast").read_text()
    assert "checking the answer" in (trial / "verifier/test-stdout.txt").read_text()


@pytest.mark.parametrize("task", ["terminal-bench", "swebench-verified"])
def test_the_example_audits_clean(project, scripted_model, task):
    write_dataset(project, {"only": "Make a file called answer."})
    done = project.coral("audit", EXAMPLES / task, *options(project, **scripted_model[0]))
    assert done.status == 0, done.text
    entries = project.report()["audit"]
    ok = [entry["probe"] for entry in entries if entry["outcome"] == "ok"]
    assert ok == [*["known_case"] * 4, "empty", "crash", "silent"]
    assert [entry["warnings"] for entry in entries if entry["warnings"]] == []
