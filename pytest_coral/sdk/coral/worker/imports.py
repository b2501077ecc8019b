"""Remove the modules that one job has imported, so that the next job loads them anew."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from functools import cache
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from types import CodeType, ModuleType

from ..sandbox.policy import inside

_STANDARD_LIBRARY = os.path.dirname(os.__file__)


class Imports:
    """The state of the import system before a job."""

    def __init__(self) -> None:
        self._names = set(sys.modules)
        self._path = list(sys.path)

    def added(self) -> dict[str, ModuleType]:
        """The modules that have been imported since, apart from the standard library's."""
        new = {name: sys.modules[name] for name in sys.modules.keys() - self._names}
        return {name: module for name, module in new.items() if not _is_standard(name, module)}

    def remove(self, modules: Mapping[str, ModuleType]) -> None:
        sys.path[:] = self._path
        for name, module in modules.items():
            del sys.modules[name]
            _finder.files[name] = getattr(module, "__file__", None)
        if _finder not in sys.meta_path:
            sys.meta_path.insert(0, _finder)


def _is_standard(name: str, module: ModuleType) -> bool:
    if name.partition(".")[0] not in sys.stdlib_module_names:
        return False
    file = getattr(module, "__file__", None)
    return file is None or inside(file, _STANDARD_LIBRARY)


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return _compile(self.get_data(self.path), self.path)


@cache
def _compile(source: bytes, path: str) -> CodeType:
    return compile(source, path, "exec", dont_inherit=True)


class _KnownFiles:
    """Finds a module where the last job did, which saves searching every folder on the path."""

    def __init__(self) -> None:
        self.files: dict[str, str | None] = {}

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        file = self.files.get(name)
        # Each grading has the private files at another path.
        if not (file and os.path.exists(file)):
            return None
        return spec_from_file_location(name, file, loader=_Loader(name, file))


_finder = _KnownFiles()
