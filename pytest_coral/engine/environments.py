"""The interpreters that a task's grader and its submissions run on."""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_coral import __version__
from pytest_coral.engine.cache import Cache, read_verified
from pytest_coral.engine.declared import UV_FILES, read_declared
from pytest_coral.engine.indexes import redact
from pytest_coral.engine.interpreter import Environment, distributions, host_environment
from pytest_coral.engine.output import Printers
from pytest_coral.engine.variables import SDK_FOLDER
from pytest_coral.errors import InvalidTaskError
from pytest_coral.tasks.files import Status, current_status, remove_tree
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.submissions import SEED
from pytest_coral.tasks.version import setup_digest
from pytest_coral.tasks.workspace import Listing, list_workspace

if TYPE_CHECKING:
    from pytest_coral.engine.recipes import Recipes


class Environments:
    """Builds what one task needs, or finds it in the cache. Raises SetupError."""

    def __init__(
        self, task: Task, with_packages: Sequence[str], cache: Cache, printers: Printers
    ) -> None:
        self._task, self._cache, self._printers = task, cache, printers
        # uv runs in another folder, so a package given by its path needs the whole path.
        self._with = [
            os.path.abspath(p) if "/" in p and os.path.exists(p) else p for p in with_packages
        ]
        self._uv_files = _uv_file_statuses(task)
        self._seed = list_workspace(task, SEED, None) if _may_need_seed(task) else Listing(())
        self._declared = read_declared(task, self._seed, trusted=True)
        self._extras: dict[tuple[str, ...], str] = {}
        self.grader = self._for_grader()
        _check_version(self.grader, "3.11", f"{task.folder}: the grader's pyproject.toml")
        self.submission = self._for_submission()
        _check_version(self.submission, "3.10", f"{task.seed}/pyproject.toml")
        self._folders = {
            Path(each.folder) for each in (self.grader, self.submission) if each.folder
        }
        self._installed = [distributions(self.grader.sites), distributions(self.submission.sites)]
        self._digests: dict[str | None, str] = {}

    def extras(self, listing: Listing) -> str | None:
        """The folder of what a submission declares beyond the seed. Raises RefusedError.

        It is apart from the environment, because an interpreter runs the .pth files of its own
        environment as it starts, and ours start outside the sandbox.
        """
        wanted = self._beyond_seed(listing)
        if not wanted:
            return None
        if wanted not in self._extras or not read_verified(Path(self._extras[wanted])):
            base, pins, locked = self.submission, [], []
            if self._declared:
                pins = self._declared.pins(wanted)
                locked = _exact_versions(base) if self._declared.locked else []
            built = self._get(
                ["extras", base.python, base.version, wanted, pins, locked],
                f"packages of a submission: {', '.join(wanted)}",
                lambda recipes: recipes.extras(base.python, wanted, pins, locked),
            )
            self._extras[wanted] = str(built.folder)
        return self._extras[wanted]

    def _beyond_seed(self, listing: Listing) -> tuple[str, ...]:
        declared = read_declared(self._task, listing, trusted=False)
        return declared.beyond(self._declared) if declared else ()

    def intact(self) -> bool:
        """Whether the grader's and the seed's environments are undamaged and up to date."""
        return self._uv_files == _uv_file_statuses(self._task) and self._cache.intact(self._folders)

    def requirements(self, listing: Listing) -> list[str]:
        """All that the seed, a submission and `--coral-with` ask for."""
        beyond = self._beyond_seed(listing)
        own = self._declared.without(beyond) if self._declared else []
        return [*map(str, own), *beyond, *self._with]

    def packages_digest(self, extras: str | None) -> str:
        """A digest of the names and versions of all that is installed for a grading."""
        if extras not in self._digests:
            names = repr([*self._installed, distributions([extras] if extras else [])])
            self._digests[extras] = f"sha256:{hashlib.sha256(names.encode()).hexdigest()}"
        return self._digests[extras]

    def _for_grader(self) -> Environment:
        task, more, host = self._task, self._with, host_environment()
        if task.setup:
            sdk = [SDK_FOLDER, __version__]
            key = ["grader", _interpreter(), sdk, setup_digest(task), task.grader.packages, more]
            label = f"grader of {task.name}"
            return self._get(key, label, lambda recipes: recipes.grader(task, more))
        if not more:
            return host
        key = ["layer", _interpreter(), host.sites, more]
        label = redact(f"this Python, with {', '.join(more)}")
        return self._get(key, label, lambda recipes: recipes.layer(host, more), base=host)

    def _for_submission(self) -> Environment:
        task, declared, more = self._task, self._declared, self._with
        if not (declared or task.workspace_setup):
            return self.grader
        base = None if declared else self.grader
        runs_in_seed = bool(task.workspace_setup or (declared and declared.needs_seed))
        inputs = _setup_inputs(task, self._seed) if runs_in_seed else None
        below = [base.python, base.sites] if base else None
        key = ["seed", _interpreter(), declared, task.workspace_setup, inputs, more, below]
        seed = self._seed if runs_in_seed else Listing(())
        return self._get(
            key,
            f"submissions to {task.name}",
            lambda recipes: recipes.submission(task, seed, declared, base, more),
            base,
        )

    def _get(
        self,
        key: object,
        label: str,
        recipe: Callable[[Recipes], Environment],
        base: Environment | None = None,
    ) -> Environment:
        """With a `base`, the environment is a layer that also sees the base's packages."""
        say = self._printers.progress or (lambda _: None)

        def build(folder: Path, lock: int) -> Environment:
            # Imported here, as most runs find all that they need in the cache.
            from pytest_coral.engine.recipes import Recipes

            say(f"Building an environment ({label}); later runs reuse it.")
            builder = Recipes(folder, lock, self._printers)
            built = recipe(builder)
            if builder.linked_damaged_files():
                say("uv's cache is damaged. `uv cache clean` empties it.")
                remove_tree(folder)
                folder.mkdir()
                built = recipe(Recipes(folder, lock, self._printers, cached=False))
            if base:
                Path(built.sites[0], "coral-base.pth").write_text("\n".join(base.sites) + "\n")
            return built

        found = self._cache.get(key, label, build)
        return replace(found, sites=[*found.sites, *base.sites], own=base.own) if base else found


