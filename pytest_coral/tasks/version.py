"""The grader version: a digest of all that decides a score, the same in any checkout."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

from pytest_coral.sdk.coral.sandbox.policy import inside
from pytest_coral.tasks.files import bytes_digest
from pytest_coral.tasks.model import Limits, Task
from pytest_coral.tasks.sources import Layout
from pytest_coral.tasks.survey import Survey, surveyed


@dataclass(frozen=True)
class GraderVersion:
    """The digest, and the parts it was made from, by which two versions can be told apart."""

    digest: str
    files: dict[str, str]
    """Digests by name in the task's folder. A path outside it is named `.../LAST_NAME`."""
    settings: dict[str, object]
    """Plain JSON by dotted key. Defaults are left out, so a new key changes no old version."""
    paths: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    """Where those files, and the folders that were searched for them, are on this machine."""

    def covers(self, path: str) -> bool:
        """Whether an edit to this file, or a new file in this folder, would change the version."""
        return path in self.paths or os.path.realpath(path) in self._real_paths

    @cached_property
    def _real_paths(self) -> frozenset[str]:
        return frozenset(map(os.path.realpath, self.paths))


@surveyed
def grader_version(task: Task, survey: Survey) -> GraderVersion:
    """Digest the grader's code, its private, fixed and rule files, and its settings."""
    layout = Layout(task, survey)
    files: dict[str, str] = {}
    paths: set[str] = set()

    def add(root: str, name: str, found: Iterable[str]) -> None:
        paths.add(root)
        for file in found:
            paths.add(file)
            if file != root:
                paths.add(os.path.dirname(file))
            key, digest = name + file.removeprefix(root), survey.digest(file)
            while files.setdefault(key, digest) != digest:  # Two outside paths share a name.
                key += "'"

    for path in layout.code():
        add(path, _name(task, path), layout.code_files(path))
    for path in map(str, task.private):
        add(path, _name(task, path), survey.files(path, layout.config_files.__contains__))
    for path in map(str, filter(None, [*task.rule_files, task.suite.reference])):
        add(path, _name(task, path), layout.code_files(path))
    for name in task.fixed:
        add(f"{task.seed}/{name}", f"seed/{name}", survey.files(f"{task.seed}/{name}"))
    files = dict(sorted(files.items()))
    settings = _settings(task)
    digest = _digest({"files": files, "settings": settings})
    return GraderVersion(digest, files, settings, frozenset(paths))


@surveyed
def setup_digest(task: Task, survey: Survey) -> str:
    """A digest that changes when the grader's environment must be built again.

    An editable package's modules are read in place, so its place counts and their text
    does not. Tasks that only install the same packages get the same digest.
    """
    layout = Layout(task, survey)
    inputs = []
    for root, editable in layout.setup.paths.items():
        files = {}
        for file in (file for part in layout.expand(root) for file in layout.code_files(part)):
            live = editable and file.endswith(".py") and os.path.basename(file) != "setup.py"
            files[file.removeprefix(root)] = None if live else survey.digest(file)
        inputs.append([os.path.realpath(root) if editable else None, files])
    return _digest([task.setup, inputs, None if layout.setup.only_installs else layout.folder])


def _digest(data: object) -> str:
    return bytes_digest(json.dumps(data, sort_keys=True).encode())


def _name(task: Task, path: Path | str) -> str:
    if inside(str(path), str(task.folder)):
        return os.path.relpath(path, task.folder)
    return f".../{os.path.basename(path)}"


def _settings(task: Task) -> dict[str, object]:
    defaults = asdict(Limits())
    settings = {
        "grader.entrypoint": task.entrypoint,
        "grader.tests": task.tests and _name(task, task.tests),
        "grader.setup": [command.replace(str(task.folder), ".") for command in task.setup],
        "grader.timeout": None if task.timeout == Task.timeout else task.timeout,
        "grader.direction": None if task.direction == Task.direction else task.direction,
        "grader.private": sorted(path.name for path in task.private),
        "grader.sandbox.network": task.sandbox.network or None,
        "grader.sandbox.read": sorted(_name(task, path) for path in task.sandbox.read),
        "grader.sandbox.write": sorted(_name(task, path) for path in task.sandbox.write),
        "grader.sandbox.env": sorted(task.sandbox.env),
        "grader.preload": list(task.preload),
        "grader.requires": sorted(task.requires),
        "workspace.fixed": sorted(task.fixed),
        "pack": task.document.get("pack"),
        "dataset.format": task.document.get("dataset", {}).get("format"),
        "tira": task.document.get("tira"),
    }
    for name, value in asdict(task.suite).items():
        if isinstance(value, Path):
            value = _name(task, value)
        settings[f"grader.{name}"] = value or None
    for name, limit in asdict(task.limits).items():
        settings[f"grader.limits.{name}"] = None if limit == defaults[name] else limit
    settings = {key: value for key, value in settings.items() if value not in (None, [])}
    settings |= {f"grader.args.{name}": value for name, value in task.args.items()}
    plain: dict[str, object] = json.loads(json.dumps(settings))
    return dict(sorted(plain.items()))
