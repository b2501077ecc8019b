"""pytest's command line. It takes nothing from the user's or the submission's settings."""

from __future__ import annotations

import os
from contextlib import suppress
from importlib import import_module

_UNUSED_PLUGINS = (
    "cacheprovider junitxml pastebin stepwise faulthandler unraisableexception "
    "threadexception setuponly setupplan"
)


def base_arguments(*, has_imports: bool) -> list[str]:
    """With `grader.imports`, the suite is collected and judged as plain pytest would."""
    arguments = [
        *("-c", os.devnull, "--color=no", "-qq", "--capture=no", "--tb=no", "--no-summary"),
        *("-o", "verbosity_assertions=0", *(f"-pno:{name}" for name in _UNUSED_PLUGINS.split())),
    ]
    if has_imports:
        return [*arguments, "-o", "python_files=check*.py test_*.py *_test.py"]
    return [
        *arguments,
        "-pno:doctest",
        *("-o", "python_files=check*.py test_*.py", "-o", "norecursedirs=__pycache__ .*"),
        # A check that returns its verdict, or asserts a tuple, cannot fail.
        *("-W", "error::pytest.PytestReturnNotNoneWarning", "-W", "error:assertion is always true"),
    ]


def set_up_hypothesis(temp: str) -> list[str]:
    """A score must not depend on luck, on earlier gradings, or on how long a launch takes."""
    os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = os.path.join(temp, "hypothesis")
    with suppress(ImportError):  # the check's own import will report it
        settings = import_module("hypothesis").settings
        slow = import_module("hypothesis").HealthCheck.too_slow
        settings.register_profile(
            "coral", deadline=None, derandomize=True, database=None, suppress_health_check=[slow]
        )
        settings.load_profile("coral")
        return ["-p", "_hypothesis_pytestplugin"]
    return []
