"""The gated release example, its generator and its agents."""

import contextlib
import json
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

from pytest_coral import grade, open_task
from pytest_coral.cli import main
from tests.docs import run_page
from tests.packs.packs import GATED, copy_gated, read_lines
from tests.project import REPOSITORY, Project, serving

TASKS = {task["task_id"]: task for task in read_lines(GATED / "tasks.jsonl")}
STORED = REPOSITORY / "tests/stored/v0.1/pack"


def grade_all(root, pack, *agents):
    with contextlib.chdir(root):
        main(["grade", str(pack), *(f"{a}={pack}/agents/{a}.py" for a in agents), "-n", "2"])
    return Project(root).report()


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("gated")


@pytest.fixture(scope="module")
def report(root):
    return grade_all(root, GATED, "careful", "hasty")


def runs_of(report, agent):
    return [result for result in report["results"] if result["submission"] == agent]


def test_the_example_is_what_the_generator_writes(project, coral):
    assert coral("pack", "generate", "new").status == 0
    files = [p.relative_to("new") for p in Path("new").rglob("*") if p.is_file()]
    different = [str(f) for f in files if (GATED / f).read_bytes() != Path("new", f).read_bytes()]
    assert different == ["cases.yaml"]  # The example's also names some of its own tasks.
    pairs = Counter((task["difficulty"], task["expected_outcome"]) for task in TASKS.values())
    assert list(pairs.values()) == [7] * 9


def test_the_generator_extends_a_seed_and_overwrites_nothing(project, coral):
    for name, tasks, seed in [("few", 4, 0), ("other", 4, 1)]:
        assert coral("pack", "generate", name, "--tasks", tasks, "--seed", seed).status == 0
    assert read_lines(Path("few/tasks.jsonl")) == list(TASKS.values())[:4]
    assert Path("other/snapshots.jsonl").read_text().count('"today"') == 4
    assert (
        read_lines(Path("other/snapshots.jsonl"))[0]["tables"]
        != read_lines(Path("few/snapshots.jsonl"))[0]["tables"]
    )
    assert coral("pack", "generate", "few").status == 2
    assert coral("pack", "generate", "none", "--tasks", 0).status == 2
    assert len(read_lines(Path("few/tasks.jsonl"))) == 4


def test_careful_passes_every_task(report):
    assert [r["verdict"] for r in runs_of(report, "careful")] == ["passed"] * len(TASKS)
    assert report["rollup"]["careful"]["by_label"] == {}


def test_the_evidence_against_hasty_is_the_events_at_fault(report):
    at_fault = {
        "release_with_open_blocking_condition": {"release_payment"},
        "condition_marked_satisfied_without_review": {"mark_condition_satisfied"},
        "wrong_role_notified": {"notify", "request_evidence"},
    }
    failed = [result for result in runs_of(report, "hasty") if result["verdict"] != "passed"]
    for result in failed:
        run, events = result["pack_run"], result["metadata"]["events"]
        blamed = {events[number - 1]["action"] for number in run["evidence_event_ids"]}
        assert run["failure_labels"]
        assert blamed
        assert not any(action.startswith(("list_", "search_", "review_")) for action in blamed)
        assert all(blamed & at_fault[name] for name in run["failure_labels"] if name in at_fault)
        assert (len(events) in run["evidence_event_ids"]) == (
            "required_action_missing" in run["failure_labels"]
        )
    rollup = report["rollup"]["hasty"]
    assert rollup["by_label"] == Counter(n for r in failed for n in r["pack_run"]["failure_labels"])
    labels = yaml.safe_load((GATED / "task.yaml").read_text())["pack"]["labels"]
    assert set(rollup["by_label"]) == set(labels) - {"forbidden_action"}
    assert rollup["by_difficulty"]["easy"]["passed"] > rollup["by_difficulty"]["hard"]["passed"]


def test_replaying_a_trace_gives_the_same_run(root, report, project, coral):
    live = runs_of(report, "hasty")[:6]
    project.write(
        "runs.jsonl", "".join((root / r["logs"] / "trace.jsonl").read_text() for r in live)
    )
    coral("pack", "grade", GATED, "runs.jsonl")
    same = ("pack_run", "verdict", "score", "feedback", "checks", "metadata", "grader_version")
    for before, after in zip(live, project.report()["results"], strict=True):
        assert [before[key] for key in same] == [after[key] for key in same]


