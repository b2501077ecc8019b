"""An executor whose engines run in Ray actors."""

from __future__ import annotations

import itertools
import threading
from collections import Counter
from collections.abc import Hashable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pytest_coral.engine.cancellation import Cancellation
from pytest_coral.engine.locks import slot
from pytest_coral.engine.machine import explain
from pytest_coral.engine.outcome import Inputs, Outcome
from pytest_coral.engine.request import Request
from pytest_coral.errors import GradingAborted, NoScoreError, SetupError, UsageError
from pytest_coral.executor import Executor
from pytest_coral.remote.bundle import Bundle, bundle_of
from pytest_coral.remote.node import Node, Reply, Work
from pytest_coral.results.folder import make_coral_dir
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.names import display_path
from pytest_coral.tasks.version import grader_version
from pytest_coral.tasks.workspace import Listing, list_workspace

if TYPE_CHECKING:
    from pytest_coral.engine.grading import Listener

_TRIES_ON_A_NODE = 2
_CLOSE_TIMEOUT_S = 30


@dataclass(eq=False)
class _Actor:
    node: str
    share: int
    """How many actors its node has."""
    bundles: set[str] = field(default_factory=set)
    is_busy: bool = False
    is_released: bool = False

    def __post_init__(self) -> None:
        place = NodeAffinitySchedulingStrategy(self.node, soft=False)
        # It reserves no CPU, or it would wait for ever on a cluster that a trainer has filled.
        kind = ray.remote(num_cpus=0, max_concurrency=2, scheduling_strategy=place)(Node)
        self.handle: Any = kind.remote(self.share)


class RayExecutor(Executor):
    """One actor for each CPU of the cluster, or `workers` of them."""

    def __init__(self, workers: int | None = None) -> None:
        places = _places()
        if not places:
            raise UsageError("No node of the Ray cluster has a CPU. Add one with `ray start`.")
        super().__init__(workers or len(places))

    def _reset(self) -> None:
        super()._reset()
        self._changed = threading.Condition()
        self._actors: list[_Actor] = []
        self._unfit: dict[Hashable, set[str]] = {}
        """For a task with its options, the nodes that lack something that it needs."""
        self._numbers = itertools.count()
        self._aborts = 0

    def run(
        self,
        request: Request,
        listener: Listener | None = None,
        cancellation: Cancellation | None = None,
    ) -> Outcome:
        assert listener is None, "a listener must be where the workspace is made"
        outcome = self._call("run", request, cancellation or Cancellation())
        if self._cancelled or outcome is None:
            raise CancelledError
        return outcome

    def preview(self, request: Request) -> Outcome | None:
        outcome = self._call("preview", request, Cancellation())
        return None if outcome is None or outcome.reason else outcome

    def release(self, task: Task | None = None, *, abort: bool = False) -> None:
        """Only the release of all tasks ends the actors."""
        if task is not None:
            return
        self._reset_after_fork()
        with self._changed:
            self._aborts += abort
            for actor in self._actors:
                actor.is_released = True
            ending = [actor for actor in self._actors if abort or not actor.is_busy]
            self._actors = [actor for actor in self._actors if actor not in ending]
            self._changed.notify_all()
        _end(ending)

    def _call(
        self, method: Literal["run", "preview"], request: Request, cancellation: Cancellation
    ) -> Outcome | None:
        aborts, inputs = self._aborts, Inputs()
        try:
            with slot(request.task):  # here, so that it holds for the whole cluster
                inputs = Inputs(grader_version=grader_version(request.task).digest)
                listing = list_workspace(request.task, request.submission, request.program_file)
                inputs = replace(inputs, listing=listing)
                bundle = bundle_of(request.task)
                work = _work(next(self._numbers), method, request, bundle, listing)
                reply = self._dispatch(work, bundle, cancellation, aborts)
            return _outcome(request, inputs, reply)
        except (NoScoreError, OSError) as error:
            return Outcome(request=request, inputs=inputs).stopped_by(explain(error))

    def _dispatch(
        self, work: Work, bundle: Bundle, cancellation: Cancellation, aborts: int
    ) -> Reply:
        """Try actors until one answers. Only that answer counts, so no result comes twice."""
        key = (bundle.digest, work.options.sandbox, work.needs)
        unfit, losses = self._unfit.setdefault(key, set()), Counter[str]()
        last: Reply | str = "each node is gone, or lacks what the task needs"
        while actor := self._take(unfit, losses, cancellation, aborts):
            is_lost = False
            try:
                last = _ask(actor, work, bundle, cancellation)
            except RayError as error:
                is_lost, last = True, str(error)
                losses[actor.node] += 1
                continue
            finally:
                self._give_back(actor, is_lost)
            if self._aborts != aborts:
                raise GradingAborted
            if isinstance(last, Reply) and not _could_not_start(last):
                return last
            unfit.add(actor.node)
        self._unfit.pop(key, None)  # the next request asks each node again
        if isinstance(last, str):
            raise SetupError(f"No node of the Ray cluster could grade this: {last}")
        return last

    def _take(
        self, unfit: set[str], losses: Counter[str], cancellation: Cancellation, aborts: int
    ) -> _Actor | None:
        """Wait for a free actor on a node that may be tried. None if there is no such node."""
        with self._changed:
            while True:
                cancellation.check()
                if self._cancelled or self._aborts != aborts:
                    raise GradingAborted
                if not self._actors and not losses:
                    nodes = list(itertools.islice(itertools.cycle(_places()), self.workers))
                    self._actors = [_Actor(node, nodes.count(node)) for node in nodes]
                usable = [
                    actor
                    for actor in self._actors
                    if actor.node not in unfit and losses[actor.node] < _TRIES_ON_A_NODE
                ]
                if not usable:
                    return None
                if free := [actor for actor in usable if not actor.is_busy]:
                    actor = min(free, key=lambda actor: losses[actor.node])
                    actor.is_busy = True
                    return actor
                self._changed.wait(1)

    def _give_back(self, actor: _Actor, is_lost: bool) -> None:
        with self._changed:
            actor.is_busy = False
            ends = actor in self._actors and (is_lost or actor.is_released)
            if ends:
                self._actors.remove(actor)
                # One that never got as far as a task is on a node that is dead or broken.
                if actor.bundles and not actor.is_released:
                    self._actors.append(_Actor(actor.node, actor.share))
            self._changed.notify_all()
        if ends:
            _end([actor])


