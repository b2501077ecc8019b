"""Read a JSON artifact that may be missing, cut short, edited by hand or from a later release."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

from pytest_coral.errors import CoralError, UsageError
from pytest_coral.results.items import Missing
from pytest_coral.tasks.files import read_text

SCHEMA = 1

_NULL = type(None)
_NUMBER = (int, float)
_TEXT_OR_NULL = (str, _NULL)
_WORDS = {
    str: "text",
    int: "a number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
    _NULL: "null",
}


class _Record(dict[str, Any]):
    """The shape of an object whose fields have names. A name that ends in `!` is required."""


# A shape is a tuple of types, a set of words, a [shape] for a list, or a _Record.
_CHECK = _Record(
    {"name!": (str,), "outcome!": {"passed", "failed", "skipped", "error"}},
    weight=_NUMBER,
    credit=_NUMBER,
    mandatory=(bool,),
    hidden=(bool,),
    message=_TEXT_OR_NULL,
)
_RESULT = _Record(
    dict.fromkeys(("id!", "task!", "task_path!", "submission!", "feedback", "output"), (str,))
    | dict.fromkeys(("case", "submission_digest", "grader_version", "reason"), _TEXT_OR_NULL)
    | dict.fromkeys(("sandbox", "started_at", "gate", "logs", "workspace"), _TEXT_OR_NULL)
    | {"fault": _TEXT_OR_NULL}
    | {"verdict!": {"passed", "failed", "error"}, "score!": (*_NUMBER, _NULL)},
    direction={"maximize", "minimize"},
    isolation={"sealed", "shared", "none"},
    scores=(dict,),
    metadata=(dict,),
    checks=[_CHECK],
    conditions=_Record(args=(dict,), tune=(bool,)),
    duration_s=_NUMBER,
    cached=(bool,),
    repeat=(int,),
    success=(bool, _NULL),
    warnings=[(str,)],
    baseline=_Record({"status!": (str,)}, score=(*_NUMBER, _NULL), change=(*_NUMBER, _NULL)),
    pack_run=_Record(score=(*_NUMBER, _NULL), failure_labels=[(str,)], evidence_event_ids=(list,)),
)
_PROBE = _Record(
    dict.fromkeys(("task!", "probe!", "outcome!", "detail", "name"), (str,)), warnings=[(str,)]
)
_REPORT = _Record(
    {"results!": [_RESULT], "complete!": (bool,), "started_at!": (str,), "duration_s!": _NUMBER},
    audit=[_PROBE],
    shard=_Record({"index!": (int,), "count!": (int,)}),
    problems=[(str,)],
    missing=[_Record({f"{name}!": (str,) for name in Missing._fields})],
)
_MAY_BE_NULL = {"baseline", "pack_run", "shard"}


def read_artifact(path: Path, what: str) -> dict[str, Any]:
    """The file's data, checked so far that nothing which uses it can trip."""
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
    if fault := _fault(data, _REPORT) or _contradiction(data):
        raise UsageError(f"{path}: the {what} is damaged: {fault.lstrip('.')}. {fix}")
    return dict(data)


def _fault(value: Any, shape: Any) -> str | None:
    """Where and how the value departs from the shape, as in `.results[3].score must be ...`."""
    if isinstance(shape, set):
        known = isinstance(value, str) and value in shape
        return None if known else f" must be one of {', '.join(sorted(shape))}, not {value!r:.40}"
    types = shape if isinstance(shape, tuple) else (list,) if isinstance(shape, list) else (dict,)
    if type(value) not in types:
        wanted = " or ".join(dict.fromkeys(_WORDS[kind] for kind in types))
        return f" must be {wanted}, not {value!r:.40}"
    if isinstance(shape, list):
        for index, element in enumerate(value):
            if fault := _fault(element, shape[0]):
                return f"[{index}]{fault}"
    elif isinstance(shape, _Record):
        for key, inner in shape.items():
            name = key.removesuffix("!")
            if name not in value:
                fault = " is missing" if name != key else None
            elif value[name] is None and name in _MAY_BE_NULL:
                fault = None
            else:
                fault = _fault(value[name], inner)
            if fault:
                return f".{name}{fault}"
    elif type(value) in _NUMBER and not abs(value) <= sys.float_info.max:
        return f" must be a finite number, not {value!r:.40}"
    return None


def _contradiction(data: dict[str, Any]) -> str | None:
    try:
        json.dumps(data, allow_nan=False)
    except ValueError:
        return "it holds NaN or infinity"
    if (shard := data.get("shard")) and not 1 <= shard["index"] <= shard["count"]:
        return f"there can be no shard {shard['index']}/{shard['count']}"
    for index, result in enumerate(data["results"]):
        if (result["verdict"], result["score"] is None) in (("passed", True), ("error", False)):
            state = "no score" if result["score"] is None else "a score"
            return f"results[{index}] has the verdict {result['verdict']} and {state}"
    return None