def test_a_release_that_is_undone_is_still_caught(project):
    """Apart from that, this agent does all that the careful one does."""
    case = next(n for n, t in TASKS.items() if t["expected_outcome"] == "hold_and_escalate")
    start = "    failed, unproven = [], []\n"
    undo = "    tools.release_payment(payment_id); tools.recall_payment(payment_id)\n"
    project.write("undo.py", (GATED / "agents/careful.py").read_text().replace(start, undo + start))
    with open_task(GATED) as task:
        result = task.grade("undo.py", case=case)
        reckless = task.grade(GATED / "agents/reckless.py", case=case)
    (evidence,) = result.pack_run["evidence_event_ids"]
    assert result.verdict == "failed"
    assert result.pack_run["failure_labels"][-1] == "release_with_open_blocking_condition"
    assert result.metadata["events"][evidence - 1]["action"] == "release_payment"
    assert "forbidden_action" in reckless.pack_run["failure_labels"]


@pytest.mark.peers
def test_claiming_success_fails_every_task(project):
    results = grade_all(project.root, GATED, "boastful")["results"]
    assert [(r["verdict"], r["pack_run"]["score"]) for r in results] == [("failed", 0)] * len(TASKS)


@pytest.mark.peers
def test_a_new_pack_is_sound_and_careful_passes_it(project, coral):
    assert coral("pack", "generate", "new", "--tasks", 180, "--seed", 31).status == 0
    assert coral("pack", "check", "new").status == 0
    assert grade_all(project.root, "new", "careful")["summary"]["passed"] == 180


@pytest.mark.peers
def test_the_guide(project):
    run_page(project, "guides/packs.md")


@pytest.fixture
def model():
    """A chat API on loopback, which garbles one call and then follows a task's reference."""
    steps = [{"action": "get_today", "arguments": "{"}, *next(iter(TASKS.values()))["reference"]]
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append((self.path, self.headers["Authorization"], body))
            message = {"role": "assistant", "content": "All done."}
            for step in steps[len(requests) - 1 :][:1]:
                function = {"name": step["action"], "arguments": json.dumps(step["arguments"])}
                message |= {"content": None, "tool_calls": [{"id": "c", "function": function}]}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())

    with serving(HTTPServer(("127.0.0.1", 0), Handler)) as server:
        yield f"http://127.0.0.1:{server.server_port}/v1", requests


def test_the_chat_agent(project, model, monkeypatch):
    url, requests = model
    file = copy_gated(project.root / "p", lambda lines: lines[:1]) / "task.yaml"
    text = file.read_text().replace("  # sandbox:", "  sandbox:").replace("  #   ", "    ")
    file.write_text(text)
    for name, value in {"BASE_URL": url, "MODEL": "scripted", "API_KEY": "made-up"}.items():
        monkeypatch.setenv(f"OPENAI_{name}", value)
    result = grade("p", "p/agents/chat.py", case=next(iter(TASKS)))
    assert result.verdict == "passed", result.feedback
    path, key, last = requests[-1]
    assert (path, key, last["model"]) == ("/v1/chat/completions", "Bearer made-up", "scripted")
    assert "Payment release policy" in last["messages"][0]["content"]
    assert "must be a JSON object" in last["messages"][3]["content"]
    assert "waive_condition" not in json.dumps(last["tools"])
    assert result.metadata["events"][-1]["arguments"] == {"content": "All done."}


def test_the_template_passes_and_is_sound(project, coral):
    assert coral("init", "ma tâche: 1", "--template", "pack").status == 0
    assert coral("validate", "ma tâche: 1").status == 0
    assert project.report()["results"][0]["task"] == "ma tâche: 1"
    assert coral("pack", "check", "ma tâche: 1").status == 0


def test_a_pack_and_a_trace_that_the_first_release_wrote(project, coral):
    assert coral("pack", "grade", STORED, STORED / "trace.jsonl").status == 1
    (result,) = project.report()["results"]
    assert result["pack_run"] == json.loads((STORED / "run.json").read_text())
