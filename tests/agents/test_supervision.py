"""Restarts, stalls, stop rules, and a supervisor that is stopped or killed."""

import json
import os
import re
import signal

import pytest

from pytest_coral.cli import main
from pytest_coral.results.history import History
from tests.project import TIME_LIMITS, eventually


def test_an_agent_climbs_all_three_tiers_by_its_own_scores(project, runs):
    project.task(
        """
        from coral.tiers import current_tier
        tier = current_tier(self)
        size = len(tier.take(range(100)))
        return tier.bundle(float(self.run_program("solution.py").stdout), metadata={"size": size})
        """,
        seed="print(0)",
    )
    script = """
    if NAME == "agent-1":
        send("print(0.9)", "--tune")
        for raw in (0.5, 0.75, 1):
            send(f"print({raw})")
        Path(".coral/notes/done.md").touch()
        idle()
    while not Path(".coral/notes/done.md").exists():
        time.sleep(0.05)
    send("print(1)")
    """
    runs.configure(script, count=2, stop={"max_real_attempts": 4})
    assert runs.start("--skip-seed").status == 0
    climbed = [(a["metadata"]["tier"], a["metadata"]["size"], a["score"]) for a in runs.attempts()]
    assert climbed == [(1, 5, 0.9), (1, 5, 0.5), (2, 30, 7.5), (3, 100, 100), (1, 5, 1)]


@pytest.mark.parametrize("sandbox", ["auto", pytest.param("landlock", marks=pytest.mark.peers)])
def test_resume_after_sigkill_grades_the_pending_attempt_once(project, runs, sandbox):
    project.task(
        f"""
        import time
        value = float(self.run_program("solution.py").stdout)
        with open({str(project.root / "graded")!r}, "a") as file:
            print(value, file=file)
        while value == 3 and not os.path.exists({str(project.root / "go")!r}):
            time.sleep(0.05)
        return value
        """
    )
    script = """
    if "From the user" in PROMPT:
        tell(prompt=PROMPT)
        coral("eval", "-m", "again")
    else:
        subprocess.Popen(["sleep", "600"], start_new_session=True)
        send("print(2)"), send("print(3)")
    """
    runs.configure(script, stop={"max_real_attempts": 2})
    graded = project.write("graded")
    supervisor = runs.background("start", "-c", "t", "--skip-seed", "--sandbox", sandbox)
    assert eventually(lambda: "3.0" in graded.read_text())
    supervisor.kill()
    supervisor.wait()
    assert eventually(lambda: not runs.leftovers())
    status = json.loads(project.coral("status", "--json").stdout)
    assert (status["state"], status["pending"]) == ("interrupted", 1)

    resumed = runs.background("resume", "-i", "Carry on.")
    assert eventually(lambda: graded.read_text().count("3.0") == 2 and runs.told())
    project.write("go")
    assert resumed.wait(120) == 0
    assert [(a["score"], a["status"]) for a in runs.attempts()] == [
        (2, "improved"),
        (3, "improved"),
    ]
    assert graded.read_text().split() == ["2.0", "3.0", "3.0"]
    assert "is being graded" in runs.told()["prompt"]
    with History(runs.folder / ".coral") as history:
        assert [stored.result.score for stored in history.query()] == [3, 2]

    # It could also have died after the history had the result, and before the attempt had it.
    last = runs.attempts()[-1]
    file = runs.public / "attempts" / f"{last['commit_hash']}.json"
    file.write_text(json.dumps({**last, "score": None, "status": "pending"}))
    assert project.coral("resume").status == 0
    assert runs.attempts()[-1]["score"] == 3
    assert graded.read_text().split() == ["2.0", "3.0", "3.0"]


def test_stop_ends_a_detached_run_in_the_middle_of_a_grading(project, runs):
    runs.configure("""send("import time; time.sleep(600)")""")
    started = runs.start("--skip-seed", "--detach")
    try:
        assert "in the background" in started.stdout
        assert eventually(
            lambda: [agent["state"] for agent in runs.state()["agents"]] == ["evaluating"]
        )
        assert "is still going" in project.coral("resume").stderr
    finally:
        stopped = project.coral("stop")
    assert (stopped.status, runs.state()["state"]) == (0, "stopped")
    assert [attempt["status"] for attempt in runs.attempts()] == ["pending"]
    assert eventually(lambda: not runs.leftovers())
    with History(runs.folder / ".coral") as history:
        assert history.query() == []


def test_eval_does_not_hang_when_the_supervisor_dies_under_it(project, runs):
    runs.configure("time.sleep(600)")
    supervisor = runs.background("start", "-c", "t", "--skip-seed")
    assert eventually(lambda: runs.state()["state"] == "running")
    (runs.folder / "agents/agent-1/solution.py").write_text("import time; time.sleep(600)")
    waiting = runs.background("eval", "--agent", "agent-1", "-m", "slow")
    assert eventually(runs.attempts)
    os.kill(supervisor.pid, signal.SIGKILL)
    assert waiting.wait(60) == 3
    assert "is kept" in waiting.stdout.read()


