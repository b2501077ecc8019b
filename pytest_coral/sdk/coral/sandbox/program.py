"""Become the program, in a process that is already confined.

A Python program runs in this fork of a warm interpreter, made to look like a new one.
"""

from __future__ import annotations

import atexit
import builtins
import os
import re
import signal
import site
import sys
import types
from importlib.machinery import ModuleSpec
from typing import NoReturn

from .. import forks
from . import callee
from .modules import Importer
from .policy import LaunchRequest

_RELATIVE_IMPORT = rb"(?m)^[ \t]*from[ \t]*\."


def run(request: LaunchRequest) -> NoReturn:
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    if "argv" in request:
        _execute(request["argv"], request["env"])
    os.environ.update(request["env"])
    _reset_interpreter(request.get("site_dirs", []))
    importer = Importer(request["cwd"])
    if "script" in request:
        status = _run_script(request["script"], importer)
    else:
        importer.search_first(request["cwd"])
        status = callee.serve(importer)
    forks.flush()
    os._exit(status)


def _execute(argv: list[str], env: dict[str, str]) -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        os.write(2, os.fsencode(f"{argv[0]}: {error.strerror}\n"))
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)


def _reset_interpreter(packages: list[str]) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    forks.reopen_streams(by_line="PYTHONUNBUFFERED" in os.environ)
    sys.dont_write_bytecode = True
    sys.argv = [""]
    sys.modules["__main__"] = types.ModuleType("__main__")
    forks.forget_inherited_state()
    for folder in reversed(packages):
        sys.path.insert(0, folder)
        site.addsitedir(folder)  # a wheel's .pth file is code, so it runs only here


def _prepare_imports(path: str, source: bytes, importer: Importer) -> None:
    """As for `python FILE`; or as for `python -m`, if the file has a relative import."""
    folder, (root, name) = os.path.dirname(path), importer.locate(path)
    if "." in name and re.search(_RELATIVE_IMPORT, source):
        importer.search_first(root)
        sys.path.append(folder)
        main = sys.modules["__main__"]
        main.__package__ = name.rpartition(".")[0]
        main.__spec__ = ModuleSpec(name, None, origin=path)
    else:
        importer.search_first(folder)
        if root != folder:  # so that it can import its own package by name
            sys.path.append(root)


def _run_script(argv: list[str], importer: Importer) -> int:
    path = os.path.abspath(argv[0])
    sys.argv = list(argv)
    main = vars(sys.modules["__main__"])
    main.update(__file__=path, __builtins__=builtins, __cached__=None)
    status = 0
    try:
        with open(path, "rb") as file:
            source = file.read()
        _prepare_imports(path, source, importer)
        exec(compile(source, path, "exec", dont_inherit=True), main)
    except SystemExit as stop:
        status = forks.exit_status(stop)
    except BaseException as error:
        frames = error.__traceback__.tb_next if error.__traceback__ else None
        with importer.standard_library():  # from Python 3.13, the hook imports `traceback`
            sys.excepthook(type(error), error.with_traceback(frames), frames)
        status = 1
    # What the interpreter does as it exits, without the slow freeing of every module.
    if join_threads := getattr(sys.modules.get("threading"), "_shutdown", None):
        join_threads()
    atexit._run_exitfuncs()
    forks.flush_files()
    for name in reversed([name for name in main if not name.startswith("__")]):
        main[name] = None
    return status
