"""Both phases of a run, as one step for each of a session's items."""

from __future__ import annotations

import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pytest_coral.engine.grader import unscored
from pytest_coral.engine.names import display_path
from pytest_coral.errors import NoScoreError
from pytest_coral.results.folder import make_coral_dir
from pytest_coral.results.model import Result
from pytest_coral.session.plan import Item
from pytest_coral.session.run import Done, Session
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.version import grader_version
from pytest_coral.tira.agent import Agent, Work, let_work
from pytest_coral.tira.card import read_card
from pytest_coral.tira.choice import choose_backend
from pytest_coral.tira.leaks import find_leaks
from pytest_coral.tira.review import validate


class Phases:
    """The agent works once on each task, however many test splits its software is scored on."""

    def __init__(self, session: Session, agent: Agent, say: Callable[[str], None]) -> None:
        self._session, self._agent, self._say = session, agent, say
        self._locks = {item.file: threading.Lock() for item in session.items}
        self._works: dict[Path, Work] = {}

    def run(self, item: Item) -> Done:
        session, grader = self._session, self._session.grader(item)
        if grader is None or session.refusal(item):
            return session.run(item)
        with self._locks[item.file]:
            if item.file not in self._works:
                self._works[item.file] = self._work(grader.task)
        work = self._works[item.file]

        def amend(result: Result) -> Result:
            metadata = {**result.metadata, "agent": work.facts}
            return replace(result, metadata=metadata, warnings=result.warnings + work.warnings)

        if work.failure is None:
            submission = replace(item.submission, kind="folder", path=work.software)
            return session.run(replace(item, submission=submission), amend=amend)
        blank = grader.blank(item.submission.name, item.case)
        blank = replace(blank, grader_version=grader_version(grader.task).digest)
        if sandbox := work.facts.get("sandbox"):
            blank = replace(blank, isolation="sealed", sandbox=sandbox)
        result = amend(unscored(blank, work.failure))
        if history := session.history():
            history.add(result, None)
        return session.judge(item, [result])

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
        work = let_work(self._agent, task, card, backend, keep)
        work.warnings += find_leaks(card)
        return work
