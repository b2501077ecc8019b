"""A worker: wait for a job, grade it, answer, and exit unless it can safely take another."""

from __future__ import annotations

import ast
import gc
import itertools
import os
import socket
import sys
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from .. import wire
from ..forks import flush, flush_files, forget_inherited_state, reopen_streams
from ..sandbox import linux
from ..sandbox.launch import LaunchSocket
from ..sandbox.paths import checksums, shorten
from ..sandbox.policy import BOOT
from ..sandbox.runner import Runner
from . import comparisons, reads
from .faults import grader_failed
from .imports import Imports
from .job import Answer, Grader, Host, Job

_MAX_JOBS = 500
"""This bounds what the standard library's caches can hold."""


def work(channel: socket.socket, grader: Grader, inherited: dict[str, int]) -> NoReturn:
    """`inherited` has a checksum of each of the server's environment variables."""
    linux.adopt_orphans()
    comparisons.install()
    for number in itertools.count(1):
        job, fds = wire.receive(channel)
        if job is None:
            break
        if number == _MAX_JOBS:
            job["stay"] = None
        forget_inherited_state()
        if not _do_job(job, fds, channel, grader, inherited):
            break
        if job["stay"] == "if_stateless":
            gc.collect()  # now, so that nothing of this grading is finalized during the next
            flush()
    os._exit(0)


def _do_job(
    job: Job, fds: list[int], channel: socket.socket, grader: Grader, inherited: dict[str, int]
) -> bool:
    """Return whether this worker can take another."""
    launch_fd, lease, *streams = fds
    launch_socket = socket.socket(fileno=launch_fd)
    for number, fd in enumerate(streams):
        os.dup2(fd, number)
        os.close(fd)
    reopen_streams(by_line=True)
    if job["exact_args"]:
        job["config"]["args"] = ast.literal_eval(job["exact_args"])
    paths = job["paths"]
    added = {"TMPDIR": shorten(job["temp"], paths["policy"]), "PWD": job["cwd"]}
    os.environ.update(added)
    paths["inherited"] = inherited | checksums(added)
    os.chdir(job["cwd"])
    roots = [os.path.dirname(BOOT), *job["import_roots"]]  # a spawned child needs both
    sys.path[:] = [*roots, *(folder for folder in sys.path if folder not in roots)]
    sys.argv = ["coral"]

    host, own = Host(channel), os.getpid()
    runner = Runner(
        LaunchSocket(launch_socket, lease),
        paths,
        trace=partial(host.tell, "trace") if job["trace"] else None,
        echo=_echo,
    )
    imports = None
    if job["stay"] == "if_stateless" and hasattr(grader, "is_stateless"):
        imports = Imports()
    reads.start(job, runner)
    answer: Answer
    try:
        answer = grader.grade(job, runner, host)
        if os.getpid() != own:  # the grader forked, and this is the child
            os._exit(0)
        runner.close()
    except BaseException as error:
        answer = grader_failed(error)
    flush_files()
    flush()
    is_alone = _leaves_no_process()
    if not (job["stay"] and is_alone and _is_ordinary(answer, runner)):
        host.tell("alone" if is_alone else "answer", answer)
        return False
    reads.stop()
    with open(os.devnull, "wb", buffering=0) as nowhere:  # a finalizer may print later
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    if job["stay"] == "if_stateless" and not (imports and _unload(grader, job, imports)):
        host.tell("stateful")
        host.tell("alone", answer)
        return False
    launch_socket.close()
    os.close(lease)
    host.tell("staying", answer)
    return True


def _unload(grader: Any, job: Job, imports: Imports) -> bool:
    """Remove the job's modules, if that leaves nothing of it in memory."""
    with suppress(Exception):  # a grader can put any object in sys.modules, and its answer counts
        if grader.is_stateless(job, modules := imports.added()):
            imports.remove(modules)
            return True
    return False


def _is_ordinary(answer: Answer, runner: Runner) -> bool:
    """After an error, a limit, a timeout or unconfined code, the next job gets a new worker."""
    is_confined = not runner.journal.has_noted("isolation", "none")
    return is_confined and answer.get("reason") in (None, "rejected", "crashed")


def _echo(fd: int, data: bytes) -> None:
    with open(fd, "wb", closefd=False) as stream:
        stream.write(data)


def _leaves_no_process() -> bool:
    """Whether this worker leaves no process behind, so that the host need not wait for it."""
    threading = sys.modules.get("threading")
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return linux.LINUX and not (threading and threading.active_count() > 1)
    return False
