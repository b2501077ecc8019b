"""Write a project's task, and find out by trial which of its checks can be sealed."""

from __future__ import annotations

import shlex
import shutil
import tempfile
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from pytest_coral.engine.cancellation import Cancellation
from pytest_coral.engine.grading import grade_reference
from pytest_coral.engine.outcome import Outcome
from pytest_coral.engine.request import Options, Request
from pytest_coral.errors import UsageError
from pytest_coral.executor import Executor, check_platform
from pytest_coral.project.layout import Project
from pytest_coral.sdk.coral.suite.settings import ReferenceRun, escape, matches
from pytest_coral.sdk.coral.text import cut
from pytest_coral.tasks.load import TASK_FILE, read_task_yaml
from pytest_coral.tasks.model import Needs

_TRIAL_SECONDS = 20
"""For each check of a trial, so that one which hangs behind the proxy is shared."""
_MAX_TRIALS = 6
_MAX_MESSAGES = 1500
"""A check that needs more is slow behind the proxy. It is shared only if others must be."""


@dataclass
class Summary:
    imports: list[str]
    sealed: int = 0
    shared: int = 0
    slow: int = 0
    """How many of the shared checks would pass sealed, but slowly."""
    skipped: int = 0
    deselected: list[str] = field(default_factory=list)
    """The ids of the checks, and the files, that fail even beside the project."""
    warnings: list[str] = field(default_factory=list)


def make_task(project: Project, folder: Path, name: str, say: Callable[[str], None]) -> Summary:
    """`folder` is new or empty. If this raises, it may be half-filled."""
    check_platform()
    with Executor() as executor, tempfile.TemporaryDirectory() as scratch:
        maker = _Maker(project, folder, name, executor, Path(scratch))
        maker.copy_files()
        say("Running the tests beside the project, in the sandbox.")
        plain = maker.trial(["*"])
        if plain is None or not _ids(plain, "passed"):
            raise maker.error(f"No test of {project.root} passes.")
        maker.deselected = [*plain["not_collected"], *_ids(plain, "failed", "error")]
        if maker.deselected:
            say(f"Some fail there, and are deselected:\n\n{cut(maker.outcome.feedback, 2000)}\n")
        say("Running them again, with the project behind the proxy.")
        return maker.choose_shared(plain)


