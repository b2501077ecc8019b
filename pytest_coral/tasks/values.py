"""The types of value in a `task.yaml` and its cases file, and how people spell each."""

from __future__ import annotations

import math
import re
import shlex
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from pytest_coral.tasks import model
from pytest_coral.tasks.validation import accepts

T = TypeVar("T")

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_SECONDS = {"ms": 0.001}
_SECONDS |= dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1)
_SECONDS |= dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60)
_SECONDS |= dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600)
_MAX_TIMEOUT = 20 * 24 * 3600  # The system's timers count milliseconds in 31 bits.
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def _only(parse: Callable[[object], T], is_valid: Callable[[T], object]) -> Callable[[object], T]:
    """A parser that also refuses the results of `parse` that are not valid."""

    def checked(value: object) -> T:
        if not is_valid(parsed := parse(value)):
            raise ValueError(value)
        return parsed

    return checked


def _text(value: object) -> str:
    if not isinstance(value, str | int | float | Path):
        raise ValueError(value)
    return str(value)


def _word(value: object) -> str:
    """One short value, without the spaces and curly quotes that a word processor leaves."""
    word = _text(value).strip().strip("“”‘’\u200b")
    if not word or "\0" in word:
        raise ValueError(value)
    return word


def _name(value: object) -> str:
    return " ".join(_word(value).split())


_command = _only(lambda value: _text(value).strip(), lambda text: "\0" not in text)
_number = _only(lambda value: float(_word(value).replace("−", "-")), math.isfinite)
_dotted = _only(_word, lambda name: all(map(str.isidentifier, name.split("."))))
_variable = _only(_word, re.compile(r"[A-Za-z_]\w*").fullmatch)


def _whole(minimum: int) -> Callable[[object], int]:
    parse = _only(_number, lambda number: number >= minimum and number.is_integer())
    return lambda value: int(parse(value))


def duration(value: object) -> float:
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


def _seconds(value: object) -> float:
    total = duration(value)
    if not (total == 0 or 0.001 <= total <= _MAX_TIMEOUT):
        raise ValueError(value)
    total = round(total, 6)
    return int(total) if total.is_integer() else total


def _size(value: object) -> int:
    match = re.fullmatch(rf"({_NUMBER})\s*(?:([kmgt])i?)?(?:b|bytes)?", _word(value).lower()[:40])
    if match is None:
        raise ValueError(value)
    size = float(match[1]) * 1024 ** " kmgt".index(match[2] or " ")
    if not 1 <= size < 2**62:
        raise ValueError(value)
    return int(size)


# Less memory would fail every submission: `memory: 512` is a mistake, not 512 bytes.
_memory = _only(_size, lambda size: size >= 16 * 2**20)
_stack = _only(_size, lambda size: 2**20 <= size <= 4 * 2**30)


def _boolean(value: object) -> bool:
    if (word := _word(value).lower()) not in _BOOLEANS:
        raise ValueError(value)
    return _BOOLEANS[word]


def _direction(value: object) -> str:
    word = unicodedata.normalize("NFKC", _word(value)).lower().replace("mise", "mize")
    word = {"max": "maximize", "min": "minimize"}.get(word, word)
    if word not in ("maximize", "minimize"):
        raise ValueError(value)
    return word


def _identifier(value: object) -> str:
    if not (name := _word(value)).isidentifier():
        raise ValueError(value)
    return name


def _weights(value: object) -> dict[str, float]:
    if not isinstance(value, dict):
        raise ValueError(value)
    weights = {_word(pattern): _number(weight) for pattern, weight in value.items()}
    if min(weights.values(), default=0) < 0:
        raise ValueError(value)
    return weights


def _words(value: object) -> list[str]:
    """A list of arguments, or one line that is split as a shell would."""
    words = value if isinstance(value, list | tuple) else shlex.split(_text(value))
    return [_command(word) for word in words]


def _entrypoint(value: object) -> str:
    module, _, name = _word(value).partition(":")
    return f"{_dotted(module)}:{_dotted(name)}"


def _list_of(expected: str, parse_item: Callable[[object], str]) -> msgspec.Meta:
    """A list, where one item alone may be written without its dash."""

    def parse(value: object) -> list[str]:
        items = value if isinstance(value, list | tuple) else [value]
        return [parse_item(item) for item in items if item not in (None, "")]

    return accepts(expected, parse, type=["array", "string"])


def _json(value: object) -> object:
    if isinstance(value, dict):
        if len(set(map(str, value))) != len(value):  # A report could not tell 3 from "3".
            raise ValueError(value)
        return {_json(key): _json(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_json(part) for part in value]
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(value)
    return value


def _arguments(value: object) -> dict[str, object]:
    if not isinstance(arguments := _json(value), dict):
        raise ValueError(value)
    return {str(name): part for name, part in arguments.items()}


def _amount(expected: str, parse: Callable[[object], float], minimum: int) -> msgspec.Meta:
    """A number, which may be written as text with a unit."""
    return accepts(expected, parse, type=["number", "string"], minimum=minimum, pattern="^[0-9.]")


Text = Annotated[str, accepts("text (put it in quotes if it holds ': ')", _text)]
Name = Annotated[str, accepts("a name, such as my-task", _name, minLength=1)]
PathName = Annotated[str, accepts("one path, relative to this file", _word, minLength=1)]
Number = Annotated[float, accepts("a finite number, such as 0.75", _number)]
Count = Annotated[int, accepts("a whole number, 1 or more", _whole(1), minimum=1)]
CountOrZero = Annotated[int, accepts("a whole number, 0 or more", _whole(0), minimum=0)]
Boolean = Annotated[bool, accepts("true or false", _boolean)]
Direction = Annotated[model.Direction, accepts("maximize or minimize", _direction)]
Seconds = Annotated[
    float,
    _amount("a time of up to 20 days, such as 300, 90s or 2m, or 0 for no limit", _seconds, 0),
]
Size = Annotated[int, _amount("a size, such as 512MB or 2GB", _size, 1)]
Memory = Annotated[int, _amount("a size of 16MB or more, such as 512MB or 2GB", _memory, 1)]
Stack = Annotated[int, _amount("a size from 1MB to 4GB, such as 256MB", _stack, 1)]
Entrypoint = Annotated[
    str, accepts("package.module:Class", _entrypoint, pattern=r"^[^:\s]+:[^:\s]+$")
]
Arguments = Annotated[
    dict[str, object],
    accepts("a mapping of distinct names to values, with .inf or .nan only in quotes", _arguments),
]
Commands = Annotated[
    list[str], _list_of("a list of shell commands (put one in quotes if it holds ': ')", _command)
]
Paths = Annotated[list[str], _list_of("a list of paths", _word)]
Names = Annotated[list[str], _list_of("a list of names, such as [docker, gcc]", _word)]
Modules = Annotated[list[str], _list_of("a list of module names, such as [numpy]", _dotted)]
TopLevelModules = Annotated[
    list[str], _list_of("a list of top-level module names, such as [mypackage]", _identifier)
]
Patterns = Annotated[
    list[str], _list_of('a list of patterns in quotes, such as ["*::test_edge*"]', _word)
]
Weights = Annotated[
    dict[str, float],
    accepts('patterns with numbers of 0 or more, such as {"*::test_large*": 3}', _weights),
]
Words = Annotated[
    list[str],
    accepts('a list of arguments, such as ["-k", "not slow"]', _words, type=["array", "string"]),
]
Variables = Annotated[
    list[str], _list_of("a list of variables' names, such as [OMP_NUM_THREADS]", _variable)
]
