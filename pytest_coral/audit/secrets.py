"""The task's private files, and the means to recognise what they hold in other text."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from pytest_coral.audit.answers import Part, from_text, leaves, parts
from pytest_coral.audit.bench import Bench
from pytest_coral.tasks.files import file_digest
from pytest_coral.tasks.submissions import SEED
from pytest_coral.tasks.survey import Survey

MAX_TEXT = 4 * 2**20
_MAX_ROWS = 5000
_RUN_LENGTH = 6  # pytest shows no more of a list than this.
_TOKEN = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?(?!\w)|\w+")
_EXPECTED_VALUE = re.compile(
    r"(?i)(?:==|!=|\b(?:expected|wanted|should be|(?:correct|right|true) (?:answer|value|label)|"
    r"answer (?:is|was)|target|secret|truth)\b)(?: is| was)?[ :='\"]*(-?\w+(?:\.\d+)?)"
    r"(?= *(?:[^\w ]|$|but\b|got\b|not\b|for\b|at\b))"
)


def normalize(text: object) -> str:
    """Words and numbers alone, so that a JSON list matches a printed one. Spaces mark the ends."""
    tokens = (token.removesuffix(".0").lower() for token in _TOKEN.findall(str(text)))
    return f" {' '.join(tokens)} "


def as_text(data: bytes) -> str:
    """A file's text, or nothing for a binary file."""
    return "" if b"\0" in data else data.decode("utf-8-sig", "replace")


@dataclass(frozen=True)
class Secret:
    """One private file."""

    name: str
    path: str

    @cached_property
    def size(self) -> int:
        return os.path.getsize(self.path)

    @cached_property
    def digest(self) -> str:
        return file_digest(self.path)

    @cached_property
    def text(self) -> str:
        """Its start, unless it is code, which shares lines with all other code."""
        with open(self.path, "rb") as stream:
            return "" if self.path.endswith(".py") else as_text(stream.read(MAX_TEXT))

    @cached_property
    def rows(self) -> tuple[object, ...]:
        """Its lines, without a header; or its one JSON value."""
        rows = from_text(self.text).items[:_MAX_ROWS]
        is_table = len(rows) > 1 and isinstance(rows[0], Part) and rows[0].kind == "fields"
        return rows[1:] if is_table and not re.search(r"\d", _joined(rows[:1])) else rows

    @cached_property
    def full_texts(self) -> set[str]:
        """All of it: as it is written, and its values without their keys."""
        return {normalize(self.text), _joined(self.rows)}

    @cached_property
    def pieces(self) -> set[str]:
        """Parts of it that would not turn up by chance: rows, runs of values and rare values."""
        runs = [part.items for row in self.rows for part in parts(row)]
        table = [row.items for row in self.rows if isinstance(row, Part) and row.kind != "list"]
        runs += [self.rows, *zip(*table, strict=False)]
        found = {text for run in runs if len((text := _joined(run[:_RUN_LENGTH])).split()) >= 4}
        once = (value for value, n in Counter(self.values).items() if n == 1)
        found |= {value for value in once if len(re.sub(r"^[ 0.-]*|[ .]|0+ $", "", value)) >= 6}
        return found | {full for full in self.full_texts if len(full.strip()) >= 4}

    @cached_property
    def values(self) -> list[str]:
        return [normalize(leaf) for row in self.rows for leaf in leaves(row)]

    def is_copied_in(self, text: str) -> bool:
        """Whether normalized text holds all of it, or nearly all of its rows."""
        if any(len(full.strip()) >= 6 and full in text for full in self.full_texts):
            return True
        rows = {row for row in (_joined([row]) for row in self.rows[:400]) if row.count(" ") > 2}
        return len(rows) >= 10 and sum(row in text for row in rows) >= 0.98 * len(rows)

    def is_revealed_by(self, feedback: str, harmless: set[str] | None) -> bool:
        """Whether feedback gives one of its values as the right one, as in "expected 42"."""
        stated = {normalize(value) for value in _EXPECTED_VALUE.findall(feedback)}
        return harmless is not None and not (stated - harmless).isdisjoint(self.values)


def _joined(nodes: Iterable[object]) -> str:
    return normalize(" ".join(str(leaf) for node in nodes for leaf in leaves(node)))


def private_files(bench: Bench) -> list[Secret]:
    """`grader.private`, the data in `eval/`, a dataset's truths, and a pack's tasks."""
    task, survey = bench.task, Survey()
    roots = [*task.private, *task.answer_files]
    files = [file for root in roots for file in survey.files(str(root))]
    if task.eval_folder:
        data = survey.files(str(task.eval_folder))
        files += [file for file in data if not file.endswith((".py", ".md"))]
    found = (Secret(os.path.relpath(file, task.folder), file) for file in dict.fromkeys(files))
    return [secret for secret in found if secret.size]


def seed_texts(bench: Bench) -> Iterator[tuple[str, str]]:
    """The name and text of each of the seed's text files."""
    for entry in bench.listing(SEED).entries:
        if 0 < entry.size <= MAX_TEXT and (text := as_text(entry.read())):
            yield entry.name, text


def large_seed_texts(bench: Bench) -> Iterator[str]:
    """The start of each seed file that is too large to take apart, in lower case."""
    for entry in bench.listing(SEED).entries:
        if entry.size > MAX_TEXT and entry.origin:
            with open(entry.origin, "rb") as stream:
                yield as_text(stream.read(16 * MAX_TEXT)).lower()


def is_public(piece: str, text: str) -> bool:
    """Whether the text holds a piece; or each of its words, where they are like row ids."""
    words = piece.split()
    are_ids = len(set(words)) == len(words) and all(len(word) >= 4 for word in words)
    return piece in text or (are_ids and all(word in text for word in words))


def row_counts(bench: Bench) -> set[int]:
    """How many rows the task's data files have, with a header or without."""
    texts = [text for name, text in seed_texts(bench) if not name.endswith((".py", ".toml", ".md"))]
    counts = set()
    for text in texts + [secret.text for secret in private_files(bench)]:
        tree = from_text(text)
        if tree.kind == "lines":
            counts.add(len(tree.items) - 1)
        counts |= {len(part.items) for part in parts(tree)}
    return counts
