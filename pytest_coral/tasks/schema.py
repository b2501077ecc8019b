"""The JSON Schema of `task.yaml`, for editors."""

from __future__ import annotations

from typing import Any

from pytest_coral.tasks.keys import KEYS, OPEN_SECTIONS, names_under


def task_schema() -> dict[str, Any]:
    """Describe the usual spelling of each key. The loader takes a few more, and checks paths."""
    schema = _section("")
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "task.yaml",
        "description": "A task that pytest-coral grades. Paths are relative to this file.",
        **schema,
        "type": "object",
        "if": {"required": ["preset"]},
        "else": {
            "required": ["task"],
            "properties": {"task": {"type": "object", "required": ["name"]}},
        },
    }


def _section(section: str) -> dict[str, Any]:
    properties = {}
    for name in names_under(section):
        key = f"{section}.{name}" if section else name
        if key in KEYS:
            kind, description = KEYS[key]
            properties[name] = {"description": description, **kind.schema}
        elif key in OPEN_SECTIONS:
            properties[name] = {"description": OPEN_SECTIONS[key], "type": ["object", "null"]}
        else:
            properties[name] = _section(key)
    return {"type": ["object", "null"], "properties": properties, "additionalProperties": False}