def _check_version(environment: Environment, oldest: str, file: str) -> None:
    """Our servers run on that interpreter."""
    minor = int(environment.version.split(".")[1])
    if minor < int(oldest.split(".")[1]):
        raise InvalidTaskError(
            f"{file} asks for Python {environment.version}, and pytest-coral needs {oldest} or "
            "later there. Change its requires-python."
        )


def _interpreter() -> list[str]:
    return [os.path.realpath(sys.executable), sys.version]


def _uv_file_statuses(task: Task) -> list[Status | None]:
    return [current_status(f"{task.seed}/{name}") for name in UV_FILES if task.seed]


def _may_need_seed(task: Task) -> bool:
    declares = task.seed is not None and (task.seed / task.packages_file).is_file()
    return declares or bool(task.workspace_setup)


def _exact_versions(environment: Environment) -> list[str]:
    names = [name for name in distributions(environment.sites) if name.endswith(".dist-info")]
    return [name.removesuffix(".dist-info").replace("-", "==", 1) for name in names]


def _setup_inputs(task: Task, seed: Listing) -> list[tuple[str, str]]:
    """What set-up may have read in the seed. Plain installs of named packages read no program."""
    plain = ("uv sync", "uv pip install", "pip install")
    commands = " ".join(task.workspace_setup)
    builds = any(entry.name in ("setup.py", "setup.cfg") for entry in seed.entries)
    reads_all = builds or not all(c.startswith(plain) for c in task.workspace_setup)
    reads_all |= any(word.startswith((".", "/")) or "/" in word for word in commands.split())
    reads_all |= any(b"[tool.uv" in e.read() for e in seed.entries if e.name == "pyproject.toml")
    return [
        (entry.name, entry.digest or "")
        for entry in seed.entries
        if reads_all or not entry.name.endswith(".py")
    ]
