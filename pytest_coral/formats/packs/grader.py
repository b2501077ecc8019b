"""A pack's grader. It runs in the worker, with the world; the agent runs in the sandbox."""

from __future__ import annotations

import json
import random
import sys
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from types import ModuleType

from pytest_coral.errors import NoScoreError, SetupError
from pytest_coral.formats.packs import jsonl
from pytest_coral.formats.packs.actions import REPLY
from pytest_coral.formats.packs.assessment import Assessment, Stop
from pytest_coral.formats.packs.load import load_pack
from pytest_coral.formats.packs.model import Call, Pack, PackTask
from pytest_coral.formats.packs.modules import loaded_modules, read_at_import
from pytest_coral.formats.packs.run import PackRun
from pytest_coral.formats.packs.time_budget import TimeBudget
from pytest_coral.formats.packs.world import World
from pytest_coral.sdk.coral.errors import GraderUnavailable, SubmissionError
from pytest_coral.sdk.coral.sandbox.policy import SDK
from pytest_coral.sdk.coral.sandbox.runner import Runner
from pytest_coral.sdk.coral.worker.job import Answer, Host, Job
from pytest_coral.sdk.coral.worker.reads import READ_EVENT
from pytest_coral.sdk.coral.worker.stateless import change_nothing
from pytest_coral.tasks.files import bytes_digest
from pytest_coral.tasks.model import Task

RUN_FILE = "run.json"
_HARNESS = Path(SDK, "pack_agent.py")
_PRELOADED_SNAPSHOTS = 16


class PackGrader:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._pack: Pack | None = None
        self._digests: dict[str, str] = {}
        self._world: World | None = None
        self._is_stateless = False
        self._seeded_state: tuple[object, ...] | None = None
        """That of `random`, if the pack's code set it on import. Each run starts from it."""

    def warm_up(self) -> None:
        """Load the pack and its most used snapshots once, for all the workers."""
        with suppress(NoScoreError):  # `grade` loads it again, and reports this
            before = random.getstate()
            self._pack = pack = load_pack(self._task)
            if random.getstate() != before:
                self._seeded_state = random.getstate()
            self._digests = {name: task.digest for name, task in pack.tasks.items()}
            uses = Counter(task.snapshot for task in pack.tasks.values())
            for snapshot, _ in uses.most_common(_PRELOADED_SNAPSHOTS):
                with closing(World(pack.names.tables)) as world:
                    world.load(snapshot)
            self._world = World(pack.names.tables)  # it is in memory, so each fork has its own
            self._world.sql("SELECT * FROM sqlite_master")  # this parses the schema
            # Hooks get the pack itself, which they could change. Actions get only their world.
            self._is_stateless = not pack.hooks.are_extended and change_nothing(loaded_modules())

    def is_stateless(self, job: Job, modules: dict[str, ModuleType]) -> bool:
        return self._is_stateless and not modules

    def grade(self, job: Job, runner: Runner, host: Host) -> Answer:
        task = None
        if self._seeded_state:
            random.setstate(self._seeded_state)
        try:
            pack, task = self._find(job)
            for path in sorted(read_at_import):
                sys.audit(READ_EVENT, path)
            world, self._world = self._world, None
            return _grade(pack, task, job, runner, world if pack is self._pack else None)
        except GraderUnavailable as error:
            return {"reason": "unavailable", "feedback": str(error)}
        except NoScoreError as error:
            answer: Answer = {"reason": error.reason, "feedback": error.feedback}
        except TimeoutError as error:
            answer = {"reason": "grader", "feedback": f"Evaluation failed: {error}."}
        if task:  # an error may count as a loss, under its difficulty
            answer["metadata"] = {"difficulty": task.difficulty}
        return answer

    def _find(self, job: Job) -> tuple[Pack, PackTask]:
        """The task as the host saw it. Its data may have been edited since `warm_up`."""
        name = job["case"] or ""
        pack = self._pack
        if pack is None or name not in self._digests or self._digests[name] != job["case_digest"]:
            pack = load_pack(self._task)
            if name not in pack.tasks or pack.tasks[name].digest != job["case_digest"]:
                raise SetupError(
                    f"The task {name!r} was edited during its grading. Grade it again."
                )
        return pack, pack.tasks[name]


