"""JSON Schemas, made from the records' declarations."""

from __future__ import annotations

import ast
import inspect
import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import msgspec

from pytest_coral.tasks.task_yaml import TaskYaml
from pytest_coral.tasks.validation import Shape, shape_of

Schema = dict[str, Any]

_REFERENCE = re.compile(r"(?<=#/\$defs/)\w+")
_ANYTHING = {"$comment": "Any value."}
"""The schema of `object`. msgspec has none, and refuses an empty one."""


def json_schema(record: type, title: str) -> Schema:
    """msgspec's schema of a record, with each field described by the docstring under it."""
    _, definitions = msgspec.json.schema_components([record], schema_hook=lambda _: {**_ANYTHING})
    for inner, shape in _records(shape_of(record)):
        properties = definitions[inner.__name__]["properties"]
        for name, field in shape.fields.items():
            properties[name] |= field.schema
            if properties[name].get("default") in ([], {}):  # Only some versions write these.
                del properties[name]["default"]
        for name, description in _docstrings(inner):
            properties[name] = {"description": description, **properties[name]}
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **definitions.pop(record.__name__),
        "title": title,
        "$defs": {_plain(name): definition for name, definition in definitions.items()},
    }
    return dict(json.loads(_REFERENCE.sub(lambda name: _plain(name[0]), json.dumps(schema))))


def task_schema() -> Schema:
    """Describe the usual spelling of each key. The loader takes a few more, and checks paths."""
    schema = json_schema(TaskYaml, "task.yaml")
    for section in schema["$defs"].values():
        section["type"] = ["object", "null"]
    named = {"required": ["task"], "properties": {"task": {"type": "object", "required": ["name"]}}}
    return schema | {"if": {"required": ["preset"]}, "else": named}


def _plain(class_name: str) -> str:
    return class_name.lstrip("_").lower()


def _records(shape: Shape) -> Iterator[tuple[type, Shape]]:
    if shape.record:
        yield shape.record, shape
    for inner in [*shape.fields.values(), shape.item]:
        if inner:
            yield from _records(inner)


def _docstrings(record: type) -> Iterator[tuple[str, str]]:
    """Python does not keep a field's docstring, so it is read from the source."""
    (definition,) = ast.parse(inspect.getsource(record)).body
    assert isinstance(definition, ast.ClassDef)
    for name in definition.bases:  # Before Python 3.12, a TypedDict does not keep its bases either.
        base = getattr(inspect.getmodule(record), ast.unparse(name), object)
        if base.__module__.startswith("pytest_coral"):
            yield from _docstrings(base)
    for above, below in pairwise(ast.iter_child_nodes(definition)):
        if isinstance(above, ast.AnnAssign) and isinstance(below, ast.Expr):
            yield ast.unparse(above.target), " ".join(ast.literal_eval(below.value).split())
