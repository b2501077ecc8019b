"""The warm interpreter that workers are forked from. It never imports a task's own grader."""

from __future__ import annotations

import gc
import os
import select
import signal
import socket
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec

from .. import wire
from ..forks import preload, safe_to_fork
from ..sandbox import linux, tree
from ..sandbox.handlers import reset_handler
from ..sandbox.paths import checksums
from . import main as worker


def main(control_fd: str) -> None:
    """Run one worker at a time until the host closes the control socket, or dies."""
    control = wire.inherited(control_fd)
    linux.adopt_orphans()
    setup, _ = wire.receive(control)
    if setup is None:
        return
    grader = import_module(setup["grader"], str(__package__).removesuffix(".worker"))
    if is_host_python := "task" in setup:
        task = import_module("pickle").loads(bytes.fromhex(setup["task"]))
        grader = grader.make_grader(task)
    if hasattr(grader, "warm_up") and not (is_host_python and setup["cold"]):
        grader.warm_up()
    preload(setup["preload"])  # these are for the submission, so the grader may lack some
    if (setup["preload"] or is_host_python) and not setup["cold"] and not safe_to_fork():
        wire.send(control, {"cold": True})
        os._exit(0)  # a plain exit would wait for those threads
    find_spec("_")  # this lists each folder on the path, once for all workers
    sys.dont_write_bytecode = True  # leave nothing in the task's folder, and nothing stale
    work = partial(worker.work, grader=grader, inherited=checksums(os.environ))
    gc.freeze()
    woken, wake = tree.wake_on_child_exit()
    status: int | None = 0
    number = 0
    try:
        while status is not None:
            number += 1
            hello = {"number": number, "last_status": status}
            status = _run_worker(control, woken, wake, hello, work)
    finally:
        tree.kill_descendants()
        os._exit(0)


def _run_worker(
    control: socket.socket,
    woken: int,
    wake: int,
    hello: dict[str, int],
    work: Callable[[socket.socket], object],
) -> int | None:
    """Fork a worker, hand it to the host, and in the end kill all that is left of it.

    Return its status, or None where the host has gone.
    """
    ours, theirs = socket.socketpair()
    pid = os.fork()
    if pid == 0:
        try:
            signal.set_wakeup_fd(-1)
            reset_handler(signal.SIGCHLD)
            for fd in (control.detach(), theirs.detach(), woken, wake):
                os.close(fd)
            os.setsid()
            work(ours)
        finally:
            os._exit(1)
    ours.close()
    with theirs:
        wire.send(control, hello, [theirs.fileno()])
    status, host_alive = None, True
    while status is None and host_alive:
        ready, _, _ = select.select([control.fileno(), woken], [], [])
        if woken in ready:
            os.read(woken, 4096)
            status = next((code for ended, code in tree.reap() if ended == pid), None)
        elif (to_kill := wire.receive(control)[0]) is None:
            host_alive = False
        elif to_kill == hello["number"]:  # else it is about a worker that has ended by itself
            break
    if status is None:
        os.kill(pid, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    tree.kill_group(pid)
    tree.kill_descendants()
    return status if host_alive else None
