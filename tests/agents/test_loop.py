"""One run of two scripted agents, and every command that works on it."""

import json
import re
from dataclasses import replace

import pytest

from pytest_coral.agents.run import AgentRun
from pytest_coral.agents.views import summarize

GRADER = """
done = self.run_program("solution.py")
assert done.returncode == 0, done.stderr
print("GRADER-CANARY")
logs = self.eval_logs_dir / "harbor_logs"
logs.mkdir()
(logs / "trial.txt").write_text("the trial went well")
(logs / "link.txt").symlink_to(os.path.join(self.private_dir, "eval", "grader.py"))
where = self.eval_logs_worktree_path(logs / "trial.txt")
value = float(done.stdout) * (100 if self.tune else 1)
return self.score(value, feedback=f"See {where}", metadata={"budget_class": "forged", "n": 1})
"""

AGENTS = r"""
if NAME == "agent-2":
    while not Path(".coral/notes/done.md").exists():
        time.sleep(0.05)
    best = json.loads(coral("log", "--json")["text"])[0]
    Path("draft.txt").write_text("not committed")
    tell(checkout=coral("checkout", best["commit_hash"][:8]))
    tell(adopted=Path("solution.py").read_text(), draft=Path("draft.txt").exists())
    tell(others=coral("diff", "--agent", "agent-1"), stop=coral("stop"))
    os.rename(".git", "away")
    tell(lost=coral("eval", "-m", "with no repository"))
    os.rename("away", ".git")
    os.system("git clone -q . lib")
    tell(inner=coral("eval", "-m", "with a clone"))
    os.system("git add lib 2> /dev/null")
    tell(staged=coral("eval", "-m", "with a staged clone"))
    os.system("git add lib 2> /dev/null; rm -rf lib/.git")
    tell(last=send("print(4)", title="lower than the other's best"))
    send("print(9)", title="one too many")
    sys.exit()
tell(instructions=Path("AGENTS.md").read_text(), unchanged=coral("eval", "-m", "nothing"))
tell(first=send("print(5)", title="five \x1b[31m<b>"))
tell(log=next(Path("eval_logs").glob("*/harbor_logs/trial.txt")).read_text())
tell(repeated=coral("eval", "-m", "nothing"))
tell(tune=coral("eval", "--tune", "-m", "the same, cheaply"))
tell(equal=send("print(5.0)"), lower=send("print(2)"), broken=send("1 / 0"))
tell(revert=coral("revert"), reverted=Path("solution.py").read_text())
Path("new.txt").write_text("a new file\n")
tell(diff=coral("diff"))
Path(".coral/skills/fast").mkdir()
Path(".coral/skills/fast/SKILL.md").write_text("---\ndescription: Go fast\n---\nUse less.")
note = "--- \r\nauthor: agent-1\n---\r# Five is best\n\nTwo is not."
Path(".coral/notes/done.md").write_text(note)
sys.exit(time.sleep(600))
"""


@pytest.fixture(scope="module")
def run(module_runs):
    module_runs.project.task(GRADER)
    module_runs.project.write("t/role.md", "You are the sceptic.")
    module_runs.configure(
        AGENTS,
        stop={"max_real_attempts": 5},
        runtime_options={"role_file": "role.md"},
        heartbeat=[
            {"name": "count", "every": 2, "prompt": "Two more are done."},
            {"name": "stuck", "every": 3, "trigger": "plateau", "prompt": "Try another way."},
        ],
        gateway={"enabled": True},
        more={
            "islands": {"count": 2},
            "task": {"name": "t", "description": "Print ${much}.", "tips": "Try {{ five }}."},
        },
    )
    module_runs.outcome = module_runs.start("--agents", "2")
    assert module_runs.outcome.status == 0, module_runs.outcome.text
    return module_runs


def test_the_run_stops_at_its_last_real_attempt_and_leaves_no_process(run):
    status = json.loads(run.project.coral("status", "--json").stdout)
    assert (status["state"], status["real_attempts"], status["attempts"]) == ("finished", 5, 6)
    assert (status["seed_score"], status["best"]["score"]) == (1, 5)
    assert [(a["state"], a["best_score"]) for a in status["agents"]] == [
        ("stopped", 5),
        ("stopped", 4),
    ]
    assert "max_real_attempts" in run.outcome.stdout
    assert "Score: 4.0" in run.told("agent-2")["last"]["text"]
    assert run.leftovers() == []


def test_keys_that_change_nothing_get_one_warning(run):
    [warning] = run.outcome.stderr.splitlines()
    assert warning.endswith("change nothing: agents.gateway, islands")


def test_the_instructions_hold_the_task_and_the_commands(run):
    text = run.told()["instructions"]
    for part in ("Print ${much}.", "Try {{ five }}.", "sceptic", "coral eval -m", "scores 1.0"):
        assert part in text


def test_a_status_compares_with_the_agents_own_best(run):
    assert [(a["agent_id"], a["score"], a["status"]) for a in run.attempts()] == [
        ("agent-1", 5, "improved"),
        ("agent-1", 500, "improved"),
        ("agent-1", 5, "baseline"),
        ("agent-1", 2, "regressed"),
        ("agent-1", None, "crashed"),
        ("agent-2", 4, "improved"),
    ]


