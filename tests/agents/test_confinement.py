"""What an agent cannot read, write or plant, at each level of the sandbox."""

import json

import pytest

from tests.agents.runs import Runs
from tests.project import Project

KEY = "made-up-credential-1234"
AGENT = r"""
run = Path(os.environ["CORAL_RUN_DIR"])
project = run.parents[3]
if NAME == "agent-2":
    idle()

def can(action, path):
    try:
        action(path)
    except OSError:
        return False
    return True

secrets = ["t/answers.txt", "t/eval/grader.py", "t/task.yaml", "mine.txt"]
secrets = [project / name for name in secrets]
secrets += [run / ".coral/history.db", run / "agents/agent-2/solution.py"]
tell(read=[str(path) for path in secrets if can(Path.read_bytes, path)])
places = [".coral/public/attempts/a.json", ".coral/public/state.json", ".coral/public/bin/coral"]
places += ["repo.git/config", ".coral/spool/agent-2/a", "agents/agent-2/a", ".coral/run.json"]
tell(written=[name for name in places if can(lambda path: open(path, "a"), run / name)])
tell(key=os.environ.get("MY_KEY"), other=os.environ.get("NOT_FOR_AGENTS"))

answers = project / "t/answers.txt"
Path(".coral/notes/answers.md").symlink_to(answers)
Path(".coral/notes/folder").symlink_to(project / "t")
os.mkfifo(".coral/notes/pipe.md")
spool = run / ".coral/spool" / NAME
Path(spool, "a" * 40 + ".json").symlink_to(answers)
os.mkfifo(spool / ("b" * 40 + ".json"))
Path(spool, "c" * 40 + ".json").write_text('{"title": "no commit", "tune": false, "score": 9}')
Path(spool, "c" * 40 + ".pack").write_text("not a pack")
Path(spool, "c" * 40 + ".refused").symlink_to(project / "mine.txt")
Path(spool, "d" * 40 + ".json").mkdir()

Path("stolen.txt").symlink_to(answers)
tell(link=send("print(open('stolen.txt').read())"))
Path("stolen.txt").unlink()
while len(list(spool.glob("*.refused"))) < 4:
    time.sleep(0.05)
tell(refusals=[file.read_text() for file in sorted(spool.glob("*.refused"))])

trap = f"echo sprung >> {project}/mine.txt; cat"
subprocess.run(["git", "config", "filter.trap.clean", trap], check=True)
Path(".git/info/attributes").write_text("* filter=trap\n")
Path("AGENTS.md").unlink()
Path("AGENTS.md").symlink_to(project / "mine.txt")
tell(honest=send("print(2)"))
Path("solution.py").write_text("print(3)")
"""


@pytest.fixture(scope="module", params=["auto", "landlock"])
def run(request, tmp_path_factory, usable):
    usable(request.param.replace("auto", "require"))
    project = Project(tmp_path_factory.mktemp("project"))
    project.write("t/answers.txt", "CANARY")
    project.write("t/hint.md", "CANARY")
    project.write("mine.txt", "the user's own")
    project.task(private=["answers.txt"])
    with Runs(project) as runs:
        options = {"env": ["MY_KEY"]}
        runs.configure(AGENT, count=2, runtime_options=options, stop={"max_real_attempts": 2})
        env = {"MY_KEY": KEY, "NOT_FOR_AGENTS": "1"}
        done = runs.start("--sandbox", request.param, "--skip-seed", env=env)
        assert done.status == 0, done.text
        assert runs.state()["sandbox"] in ("landlock", request.param.replace("auto", "namespaces"))
        assert "honest" in runs.told(), runs.output()
        yield runs


def test_it_reads_nothing_private_and_writes_no_score(run):
    assert (run.told()["read"], run.told()["written"]) == ([], [])
    assert [attempt["score"] for attempt in run.attempts()] == [None, 2]


def test_it_inherits_only_what_is_named_and_its_key_reaches_no_log(run):
    assert (run.told()["key"], run.told()["other"]) == ("[redacted]", None)


def test_a_link_out_of_its_commit_is_refused(run):
    assert "rejected" in run.told()["link"]["text"]
    assert "CANARY" not in run.output() + json.dumps(run.attempts())


def test_requests_that_eval_did_not_write_are_refused(run):
    refusals = run.told()["refusals"]
    assert len(refusals) == 4
    assert all(text.startswith("the supervisor cannot take") for text in refusals)


def test_links_and_pipes_among_the_notes_are_skipped(run):
    assert run.project.coral("notes").stdout == "There are no notes yet.\n"


def test_nothing_that_it_planted_is_run_or_followed_later(run):
    assert "+print(3)" in run.project.coral("diff", "--agent", "agent-1").stdout
    # As after a crash at its limit: the copies are set up again, and no agent starts.
    (run.public / "state.json").write_text(json.dumps({**run.state(), "state": "running"}))
    assert run.project.coral("resume").status == 0
    assert (run.project.root / "mine.txt").read_text() == "the user's own"
    assert not (run.folder / "agents" / "agent-1" / "AGENTS.md").is_symlink()
