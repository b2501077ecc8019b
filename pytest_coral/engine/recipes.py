"""How each kind of environment is built."""

from __future__ import annotations

import csv
import json
import os
import re
import sys
import tempfile
import tomllib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from pytest_coral.engine.builder import Builder, CommandFailed, python_for
from pytest_coral.engine.declared import Declared
from pytest_coral.engine.indexes import index_problem
from pytest_coral.engine.interpreter import Environment, distributions
from pytest_coral.engine.wheels import write_pyyaml
from pytest_coral.errors import RefusedError
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.sources import grader_sources
from pytest_coral.tasks.workspace import Listing

_BAD_SETTINGS = re.compile(r"error: (Failed to parse|invalid value|failed to open file)")


class Recipes(Builder):
    def grader(self, task: Task, more: list[str]) -> Environment:
        python = python_for(_required_pythons(task))
        self.create(python, task.setup)
        pyyaml = [write_pyyaml(self.folder)] if python == sys.executable else []
        # uv asks the index about a dependency even where it is installed already.
        with self.sdk(needs_pyyaml=not pyyaml) as wheel:
            self.install("-q", wheel, *pyyaml)
            for command in task.setup:
                self.shell(command, task.folder)
            built = self.describe()
            own = _local_packages(built.sites, self.folder)
            names = {name.partition("-")[0].lower() for name in distributions(built.sites)}
            wanted = task.grader.packages
            lacking: list[object] = [text for text in wanted if Requirement(text).name not in names]
            if "coral" not in names:  # `uv sync` removes what it does not know
                lacking.append(wheel)
            if "pyyaml" not in names:
                lacking += pyyaml
            if lacking or more:
                self.install(*lacking, *more)
        return replace(built, own=own)

    def layer(self, base: Environment, more: list[str]) -> Environment:
        self.create(base.python)
        with self.sdk():
            self.install(*more)
        return self.describe()

    def submission(
        self,
        task: Task,
        seed: Listing,
        declared: Declared | None,
        base: Environment | None,
        more: list[str],
    ) -> Environment:
        wanted = [declared.requires_python] if declared and declared.requires_python else []
        self.create(base.python if base else python_for(wanted), task.workspace_setup)
        with tempfile.TemporaryDirectory(dir=self.folder) as temp, self.sdk():
            copy = Path(os.path.realpath(temp), "seed")
            seed.write(copy)
            if declared and not any("uv sync" in command for command in task.workspace_setup):
                if declared.locked:
                    self._install_locked(declared, copy)
                elif declared.needs_seed:
                    self.install("-r", declared.file, cwd=copy)
                elif declared.dependencies:
                    self.install("--", *declared.dependencies)
            for command in task.workspace_setup:
                self.shell(command, copy)
            if more:
                self.install(*more)
        built = self.describe()
        return replace(built, in_workspace=_editable_folders(built.sites, copy))

    def _install_locked(self, declared: Declared, seed: Path) -> None:
        """Install the seed's dependencies at the versions in its uv.lock."""
        words = ["--no-default-groups", "--no-install-project", "--no-install-package", "coral"]
        self.uv("sync", "--python", self.python, "--inexact", *words, cwd=seed)
        if declared.names("coral"):  # `uv sync` ignores the override that makes this name ours
            self.install("coral")

    def extras(
        self, python: str, wanted: tuple[str, ...], pins: list[str], locked: list[str]
    ) -> Environment:
        """Keep the seed's `locked` versions if `wanted` allows that, and its `pins` in any case."""
        if locked:
            with suppress(RefusedError):
                return self.extras(python, wanted, [*pins, *locked], [])
        # Only wheels: building a package would run the submission's code outside the sandbox.
        words = ["--only-binary", ":all:", "--python", python, "--target", self.folder]
        try:
            with self.sdk(), self.text_file(pins) as file:
                constraints = ["-c", file] if pins else []  # uv warns of an empty file
                self.uv("pip", "install", *words, *constraints, "--", *wanted)
        except CommandFailed as error:
            output = error.output
            unreadable = any(f"Failed to parse: `{text}`" in output for text in wanted)
            if (unreadable or "No solution found" in output) and not index_problem(output):
                text = f"The submission's dependencies cannot be installed from wheels:\n{output}"
                raise RefusedError(text) from None
            # It may have chosen a broken wheel, or one that fills the disk.
            error.is_unclear = not (index_problem(output) or _BAD_SETTINGS.match(output))
            raise
        return Environment(sys.executable)


def _required_pythons(task: Task) -> list[str]:
    wanted = []
    for source in grader_sources(task):
        with suppress(OSError, ValueError, KeyError):  # uv will say what is wrong with the file
            project = tomllib.loads((source / "pyproject.toml").read_text("utf-8"))["project"]
            wanted.append(project["requires-python"])
    return wanted


def _local_packages(sites: list[str], environment: Path) -> list[str]:
    """What was installed from a path on this machine, less the wheels that we put there."""
    ours = {wheel.name.partition("-")[0] for wheel in environment.glob("*.whl")}
    paths = set()
    for origin in (file for folder in sites for file in Path(folder).glob("*/direct_url.json")):
        info = origin.parent
        is_local = json.loads(origin.read_bytes())["url"].startswith("file:")
        if is_local and info.name.partition("-")[0] not in ours:
            with open(info / "RECORD", encoding="utf-8") as record:
                names = [row[0] for row in csv.reader(record) if row]
            tops = {name.partition("/")[0] for name in names} - {"..", "__pycache__"}
            # What makes a package editable stays readable: Python opens it as it starts.
            tops = {t for t in tops if not t.endswith(".pth") and not t.startswith("__editable__")}
            paths |= {str(info.parent / top) for top in tops}
            for top in tops:
                paths |= set(map(str, info.parent.glob(f"__pycache__/{Path(top).stem}.*.pyc")))
    return sorted(paths)


def _editable_folders(sites: list[str], seed: Path) -> list[str]:
    """The copy of the seed is gone. What was imported from it must come from each workspace."""
    files = (file for folder in sites for file in Path(folder).glob("*.pth"))
    lines = (Path(line) for file in files for line in file.read_text().splitlines())
    return [str(line.relative_to(seed)) for line in lines if line.is_relative_to(seed)]
