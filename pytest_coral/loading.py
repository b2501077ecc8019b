"""Find and load tasks of every format."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from pytest_coral.errors import CoralError, InvalidTaskError, UsageError, nearest_file
from pytest_coral.extensions import built_in_formats, installed_formats
from pytest_coral.task_format import Graded, Summary, TaskFormat
from pytest_coral.tasks.files import SKIPPED_NAMES
from pytest_coral.tasks.model import IMPORTING_SUITE, SUITE, Case, GraderSpec, Task
from pytest_coral.tasks.names import task_argument
from pytest_coral.tasks.sources import import_roots

_DEFAULT_FORMAT = "coral"


def formats() -> Iterator[TaskFormat]:
    """Ours come first. Other packages are slow to look for, so that waits until it is needed."""
    yield from built_in_formats()
    yield from installed_formats()


def format_of(task: Task) -> TaskFormat:
    return _format_named(task.format)


@cache
def _format_named(name: str) -> TaskFormat:
    return next(each for each in formats() if each.name == name)


def load_task(file: Path) -> Task:
    """Read and check a task. Raises InvalidTaskError."""
    claimed = next((each for each in formats() if each.claims(file)), None)
    task_format = claimed or _format_named(_DEFAULT_FORMAT)
    task = task_format.load(file)
    if not isinstance(task, Task):
        raise InvalidTaskError(
            f"{file}: `load` of the task format {task_format.name!r} must return a Task, and it "
            f"returned {task!r:.60}. Report this to its authors."
        )
    if task_format not in built_in_formats():
        task = _checked(task, file, task_format)
    absolute = task.file.parent.resolve() / task.file.name
    task = replace(task, file=absolute, format=task_format.name)
    task_format.needs(task, task.args)  # if this fails, no request for the task can be made
    return _with_installed_grader(task)


def _checked(task: Task, file: Path, task_format: TaskFormat) -> Task:
    """Another package's task, with the grader that its settings ask for."""
    from pytest_coral.tasks.checking import task_problem

    if problem := task_problem(task):
        raise InvalidTaskError(
            f"{file}: the task format {task_format.name!r} gave an invalid Task: {problem}. "
            "Report this to its authors."
        )
    if task.tests and task.grader == GraderSpec():
        return replace(task, grader=IMPORTING_SUITE if task.suite.imports else SUITE)
    return task


def case_names(task: Task) -> list[str | None]:
    """The names of a task's cases; just None where it is graded as a whole."""
    names: dict[str | None, None] = {}
    for case in format_of(task).cases(task):
        if not (isinstance(case, Case) and isinstance(case.name, str)):
            raise InvalidTaskError(
                f"{task.file}: the task format {task.format!r} must give each case as a Case with "
                f"a str for its name, and it gave {case!r:.60}. Report this to its authors."
            )
        if case.name in names:
            raise InvalidTaskError(
                f"{task.file}: two cases are named {case.name!r}. Give each a name of its own."
            )
        names[case.name] = None
    return list(names) or [None]


def summary_of(task: Task, graded: Graded) -> Summary:
    """If the format cannot give one, the run fails, and its results are still reported."""
    try:
        summary = format_of(task).summary(task, graded)
    except CoralError as error:
        return Summary(problems=[str(error)])
    if isinstance(summary, Summary) and str not in (type(summary.notes), type(summary.problems)):
        return summary
    text = (
        f"{task.file}: `summary` of the task format {task.format!r} must return a Summary with "
        f"lists of sentences, and it returned {summary!r:.80}. Report this to its authors."
    )
    return Summary(problems=[text])


def find_tasks(path: Path, *, required: bool = True) -> list[Path]:
    """The files that define the tasks at or under a path, as that path reaches them.

    A task's own folder is not searched, since a seed or a submission may hold a task of its own.
    A task that links make reachable twice is listed once.
    """
    if os.path.isfile(path):
        return [path]
    if not os.path.isdir(path):
        hint = nearest_file(path) or " Name a task's folder or its task.yaml."
        raise UsageError(f"The task path {path} does not exist.{hint}")
    found, seen = list[Path](), set[str]()
    for folder, subfolders, names in os.walk(path, onerror=_unreadable, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen:
            subfolders.clear()
            continue
        seen.add(real)
        files, owned = _tasks_in(Path(folder), names)
        found += files
        if owned or "pyvenv.cfg" in names:
            subfolders.clear()
        wanted = [name for name in subfolders if not _is_clutter(name)]
        subfolders[:] = sorted(wanted, key=lambda name: (os.path.islink(f"{folder}/{name}"), name))
    if required and not found:
        raise UsageError(f"There is no task.yaml in or under {path}. `coral init NAME` makes one.")
    return sorted(found)


def find_task(path: Path) -> Path:
    """The file of the one task at a path."""
    first, *others = find_tasks(path)
    if others:
        one = task_argument(str(first))
        raise UsageError(f"{path} holds {len(others) + 1} tasks. Name one, such as {one}.")
    return first


def distinct(files: Iterable[Path]) -> list[Path]:
    """A task that is reached in two ways counts once, under the first."""
    found: dict[tuple[str, str], Path] = {}
    for file in files:
        found.setdefault((os.path.realpath(file.parent), file.name), file)
    return list(found.values())


def _tasks_in(folder: Path, names: list[str]) -> tuple[list[Path], bool]:
    """The task files in one folder, and whether the folder belongs to one of them."""
    found = []
    for task_format in formats():
        files = task_format.find(folder, names)
        if files and task_format.owns_folder:
            return files, True
        found += files
    return found, False


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name in SKIPPED_NAMES or name == "node_modules"


def _unreadable(error: OSError) -> None:
    raise UsageError(
        f"Cannot look for tasks in {error.filename}: {error.strerror}. "
        "Make it readable, or name the tasks' own folders."
    )


def _with_installed_grader(task: Task) -> Task:
    """Count a grader that is installed in our own Python among the task's files.

    It then has a part in the grader version, and is hidden from submissions.
    """
    if task.setup or not task.entrypoint:
        return task
    name = task.entrypoint.partition(":")[0].partition(".")[0]
    if name == "coral" or PathFinder.find_spec(name, list(map(os.fspath, import_roots(task)))):
        return task
    if (spec := find_spec(name)) is None:
        return task
    places = spec.submodule_search_locations or [spec.origin or ""]
    files = [Path(place) for place in places if os.path.exists(place)]
    return replace(task, rule_files=(*task.rule_files, *files))
