"""TIRA tasks as a kind of task: find their cards, load one, and give the engine its judge."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_coral.tasks.find import TASK_FILE, is_clutter
from pytest_coral.tasks.model import Task

if TYPE_CHECKING:
    from pytest_coral.tira.card import Card
    from pytest_coral.tira.judge import TiraJudge

CARD_FILE = "README.md"
DEFAULT_TIMEOUT = 3600

# Loose on purpose: a card that is broken must be found, and so reported, not passed over.
_CARD_START = re.compile(rb"[\xef\xbb\xbf\xfe\xff\s]*(---|configs\s*:|tira_configs\s*:)")
_CARD_KEY = re.compile(rb"tira_configs\s*:|config_name\s*:\s*['\"]?truths")


def find(path: Path) -> list[Path]:
    """The cards at or below a path, sorted. Every run asks, so this imports nothing heavy."""
    if path.is_file():
        return [path] if path.name.lower() == CARD_FILE.lower() else []
    found, seen = [], set()
    for folder, folders, files in os.walk(path, followlinks=True):
        real = os.path.realpath(folder)
        card = Path(
            folder, min((n for n in files if n.lower() == CARD_FILE.lower()), default=CARD_FILE)
        )
        if real in seen or TASK_FILE in files or "pyvenv.cfg" in files:
            folders.clear()
        elif card.name in files and _is_card(card):
            found.append(card)
            folders.clear()
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_clutter(name))
    return sorted(found)


def load(readme: Path) -> Task:
    """The task that a card describes. Its seed is the baseline, where that is a local folder."""
    from pytest_coral.tira import measures, upstream
    from pytest_coral.tira.card import read_card

    card = read_card(readme)
    measures.check_measures(card)
    cases = card.folder / "cases.yaml"
    tests = [file for split in card.tests for file in split.files]
    truths = [file for split in card.tests for file in split.truths.values()]
    own = [path for path in card.secrets if path != card.document.path]
    lacks_extra = measures.needs_tira(card) and not upstream.is_installed()
    return Task(
        file=card.document.path,
        name=card.folder.name,
        description=card.text,
        kind="tira",
        seed=card.baseline.folder,
        args={"backend": "auto", "command": None},
        cases=cases if cases.is_file() else None,
        requires=("tira-cli",) if lacks_extra else (),
        document={"tira": _scoring(card)},
        rule_files=tuple(dict.fromkeys(path.resolve() for path in (*tests, *own))),
        data_files=(card.document.path,),
        answer_files=tuple(file.resolve() for file in truths if measures.truths_are_secret(card)),
        direction=card.coral.direction,
        timeout=DEFAULT_TIMEOUT if card.coral.timeout is None else card.coral.timeout,
        pass_score=card.coral.pass_score,
    )


def open_kind(task: Task) -> TiraJudge:
    from pytest_coral.tira.card import read_card
    from pytest_coral.tira.judge import TiraJudge

    return TiraJudge(task, read_card(task.file))


def _is_card(readme: Path) -> bool:
    try:
        with readme.open("rb") as file:
            start = file.read(2**17).replace(b"\0", b"")  # so that UTF-16 reads as ASCII
    except OSError:
        return readme.with_name(".devcontainer").is_dir()
    if not _CARD_KEY.search(start):
        return False
    return bool(_CARD_START.match(start)) or readme.with_name(".devcontainer").is_dir()


def _scoring(card: Card) -> dict[str, Any]:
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
