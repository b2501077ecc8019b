"""An exception crosses as its class, its arguments and its public fields."""

from __future__ import annotations

import linecache
import os
import sys
from contextlib import suppress
from types import TracebackType
from typing import Any, NamedTuple

from ..errors import SubmissionError
from . import names

HINT = "This is a limit of the proxy. A check that needs it can be named in grader.shared."
FOLDER = os.path.dirname(__file__) + os.sep
_FRAMES = "_submission_frames"
_MAX_FRAMES = 30
# AttributeError.obj is left out, as it may be any object of the worker.
_BUILT_IN_FIELDS = {
    OSError: "errno strerror filename filename2",
    ImportError: "name path",
    AttributeError: "name",
    NameError: "name",
    SyntaxError: "msg filename lineno offset text end_lineno end_offset",
    SystemExit: "code",
}
# Their exceptions skip a check, end a run or blame the grader.
_TEST_TOOLS = frozenset(
    {"unittest", "doctest", "bdb", "pytest", "_pytest", "pluggy", "hypothesis", "coral"}
)


class ProxyFailure(SubmissionError):
    """The submission crashed or cheated. Its check has failed, even if it catches this."""


class Frame(NamedTuple):
    file: str
    line: int
    function: str
    text: str


def find_class(module: str, qualified_name: str) -> type[BaseException] | None:
    """The worker's own class of that name, if it is loaded and the submission may raise it."""
    found = names.find_loaded(module, qualified_name)
    if not issubclass(type(found), type) or not isinstance(found, type):
        return None
    if found in (BaseException, BaseExceptionGroup, SystemExit, GeneratorExit):
        return found
    if not issubclass(found, Exception) and found.__name__ != "CancelledError":
        return None
    homes = [base.__module__ for base in found.__mro__]
    if any(home.partition(".")[0] in _TEST_TOOLS for home in homes):
        return None
    # The suite's own exceptions are known only by handle, so that no submission can forge one.
    file = getattr(sys.modules.get(homes[0]), "__file__", None) or ""
    is_library = names.in_standard_library(homes[0]) or "-packages/" in file
    return found if is_library and issubclass(found, BaseException) else None


def fields_of(error: BaseException) -> tuple[tuple[str, object], ...]:
    fields = {k: v for k, v in vars(error).items() if not k.startswith("_")}
    for name in _built_in_fields(type(error)):
        if (value := getattr(error, name, None)) is not None:
            fields[name] = value
    if notes := vars(error).get("__notes__"):
        fields["__notes__"] = tuple(notes)
    return tuple(fields.items())


def _built_in_fields(cls: type) -> list[str]:
    return [
        name
        for base, fields in _BUILT_IN_FIELDS.items()
        if issubclass(cls, base)
        for name in fields.split()
    ]


def build(cls: type[BaseException], args: tuple[object, ...]) -> BaseException:
    """Run only a built-in constructor: another may take other arguments than `args`."""
    base: Any = next(
        base
        for base in cls.__mro__
        if issubclass(base, BaseException) and names.find_loaded("builtins", base.__name__) is base
    )
    error: BaseException = base.__new__(cls, *args)
    with suppress(TypeError):
        base.__init__(error, *args)
    object.__setattr__(error, "args", args)
    return error


def set_fields(error: BaseException, fields: tuple[tuple[str, Any], ...]) -> None:
    own = object.__getattribute__(error, "__dict__")
    for name, value in fields:
        if name in _built_in_fields(type(error)):
            object.__setattr__(error, name, value)
        elif name == "__notes__":
            own[name] = [note for note in value if type(note) is str]
        elif not name.startswith("_") and not any(name in vars(c) for c in type(error).__mro__):
            own[name] = value


def frames_of(traceback: TracebackType | None) -> tuple[tuple[object, ...], ...]:
    """The text of each line goes too. The worker must not open a file that the sandbox names."""
    frames = []
    while traceback:
        code = traceback.tb_frame.f_code
        is_importlib = (
            code.co_filename.startswith("<frozen import") or code.co_name == "import_module"
        )
        if not (code.co_filename.startswith(FOLDER) or is_importlib):
            frames.append((code.co_filename, traceback.tb_lineno or 0, code.co_name))
        traceback = traceback.tb_next
    return tuple(
        (file, line, function, linecache.getline(file, line).strip())
        for file, line, function in frames[-_MAX_FRAMES:]
    )


def set_frames(error: BaseException, frames: tuple[Any, ...]) -> None:
    if any(list(map(type, frame)) != [str, int, str, str] for frame in frames):
        raise TypeError("a traceback has a wrong frame")
    object.__getattribute__(error, "__dict__")[_FRAMES] = frames[-_MAX_FRAMES:]


def submission_frames(error: BaseException) -> list[Frame] | None:
    """Where in the submission an exception was raised. None if it did not come from there."""
    frames = object.__getattribute__(error, "__dict__").get(_FRAMES)
    return None if frames is None else [Frame(*frame) for frame in frames]
