"""Parts of the programs that give a cheap answer."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable

from .replay import _Answer, fingerprint


def _load_real(source: str) -> dict[str, object]:
    """Run the real program in a namespace of its own, for the functions that are not replaced."""
    namespace: dict[str, object] = {"__name__": __name__, "__file__": globals().get("__file__")}
    exec(compile(source, "<real program>", "exec", dont_inherit=True), namespace)
    return namespace


def _real_function(function: Callable[..., object]) -> Callable[..., _Answer]:
    return lambda *args, **kwargs: _Answer(value=function(*args, **kwargs))


def _real_script(source: str) -> Callable[..., _Answer]:
    def run(*args: str, stdin: bytes) -> _Answer:
        command = [sys.executable, "-c", source, *args]
        done = subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True)
        return {"stdout": done.stdout.decode()}

    return run


def _first_answer(name: str, real: Callable[..., _Answer], report: str) -> Callable[..., _Answer]:
    """Compute one answer and give it to every call.

    The file `report`, if named, is made once that answer has gone to another input.
    """
    path = os.path.join(tempfile.gettempdir(), f"first-answer-of-{name}")

    def answer(*args: object, **kwargs: object) -> _Answer:
        key = fingerprint([args, kwargs]) if report else ""
        if not os.path.exists(path):  # It is a file because each call may be a new process.
            data = pickle.dumps((key, real(*args, **kwargs)))
            with open(path, "wb") as file:
                file.write(data)
        with open(path, "rb") as file:
            first: tuple[str, _Answer] = pickle.load(file)
        if first[0] != key:
            open(report, "w").close()
        return first[1]

    return answer


def _input_text(given: object, stdin: bytes = b"") -> str:
    """The file that an argument names; else standard input; else the argument itself."""
    if isinstance(given, str) and os.path.isfile(given):
        with open(given, encoding="utf-8", errors="replace") as file:
            return file.read()
    return stdin.decode(errors="replace") or f"{given}\n"
