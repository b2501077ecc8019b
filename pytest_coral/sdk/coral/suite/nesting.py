"""Tests that lie inside the package that they test, and so import it with `from ..`.

The task holds them as PACKAGE/tests, under `__init__.py` files that only give them that name.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path


class NestedTests:
    """On `sys.meta_path`, it finds the suite's modules, whatever the submission has there."""

    def __init__(self, folder: Path, packages: Collection[str]) -> None:
        top = folder
        while (top.parent / "__init__.py").is_file() and top.name not in packages:
            top = top.parent
        self._folder = folder
        self.name = None
        if top != folder and top.name in packages:
            self.name = ".".join(folder.relative_to(top.parent).parts)

    def covers(self, name: str) -> bool:
        return self.name is not None and f"{name}.".startswith(f"{self.name}.")

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(self._folder.parent)]) if name == self.name else None
