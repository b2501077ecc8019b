"""The supervisor's child: it confines itself, and then becomes the program.

A Python program runs in this fork of a warm interpreter, made to look like a new one.
"""

from __future__ import annotations

import atexit
import builtins
import fcntl
import os
import re
import resource
import signal
import site
import socket
import sys
import types
from collections.abc import Collection
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec
from typing import NoReturn

from .. import forks
from . import callee, linux, messages
from .handlers import reset_handler, set_handler
from .levels import Level
from .modules import Importer, note_own_modules
from .policy import LaunchRequest, Policy
from .stack import set_stack

_RELATIVE_IMPORT = rb"(?m)^[ \t]*from[ \t]*\."
_OUR_FRAMES = 30
"""At most this many lie below a program's own."""
_servers_variables: dict[str, str] = {}


def prepare_in_server() -> None:
    """Do once what each Python program would otherwise do as it starts."""
    _servers_variables.update(os.environ)
    note_own_modules()
    atexit._clear()
    _make_room_for_our_frames()
    # A stream remembers whether it can seek, so make these on a pipe, which programs will have.
    log, (read_end, write_end) = os.dup(1), os.pipe()
    os.dup2(write_end, 1)
    os.dup2(write_end, 2)
    forks.reopen_streams(by_line=False)
    os.dup2(log, 1)
    os.dup2(log, 2)
    for fd in (log, read_end, write_end):
        os.close(fd)


def _make_room_for_our_frames() -> None:
    """Let a program recurse as deep as in a new interpreter, whatever limit it sets."""
    get_limit, set_limit = sys.getrecursionlimit, sys.setrecursionlimit

    def getrecursionlimit() -> int:
        return get_limit() - _OUR_FRAMES

    def setrecursionlimit(limit: int, /) -> None:
        set_limit(min(limit + _OUR_FRAMES, 2**31 - 1) if 0 < limit < 2**31 else limit)

    setrecursionlimit(get_limit())
    sys.getrecursionlimit, sys.setrecursionlimit = getrecursionlimit, setrecursionlimit


def close_all_but(keep: Collection[int], first: int) -> None:
    # Not os.closerange: where Python was built without close_range(), it tries every number.
    try:
        for kept in (*sorted(keep), 2**31):
            if kept > first:
                linux.call("close_range", first, kept - 1, 0)
            first = max(first, kept + 1)
    except OSError:  # it needs Linux 5.9
        _close_listed(keep, first)


def _close_listed(keep: Collection[int], first: int) -> None:
    for fd in map(int, os.listdir("/proc/self/fd" if linux.LINUX else "/dev/fd")):
        if fd >= first and fd not in keep:
            with suppress(OSError):  # the descriptor that listed the others is closed already
                os.close(fd)


def become_program(level: Level, policy: Policy, supervisor: socket.SocketType) -> NoReturn:
    """Send the supervisor True once confined, or else the error, which is never the program's."""
    try:
        os.setsid()
        _set_limits(policy)
        if not supervisor.recv(1):  # the sandbox could not be built
            os._exit(0)
        listener = level.enter()
        request, fds = messages.receive(supervisor)
        if request is None:
            os._exit(0)
        level.restrict(request)
        os.chdir(request["cwd"])
        if not os.access(sys.executable, os.X_OK):
            raise OSError(f"{sys.executable} cannot be run inside the sandbox")
    except OSError as error:
        messages.send(supervisor, str(error))
        os._exit(1)
    messages.send(supervisor, True, [] if listener is None else [listener])
    supervisor.detach()
    targets = request["fds"]
    moved = [fcntl.fcntl(fd, fcntl.F_DUPFD, max(targets) + 1) for fd in fds]
    for fd, target in zip(moved, targets, strict=True):
        os.dup2(fd, target)
    close_all_but(targets, first=3)
    _run(request)


def _set_limits(policy: Policy) -> None:
    set_stack(policy["limits"]["stack"])
    # One byte over the limit, so that a file which reached it can be told from one that fits.
    wanted = {resource.RLIMIT_FSIZE: policy["limits"]["file_size"] + 1, resource.RLIMIT_CORE: 0}
    for kind, value in wanted.items():
        _lower_limit(kind, value)


def _lower_limit(kind: int, value: int) -> None:
    _, hard = resource.getrlimit(kind)
    limit = value if hard < 0 else min(value, hard)
    resource.setrlimit(kind, (limit, limit))


def _run(request: LaunchRequest) -> NoReturn:
    reset_handler(signal.SIGXFSZ)
    if not linux.LINUX and (seconds := request.get("cpu_time")):  # with no /proc to measure it
        _lower_limit(resource.RLIMIT_CPU, int(seconds) + 2)
    if "chdir" in request:
        _change_folder(request["chdir"])
    if "argv" in request:
        _execute(request["argv"], request["env"])
    for name, value in request["env"].items() - _servers_variables.items():
        os.environ[name] = value  # `update` would check types, which costs page faults
    _reset_interpreter(request.get("site_dirs", []))
    importer = Importer(request["cwd"])
    if "script" in request:
        status = _run_script(request["script"], importer)
    elif request.get("proxy"):
        status = import_module("..proxy.server", __package__).serve(importer, request)
    else:
        importer.search_first(request["cwd"])
        status = callee.serve(importer)
    forks.flush()
    os._exit(status)


def _change_folder(folder: str) -> None:
    try:
        os.chdir(folder)
    except OSError as error:
        os.write(2, os.fsencode(f"{folder}: {error.strerror}\n"))
        os._exit(126)


def _execute(argv: list[str], env: dict[str, str]) -> NoReturn:
    reset_handler(signal.SIGPIPE)
    try:
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        os.write(2, os.fsencode(f"{argv[0]}: {error.strerror}\n"))
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)


def _reset_interpreter(packages: list[str]) -> None:
    set_handler(signal.SIGINT, signal.default_int_handler)
    if "PYTHONUNBUFFERED" in os.environ:
        forks.reopen_streams(by_line=True)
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
