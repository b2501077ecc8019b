"""The one way to grade. The plugin, the command, the API, the audit and agent runs all use it."""

from __future__ import annotations

import copy
import hashlib
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pytest_coral.engine.kinds import judge_for
from pytest_coral.engine.names import display_path, item_id, item_name
from pytest_coral.engine.options import Options
from pytest_coral.errors import NoScoreError, SetupError, UnavailableError, UsageError, nearest
from pytest_coral.hooks import Observer, Run
from pytest_coral.results.gates import Gate
from pytest_coral.results.model import Result
from pytest_coral.results.times import timestamp
from pytest_coral.sdk.coral.sandbox.journal import Journal
from pytest_coral.tasks.files import cache_folder
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.submissions import SEED, Submission
from pytest_coral.tasks.version import grader_version
from pytest_coral.tasks.workspace import ChangedError, Listing, list_workspace

if TYPE_CHECKING:
    from pytest_coral.engine.installation import Installation
    from pytest_coral.results.history import History

_RETRY_SETUP_AFTER = 60.0
_QUICK_S = 0.1


def check_platform() -> None:
    if sys.platform == "win32":
        raise UnavailableError("Grading needs Linux or macOS. On Windows, run it in WSL.")


def unscored(blank: Result, error: NoScoreError) -> Result:
    verdict: Any = error.verdict
    feedback = str(error).encode(errors="replace").decode()
    result = replace(blank, verdict=verdict, reason=error.reason, feedback=feedback, score=None)
    return replace(result, fault="unclear") if isinstance(error, ChangedError) else result