def test_eval_prints_the_score_the_status_and_the_feedback(run):
    first, broken = run.told()["first"], run.told()["broken"]
    assert (first["status"], broken["status"]) == (0, 1)
    assert "Score: 5.0\nStatus: improved" in first["text"]
    assert "Score: none\nStatus: crashed" in broken["text"]
    assert "ZeroDivisionError" in broken["text"]


def test_eval_says_when_nothing_has_changed(run):
    unchanged, repeated = run.told()["unchanged"], run.told()["repeated"]
    assert unchanged["status"] == repeated["status"] == 2
    assert "nothing has changed since the seed" in unchanged["text"]
    assert "(5.0, improved)" in repeated["text"]


def test_the_graders_logs_are_where_its_feedback_says_without_links(run):
    assert run.told()["log"] == "the trial went well"
    [named] = re.findall(r"See (\S+)", run.told()["first"]["text"])
    log = run.folder / "agents" / "agent-1" / named
    assert [file.name for file in log.parent.iterdir()] == ["trial.txt"]


def test_what_the_grader_printed_is_not_public(run):
    files = [file for file in run.public.rglob("*") if file.is_file()]
    assert not [file for file in files if b"GRADER-CANARY" in file.read_bytes()]
    assert "GRADER-CANARY" in (run.folder / ".coral" / "report.json").read_text()


def test_heartbeats_come_with_the_score_that_makes_them_due(run):
    texts = [run.told()[key]["text"] for key in ("first", "tune", "equal", "lower", "broken")]
    beats = [re.findall(r"Heartbeat \((\w+)\)", text) for text in texts]
    assert beats == [[], [], ["count"], [], ["count", "stuck"]]


def test_an_agent_moves_its_own_copy(run):
    assert run.told()["reverted"] == "print(2)"
    assert "+a new file" in run.told()["diff"]["text"]
    told = run.told("agent-2")
    assert (told["adopted"], told["draft"]) == ("print(5)", False)
    assert "git stash apply" in told["checkout"]["text"]
    assert told["others"]["status"] == told["stop"]["status"] == 2


def test_a_repository_inside_the_copy_is_never_graded_without_its_files(run):
    told = run.told("agent-2")
    for refused in (told["inner"], told["staged"]):
        assert refused["status"] == 2
        assert "Remove lib/.git to include them" in refused["text"]
    commit = run.attempts()[-1]["commit_hash"]
    assert "b/lib/solution.py" in run.project.coral("show", commit, "--diff").stdout


def test_a_copy_without_its_repository_says_what_to_do(run):
    refused = run.told("agent-2")["lost"]
    assert refused["status"] == 2
    assert "has lost its .git folder. Put that back" in refused["text"]


def test_resume_at_a_limit_says_how_to_go_on(run):
    done = run.project.coral("resume", "--detach")
    assert done.status == 2
    assert "has reached run.stop.max_real_attempts, 5 attempts. To go on" in done.stderr


def test_the_seeds_score_is_not_set_beside_a_later_graders(run):
    stored = AgentRun(run.folder)
    state, attempts = stored.state(), stored.attempts.all()
    assert state.seed_grader == attempts[0].metadata["grader_version"]
    later = replace(attempts[0], metadata={"grader_version": "sha256:later"})
    assert summarize(stored, state, [*attempts, later])["seed_score"] is None


def test_log_is_best_first_with_tune_mode_and_failures_last(run):
    attempts = json.loads(run.project.coral("log", "--json").stdout)
    assert [attempt["score"] for attempt in attempts] == [5, 5, 4, 2, 500, None]
    assert attempts[2]["parent_hash"] == attempts[0]["commit_hash"]
    assert attempts[0]["metadata"]["budget_class"] == "real"
    assert attempts[0]["metadata"]["n"] == 1


def test_log_filters_and_keeps_escapes_as_text(run):
    text = run.project.coral("log", "--agent", "agent-1", "--search", "FIVE").stdout
    assert len(text.splitlines()) == 2
    assert r"five \x1b[31m<b>" in text
    assert "agent-2" in run.project.coral("log", "--recent", "-n", "1").stdout


def test_show_gives_the_change_and_never_the_runs_own_files(run):
    text = run.project.coral("show", run.attempts()[0]["commit_hash"][:7], "--diff").stdout
    assert re.findall(r"^diff --git a/(\S+)", text, re.MULTILINE) == ["solution.py"]
    assert "+print(5)" in text


def test_notes_and_skills(run):
    coral = run.project.coral
    assert re.search(r"done +agent-1 +Five is best", coral("notes", "--search", "two").stdout)
    assert coral("skills", "--read", "fast").stdout == "Use less.\n"
    assert "Did you mean 'done'?" in coral("notes", "--read", "dome").stderr


def test_runs_finds_it_by_its_task(run):
    assert re.search(r" t +finished +2 +6 +5.0 ", run.project.coral("runs", "--task", "t").stdout)


def test_export_makes_a_branch_in_the_users_repository(run):
    project, commit = run.project, run.attempts()[0]["commit_hash"]
    project.run("git", "init", "mine")
    assert project.coral("export", commit, "-b", "best", "--repo", "mine").status == 0
    assert project.run("git", "-C", "mine", "show", "best:solution.py").stdout == "print(5)"
    assert "--force" in project.coral("export", commit, "-b", "best", "--repo", "mine").stderr


def test_eval_with_the_supervisor_gone_says_so(run):
    done = run.project.coral("eval", "--agent", "agent-1", "-m", "late")
    assert done.status == 3
    assert "is gone. Nothing was committed." in done.stderr
