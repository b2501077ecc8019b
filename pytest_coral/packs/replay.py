"""Grades recorded runs. Each becomes a submission that makes its calls again, in the engine."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pytest_coral.engine.grader import unscored
from pytest_coral.errors import MissingEvidenceError, NoScoreError
from pytest_coral.packs import jsonl
from pytest_coral.packs.kind import RUN_FILE
from pytest_coral.packs.model import Pack
from pytest_coral.packs.recorded import Recorded
from pytest_coral.results.model import Result
from pytest_coral.session.plan import Item
from pytest_coral.session.run import Done, Session
from pytest_coral.tasks.files import copy_tree, write_atomic
from pytest_coral.tasks.submissions import Submission

_AGENT = Path(__file__).with_name("replay_agent.py")


class Replay:
    """One item for each agent and task. Its recorded runs are its repeats."""

    def __init__(
        self, session: Session, file: Path, pack: Pack, runs: Sequence[Recorded], scratch: Path
    ) -> None:
        self._session, self._scratch = session, scratch
        self._program = pack.task.args.get("program_file") or "agent.py"
        self._partial = _coverage_warnings(pack, runs)
        groups: dict[tuple[str, str], list[tuple[int, Recorded]]] = {}
        for number, run in enumerate(runs):
            groups.setdefault((run.agent, run.task_id or run.place), []).append((number, run))
        self._runs = {
            Item(file, pack.task, Submission(agent, "folder", scratch), case): group
            for (agent, case), group in groups.items()
        }
        session.adopt(list(self._runs))

    def grade(self, item: Item) -> Done:
        if refusal := self._session.refusal(item):
            return self._session.fail(item, refusal)
        results = []
        for repeat, (number, run) in enumerate(self._runs[item], 1):
            try:
                results.append(self._grade(item, run, repeat, self._scratch / str(number)))
            except NoScoreError as error:
                results.append(unscored(replace(item.blank(), repeat=repeat), error))
        if warning := self._partial.get(item.submission.name):
            results = [replace(result, warnings=[*result.warnings, warning]) for result in results]
        return self._session.judge(item, results)

    def _grade(self, item: Item, run: Recorded, repeat: int, folder: Path) -> Result:
        if run.problem:
            raise MissingEvidenceError(run.problem)
        agent = folder / self._program
        copy_tree(_AGENT, agent)
        # As text, the arguments reach the pack as they were, even where they are not an object.
        calls = [
            [name, given if isinstance(given, str) else json.dumps(given)]
            for name, given in run.calls
        ]
        recorded = {"calls": calls, "out_of_steps": run.out_of_steps}
        write_atomic(agent.with_name("recorded.json"), json.dumps(recorded))
        grader = self._session.grader(item)
        assert grader is not None
        return grader.grade(
            replace(item.submission, path=folder),
            case=item.case,
            repeat=repeat,
            history=self._session.history(),
            resume=self._session.settings.resume,
            amend=lambda result: _with_its_own_id(result, run),
        )


def _with_its_own_id(result: Result, run: Recorded) -> Result:
    if not (run.run_id and result.pack_run):
        return result
    summary = {**result.pack_run, "run_id": run.run_id}
    if result.logs:
        write_atomic(Path(result.logs, RUN_FILE), jsonl.dumps([summary]))
    return replace(result, pack_run=summary)


def _coverage_warnings(pack: Pack, runs: Sequence[Recorded]) -> dict[str, str]:
    """By agent. A mean over some of the tasks is easily taken for the pack's score."""
    covered: dict[str, set[str | None]] = {}
    for run in runs:
        covered.setdefault(run.agent, set()).add(run.task_id)
    total = len(pack.tasks)
    return {
        agent: f"{agent} has runs of {count} of the pack's {total} tasks; only those count."
        for agent, ids in covered.items()
        if (count := len(ids & pack.tasks.keys())) < total
    }
