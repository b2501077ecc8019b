"""One grading: a `Request` goes in, and an `Outcome` comes out."""

from __future__ import annotations

import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Protocol

from pytest_coral.data import quick_replace
from pytest_coral.engine import hints, reference, review
from pytest_coral.engine.cancellation import Cancellation
from pytest_coral.engine.folders import GradingFolders
from pytest_coral.engine.job import make_job
from pytest_coral.engine.locks import slot
from pytest_coral.engine.machine import (
    check_open_files,
    check_room,
    explain,
    unclear_once_run,
    watch_disk,
)
from pytest_coral.engine.outcome import Inputs, Outcome
from pytest_coral.engine.output import Output
from pytest_coral.engine.request import Request
from pytest_coral.engine.warm import WarmTask
from pytest_coral.engine.worker import Handlers, run_worker
from pytest_coral.errors import GradingAborted, NoScoreError
from pytest_coral.sdk.coral.suite.settings import ReferenceRun
from pytest_coral.sdk.coral.worker.job import Answer, Job
from pytest_coral.tasks.files import cache_folder
from pytest_coral.tasks.names import display_path
from pytest_coral.tasks.version import grader_version
from pytest_coral.tasks.workspace import Listing, list_workspace

_QUICK_S = 0.1


class Listener(Protocol):
    """Follows a grading while its workspace exists, and cannot change it."""

    def started(self, request: Request, workspace: Path) -> None: ...

    def traced(self, event: dict[str, object]) -> None: ...

    def finished(self, outcome: Outcome) -> None:
        """Called for every outcome, even if the grading never started."""


def grade(
    request: Request, warm: WarmTask, listener: Listener | None, cancellation: Cancellation
) -> Outcome:
    """Grade once. A bad task, a bad submission and a fault of the machine are outcomes too."""
    with ExitStack() as resources:
        grading = _Grading(request, warm, resources)
        try:
            resources.enter_context(slot(request.task))  # first, as files may change while we wait
            grading.prepare()
            if request.task.suite.reference:
                run = partial(grade_reference, request, warm, cancellation)
                grading.reference = reference.find(request, grading.outcome.inputs, run)
            grading.run(listener, cancellation)
            outcome = grading.outcome
        except (NoScoreError, OSError) as error:
            outcome = grading.outcome.stopped_by(explain(error))
        if warm.aborted:  # the grader may have taken our killing the submission for a crash
            outcome = Outcome(request=request).stopped_by(GradingAborted())
        if listener:
            listener.finished(outcome)
    return outcome


def grade_reference(
    request: Request, warm: WarmTask, cancellation: Cancellation
) -> tuple[Outcome, ReferenceRun | None]:
    """Run a suite on its task's reference, in place of the request's submission."""
    with ExitStack() as resources:
        grading = _Grading(reference.request_for(request), warm, resources)
        grading.is_reference = True
        try:
            grading.prepare()
            grading.run(None, cancellation)
        except NoScoreError as error:
            return grading.outcome.stopped_by(error), None
    return grading.outcome, grading.reference


def preview(request: Request, warm: WarmTask) -> Outcome | None:
    """An outcome with the inputs that a grading would have now, or None if it would fail."""
    with suppress(NoScoreError, OSError), ExitStack() as resources:
        grading = _Grading(request, warm, resources)
        grading.prepare()
        with grading.installation.servers(request, preload=grading.packages is None) as servers:
            return quick_replace(
                grading.outcome, sandbox=request.needs.own_sandbox or servers.level
            )
    return None


def install(request: Request, warm: WarmTask) -> None:
    """Install the grader and the submission's packages. What fails, `grade` will report."""
    with suppress(NoScoreError, OSError):
        check_open_files()
        with warm.installed() as installation:
            if request.submission.kind in ("folder", "git") and request.needs.submitted_packages:
                installation.environments.extras(_list_workspace(request))


def _list_workspace(request: Request) -> Listing:
    return list_workspace(request.task, request.submission, request.program_file)


