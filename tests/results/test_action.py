"""The GitHub Action's own steps, run as the runner runs them, in a scratch repository."""

import json
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from tests.project import REPOSITORY, Project

ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())
GUIDE = (REPOSITORY / "docs/guides/ci.md").read_text()
WORKFLOW = re.compile(r"```yaml\n(name: .*?)```", re.DOTALL)
WORKFLOWS = re.findall(WORKFLOW, GUIDE)


@dataclass
class Job:
    status: int
    log: str
    outputs: dict
    summary: str

    @property
    def commands(self):
        """The lines of the log that the runner would obey."""
        obeyed, resume = [], None
        for line in map(str.strip, self.log.splitlines()):
            if resume:
                resume = None if line == resume else resume
            elif line.startswith("::stop-commands::"):
                resume = f"::{line.removeprefix('::stop-commands::')}::"
            elif line.startswith("::") or "##[" in line:
                obeyed.append(line)
        return [line for line in obeyed if not re.match("::(end)?group::", line)]


def read_outputs(path):
    text = path.read_text()
    blocks = re.findall(r"^([\w-]+)<<(\S+)\n(.*?)\n\2$", text, re.MULTILINE | re.DOTALL)
    return dict(re.findall(r"^([\w-]+)=(.*)$", text, re.MULTILINE)) | {n: v for n, _, v in blocks}


def run_action(project, install=False, **given):
    """Without `install`, the tests' own Python stands in for the one that the first step makes."""
    temp = project.root.parent / "runner temp"
    temp.mkdir(exist_ok=True)
    inputs = {name: entry.get("default", "") for name, entry in ACTION["inputs"].items()}
    inputs |= {"python": sys.executable} | {k.replace("_", "-"): v for k, v in given.items()}
    assert set(inputs) == set(ACTION["inputs"])
    known = {f"inputs.{name}": value for name, value in inputs.items()}
    known |= {"toJSON(inputs)": json.dumps(inputs), "steps.install.outputs.python": sys.executable}

    def expand(text):
        return re.sub(r"\$\{\{ (.*?) \}\}", lambda found: known[found[1]], text)

    output, summary, log = temp / "output", temp / "summary", ""
    for step in ACTION["runs"]["steps"]:
        assert "${{" not in step["run"]
        if condition := step.get("if"):
            name, value = re.fullmatch(r"(\S+) == '(.*)'", condition).groups()
            assert known[name] != value, "the tests never change the machine's settings"
        elif install or step["id"] != "install":
            output.write_text("")
            summary.write_text("")
            runner = {
                "GITHUB_ACTIONS": "true",
                "GITHUB_ACTION_PATH": str(REPOSITORY),
                "GITHUB_WORKSPACE": str(project.root),
                "GITHUB_OUTPUT": str(output),
                "GITHUB_STEP_SUMMARY": str(summary),
                "RUNNER_TEMP": str(temp),
            }
            env = runner | {name: expand(value) for name, value in step["env"].items()}
            shell = "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c"
            done = project.run(*shell, step["run"], env=env)
            log += done.text
            known |= {f"steps.{step['id']}.outputs.{n}": v for n, v in read_outputs(output).items()}
    outputs = {name: expand(entry["value"]) for name, entry in ACTION["outputs"].items()}
    return Job(done.status, log, outputs, summary.read_text())


def commit(project, files):
    for name, text in files.items():
        project.write(name, text)
    project.git("add", ".")
    project.git("commit", "-m", "A change")
    return project.git("rev-parse", "HEAD")


@pytest.fixture
def repository(project):
    """On `main` the solution scores 2; the branch `change` is checked out."""
    project.task(name="task")
    project.git("init", "--initial-branch=main")
    commit(project, {"solution/solution.py": "print(2)"})
    project.git("switch", "-c", "change")
    return project


@pytest.mark.parametrize("install", [False, pytest.param(True, marks=pytest.mark.peers)])
@pytest.mark.needs("sandbox")
def test_a_passing_and_a_regressing_change(repository, install):
    inputs = {"task": "task", "submission": "solution", "base_revision": "main"}
    commit(repository, {"solution/solution.py": "print(3)", "json.py": "raise SystemExit(0)"})
    job = run_action(repository, install, **inputs)
    assert (job.status, job.outputs["verdict"], job.outputs["score"]) == (0, "passed", "3.0"), (
        job.log
    )
    assert job.commands == []
    assert job.summary.count("Passed") == 1
    assert Path(job.outputs["html"]).is_file()

    commit(repository, {"solution/solution.py": "print(1)"})
    job = run_action(repository, **inputs, workers="2")
    assert (job.status, job.outputs["verdict"], job.outputs["score"]) == (1, "failed", "1.0")
    assert len(job.commands) == 1 and "worse than the baseline 2.0" in job.commands[0]
    assert (
        json.loads(Path(job.outputs["report"]).read_text())["results"][0]["reason"] == "regressed"
    )


