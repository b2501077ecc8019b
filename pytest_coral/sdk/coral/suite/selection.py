"""Test ids, and the keys of `task.yaml` that pick checks by them."""

from __future__ import annotations

import difflib
import os
from collections import Counter
from collections.abc import Collection
from pathlib import Path

import pytest

from ..sandbox.policy import inside_any
from ..worker.faults import GraderMistake
from .record import Record
from .settings import SuiteSettings, covers_file, escape, matches


class Selection:
    """A pytest plugin. Ids are relative to `grader.tests`, and pytest's to the `root`."""

    def __init__(self, settings: SuiteSettings, tests: Path, root: str) -> None:
        self.settings, self.tests, self.root = settings, tests, root
        self.folder = tests if tests.is_dir() else tests.parent
        prefix = os.path.relpath(self.folder, root)
        self.prefix = "" if prefix == "." else f"{prefix}/"
        self.pytest_args, deselected = _split_off_deselections(settings["pytest_args"])
        self.deselected = [escape(each.removeprefix(self.prefix)) for each in deselected]
        self.found: set[str] = set()
        """The ids of all checks, the deselected ones too."""
        self.files: list[Path] = []
        self.files_left_to_sandbox: list[str] = []

    def id_of(self, node: pytest.Item | pytest.Collector) -> str:
        return node.nodeid.removeprefix(self.prefix)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        file = os.path.relpath(collection_path, self.folder)
        if inside_any(str(collection_path), self.settings["not_tests"]):
            return True
        return True if covers_file(file, self.deselected) else None

    def is_left_to_sandbox(self, file: str) -> bool:
        """A wholly shared file need not load through the proxy, if the reference lists it."""
        has_reference = self.settings["is_reference"] or self.settings["reference"] is not None
        return has_reference and covers_file(file, self.settings["shared"])

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> object:
        if isinstance(collector, pytest.Module):
            if self.is_left_to_sandbox(file := self.id_of(collector)):
                self.files_left_to_sandbox.append(file)
                return pytest.CollectReport(collector.nodeid, "passed", None, [])
            self.files.append(collector.path)
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        self.found.update(map(self.id_of, items))
        items[:] = [item for item in items if not matches(self.id_of(item), self.deselected)]

    def apply(self, record: Record) -> Record:
        """The keys add to a check's own marks. Of several weights, the last that matches counts."""
        settings = self.settings
        record.mandatory |= matches(record.id, settings["mandatory"])
        record.hidden |= matches(record.id, settings["hidden"])
        record.shared = matches(record.id, settings["shared"])
        for pattern, weight in settings["weights"]:
            if matches(record.id, [pattern]):
                record.weight = weight
        return record

    def check_patterns(self) -> None:
        settings = self.settings
        keys = {
            "mandatory": settings["mandatory"],
            "hidden": settings["hidden"],
            "weights": [pattern for pattern, _ in settings["weights"]],
            "shared": settings["shared"],
        }
        for key, patterns in keys.items():
            for pattern in patterns:
                if not any(matches(test_id, [pattern]) for test_id in self.found):
                    raise GraderMistake(_no_match(key, pattern, self.found))


def _no_match(key: str, pattern: str, ids: Collection[str]) -> str:
    functions = sorted({test_id.partition("[")[0] for test_id in ids})  # parameters may be secret
    example = difflib.get_close_matches(pattern, functions, 1, 0)
    return (
        f"task.yaml: the pattern {pattern!r} in grader.{key} matches no check. Patterns match "
        f"test ids, relative to grader.tests{f', such as {example[0]}' if example else ''}."
    )


def _split_off_deselections(args: list[str]) -> tuple[list[str], list[str]]:
    """pytest's own `--deselect test_a` would take test_ab too."""
    rest, deselected, words = [], [], iter(args)
    for word in words:
        option, equals, value = word.partition("=")
        if option in ("--deselect", "--ignore"):
            value = value if equals else next(words, "")
            deselected.append(os.path.normpath(value) if option == "--ignore" else value)
        else:
            rest.append(word)
    return rest, deselected


def name_checks(records: Collection[Record], *, with_files: bool) -> None:
    """A name leaves out the file, unless another file has a check of the same name."""
    files = Counter(name for _, name in {_file_and_function(record) for record in records})
    for record in records:
        file, function = _file_and_function(record)
        if record.hidden:
            record.name = function
        else:
            record.name = record.id.partition("::")[2] or record.id
        if with_files and files[function] > 1:
            record.name = f"{file}::{record.name}"


def _file_and_function(record: Record) -> tuple[str, str]:
    file, _, name = record.id.partition("::")
    return file, (name or file).partition("[")[0]
