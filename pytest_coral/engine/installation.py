"""One version of a task, ready to grade: its environments and its pool of warm servers."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from typing import NamedTuple

from pytest_coral.engine import requires, variables
from pytest_coral.engine.access import external_digest, make_policy
from pytest_coral.engine.cache import Cache
from pytest_coral.engine.environments import Environments
from pytest_coral.engine.folder_pool import FolderPool
from pytest_coral.engine.output import Printers
from pytest_coral.engine.private import PrivateFiles
from pytest_coral.engine.request import Request
from pytest_coral.engine.servers import LaunchServer, Servers, WorkerServer
from pytest_coral.engine.temp_folder import TempFolder
from pytest_coral.errors import GradingAborted
from pytest_coral.sdk.coral.sandbox.policy import Policy, inside_any
from pytest_coral.tasks.sources import grader_sources, secret_paths
from pytest_coral.tasks.submissions import Submission

_MAX_IDLE_REPEATS = 8


class _ServerKind(NamedTuple):
    """Gradings can take turns on the same servers only if they agree in all of these."""

    preload: bool
    hide: tuple[str, ...]
    repeat: int


class Installation:
    """Its folders stay until it has been stopped and its last grading has ended."""

    def __init__(self, request: Request, host: dict[str, str], workers: int, printers: Printers):
        """`host` holds the host's environment variables."""
        requires.check(request)
        self._task, self._options = task, options = request.task, request.options
        self._host, self._workers, self.printers = host, workers, printers
        self._lock = threading.Lock()
        self._idle: dict[Servers, _ServerKind] = {}
        self._busy: list[Servers] = []
        self._stopped = self._aborted = False
        self.users = 0
        self.has_spare_cores = 2 * workers <= variables.core_count()
        with ExitStack() as resources:
            # First, as it restores a deleted temp folder, which the builds need too.
            self.temp = resources.enter_context(closing(TempFolder()))
            self.folder_pool = FolderPool(self.temp)
            cache = resources.enter_context(closing(Cache()))
            self.environments = Environments(task, options.with_packages, cache, printers)
            self.private_files = PrivateFiles(task, self.temp)
            self._plan_sandbox(request.needs.requires)
            self._resources = resources.pop_all()

    def _plan_sandbox(self, needed: tuple[str, ...]) -> None:
        task, options, python = self._task, self._options, self.environments.submission
        self._gpu = "gpu" in needed
        programs = [name for name in needed if name not in ("gpu", "docker")]
        path, self._programs = requires.program_homes(programs)
        self.env = variables.for_submission(
            self._host,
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
        passed = variables.passed_on(self._host, self._task.sandbox.env, gpu=self._gpu)
        return external_digest(self._task, passed)

    def _make_policy(self, more: tuple[str, ...]) -> Policy:
        settings = self._task.sandbox
        for path in settings.write:
            if not path.exists():
                path.mkdir(parents=True)
        return make_policy(
            self.environments.submission,
            self.temp.staging,
            read=[*settings.read, *self._programs],
            write=settings.write,
            hide=[*self._hide, *more],
            aliases=settings.as_written,
            network=settings.network,
            gpu=self._gpu,
            limits=self._task.limits,
        )

    def is_intact(self) -> bool:
        """False if files that the warm servers rely on have been deleted or damaged."""
        writable = all(path.exists() for path in self._task.sandbox.write)
        return writable and self.temp.exists() and self.environments.intact()

    def add_user(self) -> bool:
        """Keep the folders until `remove_user`. Return False if it is too late for that."""
        with self._lock:
            if not self._stopped:
                self.users += 1
            return not self._stopped

    def remove_user(self) -> None:
        with self._lock:
            self.users -= 1
        self._close_if_unused()

    @contextmanager
    def servers(self, request: Request, *, preload: bool) -> Iterator[Servers]:
        """Lend warm servers. They are reused only if the grading raises no exception."""
        kind = _ServerKind(preload, self._exposed(request.submission), request.repeat)
        with self._lock:
            if self._aborted:
                raise GradingAborted
            servers = self._take_idle(kind, request.case_name) or self._start(kind)
            self._busy.append(servers)
        reusable = False
        try:
            servers.launch.launch_socket()
            yield servers
            reusable = True
        finally:
            with self._lock:
                self._busy.remove(servers)
                reusable = reusable and not self._stopped
                if reusable:
                    self._idle[servers] = kind
            if not reusable:
                servers.close()

    def _take_idle(self, wanted: _ServerKind, case: str | None) -> Servers | None:
        """Prefer those with a worker that waits for this case, and then the last used."""
        idle = sorted(self._idle.items(), key=lambda pair: pair[0].workers.has_kept(case))
        for servers, kind in reversed(idle):
            if kind == wanted:
                del self._idle[servers]
                if servers.alive():
                    return servers
                servers.close()
        # Each repeat has its own hash seed, and so its own servers. Do not let them pile up.
        others = [servers for servers, kind in self._idle.items() if kind.repeat != wanted.repeat]
        if len(others) >= _MAX_IDLE_REPEATS:
            del self._idle[others[-1]]
            others[-1].close()
        return None

    def _exposed(self, submission: Submission) -> tuple[str, ...]:
        """The folder of a submission and its neighbours, in the rare case that it is readable."""
        if submission.path is None:
            return ()
        folder = str(submission.path.parent)
        exposed = inside_any(folder, self._policy["read"]) and folder not in self._policy["read"]
        return (folder,) if exposed and not inside_any(folder, self._policy["hide"]) else ()

    def _start(self, kind: _ServerKind) -> Servers:
        task, options, grader = self._task, self._options, self.environments.grader
        preload = task.preload if kind.preload and sys.platform == "linux" else ()
        seed = variables.hash_seed(kind.repeat)
        if task.grader.in_host_python:
            python, env = sys.executable, variables.for_host_python(self._host, self._workers)
        else:
            python = grader.python
            env = variables.for_worker(self._host, grader.folder, self._workers)
            env["CORAL_SEED"] = str(task.seed or "")  # for sdk/startup/sitecustomize.py
        workers = WorkerServer(python, env | seed, task, preload)
        policy = self._make_policy(kind.hide) if kind.hide else self._policy
        python = self.environments.submission.python
        launch = LaunchServer(python, self.env | seed, policy, options.sandbox, preload)
        return Servers(launch, workers)

    def stop(self, *, abort: bool) -> None:
        """Close what is idle now, and the rest as its gradings end. `abort` ends those too."""
        with self._lock:
            self._stopped = True
            self._aborted |= abort
            idle, self._idle = self._idle, {}
            if abort:
                for servers in self._busy:
                    servers.ask_to_close()
        for servers in idle:
            servers.close()
        self._close_if_unused()

    def _close_if_unused(self) -> None:
        with self._lock:
            if self._stopped and not self.users:
                self._resources.close()