class _Maker:
    def __init__(
        self, project: Project, folder: Path, name: str, executor: Executor, scratch: Path
    ) -> None:
        self._project, self._folder, self._name = project, folder, name
        self._executor, self._scratch = executor, scratch
        first = project.tests[0]
        is_usable = first.is_dir() and first.name not in ("seed", "reference", "eval", "grader")
        self._tests = first.name if is_usable else "tests"
        if project.nested_in:  # relative imports need the same dotted name
            self._tests = f"suite/{first.relative_to(project.nested_in.parent)}"
        self._packages, self._pytest_args = project.test_packages(), project.pytest_args()
        self._optional_packages = project.optional_packages()
        self.deselected: list[str] = []
        self.outcome: Outcome
        self._slow: set[str] = set()

    def copy_files(self) -> None:
        """The seed gets no tests, as a submission that can read them can learn their answers."""
        project, folder = self._project, self._folder.resolve()
        home = project.test_folder
        tests = {path: self._tests / path.relative_to(home) for path in project.test_files}
        if project.conftest_above:
            tests[project.conftest_above] = Path("conftest.py")
        others = [p for p in project.files(project.root) if not p.is_relative_to(folder)]
        copies = list(tests.items()) + [
            (path, solution / path.relative_to(project.root))
            for solution in ("seed", "reference")
            for path in others
            if path not in tests
        ]
        for source, target in copies:
            (folder / target).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, folder / target)
            (folder / target).chmod(0o755 if source.stat().st_mode & 0o100 else 0o644)
        for package in Path(self._tests).parents[:-2]:
            (folder / package / "__init__.py").touch()
        if pyproject := project.safe_pyproject():
            for solution in ("seed", "reference"):
                (folder / solution / "pyproject.toml").write_text(pyproject)

    def choose_shared(self, plain: ReferenceRun) -> Summary:
        """Share what fails behind the proxy, until every check that is left passes."""
        shared: set[str] = set()
        whole_files: set[str] = set()
        everything = set(_ids(plain, "passed"))
        for _ in range(_MAX_TRIALS):
            wanted = everything.difference(self.deselected)
            patterns = _patterns(shared & wanted, whole_files, plain["checks"].keys())
            run = self.trial(patterns)
            if run is None:  # a conftest.py cannot load, or the proxy is too slow
                whole_files = set(map(_file, plain["checks"]))
                continue
            new_ids = run["checks"].keys() - plain["checks"].keys()
            lost = wanted.difference(_ids(run, "passed"))
            failing = set(_ids(run, "failed", "error")) - wanted - new_ids
            if lost or patterns:
                slow = {i for i, each in run["checks"].items() if each["messages"] > _MAX_MESSAGES}
                self._slow |= (slow & wanted) - lost
                lost |= slow & wanted
            if not (lost or new_ids or failing or run["not_collected"]):
                return self._finish(run, patterns)
            unmatched = (wanted - run["checks"].keys()) | new_ids
            # What fails though it is shared depends on a check that now runs elsewhere.
            dependent = {test_id for test_id in lost if matches(test_id, patterns)}
            self.deselected += sorted({i for i in dependent if _file(i) in whole_files} | failing)
            whole_files |= {*run["not_collected"], *map(_file, unmatched | dependent)}
            shared |= lost
        raise self.error(f"The tests of {self._project.root} give other results each time.")

    def trial(self, shared: list[str]) -> ReferenceRun | None:
        """None where the suite as a whole did not run."""
        self._write(shared, ["-o", f"timeout={_TRIAL_SECONDS}"])
        task = read_task_yaml(self._folder / TASK_FILE)
        options = Options(coral_dir=self._scratch)
        request = Request(task=task, file=task.file, needs=Needs(), options=options)
        warm = self._executor.warm_task(request)
        self.outcome, run = grade_reference(request, warm, Cancellation())
        if self.outcome.reason in ("setup", "unavailable", "invalid_task"):
            raise self.error(f"The tests of {self._project.root} cannot be run.")
        return run

    def error(self, problem: str) -> UsageError:
        """The problem, with the feedback of the latest trial."""
        return UsageError(f"{problem} {cut(self.outcome.feedback, 3000)}")

    def _finish(self, run: ReferenceRun, patterns: list[str]) -> Summary:
        self._write(patterns, [])
        passing = _ids(run, "passed")
        shared = sum(matches(test_id, patterns) for test_id in passing)
        return Summary(
            imports=self._project.imports,
            sealed=len(passing) - shared,
            shared=shared,
            slow=len(self._slow),
            skipped=len(_ids(run, "skipped")),
            deselected=self.deselected,
            warnings=self.outcome.warnings,
        )

    def _write(self, shared: list[str], first_args: list[str]) -> None:
        imports = self._project.imports
        deselect = [f"--deselect={self._tests}/{test_id}" for test_id in self.deselected]
        grader = {
            "tests": self._tests,
            "imports": imports,
            "reference": "reference",
            "setup": _install(self._packages),
            "shared": shared,
            "pytest_args": [*first_args, *self._pytest_args, *deselect],
        }
        about = {"name": self._name, "description": f"Make the tests of {', '.join(imports)} pass."}
        document = {"task": about, "grader": {key: value for key, value in grader.items() if value}}
        if self._optional_packages:
            document["workspace"] = {"setup": _install(self._optional_packages)}
        text = yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=1000)
        (self._folder / TASK_FILE).write_text(text, "utf-8")


def _install(packages: list[str]) -> list[str]:
    return [f"uv pip install {shlex.join(packages)}"] if packages else []


def _ids(run: ReferenceRun, *outcomes: str) -> list[str]:
    return [test_id for test_id, check in run["checks"].items() if check["outcome"] in outcomes]


def _file(test_id: str) -> str:
    return test_id.partition("::")[0]


def _patterns(shared: set[str], whole_files: set[str], every_id: Collection[str]) -> list[str]:
    """Few patterns that match the shared checks, and no other."""
    files = {_file(test_id) for test_id in every_id}
    if whole_files >= files:
        return ["*"]
    patterns = [f"{escape(file)}::*" for file in sorted(whole_files & files)]
    for test_id in sorted(shared):
        if not matches(test_id, patterns):
            patterns.append(_widest_pattern(test_id, shared, every_id))
    return patterns


def _widest_pattern(test_id: str, shared: set[str], every_id: Collection[str]) -> str:
    function = test_id.partition("[")[0]
    name = function.rpartition("::")[2]
    for pattern in (f"*::{name}", f"{escape(_file(test_id))}::*::{name}", escape(function)):
        covered = {each for each in every_id if matches(each, [pattern])}
        if len(covered) > 1 and test_id in covered and covered <= shared:
            return pattern
    return escape(test_id)
