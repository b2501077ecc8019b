"""The JSON Schema of the report."""

from __future__ import annotations

from pytest_coral.results.artifact import Artifact
from pytest_coral.results.model import REASONS
from pytest_coral.tasks.schema import Schema, json_schema

_REASONS_WITH_A_SCORE = ("below_threshold", "regressed", "checks_failed")
_ADDED_SINCE_THE_FIRST_RELEASE = (
    *("fault", "loss_is_zero", "sample"),
    *("missing", "trend", "datasets", "notes"),
)


def report_schema() -> Schema:
    schema = json_schema(Artifact, "pytest-coral report")
    definitions = schema["$defs"]
    # A reader can do without most of these fields, but every release writes them.
    for record in (schema, *map(definitions.get, ("result", "check", "baseline", "packrun"))):
        names = record["properties"]
        record["required"] = [n for n in names if n not in _ADDED_SINCE_THE_FIRST_RELEASE]
    # These were added later too, unlike a result's fields of the same names.
    definitions["baseline"]["required"].remove("checks")
    definitions["check"]["required"].remove("isolation")
    without_score = [reason for reason in REASONS["failed"] if reason not in _REASONS_WITH_A_SCORE]
    definitions["result"]["oneOf"] = [
        {"properties": {"verdict": {"const": verdict}, "reason": {"enum": why}, "score": score}}
        for verdict, why, score in [
            ("passed", [None], {"type": "number"}),
            ("failed", list(_REASONS_WITH_A_SCORE), {"type": "number"}),
            ("failed", without_score, {"type": "null"}),
            ("error", list(REASONS["error"]), {"type": "null"}),
        ]
    ]
    return schema
