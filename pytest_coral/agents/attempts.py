"""A run's attempts, one JSON file each, and how they rank."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pytest_coral.agents.records import read_record, write_record
from pytest_coral.errors import UsageError
from pytest_coral.sdk.coral.types import Attempt
from pytest_coral.tasks.model import Direction

SHORT = 8
"""How much of a commit's hash is shown."""


class Attempts:
    """Only the supervisor saves. A file is read again only when it has been replaced."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._read: dict[str, tuple[tuple[int, int], Attempt]] = {}

    def all(self) -> list[Attempt]:
        """Oldest first."""
        names = os.listdir(self.folder) if self.folder.is_dir() else []
        found = (self.get(name.removesuffix(".json")) for name in names if name[0] != ".")
        return sorted(filter(None, found), key=lambda a: (a.timestamp, a.commit_hash))

    def get(self, commit: str) -> Attempt | None:
        path = self.folder / f"{commit}.json"
        try:
            status = path.stat()
        except FileNotFoundError:
            return None
        version = status.st_ino, status.st_mtime_ns
        if commit not in self._read or self._read[commit][0] != version:
            self._read[commit] = version, read_record(path, _checked)
        return self._read[commit][1]

    def find(self, prefix: str) -> Attempt:
        found = [a for a in self.all() if prefix and a.commit_hash.startswith(prefix.lower())]
        if len(found) != 1:
            problem = f"{len(found)} attempts start" if found else "no attempt starts"
            raise UsageError(f"{problem} with {prefix!r}. `coral log` lists their hashes.")
        return found[0]

    def save(self, attempt: Attempt) -> None:
        write_record(self.folder / f"{attempt.commit_hash}.json", attempt.to_dict())


def _checked(data: dict[str, Any]) -> Attempt:
    attempt = Attempt.from_dict(data)
    texts = attempt.commit_hash, attempt.agent_id, attempt.title, attempt.status, attempt.timestamp
    if not all(isinstance(text, str) for text in (*texts, attempt.feedback)):
        raise TypeError("a field is not text")
    if not isinstance(attempt.metadata, dict):
        raise TypeError("the metadata is not a mapping")
    if isinstance(data["score"], bool) or not math.isfinite(data["score"] or 0):
        raise ValueError("the score is not a finite number")
    return attempt


def is_real(attempt: Attempt) -> bool:
    return attempt.metadata.get("budget_class") != "tune"


def is_grader_error(attempt: Attempt) -> bool:
    return attempt.metadata.get("verdict") == "error"


def is_left_out(attempt: Attempt) -> bool:
    """Whether an error is surely not the attempt's own doing. An `unclear` one is a loss."""
    return is_grader_error(attempt) and attempt.metadata.get("fault") != "unclear"


def contenders(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Those of a run's attempts, oldest first, whose scores can be compared with each other.

    Tune mode has a scale of its own, and so has each version of a grader: the latest counts.
    """
    scored = [a for a in attempts if a.score is not None and is_real(a)]
    version = scored[-1].metadata.get("grader_version") if scored else None
    return [a for a in scored if a.metadata.get("grader_version") == version]


def best_of(attempts: Iterable[Attempt], direction: Direction) -> Attempt | None:
    """The first to reach the best score."""
    scored = (attempt for attempt in attempts if attempt.score is not None)
    return max(scored, key=lambda attempt: merit(attempt.score, direction), default=None)


def ranked(attempts: Sequence[Attempt], direction: Direction) -> list[Attempt]:
    """Best first; then the scores that do not compare with those; then losses; then the rest."""
    comparable = {attempt.commit_hash for attempt in contenders(attempts)}

    def place(attempt: Attempt) -> tuple[int, float]:
        if attempt.commit_hash in comparable:
            return 0, -merit(attempt.score, direction)
        if attempt.score is not None:
            return 1, 0
        return (3 if is_left_out(attempt) else 2), 0

    return sorted(attempts, key=place)


def merit(score: float | None, direction: Direction) -> float:
    """A score, turned so that more is better."""
    return -math.inf if score is None else score if direction == "maximize" else -score
