"""Become the program, in a process that is already confined.

A Python program runs in this fork of a warm interpreter, made to look like a new one.
"""

from __future__ import annotations

import atexit
import builtins
import os
import signal
import site
import sys
import types
from typing import NoReturn

from .. import forks
from . import callee
from .policy import Request

# Modules that a new interpreter has before it reads a script, so no file can shadow them.
_UNSHADOWED = frozenset(
    {"os", "site", "stat", "abc", "io", "codecs", "encodings", "posixpath", "genericpath"}
)


def run(request: Request) -> NoReturn:
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    if "argv" in request:
        _execute(request["argv"], request["env"])
    os.environ.update(request["env"])
    _start_afresh(request.get("site", []))
    if "script" in request:
        status = _run_script(request["script"])
    else:
        _search_first(request["cwd"])
        status = callee.serve()
    forks.flush()
    os._exit(status)


def _execute(argv: list[str], env: dict[str, str]) -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        os.write(2, os.fsencode(f"{argv[0]}: {error.strerror}\n"))
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)


def _start_afresh(packages: list[str]) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    forks.reopen_streams(by_line="PYTHONUNBUFFERED" in os.environ)
    sys.dont_write_bytecode = True
    sys.argv = [""]
    sys.modules["__main__"] = types.ModuleType("__main__")
    forks.forget_inherited_state()
    for folder in reversed(packages):
        sys.path.insert(0, folder)
        site.addsitedir(folder)  # a wheel's .pth file is code, so it runs only here


def _search_first(folder: str) -> None:
    """Put a folder first on the path, so that it shadows what the server has imported too."""
    sys.path.insert(0, folder)
    names = {name[:-3] for name in os.listdir(folder) if name.endswith(".py")}
    names |= {n for n in sys.modules.keys() & os.listdir(folder) if _is_package(folder, n)}
    if (
        names := (names & sys.modules.keys())
        - _UNSHADOWED
        - {*sys.builtin_module_names, "__main__"}
    ):
        for name in [name for name in sys.modules if name.partition(".")[0] in names]:
            del sys.modules[name]


def _is_package(folder: str, name: str) -> bool:
    return os.path.exists(os.path.join(folder, name, "__init__.py"))


def _run_script(argv: list[str]) -> int:
    path = os.path.abspath(argv[0])
    sys.argv = list(argv)
    _search_first(os.path.dirname(path))
    main = vars(sys.modules["__main__"])
    main.update(__file__=path, __builtins__=builtins, __cached__=None)
    status = 0
    try:
        with open(path, "rb") as file:
            source = file.read()
        exec(compile(source, path, "exec", dont_inherit=True), main)
    except SystemExit as stop:
        status = forks.exit_status(stop)
    except BaseException as error:
        frames = error.__traceback__.tb_next if error.__traceback__ else None
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        status = 1
    # What the interpreter does as it exits, less the slow freeing of every module.
    if threading := sys.modules.get("threading"):
        threading._shutdown()
    atexit._run_exitfuncs()
    forks.flush_files()
    for name in reversed([name for name in main if not name.startswith("__")]):
        main[name] = None
    return status
