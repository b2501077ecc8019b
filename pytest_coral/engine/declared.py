"""The dependencies that a seed or a submission declares."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from pytest_coral.errors import InvalidTaskError, RefusedError
from pytest_coral.tasks.files import decode_text
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.workspace import Listing

if TYPE_CHECKING:
    from packaging.requirements import Requirement

_MAX_BYTES = 2**20
# PyPI's packages of these names are not ours.
_OURS = ("coral", "pytest-coral")
# A URL, a control character or an endless name could make the install fail as an error.
_PLAIN = re.compile(r"[\w .,;()\[\]<>=!~*+'\"-]{1,200}", re.ASCII)
_MAX_NEW = 500
UV_FILES = ("uv.lock", "uv.toml")


class Declared(NamedTuple):
    file: str
    dependencies: tuple[str, ...]
    requires_python: str
    needs_seed: bool
    """Whether uv must read the file in the seed, for its `[tool.uv]` settings."""
    locked: bool = False
    """Whether a uv.lock is beside it. Only a seed's counts."""

    def names(self, package: str) -> bool:
        return any(each.name == package for each in _parse_all(self.dependencies))

    def beyond(self, seed: Declared | None) -> tuple[str, ...]:
        """What the seed does not declare, by name and version alone. Raises RefusedError."""
        known = seed.dependencies if seed else ()
        new = [text for text in self.dependencies if text not in known]
        if not new:
            return ()
        if len(new) > _MAX_NEW:
            raise RefusedError(f"{self.file} adds over {_MAX_NEW} dependencies. Name fewer.")
        wanted = set()
        for text in new:
            requirement = _parse(text)
            if requirement is None or not _PLAIN.fullmatch(str(requirement)):
                raise RefusedError(
                    f"{self.file}: the dependency {text!r} is refused. Beyond the seed's own, a "
                    "submission may name published wheels only, by name and version (numpy>=2)."
                )
            if requirement.name not in _OURS:
                wanted.add(str(requirement))
        return tuple(sorted(wanted - {str(_parse(text)) for text in known}))

    def without(self, wanted: tuple[str, ...]) -> list[Requirement]:
        """The dependencies, less ours and the packages that `wanted` names itself."""
        named = {*_OURS, *(each.name for each in _parse_all(wanted))}
        return [each for each in _parse_all(self.dependencies) if each.name not in named]

    def pins(self, wanted: tuple[str, ...]) -> list[str]:
        """The seed's version ranges, for the packages that `wanted` does not name itself."""
        own = self.without(wanted)
        return [f"{r.name}{r.specifier}" for r in own if r.specifier and not r.marker]


def _parse_all(texts: tuple[str, ...]) -> list[Requirement]:
    return list(filter(None, map(_parse, texts)))


def _parse(text: str) -> Requirement | None:
    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.utils import canonicalize_name

    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        return None
    requirement.name = canonicalize_name(requirement.name)  # so `x.tar.gz` cannot mean a file
    return requirement


def read_declared(task: Task, listing: Listing, *, trusted: bool) -> Declared | None:
    """None where there is no such file. A broken one is the fault of whoever wrote it."""
    name = task.packages_file
    entry = next((e for e in listing.entries if e.name == name and not (e.is_dir or e.link)), None)
    if entry is None:
        return None
    shown = f"{task.seed}/{name}" if trusted else name
    try:
        if entry.size > _MAX_BYTES:
            raise ValueError("it is over 1 MB")
        text = decode_text(entry.read(), shown)
        if name != "pyproject.toml":
            return _from_requirements(text)
        declared = _from_pyproject(text)
        beside = [e.name for e in listing.entries if e.name in UV_FILES]
        if trusted and beside:
            return declared._replace(needs_seed=True, locked="uv.lock" in beside)
        return declared
    except (ValueError, RecursionError, InvalidTaskError) as error:
        kind = InvalidTaskError if trusted else RefusedError
        raise kind(f"{shown} cannot be read: {error}. Fix it, or remove it.") from None


def _from_pyproject(text: str) -> Declared:
    import tomllib

    document = tomllib.loads(text)
    project = document.get("project", {})
    dependencies = project.get("dependencies", []) if isinstance(project, dict) else None
    if not isinstance(dependencies, list) or not all(isinstance(d, str) for d in dependencies):
        raise ValueError("project.dependencies must be a list of strings")
    dynamic = "dependencies" in str(project.get("dynamic", ""))
    needs_seed = dynamic or "[tool.uv" in text
    python = str(project.get("requires-python", ""))
    return Declared("pyproject.toml", tuple(dependencies), python, needs_seed)


def _from_requirements(text: str) -> Declared:
    lines = (line.partition(" #")[0].strip() for line in text.splitlines())
    wanted = tuple(line for line in lines if line and not line.startswith("#"))
    return Declared("requirements.txt", wanted, "", needs_seed=False)
