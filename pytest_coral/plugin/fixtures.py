"""The `coral_grader` fixture, from which items get their grader, and the `coral` fixture."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import pytest

from pytest_coral.executor import Executor
from pytest_coral.pipeline import Pipeline
from pytest_coral.plugin.items import RUNNER, GradingItem
from pytest_coral.plugin.values import option_values, pytest_timeout
from pytest_coral.results.model import Result
from pytest_coral.session.settings import parse_argument

if TYPE_CHECKING:
    from pytest_coral.api import OpenTask, PathText


class GraderFixtures:
    @pytest.fixture
    def coral_grader(self, request: pytest.FixtureRequest) -> Pipeline | None:
        """What grades the item, with its task installed; None where that is invalid or refused."""
        if not isinstance(request.node, GradingItem):
            pytest.fail("coral_grader is for a task's items. In a test, use `coral`.", False)
        runner, item = request.config.stash[RUNNER], request.node.planned
        if runner.refusal(item):
            return None
        pipeline = runner.session.pipeline(item)
        pipeline.executor.install(pipeline.request(item.submission))
        return pipeline

    @pytest.fixture
    def _coral_slot(
        self, request: pytest.FixtureRequest, coral_grader: Pipeline | None
    ) -> Iterator[None]:
        """Wait for `max_workers` during set-up, where the wait counts against no limit."""
        item = request.node.planned
        if coral_grader is None or item.probe:  # a probe's gradings each take a slot
            yield
            return
        from pytest_coral.engine.locks import slot

        with slot(item.task):
            yield


class Coral:
    """What the `coral` fixture gives. The tasks that were used last stay warm."""

    def __init__(self, config: pytest.Config) -> None:
        from pytest_coral.api import open_task

        values = option_values(config, config.option)
        self._open_task = partial(
            open_task,
            args=dict(map(parse_argument, values["arg"] or ())),
            tune=bool(values["tune"]),
            with_packages=values["with"] or (),
            sandbox=values["sandbox"] or "auto",
            timeout=pytest_timeout(config),
            keep=bool(values["keep"]),
            coral_dir=config.invocation_params.dir / (values["dir"] or ".coral"),
        )
        self._executor = Executor()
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
        source, files = options.pop("source", ...), options.pop("files", ...)
        key = repr((os.getcwd(), os.fspath(task), sorted(options.items())))
        if key not in self._open:
            self._open[key] = self._open_task(task, **options)
            self._open[key]._executor = self._executor
        return self._open[key].grade(submission, case=case, source=source, files=files)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for task in self._open.values():
            task.close()