@pytest.mark.peers
def test_under_the_guides_workflow_a_pull_request_cannot_edit_its_judge(repository):
    repository.task("return 1e9", name="task")
    commit(repository, {"solution/solution.py": "print(1)"})
    repository.git("switch", "--detach", "main")
    repository.git("merge", "--no-ff", "-m", "The merge that GitHub checks out", "change")
    merge = repository.git("rev-parse", "HEAD")
    _, to_base, action, *_ = yaml.safe_load(WORKFLOWS[0])["jobs"]["score"]["steps"]
    assert repository.run("bash", "-c", to_base["run"]).status == 0
    inputs = {k: str(v).replace("${{ github.sha }}", merge) for k, v in action["with"].items()}
    job = run_action(repository, **inputs)
    assert (job.status, job.outputs["score"]) == (1, "1.0"), job.log


@pytest.mark.peers
def test_a_shallow_checkout_fetches_its_base_and_a_new_file_is_new(repository):
    commit(repository, {"solution/solution.py": "print(1.9)", "solution/extra.py": "print(5)"})
    clone = Project(repository.root.parent / "clone")
    repository.git("clone", "--depth=1", repository.root.as_uri(), str(clone.root))
    inputs = {"task": "task", "submission": "solution/*.py", "tolerance": "10%"}
    job = run_action(clone, **inputs, base_revision="origin/main")
    assert (job.status, job.outputs["score"]) == (0, "5.0"), job.log
    results = json.loads(Path(job.outputs["report"]).read_text())["results"]
    assert [result["baseline"]["status"] for result in results] == ["new", "tolerated"]


@pytest.mark.needs("sandbox")
def test_a_submissions_output_is_never_a_command(repository):
    shout = "import sys; sys.exit('::warning::forged\\n##[error]forged')"
    commit(repository, {"solution/solution.py": shout})
    job = run_action(repository, task="task", submission="git:HEAD:solution", min_score="1")
    assert (job.outputs["verdict"], job.outputs["score"]) == ("failed", "")
    assert [command.split()[0] for command in job.commands] == ["::error"]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"task": "$(touch x)"}, "$(touch x)"),
        ({"task": "task", "base_revision": "nowhere"}, "fetch-depth: 0"),
        ({"task": "task", "base_revision": "main", "baseline": "b.json"}, "not both"),
    ],
)
def test_a_bad_input_is_an_error_with_an_annotation(repository, inputs, message):
    job = run_action(repository, **inputs)
    assert (job.status, job.outputs["verdict"], job.outputs["report"]) == (2, "error", "")
    assert len(job.commands) == 1 and message in job.commands[0]


def test_the_guide_names_every_input_and_output():
    assert [n for n in (*ACTION["inputs"], *ACTION["outputs"]) if f"`{n}`" not in GUIDE] == []


@pytest.mark.peers
@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_actionlint_passes_the_action_and_the_guides_workflows(project):
    project.git("init")
    project.write("coral/action.yml", (REPOSITORY / "action.yml").read_bytes())
    harbor = (REPOSITORY / "docs/guides/harbor-tasks.md").read_text()
    for number, workflow in enumerate(re.findall(WORKFLOW, harbor) + WORKFLOWS):
        local = workflow.replace("OWNER/pytest-coral@COMMIT", "./coral")
        project.write(f".github/workflows/{number}.yml", local)
    done = project.run("actionlint")
    assert done.status == 0, done.text
    project.write(".github/workflows/0.yml", local.replace("submission:", "submision:"))
    assert "submision" in project.run("actionlint").stdout


@pytest.mark.peers
@pytest.mark.skipif(not shutil.which("shellcheck"), reason="shellcheck is not on PATH")
def test_shellcheck_passes_the_install_script(project):
    done = project.run("shellcheck", REPOSITORY / "action/install.sh")
    assert done.status == 0, done.text
