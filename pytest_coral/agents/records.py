"""The small versioned JSON files of a run."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pytest_coral.errors import UnavailableError, UsageError
from pytest_coral.tasks.files import read_text, write_atomic

SCHEMA = 1
T = TypeVar("T")


def write_record(path: Path, data: Mapping[str, Any]) -> None:
    try:
        write_atomic(path, json.dumps({"schema": SCHEMA, **data}, indent=1, allow_nan=False) + "\n")
    except OSError as error:
        raise UnavailableError(
            f"{path}: cannot be written ({error.strerror}). Make room, then `coral resume`."
        ) from None


def read_record(path: Path, build: Callable[[dict[str, Any]], T]) -> T:
    """`build` makes the record, and may fail as it likes on one of the wrong shape."""
    try:
        data = json.loads(read_text(path))
        if data["schema"] > SCHEMA:
            raise UsageError(f"{path}: a newer pytest-coral wrote this run. Upgrade to read it.")
        return build(data)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise UsageError(
            f"{path}: this file is damaged ({type(error).__name__}: {error}). Restore it, or if it"
            " is an attempt, move it away."
        ) from None
