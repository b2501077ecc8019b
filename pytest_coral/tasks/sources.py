"""Where a task keeps its grader, and so what counts towards its version and stays secret."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from pytest_coral.errors import InvalidTaskError
from pytest_coral.sdk.coral.sandbox.policy import inside
from pytest_coral.tasks.document import read_yaml
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.setup_inputs import SetupInputs
from pytest_coral.tasks.survey import Survey, surveyed


def import_roots(task: Task) -> tuple[Path, ...]:
    """The `sys.path` entries for an entrypoint that no `setup` installs."""
    roots = (task.folder, task.folder / "grader/src", task.folder / "grader")
    return tuple(root for root in roots if root.is_dir())


def results_folder(task: Task) -> str:
    """Where the task's agent runs go."""
    name: str = task.document.get("workspace", {}).get("results_dir", "results")
    return os.path.normpath(task.folder / name)


class Layout:
    """Which files in a task's folder are the grader's. Paths are absolute, links unresolved."""

    def __init__(self, task: Task, survey: Survey) -> None:
        self.task = task
        self.survey = survey
        self.folder = str(task.folder)
        self.setup = SetupInputs(task, survey)
        preset = task.document.get("preset")
        config = [task.file, task.lock_file, task.cases, preset and task.folder / preset]
        self.config_files = {os.path.normpath(path) for path in config if path}
        """Files about the grader that are no part of it. What they set counts as settings."""
        self.case_submissions = list(self._case_submissions())
        self._not_code = {*self.config_files, *self.case_submissions, results_folder(task)}
        self._not_code |= {f"{self.folder}/docs", f"{self.folder}/seed", *map(str, task.data_files)}
        if task.suite.reference:
            self._not_code.add(str(task.suite.reference))
        if task.seed and not task.folder.is_relative_to(task.seed):
            self._not_code.add(str(task.seed))
        else:
            self._not_code.add(f"{self.folder}/{task.args.get('program_file', 'solution.py')}")

    def code(self) -> list[str]:
        """The grader's files and folders, none inside another."""
        task, survey = self.task, self.survey
        paths = [p for name in ("grader", "eval") if survey.is_folder(p := f"{self.folder}/{name}")]
        paths = [path for path in paths if task.owns_folder and path != str(task.seed)]
        for path in self.setup.paths:
            paths += self.expand(path)
        if task.tests:
            above = [p for p in task.tests.parents if p.is_relative_to(task.folder)]
            if task.suite.imports:  # these name tests that lie inside the package
                paths += filter(survey.is_file, (f"{folder}/__init__.py" for folder in above))
            shared = [f"{p}/conftest.py" for p in above if survey.is_file(f"{p}/conftest.py")]
            home = task.tests if task.tests.is_dir() else task.tests.parent
            roots = list(dict.fromkeys([str(home), *map(os.path.dirname, shared)]))
            paths += self._with_imports([*self.expand(str(task.tests)), *shared], roots)
        if task.entrypoint:
            from pytest_coral.tasks.imports import find_module

            roots = [str(root) for root in import_roots(task)]
            found = find_module(task.entrypoint.partition(":")[0], roots, survey)
            installed = [p for p in found if task.setup and any(inside(p, q) for q in paths)]
            paths += self._with_imports([p for p in found if p not in installed], roots)
        return outermost(paths)

    def expand(self, path: str) -> list[str]:
        """A path itself; or, for a folder that holds the task, the parts that can be code."""
        return list(self._parts(path)) if inside(self.folder, path) else [path]

    def code_files(self, path: str) -> Iterator[str]:
        """The files under a source, without what building it leaves behind."""
        return self.survey.files(path, self._is_by_product)

    def _parts(self, folder: str) -> Iterator[str]:
        for child in self.survey.children(folder):
            name = os.path.basename(child)
            if child in self._not_code or name.startswith(".") or name.endswith((".md", ".rst")):
                continue
            if any(inside(other, child) for other in self._not_code):
                yield from self._parts(child)
            elif not self._is_by_product(child):
                yield child

    def _is_by_product(self, path: str) -> bool:
        folder, name = os.path.split(path)
        if name in ("build", "dist"):
            return any(self.survey.is_file(f"{folder}/{n}") for n in ("pyproject.toml", "setup.py"))
        return (
            path in self.config_files
            or name == "uv.lock"
            or name.endswith((".egg-info", ".swp", "~"))
        )

    def _with_imports(self, paths: list[str], roots: list[str]) -> list[str]:
        from pytest_coral.tasks.imports import neighbours

        found = list(paths)
        for path in found:  # The list grows as it is walked.
            for file in (file for file in self.code_files(path) if file.endswith(".py")):
                for other in neighbours(file, roots, self.survey):
                    if other not in found and self._can_be_code(other):
                        found.append(other)
        return found

    def _can_be_code(self, path: str) -> bool:
        """A case's submission can: the grader may import a reference solution."""
        others = self._not_code.difference(self.case_submissions)
        if path.endswith(".py") and path in self.case_submissions:
            return not (self.task.seed and inside(path, str(self.task.seed)))
        return path not in self.case_submissions and not any(inside(path, o) for o in others)

    def _case_submissions(self) -> Iterator[str]:
        cases = self.task.cases
        if cases is None or not self.survey.is_file(str(cases)):
            return
        try:
            entries = read_yaml(cases).data
        except InvalidTaskError:
            return  # The audit reports a broken cases file. It must not stop a grading.
        for entry in entries if isinstance(entries, list) else ():
            if isinstance(entry, dict) and isinstance(entry.get("submission"), str):
                path = os.path.normpath(cases.parent / entry["submission"])
                if not inside(self.folder, path) and self.survey.exists(path):
                    yield path

    def is_public(self, path: str) -> bool:
        """Whether a path that the grader merely uses is also the seed's, or a solution's."""
        seed = self.task.seed
        if inside(self.folder, path):
            return True
        if seed is None:
            return False
        if self.task.folder.is_relative_to(seed):
            return path == f"{seed}/{self.task.args.get('program_file', 'solution.py')}"
        return inside(path, str(seed)) or inside(str(seed), path)


