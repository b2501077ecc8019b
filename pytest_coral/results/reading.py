"""Read a JSON report that may be missing, cut short, edited by hand or from a later release."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

from pytest_coral.errors import CoralError, UsageError
from pytest_coral.results.artifact import SCHEMA, StoredRun
from pytest_coral.tasks.files import read_text
from pytest_coral.tasks.validation import Mismatch, convert, dotted, find


def read_artifact(path: Path, what: str) -> dict[str, Any]:
    """The file's data, validated so that no reader can fail on it."""
    fix = "Use a file that --coral-json or `coral grade --json=FILE` wrote."
    if path.is_dir() or not path.exists():
        state = "is a folder" if path.is_dir() else "does not exist"
        raise UsageError(f"{path}: the {what} {state}. {fix}")
    try:
        data = json.loads(read_text(path))
    except CoralError as error:
        raise UsageError(f"The {what} cannot be read: {error}") from None
    except json.JSONDecodeError as error:
        state = "is cut short or is not JSON" if error.doc.strip() else "is empty"
        raise UsageError(
            f"{path}:{error.lineno}: the {what} {state} ({error.msg}). {fix}"
        ) from None
    except (RecursionError, ValueError) as error:
        raise UsageError(f"{path}: the {what} cannot be read ({error}). {fix}") from None
    schema = data.get("schema") if isinstance(data, dict) else None
    if type(schema) is not int or schema < 1:
        raise UsageError(f'{path}: the {what} has no "schema" number, so it is not ours. {fix}')
    if schema > SCHEMA:
        raise UsageError(
            f"{path}: the {what} has schema {schema}, from a newer pytest-coral; this one reads "
            f"schema {SCHEMA}. Upgrade pytest-coral, or write the {what} again with this one."
        )
    if error_text := _first_error(data):
        raise UsageError(f"{path}: the {what} is damaged: {error_text}. {fix}")
    return dict(data)


def _first_error(data: dict[str, Any]) -> str | None:
    try:
        json.dumps(data, allow_nan=False)
    except ValueError:
        keys = find(data, lambda value: isinstance(value, float) and not math.isfinite(value))
        return f"{dotted(keys or ())} must be a finite number, not NaN or infinity"
    try:
        run = convert(data, StoredRun)
    except Mismatch as mismatch:
        if mismatch.problem == "missing":
            return f"{dotted(mismatch.keys)} is missing"
        return f"{dotted(mismatch.keys)} must be {mismatch.expected}, not {mismatch.found!r:.40}"
    if (shard := run.get("shard")) and not 1 <= shard["index"] <= shard["count"]:
        return f"there can be no shard {shard['index']}/{shard['count']}"
    for index, result in enumerate(run["results"]):
        if "score" not in data["results"][index]:
            return f"results[{index}].score is missing"
        if (result.verdict, result.score is None) in (("passed", True), ("error", False)):
            state = "no score" if result.score is None else "a score"
            return f"results[{index}] has the verdict {result.verdict} and {state}"
    return None
