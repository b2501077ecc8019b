"""JSON with comments and trailing commas, as in `devcontainer.json`."""

from __future__ import annotations

import json
import re
from pathlib import Path

from pytest_coral.errors import InvalidTaskError
from pytest_coral.tasks.files import read_text

_STRING = r'("(?:[^"\\\n]|\\.)*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")
_MAX_BYTES = 2**16


def read_object(path: Path) -> dict[str, object]:
    """Read a file that holds one object. Line numbers in errors are the file's own."""
    text = read_text(path, _MAX_BYTES)
    for extra in (_COMMENT, _TRAILING_COMMA):
        text = extra.sub(lambda match: match[1] or " " + "\n" * match[0].count("\n"), text)
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        line, cause = getattr(error, "lineno", 1), getattr(error, "msg", "too large or too deep")
        raise InvalidTaskError(
            f"{path}:{line}: this is not valid JSON ({cause}). Check its quotes and commas."
        ) from None
    if not isinstance(data, dict):
        raise InvalidTaskError(f"{path}:1: this must be a JSON object, in braces.")
    return data