def outermost(paths: Iterable[str]) -> list[str]:
    """The paths, sorted, without those that are inside another."""
    kept: list[str] = []
    for path in sorted(set(paths), key=lambda path: path.split("/")):
        if not kept or not inside(path, kept[-1]):
            kept.append(path)
    return kept


@surveyed
def grader_sources(task: Task, survey: Survey) -> tuple[Path, ...]:
    """The grader's code, as files and folders. Nothing is built or imported to find it."""
    return tuple(dict.fromkeys(Path(path).resolve() for path in Layout(task, survey).code()))


@surveyed
def secret_paths(task: Task, survey: Survey) -> tuple[Path, ...]:
    """What no submission may hold or read: each existing path, and where its links lead."""
    layout = Layout(task, survey)
    named = [task.tests, task.cases, task.lock_file, *task.private]
    named += [*task.rule_files, *task.data_files]
    if task.suite.reference and not layout.is_public(str(task.suite.reference)):
        named.append(task.suite.reference)
    paths = [part for path in named if path for part in layout.expand(str(path))]
    paths += [path for path in layout.code() if not layout.is_public(path)]
    for path in layout.case_submissions:
        # A case may name the repository's real solution, which a submission must keep.
        name = os.path.relpath(path, task.folder)
        in_seed = task.seed not in (None, task.folder) and survey.exists(f"{task.seed}/{name}")
        if inside(path, layout.folder) and not in_seed and not layout.is_public(path):
            paths.append(path)
    paths = outermost(path for path in paths if survey.exists(path))
    for path in paths:  # The list grows as it is walked.
        for target in map(os.path.realpath, _links(path, survey)):
            known = any(inside(target, other) for other in paths)
            if not known and not layout.is_public(target) and survey.exists(target):
                paths.append(target)
    return tuple(map(Path, outermost(paths)))


def _links(path: str, survey: Survey) -> Iterator[str]:
    if os.path.islink(path):
        yield path
    elif os.path.isdir(path):
        for child in survey.children(path):
            yield from _links(child, survey)
