"""Make a fork of a warm interpreter start and end as a new interpreter would.

Workers and submissions are both such forks.
"""

from __future__ import annotations

import gc
import io
import os
import sys
from contextlib import suppress
from importlib import import_module

from .sandbox import linux

_flush_c_streams = linux.libc.fflush  # looked up once, and not by each fork


def preload(names: list[str]) -> list[str]:
    """Import modules, and return a warning for each that cannot be."""
    warnings = []
    for name in names:
        try:
            import_module(name)
        except Exception as error:  # a module may raise anything as it loads
            warnings.append(f"grader.preload: {name} was not loaded ({error}).")
    return warnings


def safe_to_fork() -> bool:
    """Whether nothing loaded so far has threads or a GPU, neither of which survives a fork."""
    if not linux.LINUX:
        return False
    if (pid := os.fork()) == 0:  # OpenBLAS ends its threads at the first fork
        os._exit(0)
    os.waitpid(pid, 0)
    files = [os.path.realpath(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd")]
    return len(os.listdir("/proc/self/task")) == 1 and not any("/dev/nvidia" in f for f in files)


def forget_inherited_state() -> None:
    """A fork has its server's random state and temp folder, and a job those of the last job."""
    if random := sys.modules.get("random"):
        random.seed()
    if tempfile := sys.modules.get("tempfile"):
        tempfile.tempdir = None  # type: ignore[attr-defined]
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()


def reopen_streams(*, by_line: bool) -> None:
    """Make new standard streams: the inherited ones remember what their descriptors were."""
    for fd, name in enumerate(("stdin", "stdout", "stderr")):
        line_buffered = name == "stderr" or (name == "stdout" and by_line)
        stream = open(  # noqa: SIM115
            fd,
            "w" if fd else "r",
            buffering=1 if line_buffered else -1,
            encoding="utf-8",
            errors="backslashreplace" if fd == 2 else "surrogateescape",
            newline="\n",
            closefd=False,
        )
        stream.buffer.raw.name = f"<{name}>"  # type: ignore[attr-defined]
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)


def exit_status(stop: SystemExit) -> int:
    """The status that the interpreter would exit with. Like it, this prints a message."""
    if stop.code is None or isinstance(stop.code, int):
        return (stop.code or 0) & 0xFF
    print(stop.code, file=sys.stderr)
    return 1


def flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with suppress(AttributeError, OSError, ValueError):
            stream.flush()  # type: ignore[union-attr]
    _flush_c_streams(None)


def flush_files() -> None:
    """Write out the files that the program left open, as the interpreter would at exit."""
    for thing in gc.get_objects():  # the server froze its own objects, so these are few
        if type(thing) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with suppress(OSError, ValueError):
                thing.flush()
