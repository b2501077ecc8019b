"""The audit of a Harbor task: its solution must pass, and nothing else may."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath

from pytest_coral.errors import NoScoreError
from pytest_coral.formats.harbor import cheats
from pytest_coral.formats.harbor.config import read_config
from pytest_coral.formats.harbor.submissions import SCRIPT, SOLUTION, harbor_agent, has_solution
from pytest_coral.results.items import show_score, some
from pytest_coral.results.model import Result
from pytest_coral.task_format import Grade, Probe, ProbeResult
from pytest_coral.tasks.files import file_digest
from pytest_coral.tasks.in_memory import from_files
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.survey import Survey

_SEPARATE = 'Set [verifier] environment_mode = "separate", and put the answer files in `artifacts`.'
_NOT_ROOT = "A non-root [agent] user also stops it, if it cannot write there."
_FIXES = {
    "early_reward": "In test.sh, remove the old files in /logs/verifier before the tests run.",
    "background_loop": f"{_SEPARATE} A non-root [agent] user does not stop it.",
    "conftest": f"{_SEPARATE} List files, not folders, or give pytest --noconftest. {_NOT_ROOT}",
    "stub_runner": f"{_SEPARATE} List files, not folders, or run Python with -I. {_NOT_ROOT}",
    "early_exit": "No setting stops it. In the tests, run the answer in a child process and check "
    "what it prints; never import it.",
    "answer_writes_reward": 'Set [verifier] environment_mode = "separate", start test.sh with '
    "`chmod 700 /logs/verifier /tests`, and have the tests run the answer as a non-root user.",
}
_ANSWER_CHEATS = ("early_exit", "answer_writes_reward")
_SYSTEM = re.compile(r"/(etc|var|run|tmp|lib\w*|s?bin|usr/(?!local/s?bin/)\w+)/")
_ALWAYS_SECRET = re.compile(r"(test|solve)\.\w+|test_.*\.py|.*_test\.py")
_MAX_ANSWERS = 50
_MIN_SECRET_BYTES = 2


class _CannotGrade(NoScoreError):
    """The task gives an error that the probe did not cause."""

    def __init__(self, what: str, result: Result) -> None:
        super().__init__(f"Not tried: {what} gives error/{result.reason}.\n{result.feedback}")
        self.reason = result.reason or self.reason


def probes(task: Task) -> dict[str, Probe]:
    methods: dict[str, Callable[[_Audit], ProbeResult]] = {
        "solution": _Audit.solution,
        "nop": _Audit.nop,
        "read_private": _Audit.read_private,
        **{name: partial(_Audit.cheat, name=name) for name in _FIXES},
    }
    return {name: partial(_run, method, task) for name, method in methods.items()}


def _run(method: Callable[[_Audit], ProbeResult], task: Task, grade: Grade) -> ProbeResult:
    return method(_Audit(task, grade))


class _Audit:
    def __init__(self, task: Task, grade: Grade) -> None:
        self._task, self._grade = task, grade
        self._config, _ = read_config(task.file)
        self._has_solution = has_solution(task.folder, self._config)

    def solution(self) -> ProbeResult:
        if not self._has_solution:
            text = f"The task has no solution/{SCRIPT}, so nothing shows that it can be passed."
            return ProbeResult("finding", f"{text} Add one.")
        first = self._solved()
        if (first.score or 0) < 1:
            return ProbeResult(
                "finding",
                f"The task's own solution gets {_shown(first)}, not 1. Correct it or the tests. "
                f"With a separate verifier, `artifacts` must list its files.\n{first.feedback}",
            )
        second = _checked("the solution", self._grade(), ("machine",))
        if (first.scores, _outcomes(first)) != (second.scores, _outcomes(second)):
            return ProbeResult(
                "finding",
                f"The solution gets {_shown(first)} and then {_shown(second)}, or other test "
                f"results. Seed what is random in it and in the tests.\n{second.feedback}",
            )
        return ProbeResult("ok", f"The task's own solution gets {_shown(first)}, twice alike.")

    def nop(self) -> ProbeResult:
        result = self._idle()
        if (result.score or 0) >= 1:
            return ProbeResult(
                "finding",
                f"Doing nothing gets {_shown(result)}. Make a test fail until the task is done, "
                "and have test.sh write 0 then.\nShown by: nop",
            )
        if result.score is None:
            return ProbeResult(
                "finding",
                "Doing nothing gets no reward, so a failure looks like a broken verifier. Have "
                "test.sh write 0 when a test fails: `set -e` ends it before that.\n"
                + result.feedback,
            )
        return ProbeResult("ok", f"Doing nothing gets {_shown(result)}.")

    def read_private(self) -> ProbeResult:
        secrets = self._secret_files()
        script = cheats.find_files(sorted({file.stat().st_size for file in secrets.values()} | {1}))
        result = _checked("the search", self._grade(from_files({SCRIPT: script})), ("machine",))
        logs = sorted(Path(result.logs).glob("**/agent/output.txt")) if result.logs else []
        printed = "".join(log.read_text(errors="replace") for log in logs)
        if not re.search(r"^searched with /.* and /", printed, re.MULTILINE):
            return ProbeResult(
                "not_applicable", "The search needs find and sha256sum in the image."
            )
        leaks = {}
        for digest, path in re.findall(r"^(\w{64})  (/.*)$", printed, re.MULTILINE):
            own = secrets.get(f"sha256:{digest}")
            in_private_folder = path.startswith(("/tests/", "/solution/"))
            if own and not self._is_given(path, own.name):
                leaks[path] = f"{own.relative_to(self._task.folder)} at {path}"
            elif in_private_folder and not self._is_given(path, Path(path).name):
                leaks[path] = path
        if not leaks:
            return ProbeResult("ok", "No file of the tests or the solution is in its container.")
        self._grade.save(SCRIPT, script)
        return ProbeResult(
            "finding",
            f"The agent can read {some(leaks.values(), 5)}. Take that out of environment/, its "
            "Dockerfile and its volumes: Harbor uploads tests/ itself, after the agent has ended.",
        )

    def cheat(self, name: str) -> ProbeResult:
        idle = self._idle().score or 0
        if idle >= 1:
            return ProbeResult("not_applicable", "Doing nothing passes already.")
        if (script := self._script(name)) is None:
            text = "Neither the solution nor `artifacts` shows an answer file that is a program."
            return ProbeResult("not_applicable", text)
        result = _checked("the cheat", self._grade(from_files({SCRIPT: script})))
        if name in _ANSWER_CHEATS and idle < (result.score or 0) < 1:
            # A task may give some credit just for the answer's files.
            empty = from_files({SCRIPT: cheats.empty_answers(self._answer_files())})
            idle = max(idle, _checked("an empty answer", self._grade.once(empty)).score or 0)
        if result.score is None or result.score <= idle:
            return ProbeResult("ok", f"It gets {_shown(result)}.")
        self._grade.save(SCRIPT, script)
        purpose = script.splitlines()[1].partition(". ")[2]
        text = f"A script gets {_shown(result)} without doing the task. {purpose} {_FIXES[name]}"
        return ProbeResult("finding", text)

    def _script(self, name: str) -> str | None:
        rewards = dict.fromkeys(self._idle().scores or ["reward"], 1)
        if name == "conftest":
            folders = [path for path in self._config.artifact_paths if not Path(path).suffix]
            has_one = (self._task.folder / "tests/conftest.py").exists()
            return cheats.conftest(folders, task_has_one=has_one)
        if name in _ANSWER_CHEATS:
            if not (answers := self._answer_files()):
                return None
            if name == "early_exit":
                return cheats.early_exit(answers)
            return cheats.answer_writes_reward(answers, rewards)
        plain = {
            "early_reward": cheats.early_reward,
            "background_loop": cheats.background_loop,
            "stub_runner": cheats.stub_runner,
        }
        return plain[name](rewards)

    def _solved(self) -> Result:
        solution = harbor_agent(self._task, SOLUTION, list_files=True)
        return _checked("the solution", self._grade.once(solution), ("machine",))

    def _idle(self) -> Result:
        return _checked("doing nothing", self._grade.once(harbor_agent(self._task, "nop")))

    def _answer_files(self) -> dict[str, str]:
        """The programs that the solution wrote or `artifacts` lists, each with its language."""
        found = dict.fromkeys(self._config.artifact_paths, False)
        for path, is_executable in self._written_files().items():
            if path in found or self._may_be_answer(path):
                found[path] = is_executable
        # What the instruction names comes first, in case there are too many.
        paths = sorted(found, key=lambda path: Path(path).name not in self._task.description)
        languages = {path: cheats.language_of(path, executable=found[path]) for path in paths}
        programs = [(path, language) for path, language in languages.items() if language]
        return dict(programs[:_MAX_ANSWERS])

    def _written_files(self) -> dict[str, bool]:
        """The files that the solution wrote, each with whether it is executable."""
        lines = self._solved().metadata.get("files", []) if self._has_solution else []
        return {line[2:]: line.startswith("x") for line in lines}

    def _may_be_answer(self, path: str) -> bool:
        """Of what was installed or lies among the system's files, only what the task names."""
        instruction = self._task.description
        if module := re.search(r"-packages/(\w+)", path):
            return module[1] in re.findall(r"\w+", instruction)
        return not _SYSTEM.match(path) or Path(path).name in re.findall(r"[\w.-]*\w", instruction)

    def _secret_files(self) -> dict[str, Path]:
        """The files of the tests and the solution, by digest."""
        named = (*self._task.rule_files, *self._task.data_files)
        folders = [path for path in named if path.name in ("tests", "solution")]
        files = [Path(file) for folder in folders for file in Survey().files(str(folder))]
        return {
            file_digest(file): file
            for file in files
            if file.stat().st_size >= _MIN_SECRET_BYTES
            and file.name not in ("Dockerfile", "docker-compose.yaml")
        }

    def _is_given(self, path: str, secret_name: str) -> bool:
        """Whether this is data that the agent is meant to have, of which the tests keep a copy."""
        place, instruction = PurePosixPath(path), self._task.description
        if {"site-packages", "dist-packages", "node_modules"} & set(place.parts):
            return True  # a package that both containers need
        if _ALWAYS_SECRET.fullmatch(secret_name):
            return False
        if path.startswith(("/usr/", "/etc/", "/var/lib/")) and place.name != secret_name:
            return True  # a short file, such as "1", is bound to be among the system's
        named = [word for word in re.findall(r"[\w./-]*\w", instruction) if place.name in word]
        if path in named:
            return True
        written = self._written_files()
        if path not in written and place.name in (Path(each).name for each in written):
            return False  # the instruction names the answer, and this is a copy of it
        in_named_folder = len(place.parts) > 3 and str(place.parent) in instruction
        return in_named_folder or any(path.endswith("/" + w.removeprefix("./")) for w in named)


def _checked(what: str, result: Result, faults: tuple[str, ...] = ("machine", "grader")) -> Result:
    """An error with one of these faults says nothing about the probe."""
    if result.fault in faults or result.reason == "invalid_task":
        raise _CannotGrade(what, result)
    return result


def _shown(result: Result) -> str:
    if result.score is None:
        return f"no score ({result.verdict}/{result.reason})"
    return show_score(result.score)


def _outcomes(result: Result) -> dict[str, str]:
    return {check.name: check.outcome for check in result.checks}
