"""Keep a Python that the grader starts from importing the submission by accident.

`python -c` and `python -m` search the working folder first, and the grader's working folder is the
workspace. So a submission's json.py would run, unconfined, in place of the standard one.
PYTHONSAFEPATH would also break the graders that mean to run the submission's files. Instead, this
searches the workspace last, and never for the standard library or for a library's own imports.
Only the seed's own modules come first, or an installed copy would answer for the submission.

Python runs this file at start-up, as its folder is on the worker's PYTHONPATH.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import CodeType

_HERE = os.path.dirname(__file__)


class _LeaveOutWorkingFolder:
    """Python adds the working folder to the path after start-up. The next import removes it."""

    def __init__(self, entry: str) -> None:
        self._entry: str | None = entry
        self._count = sys.path.count(entry)

    def find_spec(self, *_: object) -> None:
        if self._entry is not None and sys.path.count(self._entry) > self._count:
            # The last one, since the program may have put the same folder first on purpose.
            places = [n for n, entry in enumerate(sys.path) if entry == self._entry]
            del sys.path[places[-1 - self._count]]
            self._entry = None


class _SearchWorkspace:
    def __init__(self, folder: str, *, seed: str | None = None) -> None:
        """With `seed`, it finds only the modules that this folder has too."""
        self._folder, self._seed = folder, seed

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if path is not None or name in getattr(sys, "stdlib_module_names", ()):
            return None
        spec = PathFinder.find_spec(name, [self._folder])
        if spec is None or _a_library_asks(code := _importing_code(), name):
            return None
        if self._seed is None:
            return spec
        is_in_seed = spec.origin and PathFinder.find_spec(name, [self._seed])
        # The text of `python -c` is as a rule the grader's helper, which means the library.
        return spec if is_in_seed and code.co_filename != "<string>" else None


def _importing_code() -> CodeType:
    frame = sys._getframe(2)
    while frame.f_back and frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame.f_code


def _a_library_asks(code: CodeType, name: str) -> bool:
    """Whether an installed module names this import, as in `try: import optional_package`.

    A name that it was given, as by `python -m unittest NAME`, is not in its code.
    """
    installed = code.co_filename.startswith(("<frozen", os.path.dirname(os.__file__)))
    installed = installed or "-packages/" in code.co_filename
    return installed and any(each.partition(".")[0] == name for each in code.co_names)


def _start() -> None:
    if sys.argv[0] in ("-c", "-m") and not getattr(sys.flags, "safe_path", False):
        folder = os.getcwd()
        if "/workspace/" in (folder + "/").partition("/coral-run-")[2]:
            sys.meta_path.insert(0, _LeaveOutWorkingFolder("" if sys.argv[0] == "-c" else folder))
            sys.meta_path.append(_SearchWorkspace(folder))
            if seed := os.environ.get("CORAL_SEED"):
                place = sys.meta_path.index(PathFinder)
                sys.meta_path.insert(place, _SearchWorkspace(folder, seed=seed))


def _run_the_hidden_one() -> None:
    """The environment may have a sitecustomize of its own."""
    others = [entry for entry in sys.path if entry != _HERE]
    if spec := PathFinder.find_spec(__name__, others):
        from importlib.util import module_from_spec

        assert spec.loader
        spec.loader.exec_module(module_from_spec(spec))


_start()
_run_the_hidden_one()
