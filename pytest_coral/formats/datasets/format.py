"""Code data sets as a task format. Every run imports this module, so it imports little itself."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_coral.errors import InvalidTaskError, UsageError
from pytest_coral.extensions import installed_formats
from pytest_coral.hookspecs import hookimpl
from pytest_coral.task_format import Graded, Probe, Summary, TaskFormat, no_such_case
from pytest_coral.tasks.load import read_task_yaml
from pytest_coral.tasks.model import Case, GraderSpec, Task
from pytest_coral.tasks.submissions import Submission

if TYPE_CHECKING:
    from pytest_coral.formats.datasets.problems import Problems

_PROBLEMS_FILE = re.compile(r"(.+)\.jsonl?(\.gz)?")
# The timeout is for each launch, and a problem may have hundreds of tests.
_GRADER = GraderSpec(
    f"{__package__}.grader",
    in_host_python=True,
    times_submission=True,
    extra_seconds=3600,
    reuses_worker=True,
)
_PRELOAD = (
    *("coral.samples.entry", "encodings.utf_8_sig", "traceback"),
    *("typing", "math", "re", "collections", "itertools"),
)
_CONTEST_PRELOAD = ("string", "heapq", "bisect", "copy", "random")
_CPU_SECONDS = {"humaneval": 3, "evalplus": 60, "stdio": 5}
_WALL_SECONDS = 60
_WALL_PER_CPU_SECOND = 20


class DatasetFormat(TaskFormat):
    """A problems file is a task only where it is named: a search would find samples files too."""

    name = "dataset"
    needs_all_cases = False  # `coral report` merges its entries, and applies the gate
    uses_standard_probes = False

    def claims(self, file: Path) -> bool:
        if _PROBLEMS_FILE.fullmatch(file.name):
            # Other packages' formats may use JSON files too.
            return not any(other.claims(file) for other in installed_formats())
        try:
            return file.suffix in (".yaml", ".yml") and read_task_yaml(file).format == self.name
        except InvalidTaskError:
            return False  # the format of plain tasks reports this

    def load(self, file: Path) -> Task:
        if match := _PROBLEMS_FILE.fullmatch(file.name):
            task = Task(file, match[1], rule_files=(file.resolve(),), owns_folder=False)
        else:
            task = _with_seed_for_packages(read_task_yaml(file))
        if task.direction != "maximize":
            raise InvalidTaskError(f"{file}: a higher pass@1 is better. Remove grader.direction.")
        if task.cases:
            raise InvalidTaskError(f"{file}: a data set's audit uses no grader.cases. Remove it.")
        kind, written = problems_of(task).format, task.document.get("grader") or {}
        timeout = max(_WALL_SECONDS, round(_WALL_PER_CPU_SECOND * task.limits.cpu_time))
        if "cpu_time" not in (written.get("limits") or {}):
            task = replace(task, limits=replace(task.limits, cpu_time=_CPU_SECONDS[kind]))
        return replace(
            task,
            grader=_GRADER,
            timeout=task.timeout if "timeout" in written else timeout,
            preload=(*_PRELOAD, *(_CONTEST_PRELOAD if kind == "stdio" else ()), *task.preload),
            answer_files=task.rule_files,
            loss_is_zero=True,
        )

    def cases(self, task: Task) -> list[Case]:
        return [Case(task_id) for task_id in problems_of(task).texts]

    def case(self, task: Task, name: str | None) -> Case:
        known = problems_of(task).texts
        if name is None or name not in known:
            raise no_such_case(task, name, list(known))
        return Case(name)

    def seed(self, task: Task, case: str | None) -> Submission:
        from pytest_coral.formats.datasets.samples import WHOLE_PROGRAM, sample

        code = problems_of(task).get(self.case(task, case).name).own_solution()
        if code is None:
            raise InvalidTaskError(f"{case} has no solution of its own. Name a sample to grade.")
        return sample("seed", WHOLE_PROGRAM, code)

    def samples(self, task: Task, submission: Submission) -> dict[str, list[Submission]]:
        from pytest_coral.formats.datasets.samples import WHOLE_PROGRAM, read_samples, sample

        problems = problems_of(task)
        if submission.kind == "seed":
            own = {name: problems.get(name).own_solution() for name in problems.texts}
            if not any(own.values()):
                raise UsageError(f"{problems.path} has no solutions. Name a samples file.")
            return {
                name: [sample(submission.name, WHOLE_PROGRAM, code, 0)] if code else []
                for name, code in own.items()
            }
        if submission.kind != "file" or submission.path is None:
            raise UsageError(f"{submission.name} is not a file. {task.name} takes a samples file.")
        return read_samples(submission.name, submission.path, problems)

    def probes(self, task: Task) -> dict[str, Probe]:
        from pytest_coral.formats.datasets.probes import probes

        return probes(problems_of(task))

    def summary(self, task: Task, graded: Graded) -> Summary:
        from pytest_coral.formats.datasets.summary import summarize

        return summarize(task, problems_of(task), graded)


def _with_seed_for_packages(task: Task) -> Task:
    """A seed may declare packages. A stray solution.py does not make the task's folder one."""
    if task.seed in (None, task.folder):
        return replace(task, seed=None)
    return replace(task, args={"program_file": "solution.py", **task.args})


def problems_of(task: Task) -> Problems:
    from pytest_coral.formats.datasets.problems import read_problems

    return read_problems(task.rule_files[0], task.document.get("dataset", {}).get("format"))


@hookimpl
def pytest_coral_task_formats() -> list[TaskFormat]:
    return [DatasetFormat()]
