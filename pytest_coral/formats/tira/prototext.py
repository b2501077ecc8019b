"""`evaluation.prototext`: TIRA's file of measures, as protobuf text.

TIRA's own readers lose a key that holds "measure" and stop at a colon, so this one is used.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

FILE_NAME = "evaluation.prototext"

_STRING = r"""(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')"""
_FIELD = rf"(key|value)\s*:\s*({_STRING}|[-+.\w]+)[\s,;]*"
_MEASURE = re.compile(rf"measure\s*:?\s*\{{\s*{_FIELD}{_FIELD}\}}[\s,;]*")
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|#.*")


def dumps(scores: Mapping[str, float]) -> str:
    """Measures as text, with nothing in their names that TIRA's readers would trip over."""
    keys = [re.sub(r"""[:"\\\s]+""", " ", name).replace("measure", "Measure") for name in scores]
    return "".join(
        f'measure{{\n  key: "{key.replace("value", "Value")}"\n  value: "{value!r}"\n}}\n'
        for key, value in zip(keys, scores.values(), strict=True)
    )


def loads(text: str) -> dict[str, str]:
    """Each measure's value, as text and in the file's order. Raises `ValueError` with the line."""
    text = _STRING_OR_COMMENT.sub(lambda match: match[1] or "", text)
    measures: dict[str, str] = {}
    position = len(text) - len(text.lstrip())
    while position < len(text):
        line = text.count("\n", 0, position) + 1
        match = _MEASURE.match(text, position)
        if not match or match[1] == match[3]:
            raise ValueError(f'line {line} must start `measure {{ key: "NAME" value: "1.0" }}`')
        fields = {match[1]: _unquote(match[2]), match[3]: _unquote(match[4])}
        if fields["key"] in measures:
            raise ValueError(f"line {line} repeats the measure {fields['key']!r}")
        measures[fields["key"]] = fields["value"]
        position = match.end()
    return measures


def _unquote(token: str) -> str:
    return re.sub(r"\\(.)", r"\1", token[1:-1]).strip() if token[0] in "\"'" else token
