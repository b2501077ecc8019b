"""Check the records that another package's task format makes, as task.yaml's values are."""

from __future__ import annotations

import json
import math
from dataclasses import fields, is_dataclass

import msgspec

from pytest_coral.tasks.model import Task


def type_problem(record: object) -> str | None:
    """Which field of a dataclass, or of one inside it, is not of its declared type."""
    assert is_dataclass(record)
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    try:
        msgspec.convert(values, type(record))
    except msgspec.ValidationError as error:
        return str(error).replace("`$.", "`")
    return next(filter(None, map(type_problem, filter(is_dataclass, values.values()))), None)


def task_problem(task: Task) -> str | None:
    if problem := type_problem(task):
        return problem
    if not 0 <= task.timeout < math.inf:
        return f"`timeout` is {task.timeout}, and not a number of seconds"
    if task.pass_score is not None and not math.isfinite(task.pass_score):
        return f"`pass_score` is {task.pass_score}, and not a finite number"
    if task.loss_is_zero and task.direction == "minimize":
        return "`loss_is_zero` is set on a task that minimizes, so a crash would score best"
    try:
        json.dumps(task.args, allow_nan=False)
    except (TypeError, ValueError) as error:
        return f"`args` is not JSON data: {error}"
    return None