make_grader = PackGrader


def _grade(pack: Pack, task: PackTask, job: Job, runner: Runner, world: World | None) -> Answer:
    # The events of a pack are its tool calls, and not the call that starts the agent.
    send, runner.trace = runner.trace, None
    trace = (lambda event: send({"type": "tool", **event})) if send else None

    # The pack's code has as much time as the agent, and uses none of the agent's.
    budget = TimeBudget(job["runner_timeout"] or 0)
    with ExitStack() as stack:
        with budget.spending():
            run = stack.enter_context(PackRun(pack, task, trace, world))
        runner.start_clock(job["runner_timeout"])
        stop = _let_agent_act(run, job, runner, budget)
        with budget.spending():
            result = run.assess(stop)
    summary = _summary(job, task, run.trace, result)
    kept = {"run_id": summary["run_id"], "task_id": task.task_id, "events": run.trace}
    kept["complete"] = result.stop is None  # A replay must not pass what crashed.
    logs = Path(job["logs"])
    logs.mkdir(parents=True)
    (logs / RUN_FILE).write_text(jsonl.dumps([summary]))
    (logs / "trace.jsonl").write_text(jsonl.dumps([kept]))
    source = {"source": pack.source} if pack.source else {}
    answer: Answer = {
        "feedback": result.feedback(),
        "checks": list(map(vars, result.checks())),
        "metadata": {**source, **result.metadata, "events": run.trace},
        "more_fields": {"pack_run": summary},
        "warnings": run.warnings(),
    }
    if result.score is None:
        return {**answer, "reason": result.stop.reason if result.stop else "rejected"}
    return {**answer, "score": result.score}


class _RunIsOver(Exception):
    """Raised in place of an answer, which ends the agent's process."""


def _let_agent_act(run: PackRun, job: Job, runner: Runner, budget: TimeBudget) -> Stop | None:
    """Answer the agent's calls until it finishes. Nothing that it sends is trusted."""

    def answer(request: object) -> str:
        if not (isinstance(request, list) and [type(part) for part in request] == [str, str]):
            raise SubmissionError("The agent sent something that is not a tool call.")
        runner.note_received()
        before = budget.used
        try:
            with budget.spending():
                event = run.step(Call(*request))
        finally:  # also if it failed, or the agent would seem to have run out of time
            runner.extend_deadline(budget.used - before)
        if run.over:
            raise _RunIsOver
        return json.dumps([event.ok, event.result])

    task, actions = run.task, run.pack.names.actions
    shown = {
        "task_id": task.task_id,
        "instruction": task.instruction,
        "policy": run.pack.policy,
        "allowed_actions": list(task.allowed_actions),
    }
    tools = [actions[name].describe() for name in task.allowed_actions]
    program = job["config"]["args"].get("program_file") or "agent.py"
    try:
        runner.find(program)
        # JSON text is sent several times faster than the same values one by one.
        briefing = json.dumps([shown, tools])
        ending = runner.call(str(_HARNESS), "main", (program, briefing), {}, answer)
    except _RunIsOver:
        return None
    except SubmissionError as error:
        text = str(error).replace(_HARNESS.name, program)
        return Stop(error.reason, f"agent_{error.reason}", text)
    if isinstance(ending, dict):
        run.out_of_steps = "out_of_steps" in ending
        reply = ending.get("reply")
        if isinstance(reply, str) and reply and len(run.world.events) < run.pack.max_steps:
            with budget.spending():
                run.step(Call(REPLY, {"content": reply}))
    return None


def _summary(job: Job, task: PackTask, trace: object, result: Assessment) -> dict[str, object]:
    """The id is a digest, so that a run is named alike on whichever worker it is made."""
    identity = [job["id"], job["repeat"], trace, result.labels]
    return {
        "run_id": "run-" + bytes_digest(json.dumps(identity).encode())[-16:],
        "task_id": task.task_id,
        "passed": not result.labels,
        "score": result.score or 0.0,
        "failure_labels": result.labels,
        "evidence_event_ids": result.evidence,
        "difficulty": task.difficulty,
    }