class Grader:
    """One task's grader. It stays warm until it is closed, and is safe from many threads."""

    def __init__(self, task: Task, options: Options | None = None, *, file: Path | None = None):
        """`file` is the task's file as the user reached it, for the names in results."""
        options = options or Options()
        self.task = task
        self.options = replace(options, coral_dir=options.coral_dir.absolute())
        self._file = Path(display_path(file or task.file))
        self._judge = judge_for(task)
        self._lock = threading.RLock()
        self._turn = threading.local()
        self._installed: tuple[object, Installation] | None = None
        self._failed: tuple[object, float, NoScoreError] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the servers, and any grading that is under way. A later grading starts them again."""
        installed, self._installed = self._installed, None
        if installed:
            installed[1].retire(abort=True)

    def rest(self) -> None:
        """As `close`, but gradings that are under way run to their end."""
        if self._lock.acquire(blocking=False):  # else it is being installed, so it is in use
            installed, self._installed = self._installed, None
            self._lock.release()
            if installed:
                installed[1].retire(abort=False)

    @property
    def timeout(self) -> float:
        return self.options.limit(self.task.timeout)

    def install(self) -> Installation:
        """Build what is missing, for the grader as it now is. Raises NoScoreError."""
        check_platform()
        from pytest_coral.engine import variables
        from pytest_coral.engine.installation import Installation

        task, host = self.task, variables.current()
        state = (grader_version(task).digest, _seed_declaration(task), host)
        with self._lock:
            if self._installed and self._installed[0] == state:
                return self._installed[1]
            # A set-up that fails is not run again for each of a thousand submissions.
            if self._failed and self._failed[0] == state and time.monotonic() < self._failed[1]:
                raise copy.copy(self._failed[2])
            if self._installed:
                self._installed[1].retire(abort=False)
                self._installed = None
            try:
                installation = Installation(task, self.options, task.args | self.options.args, host)
            except (NoScoreError, OSError) as error:
                failure = error if isinstance(error, NoScoreError) else _machine_fault(error)
                self._failed = (state, time.monotonic() + _RETRY_SETUP_AFTER, failure)
                raise failure from None
            self._installed = (state, installation)
            return installation

    def prepare(self, submission: Submission = SEED) -> None:
        """Do ahead of time the installs that a grading needs. What fails, `grade` will report."""
        with suppress(NoScoreError):
            installation, args = self.install(), self.task.args | self.options.args
            if submission.kind in ("folder", "git"):
                self._extras(installation, self._list(submission, args), args)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait until `grader.parallel.max_workers` allows one more grading, in any process."""
        if self.task.max_workers is None or getattr(self._turn, "held", False):
            yield
            return
        from pytest_coral.engine import locks

        name = hashlib.sha256(os.fsencode(self.task.file)).hexdigest()[:20]
        with locks.one_of(cache_folder() / "locks" / f"{name}.turn", self.task.max_workers):
            self._turn.held = True
            try:
                yield
            finally:
                self._turn.held = False

    def blank(self, submission: str, case: str | None = None, repeat: int = 1) -> Result:
        """A result with the names of a grading, and as yet no more."""
        options = self.options
        return Result(
            id=item_id(self._file, item_name(submission, case)),
            task=self.task.name,
            task_path=str(self._file.parent),
            case=case,
            submission=submission,
            verdict="error",
            direction=self.task.direction,
            conditions={
                "args": _as_json(self.task.args | options.args),
                "tune": options.tune,
                "timeout": self.timeout,
                "python": None,
                "packages": None,
            },
            repeat=repeat,
            started_at=timestamp(),
        )

    def grade(
        self,
        submission: Submission = SEED,
        *,
        case: str | None = None,
        repeat: int = 1,
        args: Mapping[str, Any] | None = None,
        tune: bool | None = None,
        attempts: Sequence[dict[str, Any]] = (),
        history: History | None = None,
        resume: bool = False,
        observer: Observer | None = None,
        record: bool = False,
        amend: Callable[[Result], Result] | None = None,
    ) -> Result:
        """Grade once, under the task's own gate. A bad task or submission is a result too.

        `args` and `tune` apply over the options. `attempts` are what `read_attempts` gives the
        grader. The result is stored in `history`, or with `resume` taken from there. With
        `record`, trace events carry the values and the output of what was run. `amend` may add
        to the result before it is stored.
        """
        result = self.blank(submission.name, case, repeat)
        args = self.task.args | self.options.args | dict(args or {})
        result.conditions["args"] = _as_json(args)
        result.conditions["tune"] = self.options.tune if tune is None else tune
        result.warnings.extend(self._unknown_arguments())
        run = Run(result.id, result.task, result.task_path, submission.name, case, repeat, None)
        listing, outside, began, announced = None, None, None, False
        with ExitStack() as stack:
            try:
                check_platform()
                from pytest_coral.engine.machine import check_open_files

                check_open_files()
                stack.enter_context(self.turn())  # first, as files may be edited during the wait
                result = replace(result, grader_version=grader_version(self.task).digest)
                self._describe_case(result)
                listing = self._list(submission, result.conditions["args"])
                result = replace(result, submission_digest=listing.digest)
                with self._lock:
                    installation = stack.enter_context(self.install())
                extras = self._extras(installation, listing, result.conditions["args"])
                result.conditions["python"] = installation.environments.submission.version
                result.conditions["packages"] = installation.environments.packages_digest(extras)
                outside = installation.outside if history else None
                with installation.servers(
                    submission, preload=extras is None, repeat=repeat
                ) as servers:
                    result = replace(result, sandbox=servers.launch.policy["level"])
                    if resume and history and (stored := history.find(result, outside)):
                        result = stored
                    else:
                        from pytest_coral.engine.folders import Folders
                        from pytest_coral.engine.grading import Grading
                        from pytest_coral.engine.review import review

                        began, root = time.monotonic(), installation.new_folder(listing)
                        stack.callback(self._discard, installation, root, began)
                        folders = Folders(root, listing)
                        run, announced = replace(run, workspace=folders.workspace), True
                        if observer:
                            observer.pre_run(run)
                        trace = partial(observer.trace, run) if observer else None
                        result = Grading(
                            run, self.task, self._judge, self.options, installation, servers,
                            folders, extras, result, args, list(attempts), trace, record,
                        ).run()  # fmt: skip
                        notes = Journal(str(folders.journal)).read()
                        result, reusable = review(result, notes, self.task, listing)
                        if not reusable:
                            outside = os.urandom(32).hex()  # no later grading will match this
            except NoScoreError as error:
                result = unscored(result, error)
            except OSError as error:
                result = unscored(result, _machine_fault(error))
            if began is not None:
                result = replace(result, duration_s=round(time.monotonic() - began, 4))
            result = amend(result) if amend else result
            (result,) = Gate().judge([result], None if self.options.check else self.task.pass_score)
            if history and not self.options.check:
                history.add(result, listing, outside)
            if observer:
                if not announced:
                    observer.pre_run(run)
                observer.post_run(run, result)
        return result

    def _discard(self, installed: Installation, folder: Path, began: float) -> None:
        """A quick grading has written little, and the next worker's wait can hide its removal."""
        quick = time.monotonic() - began < _QUICK_S and self._judge is None
        installed.scratch.discard(folder, later=quick)

    def _list(self, submission: Submission, args: dict[str, Any]) -> Listing:
        return list_workspace(self.task, submission, args.get("program_file"))

    def _extras(
        self, installed: Installation, listing: Listing, args: dict[str, Any]
    ) -> str | None:
        if self._judge and self._judge.brings_packages(args):
            return None
        return installed.environments.extras(listing)

    def _describe_case(self, result: Result) -> None:
        if self.options.check:
            result.conditions["check"] = self.options.check
        if self._judge and (digest := self._judge.case_digest(result.case)):
            result.conditions["case"] = digest

    def _unknown_arguments(self) -> list[str]:
        known = self.task.args
        return [
            f"The task has no argument {name!r}, so it may have no effect.{nearest(name, known)}"
            for name in self.options.args
            if name not in known and name != "program_file" and not name.startswith("tier")
        ]


def _as_json(args: dict[str, Any]) -> dict[str, Any]:
    """The arguments as a report holds them, so that today's compare equal to stored ones."""
    try:
        stored: dict[str, Any] = json.loads(json.dumps(args, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise UsageError(f"A grader's arguments must be JSON data: {error}.") from None
    return stored


def _seed_declaration(task: Task) -> tuple[int, int] | None:
    """What changes when the seed's pyproject.toml does."""
    try:
        status = os.stat(f"{task.seed}/pyproject.toml")
    except OSError:
        return None
    return status.st_ctime_ns, status.st_size


def _machine_fault(error: OSError) -> SetupError:
    from pytest_coral.engine.machine import explain

    return explain(error)
