"""Grades recorded runs. Each becomes a submission that makes its calls again, in the engine."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pytest_coral.engine.outcome import Outcome
from pytest_coral.errors import MissingEvidenceError, NoScoreError
from pytest_coral.formats.packs import jsonl
from pytest_coral.formats.packs.grader import RUN_FILE
from pytest_coral.formats.packs.recorded import Recorded
from pytest_coral.loading import format_of, load_task
from pytest_coral.pipeline import Pipeline
from pytest_coral.session.plan import Item
from pytest_coral.session.run import ItemResults, Session
from pytest_coral.tasks.files import copy_tree, write_atomic
from pytest_coral.tasks.submissions import Submission

_AGENT = Path(__file__).with_name("replay_agent.py")
"""Any edit to this file changes the digest of every recorded run, so that none matches its past."""


class Replay:
    """One item for each agent and task. Its recorded runs are its repeats."""

    def __init__(
        self, session: Session, file: Path, runs: Sequence[Recorded], scratch: Path
    ) -> None:
        self._session, self._scratch = session, scratch
        task = load_task(file)
        self._program = task.args.get("program_file") or "agent.py"
        groups: dict[tuple[str, str], list[tuple[int, Recorded]]] = {}
        for number, run in enumerate(runs):
            groups.setdefault((run.agent, run.task_id or run.place), []).append((number, run))
        self._runs = {
            Item(file, task, Submission(agent, "folder", scratch), case): group
            for (agent, case), group in groups.items()
        }
        session.set_items(list(self._runs))

    def grade(self, item: Item) -> ItemResults:
        if refusal := self._session.refusal(item):
            return self._session.fail(item, refusal)
        pipeline = self._session.pipeline(item)
        outcomes = [
            self._replay(pipeline, item, run, repeat, self._scratch / str(number))
            for repeat, (number, run) in enumerate(self._runs[item], 1)
        ]
        return ItemResults(pipeline.conclude(outcomes))

    def _replay(
        self, pipeline: Pipeline, item: Item, run: Recorded, repeat: int, folder: Path
    ) -> Outcome:
        try:
            self._write_agent(run, folder)
        except NoScoreError as error:
            request = replace(pipeline.request(item.submission, item.case), repeat=repeat)
            with suppress(NoScoreError):  # The case's digest marks the result as a pack's.
                case = format_of(request.task).case(request.task, item.case)
                request = replace(request, case=case)
            return Outcome(request=request).stopped_by(error)
        outcome = pipeline.run(replace(item.submission, path=folder), case=item.case, repeat=repeat)
        summary = outcome.more_fields.get("pack_run")
        if not (run.run_id and summary):
            return outcome
        summary = {**summary, "run_id": run.run_id}
        if outcome.logs:
            write_atomic(Path(outcome.logs, RUN_FILE), jsonl.dumps([summary]))
        return replace(outcome, more_fields={"pack_run": summary})

    def _write_agent(self, run: Recorded, folder: Path) -> None:
        if run.problem:
            error = MissingEvidenceError(run.problem)
            error.is_unclear = run.is_unclear
            raise error
        agent = folder / self._program
        copy_tree(_AGENT, agent)
        recorded = {"calls": run.calls, "out_of_steps": run.out_of_steps}
        write_atomic(agent.with_name("recorded.json"), json.dumps(recorded))
