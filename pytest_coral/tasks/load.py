"""From a `task.yaml` to a `Task`: the rules that join its keys to each other and to the disk."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import asdict

from pytest_coral.errors import nearest_file
from pytest_coral.tasks.layers import TaskLayers
from pytest_coral.tasks.model import (
    IMPORTING_SUITE,
    SUITE,
    GraderSpec,
    Limits,
    SandboxSettings,
    SuiteKeys,
    Task,
)
from pytest_coral.tasks.task_yaml import SandboxSection, TaskYaml

TASK_FILE = "task.yaml"


def read_task_yaml(file: Path | str, overrides: Mapping[str, object] | None = None) -> Task:
    """Read and check a task. `overrides` replace values by dotted key, as in `grader.timeout`.

    A fault in the file raises InvalidTaskError, and one in the overrides UsageError.
    """
    file = Path(file, TASK_FILE) if os.path.isdir(file) else Path(file)
    folder = _real(file.parent)
    layers = TaskLayers(file, folder, overrides or {})
    about, grader = layers.settings.task, layers.settings.grader
    if about.name is None:
        raise layers.error("task", "task.name is missing. Add `name: my-task` under `task:`.")
    seed = _seed(layers.settings, folder)
    return Task(
        file=folder / file.name,
        name=about.name,
        description=about.description,
        tips=about.tips,
        format=_format(layers, folder),
        grader=_grader(layers.settings),
        suite=_suite(layers, folder),
        seed=seed,
        entrypoint=grader.entrypoint,
        tests=_existing(layers, folder, "grader.tests", grader.tests),
        setup=tuple(grader.setup),
        # The grader version is a digest of JSON, in which 60 and 60.0 differ.
        timeout=grader.timeout if grader.timeout % 1 else int(grader.timeout),
        direction=grader.direction,
        args=grader.args,
        private=_private(layers, folder, seed),
        pass_score=grader.pass_score,
        max_workers=grader.parallel.max_workers,
        max_pending_per_agent=grader.max_pending_per_agent,
        limits=Limits(**asdict(grader.limits)),
        sandbox=_sandbox(grader.sandbox, folder),
        preload=tuple(grader.preload),
        cases=_existing(layers, folder, "grader.cases", grader.cases),
        requires=tuple(grader.requires),
        workspace_setup=tuple(layers.settings.workspace.setup),
        fixed=_fixed(layers, seed),
        document=layers.data,
        rule_files=_problems_file(layers, folder),
    )


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _locate(folder: Path, name: str) -> Path:
    """Where a written path points. It may start with `~`, or have been typed on Windows."""
    path = folder / os.path.expanduser(name)
    return path if os.path.lexists(path) else folder / os.path.expanduser(name.replace("\\", "/"))


def _missing(key: str, name: str, path: Path, base: str = "this file") -> str:
    hint = nearest_file(path) or f" Paths are relative to {base}."
    return f"{key} names {name}, which does not exist.{hint}"


def _existing(layers: TaskLayers, folder: Path, key: str, name: str | None) -> Path | None:
    if name is None:
        return None
    path = _locate(folder, name)
    if not os.path.exists(path):
        raise layers.error(key, _missing(key, name, path))
    return _real(path)


def _format(layers: TaskLayers, folder: Path) -> str:
    grader, pack = layers.settings.grader, layers.settings.pack
    graders = {"grader.entrypoint": grader.entrypoint, "grader.tests": grader.tests, "pack": pack}
    graders["dataset"] = layers.settings.dataset
    named = [key for key, value in graders.items() if value is not None]
    if len(named) > 1:
        raise layers.error(named[1], f"{named[0]} and {named[1]} each name a grader. Keep one.")
    if not named and not os.path.isfile(folder / "eval/grader.py"):
        raise layers.error(
            "grader",
            "the task has no grader. Set grader.entrypoint (package.module:Class) or grader.tests "
            "(a file of pytest checks), or put a class Grader in eval/grader.py.",
        )
    return named[0] if named in (["pack"], ["dataset"]) else "coral"


def _problems_file(layers: TaskLayers, folder: Path) -> tuple[Path, ...]:
    dataset = layers.settings.dataset
    file = _existing(layers, folder, "dataset.problems", dataset.problems if dataset else None)
    return (file,) if file else ()


def _grader(settings: TaskYaml) -> GraderSpec:
    if settings.grader.imports or settings.grader.reference:
        return IMPORTING_SUITE
    return SUITE if settings.grader.tests else GraderSpec()


def _suite(layers: TaskLayers, folder: Path) -> SuiteKeys:
    grader = layers.settings.grader
    for key in (f"grader.{name}" for name in vars(SuiteKeys()) if getattr(grader, name)):
        if not grader.tests:
            raise layers.error(key, f"{key} is for a test suite. Set grader.tests, or remove it.")
    if grader.shared and not grader.imports:
        message = "grader.shared is for tests that import the submission. Set grader.imports."
        raise layers.error("grader.shared", message)
    reference = _existing(layers, folder, "grader.reference", grader.reference)
    if reference and folder.is_relative_to(reference):
        message = "grader.reference holds the whole task. Name the solution's own file or folder."
        raise layers.error("grader.reference", message)
    return SuiteKeys(
        imports=tuple(dict.fromkeys(grader.imports)),
        reference=reference,
        mandatory=tuple(grader.mandatory),
        hidden=tuple(grader.hidden),
        weights=tuple((key, n if n % 1 else int(n)) for key, n in grader.weights.items()),
        shared=tuple(grader.shared),
        pytest_args=tuple(grader.pytest_args),
    )


def _seed(settings: TaskYaml, folder: Path) -> Path | None:
    if os.path.isdir(folder / "seed"):
        return _real(folder / "seed")
    name = settings.workspace.repo_path
    if name is None:
        # The default is the task's own folder, which is a seed only if the program is in it.
        program = str(settings.grader.args.get("program_file") or "solution.py")
        return folder if os.path.isfile(folder / program) else None
    if os.path.isdir(path := _locate(folder, name)):
        return _real(path)
    # CORAL's tasks write the path from the top of their checkout, some folders above.
    first = Path(name).parts[0] if Path(name).parts else name
    for top in folder.parents:
        if folder.is_relative_to(_real(top / first)) and os.path.isdir(top / name):
            return _real(top / name)
    return None


def _sandbox(section: SandboxSection, folder: Path) -> SandboxSettings:
    read = [_locate(folder, name) for name in section.read]
    write = [_locate(folder, name) for name in section.write]
    return SandboxSettings(
        network=section.network,
        read=tuple(map(_real, read)),
        write=tuple(map(_real, write)),
        env=tuple(section.env),
        as_written=(*read, *write),
    )


def _private(layers: TaskLayers, folder: Path, seed: Path | None) -> tuple[Path, ...]:
    key = "grader.private"
    staged = {"eval": folder / "eval"} if os.path.isdir(folder / "eval") else {}
    paths = []
    for index, name in enumerate(layers.settings.grader.private):
        path = _locate(folder, name)
        if not os.path.exists(path):
            raise layers.error(key, _missing(key, name, path), index)
        path = _real(path) if path.name == ".." else _real(path.parent) / path.name
        places = (path, _real(path))
        problem = None
        if folder.is_relative_to(places[1]):
            problem = "holds the whole task. Name the files that are secret"
        elif seed and not folder.is_relative_to(seed):
            if any(place.is_relative_to(seed) for place in places):
                problem = "is inside the seed, where every submission can read it. Move it out"
            elif seed.is_relative_to(places[1]):
                problem = "holds the seed. Name the files that are secret"
        if _real(other := staged.setdefault(path.name, path)) != places[1]:
            problem = (
                f"has the same last name as {os.path.relpath(other, folder)}, and both would be "
                f"private_dir/{path.name}. Rename one"
            )
        if problem:
            raise layers.error(key, f"the private path {name} {problem}.", index)
        paths.append(staged[path.name])
    return tuple(dict.fromkeys(paths))


def _fixed(layers: TaskLayers, seed: Path | None) -> tuple[str, ...]:
    key = "workspace.fixed"
    names = []
    for index, written in enumerate(layers.settings.workspace.fixed):
        name = os.path.normpath(written.replace("\\", "/"))
        if seed is None:
            raise layers.error(key, f"{key} needs a seed. Put {name} in seed/.", index)
        if os.path.isabs(name) or name.partition("/")[0] in (".", ".."):
            message = f"{key} takes paths inside the seed, such as data/, not {written}."
            raise layers.error(key, message, index)
        if not os.path.exists(seed / name):
            raise layers.error(key, _missing(key, written, seed / name, "the seed"), index)
        names.append(name)
    return tuple(dict.fromkeys(names))
