"""Collect tasks as pytest items, and nothing else in a task's or a submission's folder."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Generator, Iterable
from pathlib import Path

import pytest

from pytest_coral.engine.output import Printers
from pytest_coral.loading import format_of
from pytest_coral.plugin import remote
from pytest_coral.plugin.console import Console
from pytest_coral.plugin.fixtures import GraderFixtures
from pytest_coral.plugin.items import RUNNER, GradingItem, ItemRunner, TaskFile, node_name
from pytest_coral.plugin.reporting import Reporting
from pytest_coral.plugin.values import option_values, pytest_timeout, usage_errors
from pytest_coral.session.plan import Item
from pytest_coral.session.run import Session
from pytest_coral.session.settings import read_settings
from pytest_coral.tasks.load import TASK_FILE
from pytest_coral.tasks.names import display_path


class TaskFolder(pytest.Directory):
    """Yields the task's file alone. The rest is a seed, a grader and their data."""

    files: list[Path]

    def collect(self) -> Iterable[pytest.Collector]:
        for file in self.files:
            yield from self.ihook.pytest_collect_file(file_path=file, parent=self)


class Collection:
    def __init__(
        self, files: list[Path], explicit: list[Path], submissions: list[Path], *, alone: bool
    ) -> None:
        """`explicit` are the files that were asked for, which no rule of pytest's may ignore.

        With `alone`, nothing else is collected.
        """
        self._alone = alone
        chosen = [Path(os.path.abspath(file)) for file in explicit]
        self._never_ignored = {path for file in chosen for path in (file, *file.parents)}
        self._files, self._submissions = files, set(submissions)
        self._items: dict[Path, list[Item]] = defaultdict(list)
        self._by_folder: dict[Path, list[Path]] = defaultdict(list)
        self._above: set[Path] = set()
        self._mixed: set[Path] = set()
        """Folders in which the user has named other tests, or below which there is another task."""

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        if config.option.help:
            return
        console, worker = Console(config), getattr(config, "workerinput", None)
        values = option_values(config, config.option)
        with usage_errors(), remote.baseline_of_controller(config, values):
            settings = read_settings(
                values,
                timeout=pytest_timeout(config),
                workers=remote.workers_here(config),
                pdb=config.option.usepdb,
                printers=Printers(
                    output=console.say if config.option.capture in ("no", "tee-sys") else None,
                    progress=console.say,
                    setup=console.say if config.option.verbose > 1 else None,
                ),
            )
            self._session = session = Session(settings)
            config.add_cleanup(session.close)
            session.plan(self._files)
            if worker is None and not config.option.collectonly:
                session.check_outputs()
        for item in session.items:
            self._items[Path(os.path.abspath(item.file))].append(item)
        for file, (first, *_) in self._items.items():
            if first.task is None or format_of(first.task).owns_folder:
                self._by_folder[file.parent].append(file)
            self._above.update(file.parents)
        for argument in config.args:
            path = Path(os.path.abspath(argument.partition("::")[0]))
            self._mixed.update(path.parent.parents if path in self._items else path.parents)
        config.stash[RUNNER] = runner = ItemRunner(config, session, console)
        config.pluginmanager.register(runner, "coral-running")
        config.pluginmanager.register(GraderFixtures(), "coral-fixtures")
        if worker is None:
            ids = {
                f"{_node_id(file, config)}::{node_name(item)}": item
                for file, items in self._items.items()
                for item in items
            }
            reporting = Reporting(config, session, console, ids)
            config.pluginmanager.register(reporting, "coral-reporting")
            config.pluginmanager.register(remote.Controller(session), "coral-controller")
            # xdist hands out consecutive items, so slow gradings would queue on one worker.
            if getattr(config.option, "maxschedchunk", 0) is None:
                config.option.maxschedchunk = 1

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if collection_path in self._never_ignored:
            return False
        if self._alone:
            return True
        if collection_path in self._above or not collection_path.is_dir():
            return None
        if collection_path.resolve() in self._submissions:
            return True
        return True if (collection_path / TASK_FILE).is_file() else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collect_directory(self, path: Path, parent: pytest.Collector) -> TaskFolder | None:
        if path not in self._by_folder or path in self._mixed:
            return None
        folder = TaskFolder.from_parent(parent, path=path)
        folder.files = self._by_folder[path]
        return folder

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> TaskFile | None:
        if file_path not in self._items:
            return None
        nodeid = _node_id(file_path, parent.config)
        collector = TaskFile.from_parent(parent, path=file_path, nodeid=nodeid)
        collector.planned = self._items[file_path]
        return collector

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, object, object]:
        share, seen = set(self._session.shard_items()), set()
        kept, others = list[pytest.Item](), list[pytest.Item]()
        for item in items:
            if not isinstance(item, GradingItem):
                kept.append(item)
            elif item.planned not in seen:  # two arguments may both reach it
                seen.add(item.planned)
                (kept if item.planned in share else others).append(item)
        items[:] = kept
        if others:
            config.hook.pytest_deselected(items=others)
        result = yield
        _interleave_first_items(items, getattr(config, "workerinput", {}).get("workercount", 1))
        return result


def _node_id(file: Path, config: pytest.Config) -> str:
    """pytest's own id for a file outside its root folder is empty, so two tasks would collide."""
    if file.is_relative_to(config.rootpath):
        return file.relative_to(config.rootpath).as_posix()
    return display_path(file).lstrip("/")


def _interleave_first_items(items: list[pytest.Item], workers: int) -> None:
    """xdist gives each worker two neighbours to start with. Reorder, so they start in order."""
    first = items[: 2 * workers]
    if len(first) == 2 * workers and all(isinstance(item, GradingItem) for item in first):
        pairs = zip(first[:workers], first[workers:], strict=True)
        items[: 2 * workers] = [item for pair in pairs for item in pair]
