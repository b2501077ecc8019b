"""Load a `TaskGrader`, run it, and read what it returns."""

from __future__ import annotations

import os
import reprlib
import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType

from ..bytecode import caching_imports
from ..config import GraderConfig, ParallelGraderConfig
from ..grader import TaskGrader
from ..plain import finite, plain
from ..sandbox.runner import Runner
from ..types import Score, ScoreBundle, Task
from .faults import GraderMistake, explain, note_error, post_mortem
from .job import Answer, Host, Job
from .stateless import change_only_themselves


def grade(job: Job, runner: Runner, host: Host) -> Answer:
    config = {**job["config"], "parallel": ParallelGraderConfig(**job["config"]["parallel"])}
    with caching_imports(job["bytecode_folder"]):
        grader_class = _load(job)
    grader = grader_class(GraderConfig(**config))
    grader.codebase_path, grader.private_dir = job["paths"]["workspace"], job["private_dir"]
    grader.tasks = [Task(**job["task"])]
    grader._coral_runner, grader._coral_logs, grader._coral_tune = runner, job["logs"], job["tune"]
    grader._coral_case, grader._coral_task_dir = job["case"], job["task_folder"]
    grader._coral_requirements, grader._coral_host = lambda: host.ask("requirements"), host
    if job["tune"]:
        runner.journal.note("tune", str(grader.describe_tune()))
    try:
        if type(grader).grade is TaskGrader.grade:
            returned = grader.evaluate()
        else:
            returned = import_module("asyncio").run(
                grader.grade(grader.codebase_path, grader.tasks)
            )
    except BaseException as error:
        answer = explain(error)
        note_error(runner, error, answer)
        if job["pdb"]:
            post_mortem(error, host)
        return answer
    return _answer_for(returned)


def is_stateless(job: Job, modules: dict[str, ModuleType]) -> bool:
    """A grader that the server has preloaded is not among the modules, and would not be reset."""
    name = job["config"]["entrypoint"].partition(":")[0] or "grader"
    return name in modules and change_only_themselves(modules)


def _load(job: Job) -> type[TaskGrader]:
    if entrypoint := job["config"]["entrypoint"]:
        where, _, name = entrypoint.partition(":")
        module = _import(where, job)
    else:
        where, name = "eval/grader.py", "Grader"
        module = _import_file(os.path.join(job["private_dir"], where))
    found = getattr(module, name, None)
    if not (isinstance(found, type) and issubclass(found, TaskGrader)):
        graders = [
            key
            for key, value in vars(module).items()
            if isinstance(value, type) and issubclass(value, TaskGrader) and value is not TaskGrader
        ]
        problem = "has no class" if found is None else "does not subclass TaskGrader in"
        raise GraderMistake(
            f"{where} {problem} {name!r}. Its graders are: {', '.join(graders) or 'none'}. "
            "Name one in grader.entrypoint, as package.module:Class."
        )
    return found


def _import_file(path: str) -> ModuleType:
    sys.path.insert(0, os.path.dirname(path))
    spec = spec_from_file_location("grader", path)
    assert spec and spec.loader
    module = sys.modules["grader"] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _import(name: str, job: Job) -> ModuleType:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if not error.name or not f"{name}.".startswith(f"{error.name}."):
            raise  # the grader is there, and something that it imports is not
        parent = error.name.rpartition(".")[0]
    if parent:
        folders = list(getattr(sys.modules[parent], "__path__", []))
    else:
        folders = [os.path.join(job["task_folder"], part) for part in ("grader/src", "grader", "")]
    modules = sorted({module.name for module in import_module("pkgutil").iter_modules(folders)})
    raise GraderMistake(
        f"grader.entrypoint names the module {name!r}, which cannot be found. "
        f"{parent or 'The task'} has: {', '.join(modules) or 'no modules'}. "
        "Correct the name, or install the package in grader.setup."
    )


def _answer_for(returned: object) -> Answer:
    if not isinstance(returned, ScoreBundle):
        score = _score(returned, "evaluate() returned")
        return {"score": score, "scores": {"eval": score}}
    parts = returned.scores
    if not isinstance(parts, dict) or not parts:
        raise GraderMistake("evaluate() returned a ScoreBundle with no scores. Use self.score().")
    if not all(isinstance(part, Score) for part in parts.values()):
        raise GraderMistake(
            f"The bundle's scores must be Score objects, not {reprlib.repr(parts)}."
        )
    if not isinstance(returned.metadata or {}, dict):
        raise GraderMistake(f"metadata must be a dict, not {reprlib.repr(returned.metadata)}.")
    shown = parts if returned.is_public else {}
    texts = [
        str(part.explanation) if len(parts) == 1 else f"{name}: {part.explanation}"
        for name, part in shown.items()
        if part.explanation
    ]
    answer: Answer = {
        "feedback": "\n".join(dict.fromkeys([*texts, str(returned.feedback or "")])).strip(),
        "scores": {str(name): _part_value(part.value) for name, part in shown.items()},
        "metadata": plain(returned.metadata or {}),
    }
    if returned.aggregated is not None:
        return {**answer, "score": _score(returned.aggregated, "The grader's score is")}
    if all(part.value is not None for part in parts.values()):
        raise GraderMistake(
            "evaluate() returned a ScoreBundle whose parts have values but whose `aggregated`, "
            "the score, is None. Set it, for example to bundle.compute_aggregated()."
        )
    return {**answer, "reason": "rejected"}


def _part_value(value: object) -> float | None:
    return float(value) if isinstance(value, bool) else finite(value)


def _score(value: object, prefix: str) -> float:
    if (score := finite(value)) is None:
        raise GraderMistake(
            f"{prefix} {reprlib.repr(value)} ({type(value).__name__}), not a finite number. "
            "Return a number or self.score(...), or self.fail(...) to reject the submission."
        )
    return score
