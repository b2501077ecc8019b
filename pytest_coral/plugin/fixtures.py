"""The `coral_grader` fixture, from which items get their grader, and the `coral` fixture."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any, Self

import pytest

from pytest_coral.api import OpenTask, PathText, open_task
from pytest_coral.engine.grader import Grader
from pytest_coral.plugin.items import RUNNING, Grading
from pytest_coral.plugin.values import option_values, pytest_timeout
from pytest_coral.results.model import Result
from pytest_coral.session.run import MOST_WARM
from pytest_coral.session.settings import parse_argument


class GraderFixtures:
    @pytest.fixture
    def coral_grader(self, request: pytest.FixtureRequest) -> Grader | None:
        """The item's grader, installed; None where its task is invalid or refused."""
        if not isinstance(request.node, Grading):
            pytest.fail("coral_grader is for a task's items. In a test, use `coral`.", False)
        running, item = request.config.stash[RUNNING], request.node.planned
        grader = None if running.refusal(item) else running.session.grader(item)
        if grader:
            grader.prepare(item.submission)
        return grader

    @pytest.fixture
    def _coral_turn(
        self, request: pytest.FixtureRequest, coral_grader: Grader | None
    ) -> Iterator[None]:
        """Wait for `max_workers` during set-up, where the wait counts against no limit."""
        waits = not request.node.planned.probe  # a probe's own gradings each take a turn
        with coral_grader.turn() if waits and isinstance(coral_grader, Grader) else nullcontext():
            yield


class Coral:
    """What the `coral` fixture gives. The tasks that were used last stay warm."""

    def __init__(self, config: pytest.Config) -> None:
        values = option_values(config, config.option)
        self._defaults = {
            "args": dict(map(parse_argument, values["arg"] or ())),
            "tune": bool(values["tune"]),
            "with_packages": values["with"] or (),
            "sandbox": values["sandbox"] or "auto",
            "timeout": pytest_timeout(config),
            "keep": bool(values["keep"]),
            "coral_dir": config.invocation_params.dir / (values["dir"] or ".coral"),
        }
        self._open: dict[str, OpenTask] = {}

    def grade(
        self,
        task: PathText,
        submission: PathText | None = None,
        *,
        case: str | None = None,
        **options: Any,
    ) -> Result:
        """As `pytest_coral.grade`, with the command line's `--coral-*` options as defaults."""
        key = repr((os.getcwd(), os.fspath(task), sorted(options.items())))
        chosen: dict[str, Any] = self._defaults | options
        opened = self._open.pop(key) if key in self._open else open_task(task, **chosen)
        self._open[key] = opened
        for older in list(self._open.values())[:-MOST_WARM]:
            older.rest()
        return opened.grade(submission, case=case)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for task in self._open.values():
            task.close()
