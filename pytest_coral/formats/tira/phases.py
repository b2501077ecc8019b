"""Both phases of a run, as one step for each of a session's items."""

from __future__ import annotations

import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pytest_coral.engine.outcome import Inputs, Outcome
from pytest_coral.errors import NoScoreError
from pytest_coral.formats.tira.agent import TiraAgent, Work, run_agent
from pytest_coral.formats.tira.card import read_card
from pytest_coral.formats.tira.grader import choose_backend
from pytest_coral.formats.tira.leaks import find_leaks
from pytest_coral.formats.tira.validity import validate
from pytest_coral.results.folder import make_coral_dir
from pytest_coral.session.plan import Item
from pytest_coral.session.run import ItemResults, Session
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.names import display_path
from pytest_coral.tasks.version import grader_version


class Phases:
    """The agent works once on each task, however many test splits its software is scored on."""

    def __init__(self, session: Session, agent: TiraAgent, say: Callable[[str], None]) -> None:
        self._session, self._agent, self._say = session, agent, say
        self._locks = {item.file: threading.Lock() for item in session.items}
        self._works: dict[Path, Work] = {}

    def run(self, item: Item) -> ItemResults:
        session = self._session
        if item.task is None or session.refusal(item):
            return session.run(item)
        with self._locks[item.file]:
            if item.file not in self._works:
                self._works[item.file] = self._work(item.task)
        work, pipeline = self._works[item.file], session.pipeline(item)
        if work.failure is None:
            submission = replace(item.submission, kind="folder", path=work.software)
            outcome = pipeline.run(submission, case=item.case)
        else:
            outcome = Outcome(
                request=pipeline.request(item.submission, item.case),
                inputs=Inputs(grader_version=grader_version(item.task).digest),
            ).stopped_by(work.failure)
            if sandbox := work.facts.get("sandbox"):
                outcome = replace(outcome, isolation="sealed", sandbox=str(sandbox))
        metadata = {**outcome.metadata, "agent": work.facts}
        outcome = replace(outcome, metadata=metadata, warnings=outcome.warnings + work.warnings)
        return ItemResults(pipeline.conclude([outcome]))

    def _work(self, task: Task) -> Work:
        options = self._session.settings.options
        try:
            card = read_card(task.file)
            validate(card)
            backend = choose_backend((task.args | options.args)["backend"], options.sandbox)
        except NoScoreError as error:
            return Work(failure=error)
        make_coral_dir(options.coral_dir)
        (options.coral_dir / "tira").mkdir(exist_ok=True)
        prefix = f"{task.name}-{time.strftime('%Y%m%d-%H%M%S')}-"
        keep = Path(tempfile.mkdtemp(prefix=prefix, dir=options.coral_dir / "tira"))
        self._say(f"{task.name}: the agent is at work. Its files go to {display_path(keep)}")
        work = run_agent(self._agent, task, card, backend, keep)
        work.warnings += find_leaks(card)
        return work
