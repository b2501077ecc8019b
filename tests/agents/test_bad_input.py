"""Mistakes are refused with their cause and their fix, before anything is made."""

import pytest

from pytest_coral.agents.creation import StartOptions
from pytest_coral.agents.restarts import Backoff
from pytest_coral.cli import main

TASK = "task:\n  name: t\nagents:\n  runtime: command\n  runtime_options: {command: [sh]}\n"


@pytest.fixture
def refused(project, capsys):
    def run(*words, more=""):
        project.task()
        project.write("t/task.yaml", TASK + more)
        status = main(words)
        assert not (project.root / "t" / "results").exists()
        return status, capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("  count: 0", "task.yaml:6: agents.count must be a whole number from 1 up, not 0"),
        ("  count: many", "task.yaml:6: agents.count must be a number, not 'many'"),
        ("  count: 5000", "task.yaml:6: agents.count is over 256"),
        ("  timeout: soon", "task.yaml:6: agents.timeout must be a time such as"),
        ("  assignments: 3", "task.yaml:6: agents.assignments must be a list"),
        ("  assignments:\n  - model: a\n  - codex", "task.yaml:8: agents.assignments.1 must be a"),
        ("  heartbeat:\n  - name: mine", "task.yaml:7: agents.heartbeat.0.prompt is needed"),
        ("  heartbeat:\n  - trigger: daily", "must be interval or plateau, not 'daily'"),
        ("  skills: [nowhere]", "nowhere, which does not exist"),
        ("run:\n  stop:\n    max_real_atempts: 3", "task.yaml:8: run.stop.max_real_atempts is not"),
        ("run:\n  stop: {score_threshold: nan}", "must be a finite number"),
    ],
)
def test_a_wrong_setting_is_named_with_its_line(refused, lines, message):
    status, said = refused("start", "-c", "t", more=lines)
    assert status == 3
    assert message in said


@pytest.mark.parametrize(
    ("word", "status", "message"),
    [
        ("--agents=0", 2, "agents.count, given on the command line, must be a whole number"),
        ("--runtime=codx", 2, "Did you mean 'codex'?"),
        ("--runtime=cursor_agent", 2, "Any other program runs through `command`"),
        ("agents.runtime_options.command=sh x", 3, "must be a list of words"),
        ("agents.runtime_options.command=[nonesuch]", 3, "needs the program 'nonesuch'"),
        ("max_seconds", 2, "is not an override"),
        ("agents.model=[", 2, "the value of agents.model"),
    ],
)
def test_a_wrong_command_line(refused, word, status, message):
    found, said = refused("start", "-c", "t", word)
    assert found == status
    assert message in said


def test_a_missing_runtime_says_how_to_install_it(refused, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    status, said = refused("start", "-c", "t", "--runtime=codex")
    assert status == 3
    assert "npm install -g @openai/codex" in said


def test_a_command_with_no_runtime_does_not_start_a_model(project):
    project.task()
    file = project.write("t/task.yaml", TASK.replace("  runtime: command\n", ""))
    assert [agent.runtime for agent in StartOptions(file).open()[1].agents] == ["command"]


@pytest.mark.parametrize("words", ["eval -m x", "diff", "revert", "checkout abc"])
def test_an_agents_command_outside_a_run(refused, words):
    status, said = refused(*words.split())
    assert status == 2
    assert "is not an agent's copy in a run" in said


@pytest.mark.parametrize("words", ["log", "status", "show abc", "notes", "stop", "resume", "ui"])
def test_a_command_with_no_run_to_work_on(refused, words):
    status, said = refused(*words.split())
    assert status == 2
    assert "there is no run here. Start one with" in said


def test_corals_short_name_for_claude_code_and_its_switch_for_never_pausing(project):
    project.task()
    file = project.write(
        "t/task.yaml",
        """
        task: {name: t}
        agents:
          runtime: claude
          model: opus
          restart_burst_threshold: 0
          assignments: [{count: 1}, {runtime: claude_code}]
        """,
    )
    settings = StartOptions(file).open()[1]
    assert [(a.runtime, a.model) for a in settings.agents] == [("claude_code", "opus")] * 2
    backoff = Backoff(settings.restarts, has_attempts=True)
    assert {backoff.exited(clean=False, now=0)[0] for _ in range(8)} == {"restarting"}
