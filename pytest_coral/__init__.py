"""Turn a program that a coding agent wrote into a score that people can trust.

This module loads in every pytest run, so it imports its names only when they are used.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_coral.api import OpenTask, grade, open_task
    from pytest_coral.errors import CoralError
    from pytest_coral.results.model import Check, Result
    from pytest_coral.results.report import Report
    from pytest_coral.rewards import Reward

__version__ = "0.2.0"
__all__ = ["Check", "CoralError", "OpenTask", "Report", "Result", "Reward", "grade", "open_task"]

_HOMES = {
    "Check": "results.model",
    "CoralError": "errors",
    "OpenTask": "api",
    "Report": "results.report",
    "Result": "results.model",
    "Reward": "rewards",
    "grade": "api",
    "open_task": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
