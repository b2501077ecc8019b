"""Packs as a kind of task: the agent runs in the sandbox, and its world stays in this process."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pytest_coral.errors import InvalidTaskError, nearest
from pytest_coral.hooks import Grading, Outcome
from pytest_coral.packs import jsonl
from pytest_coral.packs.actions import REPLY
from pytest_coral.packs.assessment import Assessment, Stop
from pytest_coral.packs.load import load_pack
from pytest_coral.packs.model import Call, Pack, PackTask
from pytest_coral.packs.run import Run
from pytest_coral.sdk.coral.errors import SubmissionError
from pytest_coral.tasks.files import Status, bytes_digest, status_of
from pytest_coral.tasks.model import Task

RUN_FILE = "run.json"
_HARNESS = str(Path(__file__).resolve().parent.parent / "sdk" / "coral" / "pack_agent.py")


def open_kind(task: Task) -> PackJudge:
    return PackJudge(task)


class PackJudge:
    """Safe from many threads, since runs share only what none of them changes."""

    def __init__(self, task: Task) -> None:
        self._lock = threading.Lock()
        self._load(task)
        self.task = self._pack.task

    def cases(self) -> list[str | None]:
        return list(self._current().tasks)

    def case_digest(self, case: str | None) -> str:
        _, task = self._find(case)
        return bytes_digest(f"{jsonl.canonical(task.data)} {task.snapshot.digest}".encode())

    def brings_packages(self, args: dict[str, Any]) -> bool:
        return False

    def judge(self, grading: Grading) -> Outcome:
        pack, task = self._find(grading.case)
        with Run(pack, task, lambda event: grading.trace({"type": "tool", **event})) as run:
            result = run.assess(_let_agent_act(run, grading))
        summary = _summary(run, result, grading)
        trace = {"run_id": summary["run_id"], "task_id": task.task_id, "events": run.trace}
        trace["complete"] = result.stop is None  # A replay must not pass what crashed.
        # The engine moves this folder into place in one step.
        (grading.logs_dir / RUN_FILE).write_text(jsonl.dumps([summary]))
        (grading.logs_dir / "trace.jsonl").write_text(jsonl.dumps([trace]))
        source = {"source": pack.source} if pack.source else {}
        return Outcome(
            score=result.score,
            reason=result.reason,
            feedback=result.feedback(),
            checks=result.checks(),
            metadata={**source, **result.metadata, "events": run.trace},
            pack_run=summary,
        )

    def _load(self, task: Task) -> None:
        pack = load_pack(task)
        rules = [file for path in pack.task.rule_files for file in (path, *path.rglob("*"))]
        self._shared_files = [*rules, *pack.task.data_files]
        snapshots = {each.snapshot.file for each in pack.tasks.values()}
        self._read_as = _statuses([*self._shared_files, *snapshots])
        self._pack = pack

    def _current(self, case: str | None = None) -> Pack:
        """The pack, read again if it was edited: else old code would score under a new version."""
        with self._lock:
            task = self._pack.tasks.get(case or "")
            now = _statuses([*self._shared_files, *([task.snapshot.file] if task else [])])
            if not now.items() <= self._read_as.items():
                self._load(self.task)
            return self._pack

    def _find(self, case: str | None) -> tuple[Pack, PackTask]:
        pack = self._current(case)
        if case not in pack.tasks:
            hint = nearest(case or "", pack.tasks) or " Name one of its task ids."
            raise InvalidTaskError(f"{self.task.file}: the pack has no task {case!r}.{hint}")
        return pack, pack.tasks[case]


def _statuses(paths: Iterable[Path]) -> dict[Path, Status | None]:
    return {path: status_of(os.stat(path)) if path.exists() else None for path in paths}


class _RunIsOver(Exception):
    """Raised in place of an answer, which ends the agent's process."""


def _let_agent_act(run: Run, grading: Grading) -> Stop | None:
    """Answer the agent's calls until it finishes. All that it sends is doubted."""

    def answer(request: Any) -> str:
        if not (isinstance(request, list) and [type(part) for part in request] == [str, str]):
            raise SubmissionError("The agent sent something that is not a tool call.")
        event = run.step(Call(*request))
        if run.over:
            raise _RunIsOver
        return json.dumps([event.ok, event.result])

    task, actions = run.task, run.pack.names.actions
    told = {
        "task_id": task.task_id,
        "instruction": task.instruction,
        "policy": run.pack.policy,
        "allowed_actions": list(task.allowed_actions),
    }
    offers = [actions[name].offer() for name in task.allowed_actions]
    program = grading.args.get("program_file") or "agent.py"
    try:
        grading.runner.find(program)
        # JSON text crosses over several times faster than the same values one by one.
        briefing = json.dumps([told, offers])
        ending = grading.runner.call(_HARNESS, "main", (program, briefing), {}, answer)
    except _RunIsOver:
        return None
    except SubmissionError as error:
        text = str(error).replace(Path(_HARNESS).name, program)
        return Stop(error.reason, f"agent_{error.reason}", text)
    ending = ending if isinstance(ending, dict) else {}
    run.out_of_steps = "out_of_steps" in ending
    reply = ending.get("reply")
    if isinstance(reply, str) and reply and len(run.world.events) < run.pack.max_steps:
        run.step(Call(REPLY, {"content": reply}))
    return None


def _summary(run: Run, result: Assessment, grading: Grading) -> dict[str, Any]:
    """The id is a digest, so that a run is named alike on whichever worker it is made."""
    identity = [grading.run.id, grading.run.repeat, run.trace, result.labels]
    return {
        "run_id": "run-" + bytes_digest(json.dumps(identity).encode())[-16:],
        "task_id": run.task.task_id,
        "passed": not result.labels,
        "score": result.score or 0.0,
        "failure_labels": result.labels,
        "evidence_event_ids": result.evidence,
        "difficulty": run.task.difficulty,
    }
