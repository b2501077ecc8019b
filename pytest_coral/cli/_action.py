"""The GitHub Action's grading step: its inputs become `coral grade`, and the report its outputs."""

from __future__ import annotations

import json
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

from pytest_coral.errors import CoralError, UsageError
from pytest_coral.loading import find_tasks
from pytest_coral.reports import github
from pytest_coral.results.ranking import leaderboards
from pytest_coral.results.report import Report
from pytest_coral.tasks import git
from pytest_coral.tasks.load import read_task_yaml
from pytest_coral.tasks.submissions import Submission, resolve_submissions

_VERDICTS = {0: "passed", 1: "failed"}


class _Inputs(dict[str, str]):
    """The Action's inputs. One that is not given is empty."""

    def __missing__(self, name: str) -> str:
        return ""

    def lines(self, name: str) -> list[str]:
        return [line.strip() for line in self[name].splitlines() if line.strip()]

    def options(self, *names: str) -> list[str]:
        return [f"--{name}={self[name]}" for name in names if self[name]]


def main() -> int:
    given = json.loads(os.environ["CORAL_INPUTS"])
    inputs = _Inputs({name: str(value or "").strip() for name, value in given.items()})
    folder = Path(tempfile.mkdtemp(prefix="coral-", dir=os.environ["RUNNER_TEMP"]))
    outputs = dict.fromkeys(("score", "report", "html"), "")
    try:
        status = _run(inputs, folder, outputs)
    except CoralError as error:
        print(github.annotation("error", str(error)))
        status = 2
    outputs["verdict"] = _VERDICTS.get(status, "error")
    with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as stream:
        for name, value in outputs.items():
            end = secrets.token_hex(16)
            stream.write(f"{name}<<{end}\n{value}\n{end}\n")
    return status


def _run(inputs: _Inputs, folder: Path, outputs: dict[str, str]) -> int:
    if not inputs["task"]:
        raise UsageError("The input `task` is empty. Give the task's folder.")
    if inputs["baseline"] and inputs["base-revision"]:
        raise UsageError("Give either `baseline` or `base-revision`, not both.")
    if inputs["base-revision"]:
        inputs["baseline"] = _grade_base(inputs, folder / "baseline.json")
        if not inputs["baseline"]:
            inputs["tolerance"] = ""
    path, page = folder / "report.json", folder / "report.html"
    options = inputs.options("min-score", "max-score", "baseline", "tolerance", "shard")
    status = _grade(inputs, inputs.lines("submission"), path, [*options, f"--html={page}"])
    report = Report.load(path)
    boards = leaderboards(report.items)
    if len(boards) == 1 and boards[0].rows[0].rank is not None:
        outputs["score"] = repr(boards[0].rows[0].score)
    if len(report.datasets) == 1 and not boards and "1" in report.datasets[0]["pass_at"]:
        outputs["score"] = repr(report.datasets[0]["pass_at"]["1"])
    outputs.update(report=str(path), html=str(page))
    print(*github.publish(report), sep="\n")
    return status


def _grade(inputs: _Inputs, submissions: list[str], path: Path, options: list[str]) -> int:
    """Run `coral grade` with workflow commands off, so that no output is taken for one."""
    command = [sys.executable, "-I", "-m", "pytest_coral", "grade", f"--json={path}", *options]
    command += inputs.options("repeat", "sandbox")
    command += [f"--arg={line}" for line in inputs.lines("args")]
    command += [f"--with={line}" for line in inputs.lines("packages")]
    command += ["-n", inputs["workers"]] if inputs["workers"] else []
    command += [f"./{w}" if w.startswith("-") else w for w in (inputs["task"], *submissions)]
    # Without these, the command publishes nothing itself, and no grader finds the runner's files.
    hidden = ("GITHUB_ACTIONS", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_ENV", "GITHUB_PATH")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    token, last = secrets.token_hex(16), ""
    print(f"::stop-commands::{token}", flush=True)
    with subprocess.Popen(
        command, env=environment, stderr=subprocess.PIPE, text=True, errors="replace"
    ) as process:
        for line in process.stderr or ():
            print(line, end="", flush=True)
            last = line if line.startswith("coral grade: ") else (last + line)[-4000:]
    print(f"\n::{token}::", flush=True)
    if not path.exists():
        raise UsageError(last.strip() or f"coral grade ended with status {process.returncode}.")
    return process.returncode


def _grade_base(inputs: _Inputs, path: Path) -> str:
    """Grade the submissions as the base revision has them. Returns the report's path, if any."""
    top = git.ask("rev-parse", "--show-toplevel")
    if top is None:
        raise UsageError("`base-revision` needs a git repository. Run actions/checkout first.")
    commit = _commit(inputs["base-revision"])
    submissions = resolve_submissions(inputs.lines("submission"), Path.cwd())
    paths = {s.name: _repository_path(s, inputs["task"], Path(top)) for s in submissions}
    old = [
        f"{_base_name(name, len(paths))}=git:{commit}:{location}"
        for name, location in paths.items()
        if git.ask("cat-file", "-e", f"{commit}:{location}") is not None
    ]
    if not old:
        note = f"The base revision has no {', '.join(paths.values())}, so there is no baseline."
        print(github.annotation("warning", note))
        return ""
    print(f"::group::Grading the base revision {commit[:12]}", flush=True)
    try:
        # With other submissions, the same shard would hold other items.
        _grade(inputs, old, path, inputs.options("shard") if len(old) == len(paths) else [])
    finally:
        print("::endgroup::", flush=True)
    return str(path) if Report.load(path).results else ""  # A shard may be empty.


def _base_name(name: str, submissions: int) -> str:
    """A single submission matches its baseline under any name; several match by their names."""
    if submissions == 1:
        return "base"
    if name.startswith("git:") or set(name) & set("=*?["):
        raise UsageError(f"With `base-revision`, give {name} a plain name, as NAME={name}.")
    return name


def _repository_path(submission: Submission, task: str, top: Path) -> str:
    """A submission's path from the top of the repository."""
    if submission.kind == "git":
        return submission.subpath
    path = submission.path
    if path is None:
        files = find_tasks(Path(task), required=False)
        path = read_task_yaml(files[0]).seed if len(files) == 1 else None
    if path is not None:
        folder = path if path.is_dir() else path.parent
        if git.ask("rev-parse", "--show-toplevel", folder=folder) == str(top):
            return "" if path == top else path.relative_to(top).as_posix()
    raise UsageError(
        f"`base-revision` cannot tell where {submission.name} is in the repository at {top}. "
        "Give `submission` as a path in that repository, or as git:REV:PATH."
    )


def _commit(revision: str) -> str:
    """The revision's commit. A checkout is shallow by default, so it is fetched if needed."""
    commit = git.ask("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    if commit is None:
        depth = ["--depth=1"] if git.ask("rev-parse", "--is-shallow-repository") == "true" else []
        name = revision.removeprefix("origin/")
        if git.ask("fetch", "--no-tags", *depth, "--end-of-options", "origin", name) is not None:
            commit = git.ask("rev-parse", "--verify", "FETCH_HEAD^{commit}")
    if commit is None:
        raise UsageError(
            f"The base revision {revision!r} is neither in the checkout nor on origin. "
            "Check its name, or set `fetch-depth: 0` on actions/checkout."
        )
    return commit


if __name__ == "__main__":
    sys.exit(main())