def test_an_agent_that_exits_or_stalls_comes_back_with_its_last_score(project, runs):
    project.task(direction="minimize")
    script = """
    if "scored 7.0" in PROMPT and "silent" not in PROMPT:
        Path(".git/index.lock").touch()
        time.sleep(600)
    subprocess.Popen(["sh", "-c", "while echo busy >&2; do sleep 0.2; done"])
    send("print(-1)" if "scored 7.0 (improved)" in PROMPT else "print(7)")
    """
    runs.configure(script, timeout="2s", stop={"score_threshold": 0})
    done = runs.start("--skip-seed")
    assert "agent-1 was silent for 2s" in done.stdout
    assert "Reached run.stop.score_threshold" in done.stdout
    assert [(a["score"], a["status"]) for a in runs.attempts()] == [
        (7, "improved"),
        (-1, "improved"),
    ]


def test_an_earlier_graders_score_does_not_reach_the_threshold(project, runs):
    runs.configure("send(f'print(5)  # {time.time()}'); idle()", stop={"score_threshold": 5})
    assert "Reached run.stop.score_threshold" in runs.start("--skip-seed").stdout
    grader = project.root / "t/eval/grader.py"
    grader.write_text(grader.read_text().replace("return float(", "return -1 + float("))
    done = project.coral("resume", "run.stop.max_real_attempts=2", timeout=100)
    assert "Reached run.stop.max_real_attempts" in done.stdout
    assert [attempt["score"] for attempt in runs.attempts()] == [5, 4]


def test_assignments_give_each_agent_its_own_program_until_time_is_up(runs):
    say = {"command": ["sh", "-c", "echo model={model}"]}
    assignments = [{"model": "small", "count": 2}, {"model": "large"}]
    for seconds in TIME_LIMITS:
        stop = {"max_seconds": seconds}
        runs.configure(runtime="command", runtime_options=say, assignments=assignments, stop=stop)
        assert "Reached run.stop.max_seconds" in runs.start("--skip-seed").stdout
        said = [runs.output(f"agent-{number}").split() for number in (1, 2, 3)]
        if all(said):
            break
    assert [words[0] for words in said] == ["model=small", "model=small", "model=large"]


def test_an_agent_that_never_works_is_given_up_with_its_own_words(runs):
    command = ["sh", "-c", "echo 'Please sign in first.' >&2; exit 4"]
    runs.configure(runtime="command", runtime_options={"command": command})
    done = runs.start("--skip-seed")
    assert done.status == 3
    assert re.search(r"exited with status 4.*\n +Please sign in first", done.stderr)
    assert runs.output().count("Please") == 3
    assert runs.state()["state"] == "failed"


def test_a_runtime_that_is_not_logged_in_stops_the_run_at_once(project, runs):
    project.write("bin/claude", "#!/bin/sh\necho 'Not logged in. Please run /login'\nexit 1\n")
    (project.root / "bin/claude").chmod(0o755)
    runs.configure(runtime="claude_code")
    done = runs.start_bare(PATH=f"{project.root / 'bin'}{os.pathsep}{os.defpath}")
    assert done.status == 3
    assert "It says: Not logged in. Please run /login" in done.stderr
    assert runs.output().count("Not logged in") == 1


def test_a_broken_grader_stops_the_run_before_any_agent_starts(project, runs):
    project.task("raise KeyError('PRIVATE-CANARY')")
    runs.configure("tell(started=True)")
    done = runs.start()
    assert done.status == 3
    assert "PRIVATE-CANARY" in done.stderr
    assert runs.output() == ""
    assert "PRIVATE-CANARY" not in json.dumps(runs.state())


def test_a_graders_fault_is_no_score_and_does_not_show_its_source(project, runs):
    project.task("answer = 'SOURCE-CANARY'; raise OSError('the disk is gone')")
    runs.configure("""tell(sent=send("print(2)"))""", stop={"max_real_attempts": 1})
    done = runs.start("--skip-seed", "--sandbox", "off")
    assert (done.status, runs.state()["state"]) == (3, "failed")
    assert "OSError: the disk is gone" in done.stderr
    assert "SOURCE-CANARY" not in json.dumps(runs.state())
    assert done.stdout.count("warning: there is no sandbox") == 1
    sent = runs.told()["sent"]
    assert sent["status"] == 3
    assert "Score: none\nStatus: grader error" in sent["text"]
    assert "OSError: the disk is gone" in sent["text"]
    assert "SOURCE-CANARY" not in sent["text"]
    assert "SOURCE-CANARY" in (runs.folder / ".coral" / "report.json").read_text()


def test_a_grader_that_breaks_during_a_run_ends_it(project, runs, monkeypatch, capsys):
    monkeypatch.setattr("pytest_coral.agents.stopping.MAX_GRADER_ERRORS", 2)
    project.task("return 1 / float(self.run_program('solution.py').stdout)")
    script = """
    send("print(0)")
    tell(repeated=coral("eval", "-m", "the same"))
    send("print(1)"), send("print(0)"), send("print(0.0)")
    """
    runs.configure(script, stop={"max_seconds": 60})
    assert main(["start", "-c", "t", "--skip-seed"]) == 3
    assert "the grader failed on 2 attempts in a row" in capsys.readouterr().err
    assert [attempt["score"] for attempt in runs.attempts()] == [None, 1, None, None]
    assert "(-, grader error)" in runs.told()["repeated"]["text"]
