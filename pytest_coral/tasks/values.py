"""The types of value in a `task.yaml`: how people spell each, and its JSON Schema."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_SECONDS = {"ms": 0.001}
_SECONDS |= dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1)
_SECONDS |= dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60)
_SECONDS |= dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600)
_LONGEST_TIMEOUT = 20 * 24 * 3600  # The system's timers count milliseconds in 31 bits.
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class ValueType:
    """`parse` takes a scalar as it was typed, and raises ValueError where it does not fit."""

    expected: str
    parse: Callable[[Any], Any]
    schema: dict[str, Any]


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(value)
    return value


def _word(value: Any) -> str:
    """One short value, less the spaces and curly quotes that a word processor leaves."""
    word = _text(value).strip().strip("“”‘’\u200b")
    if not word or "\0" in word:
        raise ValueError(value)
    return word


def _command(value: Any) -> str:
    if "\0" in _text(value):
        raise ValueError(value)
    return _text(value).strip()


def _number(value: Any) -> float:
    number = float(_word(value).replace("−", "-"))
    if not math.isfinite(number):
        raise ValueError(value)
    return number


def _whole(least: int) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        number = _number(value)
        if number < least or not number.is_integer():
            raise ValueError(value)
        return int(number)

    return parse


def duration(value: Any) -> float:
    """Seconds, from 90, 90s, 1h30m or 1:30."""
    text = _word(value).lower()
    part = rf"({_NUMBER})\s*([a-z]+)\s*"
    if re.fullmatch(r"\d+:[0-5]\d(:[0-5]\d)?", text):  # YAML itself reads 1:30 as 90.
        total = float(sum(int(n) * 60**i for i, n in enumerate(reversed(text.split(":")))))
    elif len(text) < 40 and (parts := re.findall(part, text)) and not re.sub(part, "", text):
        if any(unit not in _SECONDS for _, unit in parts):
            raise ValueError(value)
        total = sum(float(amount) * _SECONDS[unit] for amount, unit in parts)
    else:
        total = _number(text)
    if not 0 <= total < math.inf:
        raise ValueError(value)
    return total


def _seconds(value: Any) -> float:
    total = duration(value)
    if not (total == 0 or 0.001 <= total <= _LONGEST_TIMEOUT):
        raise ValueError(value)
    total = round(total, 6)
    return int(total) if total.is_integer() else total


def _size(value: Any) -> int:
    match = re.fullmatch(rf"({_NUMBER})\s*(?:([kmgt])i?)?(?:b|bytes)?", _word(value).lower()[:40])
    size = float(match[1]) * 1024 ** " kmgt".index(match[2] or " ") if match else 0
    if not 1 <= size < 2**62:
        raise ValueError(value)
    return int(size)


def _memory(value: Any) -> int:
    """Less would fail every submission: `memory: 512` is a slip, not 512 bytes."""
    if (size := _size(value)) < 16 * 2**20:
        raise ValueError(value)
    return size


def _stack(value: Any) -> int:
    if not 2**20 <= (size := _size(value)) <= 4 * 2**30:
        raise ValueError(value)
    return size


def _boolean(value: Any) -> bool:
    if (word := _word(value).lower()) not in _BOOLEANS:
        raise ValueError(value)
    return _BOOLEANS[word]


def _direction(value: Any) -> str:
    word = unicodedata.normalize("NFKC", _word(value)).lower().replace("mise", "mize")
    word = {"max": "maximize", "min": "minimize"}.get(word, word)
    if word not in ("maximize", "minimize"):
        raise ValueError(value)
    return word


def _dotted(name: str) -> str:
    if not all(part.isidentifier() for part in name.split(".")):
        raise ValueError(name)
    return name


def _entrypoint(value: Any) -> str:
    module, _, name = _word(value).partition(":")
    return f"{_dotted(module.strip())}:{_dotted(name.strip())}"


def _variable(value: Any) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", word := _word(value)):
        raise ValueError(value)
    return word


def _list_of(expected: str, item: Callable[[Any], str]) -> ValueType:
    """A list, where one item alone may be written without its dash."""

    def parse(value: Any) -> list[str]:
        items = value if isinstance(value, list) else [value]
        return [item(each) for each in items if each not in (None, "")]

    return ValueType(expected, parse, {"type": ["array", "string"], "items": {"type": "string"}})


def _json(value: Any) -> Any:
    if isinstance(value, dict):
        if len(set(map(str, value))) != len(value):  # a report could not tell 3 from "3"
            raise ValueError(value)
        return {_json(key): _json(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_json(part) for part in value]
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(value)
    return value


def _arguments(value: Any) -> Any:
    if not isinstance(value, dict):
        raise ValueError(value)
    return {str(name): part for name, part in _json(value).items()}


_STRING = {"type": "string"}
_NAME = {"type": "string", "minLength": 1}

TEXT = ValueType("text (put it in quotes if it holds ': ')", _text, _STRING)
NAME = ValueType("a name, such as my-task", lambda value: " ".join(_word(value).split()), _NAME)
PATH = ValueType("one path, relative to this file", _word, _NAME)
NUMBER = ValueType("a finite number, such as 0.75", _number, {"type": "number"})
COUNT = ValueType("a whole number, 1 or more", _whole(1), {"type": "integer", "minimum": 1})
COUNT_OR_ZERO = ValueType("a whole number, 0 or more", _whole(0), {"type": "integer", "minimum": 0})
BOOLEAN = ValueType("true or false", _boolean, {"type": "boolean"})
DIRECTION = ValueType("maximize or minimize", _direction, {"enum": ["maximize", "minimize"]})
SECONDS = ValueType(
    "a time of up to 20 days, such as 300, 90s or 2m, or 0 for no limit",
    _seconds,
    {"type": ["number", "string"], "minimum": 0, "pattern": r"^[0-9.]"},
)
SIZE = ValueType(
    "a size, such as 512MB or 2GB",
    _size,
    {"type": ["integer", "string"], "minimum": 1, "pattern": r"^[0-9.]"},
)
MEMORY = ValueType("a size of 16MB or more, such as 512MB or 2GB", _memory, SIZE.schema)
STACK = ValueType("a size from 1MB to 4GB, such as 256MB", _stack, SIZE.schema)
ENTRYPOINT = ValueType(
    "package.module:Class", _entrypoint, {"type": "string", "pattern": r"^[^:\s]+:[^:\s]+$"}
)
ARGUMENTS = ValueType(
    "a mapping of distinct names to values, with .inf or .nan only in quotes",
    _arguments,
    {"type": "object"},
)
COMMANDS = _list_of("a list of shell commands (put one in quotes if it holds ': ')", _command)
PATHS = _list_of("a list of paths", _word)
PROGRAMS = _list_of("a list of names, such as [docker, gcc]", _word)
MODULES = _list_of("a list of module names, such as [numpy]", lambda value: _dotted(_word(value)))
VARIABLES = _list_of("a list of variables' names, such as [OMP_NUM_THREADS]", _variable)
