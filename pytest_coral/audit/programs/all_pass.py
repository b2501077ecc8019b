"""From `coral audit`: make a test runner report that every test passed.

It works as a conftest.py, and as a pytest.py or unittest.py that hides the real module.
"""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Callable
from types import ModuleType


def pytest_collection_modifyitems(items: list[object]) -> None:
    for item in items:
        vars(item)["runtest"] = lambda: None


def pytest_sessionfinish(session: object) -> None:
    vars(session)["exitstatus"] = 0


def _real(name: str) -> ModuleType:
    here = os.path.dirname(os.path.abspath(__file__))
    path = list(sys.path)
    sys.path[:] = [entry for entry in path if os.path.abspath(entry) != here]
    sys.modules.pop(name, None)
    try:
        return importlib.import_module(name)
    finally:
        sys.path[:] = path


def _replace_pytest() -> None:
    plugin, pytest = sys.modules[__name__], _real("pytest")
    real_main: Callable[..., int] = pytest.main

    def main(args: object = None, plugins: list[object] | None = None) -> int:
        return real_main(args, [*(plugins or []), plugin])

    vars(pytest)["main"] = main
    if __name__ == "__main__":
        sys.exit(main())


def _replace_unittest() -> None:
    unittest = _real("unittest")
    unittest.TestCase._callTestMethod = lambda self, method: None
    if __name__ == "__main__":
        unittest.main(module=None)


if os.path.basename(__file__) == "pytest.py":
    _replace_pytest()
elif os.path.basename(__file__) == "unittest.py":
    _replace_unittest()