class _Grading:
    """Each step adds what it learns to `outcome`, so that a later failure keeps it."""

    def __init__(self, request: Request, warm: WarmTask, resources: ExitStack) -> None:
        self.outcome = Outcome(request=request)
        self._request, self._warm, self._resources = request, warm, resources
        self.is_reference = False
        self.reference: ReferenceRun | None = None
        """What the suite did on the reference: this grading's input, or else its output."""

    def prepare(self) -> None:
        """Digest the grader and the submission, and find or build their environments."""
        check_open_files()  # first, or a file that we cannot open would be blamed on the task
        request = self._request
        version = grader_version(request.task).digest
        inputs = Inputs(grader_version=version)
        self.outcome = quick_replace(self.outcome, inputs=inputs)
        self.listing = _list_workspace(request)
        inputs = quick_replace(inputs, listing=self.listing)
        self.outcome = quick_replace(self.outcome, inputs=inputs)
        self.installation = self._resources.enter_context(self._warm.installed(version))
        environments = self.installation.environments
        self.packages = None
        """The folder of the packages that the submission declares beyond the seed's."""
        if request.needs.submitted_packages:
            self.packages = environments.extras(self.listing)
        inputs = quick_replace(
            inputs,
            python=environments.submission.version,
            packages=environments.packages_digest(self.packages),
            external_digest=self.installation.external_digest,
        )
        self.outcome = quick_replace(self.outcome, inputs=inputs)

    def run(self, listener: Listener | None, cancellation: Cancellation) -> None:
        """Write a fresh workspace, and have a worker run the grader on it."""
        request, installation = self._request, self.installation
        with (
            installation.servers(request, preload=self.packages is None) as servers,
            cancellation.stopping(servers.ask_to_close),
        ):
            self.outcome = quick_replace(self.outcome, sandbox=servers.level)
            began = time.monotonic()
            check_room(installation.temp, request.task, self.listing)
            root = installation.folder_pool.take()
            self._resources.callback(self._give_back, root, began)
            try:
                folders = GradingFolders(root, self.listing, request.attempts)
                if listener:
                    listener.started(request, Path(folders.workspace))
                job = make_job(request, installation, servers, folders, self.packages)
                job["trace"] = listener is not None
                job["suite"]["is_reference"] = self.is_reference
                job["suite"]["reference"] = self.reference
                output = Output(None if self.is_reference else self._warm.printers.output)
                with (
                    watch_disk(installation.temp, request.task, folders, servers.close),
                    installation.private_files.lend(folders.private),
                ):
                    answer = run_worker(servers, job, output, self._handlers(folders, listener))
                # Warnings about our sandbox would be false of a format that brings its own.
                warnings = [] if request.needs.own_sandbox else servers.launch.warnings
                self.outcome = quick_replace(
                    self.outcome, output=output.finish(), warnings=warnings
                )
                with unclear_once_run(folders):
                    self._finish(answer, job, folders, listener)
            finally:
                self.outcome = quick_replace(
                    self.outcome, duration_s=round(time.monotonic() - began, 4)
                )

    def _handlers(self, folders: GradingFolders, listener: Listener | None) -> Handlers:
        """What the host does when the worker has started, and when it asks for something."""
        environments = self.installation.environments
        handlers: Handlers = {
            "started": lambda _: self.installation.folder_pool.tidy(),
            "workspace": lambda _: folders.for_hidden_checks(),
            "reference": partial(setattr, self, "reference"),
            "requirements": lambda _: environments.requirements(self.listing),
            "cache": lambda _: str(cache_folder()),
            "run": lambda _: str(self.installation.temp.path),  # a name that no other run has
        }
        if listener:
            handlers["trace"] = listener.traced
        return handlers

    def _finish(
        self, answer: Answer, job: Job, folders: GradingFolders, listener: Listener | None
    ) -> None:
        """Check the grader's answer against the journal, and keep what outlives the folders."""
        options = self._request.options
        notes = folders.notes()
        if listener:
            for event in notes.get("trace", ()):
                listener.traced(event)
        outcome = review.review(self.outcome, answer, notes)
        outcome = quick_replace(outcome, feedback=hints.with_hints(outcome, notes, job["paths"]))
        logs = folders.keep_logs(options.coral_dir)
        paths = [*folders.replacements(logs), (f"{self._request.task.folder}/", "")]
        outcome = review.replace_paths(outcome, paths)
        if logs:
            outcome = quick_replace(outcome, logs=display_path(logs))
        if options.keep:
            kept = folders.keep_workspace(options.coral_dir)
            outcome = quick_replace(outcome, workspace=display_path(kept))
        self.outcome = outcome

    def _give_back(self, root: Path, began: float) -> None:
        is_small = time.monotonic() - began < _QUICK_S
        self.installation.folder_pool.give_back(root, is_small=is_small)
