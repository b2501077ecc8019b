"""One version of a task's grader, made ready: its environments and its pool of warm servers."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from pytest_coral.engine import requires, variables
from pytest_coral.engine.access import make_policy, program_homes
from pytest_coral.engine.cache import Cache
from pytest_coral.engine.environments import Environments
from pytest_coral.engine.external import external_digest
from pytest_coral.engine.machine import check_room
from pytest_coral.engine.output import Printers
from pytest_coral.engine.private import PrivateFiles
from pytest_coral.engine.request import Request
from pytest_coral.engine.scratch import Scratch
from pytest_coral.engine.servers import LaunchServer, Servers, WorkerServer
from pytest_coral.errors import SetupError
from pytest_coral.sdk.coral.sandbox.policy import Policy, inside_any
from pytest_coral.tasks.sources import grader_sources, secret_paths
from pytest_coral.tasks.submissions import Submission
from pytest_coral.tasks.workspace import Listing

_MAX_IDLE_REPEATS = 8


class _Need(NamedTuple):
    """What sets one grading's servers apart from another's."""

    preload: bool
    hide: tuple[str, ...]
    staging: str
    repeat: int


class Installation:
    def __init__(self, request: Request, host: dict[str, str], workers: int, printers: Printers):
        """`host` holds the host's environment variables."""
        requires.check(request)
        self._task, self._options, self._needs = request.task, request.options, request.needs
        self._host, self._workers, self.printers = host, workers, printers
        self._cache = Cache()
        self._lock = threading.Lock()
        self._idle: list[tuple[_Need, Servers]] = []
        self._busy: list[Servers] = []
        self.stopped = self._aborted = False
        self._users = 0
        self._scratches: list[Scratch] = []
        try:
            self._prepare()
        except BaseException:
            self._cache.close()
            raise

    def _prepare(self) -> None:
        """Make the temp folder, the environments, and all that follows from them."""
        task, options, host = self._task, self._options, self._host
        scratch = Scratch()  # first, as it restores a temp folder that the builds need too
        self.environments = Environments(task, options.with_packages, self._cache, self.printers)
        self.scratch = scratch
        self._scratches.append(scratch)
        self.private_files = PrivateFiles(task, scratch)
        needed, python = self._needs.requires, self.environments.submission
        self._gpu = "gpu" in needed
        path, self._programs = program_homes(n for n in needed if n not in ("gpu", "docker"))
        self.env = variables.for_submission(
            host,
            [os.path.dirname(python.python), *path],
            passed=["*"] if options.sandbox == "off" else task.sandbox.env,
            network=task.sandbox.network,
            gpu=self._gpu,
            parallel=self._workers,
        )
        sources = [str(path) for path in grader_sources(task)]
        self.grader_files = [*sources, *python.own]
        """What a `shared` launch may read beyond a sealed one, the private files aside."""
        self._hide = [task.folder, task.file, options.coral_dir, *secret_paths(task), *options.hide]
        self._policy = self._make_policy(())

    @cached_property
    def external_digest(self) -> str | None:
        """A digest of what the sandbox lets in, as it was when this was first asked for."""
        sandbox = self._task.sandbox
        passed = variables.passed_on(self._host, sandbox.env, gpu=self._gpu)
        return external_digest(sandbox, passed)

    def _make_policy(self, more: tuple[str, ...]) -> Policy:
        settings = self._task.sandbox
        for path in settings.write:
            if not path.exists():
                path.mkdir(parents=True)
        return make_policy(
            self.environments.submission,
            self.scratch.staging,
            read=[*settings.read, *self._programs],
            write=settings.write,
            hide=[*self._hide, *more],
            aliases=settings.as_written,
            network=settings.network,
            gpu=self._gpu,
            limits=self._task.limits,
        )

    def __enter__(self) -> Self:
        """Keep the environments and the temp folder, even if this version is stopped meanwhile."""
        self._repair()
        with self._lock:
            self._users += 1
        return self

    def _repair(self) -> None:
        """Start afresh if files that the warm servers rely on have been deleted or damaged."""
        writable = all(path.exists() for path in self._task.sandbox.write)
        if writable and self.scratch.exists() and self.environments.intact():
            return
        self._prepare()
        with self._lock:
            idle, self._idle = self._idle, []
        for _, servers in idle:
            servers.close()

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
        self._release_if_done()

    def new_folder(self, listing: Listing) -> Path:
        """The folder of one grading, if its workspace fits on the disk."""
        check_room(self.scratch, self._task, listing)
        return self.scratch.new_folder()

    @contextmanager
    def servers(self, request: Request, *, preload: bool) -> Iterator[Servers]:
        """Lend warm servers. They come back only from a grading that ended in good order."""
        hide = self._exposed(request.submission)
        need = _Need(preload, hide, self._policy["staging"], request.repeat)
        with self._lock:
            if self._aborted:
                raise SetupError("The grader was closed while this grading was starting.")
            found = next((pair for pair in reversed(self._idle) if pair[0] == need), None)
            if taken := found or self._surplus(need):
                self._idle.remove(taken)
            servers = found[1] if found and found[1].alive() else self._start(need)
            self._busy.append(servers)
        if taken and servers is not taken[1]:
            taken[1].close()
        reusable = False
        try:
            servers.launch.launch_socket()
            yield servers
            reusable = True
        finally:
            with self._lock:
                self._busy.remove(servers)
                if reusable := reusable and not self.stopped:
                    self._idle.append((need, servers))
            if not reusable:
                servers.close()

    def _surplus(self, need: _Need) -> tuple[_Need, Servers] | None:
        """Idle servers to close. Each repeat has its own hash seed, and so its own servers."""
        others = [pair for pair in self._idle if pair[0].repeat != need.repeat]
        return others[-1] if len(others) >= _MAX_IDLE_REPEATS else None

    def _exposed(self, submission: Submission) -> tuple[str, ...]:
        """The folder of a submission and its neighbours, in the rare case that it is readable."""
        folder = str(submission.path.parent) if submission.path else ""
        exposed = inside_any(folder, self._policy["read"]) and folder not in self._policy["read"]
        return (folder,) if exposed and not inside_any(folder, self._policy["hide"]) else ()

    def _start(self, need: _Need) -> Servers:
        task, options, grader = self._task, self._options, self.environments.grader
        preload = task.preload if need.preload and sys.platform == "linux" else ()
        seed = variables.hash_seed(need.repeat)
        if task.grader.in_host_python:
            python, env = sys.executable, variables.for_host_python(self._host, self._workers)
        else:
            python = grader.python
            env = variables.for_worker(self._host, grader.folder, self._workers)
        workers = WorkerServer(python, env | seed, task, preload)
        policy = self._make_policy(need.hide) if need.hide else self._policy
        python = self.environments.submission.python
        launch = LaunchServer(python, self.env | seed, policy, options.sandbox, preload)
        return Servers(launch, workers)

    def stop(self, *, abort: bool) -> None:
        """Close what is idle now, and the rest as its gradings end. `abort` ends those too."""
        with self._lock:
            self.stopped = True
            self._aborted |= abort
            idle, self._idle = self._idle, []
            if abort:
                for servers in self._busy:
                    servers.ask_to_close()
        for _, servers in idle:
            servers.close()
        self._release_if_done()

    def _release_if_done(self) -> None:
        with self._lock:
            if self.stopped and not self._users:
                self._cache.close()
                for scratch in self._scratches:
                    scratch.close()
