"""A run's attempts, one JSON file each, and how they rank."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from pytest_coral.agents.state import read_record, write_record
from pytest_coral.errors import UsageError
from pytest_coral.sdk.coral.types import Attempt
from pytest_coral.tasks.model import Direction

SHORT_HASH = 8
"""How many characters of a commit's hash are shown."""


class AttemptStore:
    """Only the supervisor saves. A file is read again only when it has been replaced."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._cache: dict[str, tuple[tuple[int, int], Attempt]] = {}

    def all(self) -> list[Attempt]:
        """Oldest first."""
        found = (self.get(file.stem) for file in self.folder.glob("[!.]*.json"))
        return sorted(filter(None, found), key=lambda a: (a.timestamp, a.commit_hash))

    def get(self, commit: str) -> Attempt | None:
        path = self.folder / f"{commit}.json"
        try:
            status = path.stat()
        except FileNotFoundError:
            return None
        version = status.st_ino, status.st_mtime_ns
        if commit not in self._cache or self._cache[commit][0] != version:
            self._cache[commit] = version, read_record(path, Attempt)
        return self._cache[commit][1]

    def find(self, prefix: str) -> Attempt:
        found = [a for a in self.all() if prefix and a.commit_hash.startswith(prefix.lower())]
        if len(found) != 1:
            problem = f"{len(found)} attempts start" if found else "no attempt starts"
            raise UsageError(f"{problem} with {prefix!r}. `coral log` lists their hashes.")
        return found[0]

    def save(self, attempt: Attempt) -> None:
        write_record(self.folder / f"{attempt.commit_hash}.json", attempt.to_dict())


def is_real(attempt: Attempt) -> bool:
    return attempt.metadata.get("budget_class") != "tune"


def is_grader_error(attempt: Attempt) -> bool:
    return attempt.metadata.get("verdict") == "error"


def comparable(attempts: Sequence[Attempt]) -> list[Attempt]:
    """The attempts whose scores can be compared with each other. Both lists are oldest first.

    Tune mode has a scale of its own, and so has each version of a grader. Only the latest counts.
    """
    scored = [a for a in attempts if a.score is not None and is_real(a)]
    version = scored[-1].metadata.get("grader_version") if scored else None
    return [a for a in scored if a.metadata.get("grader_version") == version]


def best_of(attempts: Iterable[Attempt], direction: Direction) -> Attempt | None:
    """The first attempt to reach the best score."""
    scored = (attempt for attempt in attempts if attempt.score is not None)
    return max(scored, key=lambda attempt: signed_score(attempt.score, direction), default=None)


def ranked(attempts: Sequence[Attempt], direction: Direction) -> list[Attempt]:
    """Comparable scores, best first; other scores; losses; errors that are not losses."""
    commits = {attempt.commit_hash for attempt in comparable(attempts)}

    def sort_key(attempt: Attempt) -> tuple[int, float]:
        if attempt.commit_hash in commits:
            return 0, -signed_score(attempt.score, direction)
        if attempt.score is not None:
            return 1, 0
        if is_grader_error(attempt) and attempt.metadata.get("fault") != "unclear":
            return 3, 0
        return 2, 0

    return sorted(attempts, key=sort_key)


def signed_score(score: float | None, direction: Direction) -> float:
    """The score, with the sign that makes higher better."""
    if score is None:
        return -math.inf
    return score if direction == "maximize" else -score