def _places() -> list[str]:
    """A node's id for each of its CPUs, with the nodes taking turns."""
    cpus = {n["NodeID"]: int(n["Resources"].get("CPU", 0)) for n in ray.nodes() if n["Alive"]}
    turns = range(max(cpus.values(), default=0))
    return [node for turn in turns for node, count in cpus.items() if turn < count]


def _work(
    number: int,
    method: Literal["run", "preview"],
    request: Request,
    bundle: Bundle,
    listing: Listing,
) -> Work:
    entries = []
    for entry in listing.entries:
        content = entry.read() if entry.digest and entry.digest not in bundle.paths else b""
        entries.append(replace(entry, content=content, origin=None, status=None))
    return Work(
        number,
        method,
        bundle.digest,
        tuple(entries),
        request.submission.name,
        request.needs,
        replace(request.options, hide=()),
        request.case,
        request.repeat,
        request.attempts,
    )


def _ask(actor: _Actor, work: Work, bundle: Bundle, cancellation: Cancellation) -> Reply | str:
    """The reply, or why the node cannot load the task."""
    if bundle.digest not in actor.bundles:
        if problem := ray.get(actor.handle.add_task.remote(bundle, bundle.read())):
            return str(problem)
        actor.bundles.add(bundle.digest)
    with cancellation.stopping(lambda: actor.handle.cancel.remote(work.number)):
        try:
            reply: Reply = ray.get(actor.handle.grade.remote(work))
        except KeyboardInterrupt:
            actor.is_released = True  # it is still grading, so it must get no other work
            raise
    return reply


def _could_not_start(reply: Reply) -> bool:
    """Whether the node lacks the sandbox, or something else that the task requires."""
    return bool(
        reply.fields and reply.fields["reason"] == "unavailable" and not reply.fields["duration_s"]
    )


def _outcome(request: Request, inputs: Inputs, reply: Reply) -> Outcome | None:
    if reply.fields is None:
        return None
    outcome = replace(Outcome(**reply.fields), request=request)
    if outcome.inputs.grader_version not in (None, inputs.grader_version):
        raise SetupError(
            f"{request.task.file}: a node's copy of the task has another grader version. Name the "
            "task's files by relative paths, and install the same packages on every node."
        )
    outcome = replace(outcome, inputs=replace(outcome.inputs, listing=inputs.listing))
    if outcome.logs is None:
        return outcome
    make_coral_dir(request.options.coral_dir)
    folder = request.options.coral_dir / "eval_logs" / Path(outcome.logs).name
    for name, content in reply.logs.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    feedback = outcome.feedback.replace(outcome.logs, str(folder))
    return replace(outcome, logs=display_path(folder), feedback=feedback)


def _end(actors: list[_Actor]) -> None:
    if not (actors and ray.is_initialized()):  # Ray has ended them if the program is exiting
        return
    with suppress(RayError):
        closing = [actor.handle.close.remote() for actor in actors]
        ray.wait(closing, num_returns=len(closing), timeout=_CLOSE_TIMEOUT_S)
        for actor in actors:
            ray.kill(actor.handle)
