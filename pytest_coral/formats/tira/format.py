"""TIRA datasets as a task format. Every run imports this module, so it imports little itself."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_coral.hookspecs import hookimpl
from pytest_coral.task_format import TaskFormat
from pytest_coral.tasks.model import Case, GraderSpec, Needs, Task

if TYPE_CHECKING:
    from pytest_coral.formats.tira.card import Card

DEFAULT_TIMEOUT = 3600
BACKENDS = ("auto", "container", "sandbox")

# Loose on purpose: a card that is broken must be found, and so reported, not skipped.
_CARD_START = re.compile(rb"[\xef\xbb\xbf\xfe\xff\s]*(---|configs\s*:|tira_configs\s*:)")
_CARD_KEY = re.compile(rb"tira_configs\s*:|config_name\s*:\s*['\"]?truths")

# Two images may take an hour each to build, and the tira package has limits of its own.
_GRADER = GraderSpec(
    f"{__package__}.grader", in_host_python=True, times_submission=True, extra_seconds=3 * 3600
)


class TiraFormat(TaskFormat):
    name = "tira"
    owns_folder = True

    def find(self, folder: Path, names: Sequence[str]) -> list[Path]:
        readmes = sorted(folder / name for name in names if name.lower() == "readme.md")
        return [readme for readme in readmes[:1] if _is_card(readme)]

    def claims(self, file: Path) -> bool:
        return file.suffix == ".md"

    def load(self, file: Path) -> Task:
        """The task's seed is the baseline, where that is a local folder."""
        from pytest_coral.formats.tira import measures, upstream
        from pytest_coral.formats.tira.card import read_card

        card = read_card(file)
        measures.check_measures(card)
        cases = card.folder / "cases.yaml"
        tests = [file for split in card.tests for file in split.files]
        truths = [file.resolve() for split in card.tests for file in split.truths.values()]
        own = [path for path in card.secrets if path != card.document.path]
        lacks_extra = measures.needs_tira(card) and not upstream.is_installed()
        return Task(
            file=card.document.path,
            name=card.folder.name,
            description=card.text,
            format="tira",
            grader=_GRADER,
            packages_file="requirements.txt",
            seed=card.baseline.folder,
            args={"backend": "auto", "command": None},
            cases=cases if cases.is_file() else None,
            requires=("tira-cli",) if lacks_extra else (),
            document={"tira": _scoring(card)},
            rule_files=tuple(dict.fromkeys(path.resolve() for path in (*tests, *own))),
            data_files=(card.document.path,),
            answer_files=tuple(truths) if measures.truths_are_secret(card) else (),
            direction=card.coral.direction,
            loss_is_zero=len(card.tests) > 1 and measures.zero_is_worst(card),
            timeout=DEFAULT_TIMEOUT if card.coral.timeout is None else card.coral.timeout,
            pass_score=card.coral.pass_score,
        )

    def cases(self, task: Task) -> list[Case]:
        """Several test splits are graded one by one. The grader version covers them all."""
        splits = task.document["tira"]["splits"]
        return [Case(name) for name in splits] if len(splits) > 1 else []

    def needs(self, task: Task, args: Mapping[str, object]) -> Needs:
        """An image has its own packages. The grader checks for the tira extra itself."""
        if uses_containers(args.get("backend")):
            return Needs(submitted_packages=False, own_sandbox="container")
        return Needs()


@hookimpl
def pytest_coral_task_formats() -> list[TaskFormat]:
    return [TiraFormat()]


def uses_containers(backend: object) -> bool:
    return backend != "sandbox" and docker_problem() is None


def docker_problem() -> str | None:
    return _ask_docker(os.environ.get("DOCKER_HOST"), os.environ.get("PATH"))


@cache
def _ask_docker(*_cache_key: str | None) -> str | None:
    """One answer for a whole run, so that its submissions are all treated alike."""
    from pytest_coral.sdk.coral.docker import engine_problem

    return engine_problem()


def _is_card(readme: Path) -> bool:
    try:
        with readme.open("rb") as file:
            start = file.read(2**17).replace(b"\0", b"")  # so that UTF-16 reads as ASCII
    except OSError:
        return readme.with_name(".devcontainer").is_dir()
    if not _CARD_KEY.search(start):
        return False
    return bool(_CARD_START.match(start)) or readme.with_name(".devcontainer").is_dir()


def _scoring(card: Card) -> dict[str, object]:
    """What in the card decides a score, for the grader version. Its prose does not."""
    formats = (card.input_format, card.truth_format, card.run_format)
    evaluator = card.evaluator
    return {
        "splits": {split.name: [list(split.inputs), list(split.truths)] for split in card.tests},
        "formats": [[given.names, repr(given.config)] for given in formats],
        "measures": card.measures,
        "evaluator": evaluator and [evaluator.source, evaluator.command, evaluator.dockerfile],
        "command": card.baseline.command,
    }
