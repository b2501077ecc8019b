"""The sandbox's side of `call`: load the submission, run its functions, send back plain data.

The submission shares this process and can change all of it. That gains it nothing: whatever it
sends is only a value that its function could have returned.
"""

from __future__ import annotations

import os
import socket
import types
from importlib import import_module
from typing import Any

from ..codec.channel import Inbox, frame
from ..codec.stream import CodecError
from ..forks import exit_status, flush, flush_files
from .modules import Importer
from .policy import SDK

_IMPORTLIB = import_module.__code__.co_filename
_channel: list[socket.socket] = []
_importer: list[Importer] = []


def serve(importer: Importer) -> int:
    """Answer calls on descriptor 3 until it closes."""
    _importer.append(importer)
    _channel.append(socket.socket(fileno=3))
    _channel[0].set_inheritable(False)
    own, workspace = os.getpid(), os.getcwd()
    while True:
        try:
            file, *call = _receive()
            reply = _answer(os.path.join(workspace, file), *call)  # it may have changed folder
        except EOFError:
            return 0
        except CodecError as error:
            reply = frame(("unreadable", str(error)))
        except SystemExit as stop:
            return exit_status(stop)
        if os.getpid() != own:  # the function forked, and this is the child
            return 0
        flush()
        _send(reply)


def ask(value: object) -> Any:
    """Send a value to the trusted side, from within a call, and return its answer."""
    _send(frame(("ask", value)))
    return _receive()


def load(file: str, source: str | None = None) -> types.ModuleType:
    """Import one of the submission's files, once."""
    return _importer[0].load(file, source)


def _answer(
    file: str,
    source: str | None,
    function: str | None,
    args: tuple[object, ...],
    kwargs: dict[str, object],
    last: bool,
) -> list[memoryview]:
    called = False
    try:
        target: object = load(file, source)
        if function is None:
            return frame(("value", [name for name, each in vars(target).items() if callable(each)]))
        for name in function.split("."):
            target = getattr(target, name, None)
        if not callable(target):
            return frame(("problem", f"there is no function {function}()"))
        called = True
        value = target(*args, **kwargs)
    except SystemExit:
        raise
    except BaseException as error:
        with _importer[0].standard_library():
            return frame(("raised", _describe(error, called)))
    if last:
        flush_files()
    try:
        return frame(("value", value))
    except Exception as error:  # the value's own methods may raise anything
        return frame(("problem", f"{function}() returned what cannot be sent: {error}"))


def _describe(error: BaseException, called: bool) -> tuple[str, list[str], str, str]:
    """The type's name, its built-in bases, the message and the submission's own frames."""
    traceback = import_module("traceback")
    summary = traceback.TracebackException.from_exception(error)
    summary.stack[:] = [
        entry
        for entry in summary.stack
        if not entry.filename.startswith((SDK, "<frozen import", _IMPORTLIB))
    ]
    last = list(summary.format_exception_only())
    lines = list(summary.format())[: -len(last)]
    message = str(summary)
    if isinstance(error, SyntaxError) and error.lineno:
        lines, message = lines + last[:-1], error.msg
    # What was raised on import must not satisfy a check that expects the function to raise.
    kinds = type(error).__mro__ if called else ()
    bases = [kind.__name__ for kind in kinds if kind.__module__ == "builtins"]
    return type(error).__name__, bases, message, "".join(lines)


def _receive() -> Any:
    inbox = Inbox()
    while not inbox.complete:
        if not inbox.read(_channel[0]):
            raise EOFError
    with _importer[0].standard_library():  # an argument may be the first to need NumPy
        return inbox.value()


def _send(pieces: list[memoryview]) -> None:
    for piece in pieces:
        _channel[0].sendall(piece)
