"""From a `task.yaml` to a `Task`: the rules that join its keys to each other and to the disk."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Literal

from pytest_coral.errors import nearest_file
from pytest_coral.tasks.model import Limits, SandboxSettings, Task
from pytest_coral.tasks.settings import Settings


def load_task(file: Path | str, overrides: dict[str, Any] | None = None) -> Task:
    """Read and check a task. `overrides` replace values by dotted key, as in `grader.timeout`.

    A fault in the file raises InvalidTaskError, and one in the overrides UsageError.
    """
    file = Path(file, "task.yaml") if os.path.isdir(file) else Path(file)
    folder = _real(file.parent)
    settings = Settings(file, folder, overrides or {})
    get = settings.get
    if get("task.name") is None:
        raise settings.error("task", "task.name is missing. Add `name: my-task` under `task:`.")
    seed = _seed(settings, folder)
    return Task(
        file=folder / file.name,
        name=get("task.name"),
        description=get("task.description", ""),
        tips=get("task.tips", ""),
        kind=_kind(settings, folder),
        seed=seed,
        entrypoint=get("grader.entrypoint"),
        tests=_existing(settings, folder, "grader.tests"),
        setup=tuple(get("grader.setup", ())),
        timeout=get("grader.timeout", Task.timeout),
        direction=get("grader.direction", Task.direction),
        args=get("grader.args", {}),
        private=_private(settings, folder, seed),
        pass_score=get("grader.pass_score"),
        max_workers=get("grader.parallel.max_workers"),
        max_pending_per_agent=get("grader.max_pending_per_agent", Task.max_pending_per_agent),
        limits=Limits(**get("grader.limits", {})),
        sandbox=_sandbox(settings, folder),
        preload=tuple(get("grader.preload", ())),
        cases=_existing(settings, folder, "grader.cases"),
        requires=tuple(get("grader.requires", ())),
        workspace_setup=tuple(get("workspace.setup", ())),
        fixed=_fixed(settings, seed),
        document=settings.data,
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


def _existing(settings: Settings, folder: Path, key: str) -> Path | None:
    if (name := settings.get(key)) is None:
        return None
    path = _locate(folder, name)
    if not os.path.exists(path):
        raise settings.error(key, _missing(key, name, path))
    return _real(path)


def _kind(settings: Settings, folder: Path) -> Literal["class", "suite", "pack"]:
    named = [
        k for k in ("grader.entrypoint", "grader.tests", "pack") if settings.get(k) is not None
    ]
    if len(named) > 1:
        raise settings.error(named[1], f"{named[0]} and {named[1]} each name a grader. Keep one.")
    if not named and not os.path.isfile(folder / "eval/grader.py"):
        raise settings.error(
            "grader",
            "the task has no grader. Set grader.entrypoint (package.module:Class) or grader.tests "
            "(a file of pytest checks), or put a class Grader in eval/grader.py.",
        )
    return "pack" if "pack" in named else "suite" if "grader.tests" in named else "class"


def _seed(settings: Settings, folder: Path) -> Path | None:
    if os.path.isdir(folder / "seed"):
        return _real(folder / "seed")
    name = settings.get("workspace.repo_path")
    if name is None:
        # The default is the task's own folder, which is a seed only if the program is in it.
        program = str(settings.get("grader.args.program_file", "solution.py"))
        return folder if os.path.isfile(folder / program) else None
    if os.path.isdir(path := _locate(folder, name)):
        return _real(path)
    # CORAL's tasks write the path from the top of their checkout, some folders above.
    first = Path(name).parts[0] if Path(name).parts else name
    for top in folder.parents:
        if folder.is_relative_to(_real(top / first)) and os.path.isdir(top / name):
            return _real(top / name)
    return None


def _sandbox(settings: Settings, folder: Path) -> SandboxSettings:
    read, write = (
        [_locate(folder, name) for name in settings.get(f"grader.sandbox.{key}", ())]
        for key in ("read", "write")
    )
    return SandboxSettings(
        network=settings.get("grader.sandbox.network", False),
        read=tuple(map(_real, read)),
        write=tuple(map(_real, write)),
        env=tuple(settings.get("grader.sandbox.env", ())),
        as_written=(*read, *write),
    )


def _private(settings: Settings, folder: Path, seed: Path | None) -> tuple[Path, ...]:
    key = "grader.private"
    staged = {"eval": folder / "eval"} if os.path.isdir(folder / "eval") else {}
    paths = []
    for index, name in enumerate(settings.get(key, ())):
        path = _locate(folder, name)
        if not os.path.exists(path):
            raise settings.error(key, _missing(key, name, path), index)
        path = _real(path) if path.name == ".." else _real(path.parent) / path.name
        places = (path, _real(path))
        problem = None
        if folder.is_relative_to(places[1]):
            problem = "holds the whole task. Name the files that are secret"
        elif seed and not folder.is_relative_to(seed):
            if any(place.is_relative_to(seed) for place in places):
                problem = "lies inside the seed, where every submission can read it. Move it out"
            elif seed.is_relative_to(places[1]):
                problem = "holds the seed. Name the files that are secret"
        if _real(other := staged.setdefault(path.name, path)) != places[1]:
            problem = (
                f"has the same last name as {os.path.relpath(other, folder)}, and both would be "
                f"private_dir/{path.name}. Rename one"
            )
        if problem:
            raise settings.error(key, f"the private path {name} {problem}.", index)
        paths.append(staged[path.name])
    return tuple(dict.fromkeys(paths))


def _fixed(settings: Settings, seed: Path | None) -> tuple[str, ...]:
    key = "workspace.fixed"
    names = []
    for index, written in enumerate(settings.get(key, ())):
        name = os.path.normpath(written.replace("\\", "/"))
        if seed is None:
            raise settings.error(key, f"{key} needs a seed. Put {name} in seed/.", index)
        if os.path.isabs(name) or name.partition("/")[0] in (".", ".."):
            message = f"{key} takes paths inside the seed, such as data/, not {written}."
            raise settings.error(key, message, index)
        if not os.path.exists(seed / name):
            raise settings.error(key, _missing(key, written, seed / name, "the seed"), index)
        names.append(name)
    return tuple(dict.fromkeys(names))
